"""The public packages that the sweeps take as input. They are installed into the cache, never committed."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from migrator.environments import cache_folder

WORK = cache_folder() / "benchmarks"
MIGRATE = [sys.executable, str(Path(__file__).parents[1] / "cli.py")]


def installed(*requirements: str) -> Path:
    """A folder that holds these packages, without their dependencies."""
    folder = WORK / "inputs" / requirements[0].replace("==", "-")
    if not folder.exists():
        partial = folder.with_name(folder.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        command = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-compile",
            "--target",
            str(partial),
        ]
        subprocess.run([*command, *requirements], check=True, capture_output=True)
        for extra in [*partial.glob("*.dist-info"), partial / "bin"]:
            shutil.rmtree(extra, ignore_errors=True)
        partial.rename(folder)
    return folder


def migrated(source: Path, target: str, *flags: str) -> Path:
    out = WORK / "ports" / f"{source.name}_{target}"
    shutil.rmtree(out, ignore_errors=True)
    command = [*MIGRATE, str(source), "--target", target, "--out", str(out), *flags]
    run = subprocess.run([*command, "--report", f"{out}.json"], capture_output=True, text=True)
    if run.returncode > 1:
        raise SystemExit(run.stdout + run.stderr)
    return out


def reference_python() -> str:
    """Several of the packages import torchvision, which needs an environment of its own."""
    return os.environ.get("MIGRATE_VISION_PYTHON", sys.executable)
