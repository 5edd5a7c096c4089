"""Time `migrate --help`, and a re-run on 300 files after one changed: `python -m benchmarks.rerun`."""

from __future__ import annotations

import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.project.helpers import COMMAND, ROOT


def timed(*arguments: str | Path) -> tuple[float, float]:
    """Seconds on the clock and on the processor."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    run = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert run.returncode < 2, run.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - began, sum(after[:2]) - sum(before[:2])


def show(label: str, runs: list[tuple[float, float]]) -> None:
    clock, processor = map(statistics.median, zip(*runs))
    print(f"{label}: {clock:.2f} s, {processor:.2f} s of CPU (median of {len(runs)})")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed copy has its bytecode.
    show("--help", [timed("--help") for _ in range(9)])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        source = Path(scratch, "repo")
        while len(files := sorted(source.rglob("*.py"))) < 300:
            shutil.copytree(
                ROOT / "fixtures",
                source / f"copy{len(files)}",
                ignore=shutil.ignore_patterns("*_paddle", "*_oneflow"),
            )
        lines = sum(path.read_text().count("\n") for path in files)
        show(f"first run, {len(files)} files, {lines:,} lines", [timed(source, "--target", "paddle")])
        for label, addition in [
            ("a comment", "# Changed.\n"),
            ("a new function", "def added_{}():\n    pass\n"),
        ]:
            runs = []
            for number in range(5):
                with files[0].open("a") as file:
                    file.write(addition.format(number))
                runs.append(timed(source, "--target", "paddle"))
            show(f"re-run after {label}", runs)
