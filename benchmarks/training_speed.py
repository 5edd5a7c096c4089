"""Time training steps of migrated models against the same models written for the target.

    python -m benchmarks.training_speed paddle|oneflow [JOB...]

The two sides run in separate processes, so the native one has no patch, and take turns step by step.
"""

from __future__ import annotations

import ast
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.cases_alone import trimmed
from conformance.harness import migrated, write_tree
from migrator.environments import interpreter

HERE = Path(__file__).parent
WARM_UP = 3
STEPS = {"resnet18": 25, "gpt": 25, "lstm": 25, "loader": 25, "tiny": 400, "tiny_beside_writes": 400}


def native_text(target: str) -> str:
    if target == "paddle":
        return (HERE / "training_models_paddle.py").read_text()
    # OneFlow's own API is spelled as PyTorch's is, and these models use nothing in which it differs.
    return re.sub(r"\btorch\b", "oneflow", (HERE / "training_models_torch.py").read_text())


def start(target: str, folder: Path, files: dict[str, str]) -> subprocess.Popen[str]:
    write_tree(folder, files)
    command = [interpreter(target), str(HERE / "training_probe.py"), target, str(folder)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def seconds(worker: subprocess.Popen[str], job: str) -> float:
    print(job, file=worker.stdin, flush=True)
    assert worker.stdout
    return float(next(line for line in worker.stdout if line.startswith("seconds")).split()[1])


def compare(target: str, job: str) -> None:
    """Each model is a program of its own, but for `tiny_beside_writes`, which shares ResNet's file."""
    text, model = (HERE / "training_models_torch.py").read_text(), job.partition("_")[0]
    if model == job:
        text = trimmed(ast.parse(text).body, model, "step")
    with (
        tempfile.TemporaryDirectory() as scratch,
        start(target, Path(scratch, "port"), migrated({"models.py": text}, target)) as port,
        start(target, Path(scratch, "native"), {"models.py": native_text(target)}) as native,
    ):
        turns = range(WARM_UP + STEPS[job])
        pairs = [(seconds(port, model), seconds(native, model)) for _ in turns][WARM_UP:]
    ours, theirs = (1000 * statistics.median(times) for times in zip(*pairs))
    print(f"{job}, {target}: migrated {ours:.1f} ms, native {theirs:.1f} ms, ratio {ours / theirs:.2f}")


def main(target: str, *jobs: str) -> None:
    for job in jobs or STEPS:
        compare(target, job)


if __name__ == "__main__":
    main(*sys.argv[1:])
