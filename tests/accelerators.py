"""For the tests of `pytest -m gpu`."""

import functools
import shutil
import subprocess

import pytest

from migrator.environments import interpreter


@functools.cache
def gpu_count(framework):
    if not shutil.which("nvidia-smi"):
        return 0
    command = [interpreter(framework), "-c", f"import {framework}; print({framework}.cuda.device_count())"]
    return int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


def require_gpus(framework, count=1):
    if gpu_count(framework) < count:
        pytest.skip(f"{framework} sees {gpu_count(framework)} GPUs here, and the test needs {count}")
