"""`pytest -m gpu`: the acceptance of a machine that has a GPU."""

import functools
import subprocess

import pytest

from migrator import migrate
from migrator.environments import interpreter, sees_gpu
from migrator.model import MigrateError
from migrator.verify import Settings, verify
from tests.verify.trees import FIXTURES, write

TARGETS = ["torch", "paddle", "oneflow"]


@functools.cache
def has_gpu(framework):
    return subprocess.run("nvidia-smi -L", shell=True, capture_output=True).returncode == 0 and sees_gpu(
        interpreter(framework), framework
    )


def on_gpu(fixture, target, tmp_path, **options):
    """PyTorch on the CPU is the reference. With `torch` as the target, nothing else needs a GPU build."""
    if not has_gpu(target):
        pytest.skip(f"{target} sees no GPU here")
    migrate(FIXTURES / fixture, target, out=tmp_path / "port")
    result = verify(
        FIXTURES / fixture, tmp_path / "port", Settings(source_device="cpu", target_device="cuda", **options)
    )
    assert result.source.device == "cpu" and result.port.device.startswith("cuda (")
    return result


@pytest.mark.gpu
@pytest.mark.parametrize("target", TARGETS)
def test_modules_on_the_gpu_match_the_cpu(target, tmp_path):
    result = on_gpu("research", target, tmp_path, only=("blocks:[A-Z]*",))
    assert [(check.name, check.reason) for check in result.checks if check.status != "match"] == []


@pytest.mark.gpu
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("fixture", ["classifier", "gpt", "lstm_lm", "gan"])
def test_training_on_the_gpu_matches_the_cpu(fixture, target, tmp_path):
    (check,) = on_gpu(fixture, target, tmp_path, command=("train.py",), only=("train.py",)).checks
    assert (check.status, check.reason) == ("match", "")


def test_cuda_without_a_gpu_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    write(tmp_path, {"a/m.py": "import torch\n", "b/m.py": "import torch\n"})
    with pytest.raises(MigrateError, match="cuda was asked for, but torch .* sees no GPU"):
        verify(tmp_path / "a", tmp_path / "b", Settings(source_device="cuda"))
