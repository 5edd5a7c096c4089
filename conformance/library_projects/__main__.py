"""python -m conformance.library_projects TARGET [PROJECT...] [--no-verify]

Runs each project of fixtures/libraries on PyTorch, and unedited on the target with the wheels of its
libraries. It compares what they print and their peak memory, and runs `migrate verify`. The projects on
timm and torchvision need MIGRATE_VISION_PYTHON, an interpreter with torchvision.
"""

from __future__ import annotations

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from conformance.libraries_used import MIGRATE
from conformance.library_projects.environments import (
    HOME,
    RELEASES,
    VISION,
    build_wheels,
    source_python,
    target_python,
)
from migrator.targets import FRAMEWORKS

PROJECTS = Path(__file__).parents[2] / "fixtures" / "libraries"
MOST_MEMORY = 1.3
_DECIMAL = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
_NEEDS_BESIDES = {"trainer": {"accelerate"}}
_DISTRIBUTIONS = {"ignite": "pytorch-ignite", "open_clip": "open-clip-torch"}
_WRITES_FOR_PYTORCH = "distilbert"


class Run(NamedTuple):
    printed: str
    problem: str
    megabytes: float


def libraries_of(project: str) -> set[str]:
    imported = re.findall(r"(?m)^(?:from|import) (\w+)", (PROJECTS / project / "main.py").read_text())
    names = {_DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in imported} & {*RELEASES, *VISION}
    return names | _NEEDS_BESIDES.get(project, set())


def run(python: Path, folder: Path, *arguments: str) -> Run:
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([python, folder / "main.py", *arguments], stdout=printed, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        printed.seek(0), errors.seek(0)
        problem = f"status {status}: {errors.read()[-1500:]}" if status else ""
        return Run(printed.read(), problem, usage.ru_maxrss / 1024)


def difference(expected: str, found: str) -> str:
    """The first line that differs in its text, or in a number by more than rounding."""
    for first, second in zip_longest(expected.splitlines(), found.splitlines(), fillvalue=""):
        pairs = zip(map(float, _DECIMAL.findall(first)), map(float, _DECIMAL.findall(second)))
        is_close = all(math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-4) for a, b in pairs)
        if not is_close or _DECIMAL.sub("#", first) != _DECIMAL.sub("#", second):
            return f"PyTorch printed\n  {first}\nand the port\n  {second}"
    return ""


def check(project: str, target: str, wheels: Path, python: Path, verify: bool) -> tuple[str, list[str]]:
    source, port = PROJECTS / project, HOME / f"ports-{target}" / project
    reference = source_python(target, vision=not libraries_of(project).isdisjoint(VISION))
    shutil.rmtree(port, ignore_errors=True)
    command = [*MIGRATE, source, "--target", target, "--out", port, "--wheels", wheels]
    conversion = subprocess.run(command, capture_output=True, text=True)
    if conversion.returncode:
        return "", [conversion.stdout + conversion.stderr]
    with tempfile.TemporaryDirectory() as saved:
        expected = run(reference, source)
        found = run(python, port, *(("--write", saved) if project == _WRITES_FOR_PYTORCH else ()))
        problems = [expected.problem or found.problem or difference(expected.printed, found.printed)]
        if project == _WRITES_FOR_PYTORCH and not found.problem:
            read = run(reference, source, "--read", saved)
            problems.append(read.problem or difference(read.printed, found.printed.splitlines()[-1]))
    ratio = found.megabytes / expected.megabytes
    problems.append(f"the peak memory is above {MOST_MEMORY} times PyTorch's" * (ratio > MOST_MEMORY))
    if verify and not found.problem:
        sides = ["--source-python", reference, "--target-python", python]
        verdict = subprocess.run(
            [*MIGRATE, "verify", source, port, *sides, "--", "main.py"], capture_output=True, text=True
        )
        problems.append(f"verify failed:\n{verdict.stdout}{verdict.stderr}" * bool(verdict.returncode))
    return f"{found.megabytes:.0f} MB, {ratio:.2f} of PyTorch's", list(filter(None, problems))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("target", choices=FRAMEWORKS)
    parser.add_argument("projects", nargs="*", default=sorted(path.name for path in PROJECTS.iterdir()))
    parser.add_argument("--no-verify", dest="verify", action="store_false")
    options = parser.parse_intermixed_args()
    wheels = build_wheels(options.target, set().union(*map(libraries_of, options.projects)))
    python, failed = target_python(options.target, wheels), 0
    for project in options.projects:
        memory, problems = check(project, options.target, wheels, python, options.verify)
        print(
            f"{project:<16} {'FAILED' if problems else 'passed'}  {memory}", *problems, sep="\n", flush=True
        )
        failed += bool(problems)
    print(f"{len(options.projects) - failed} of {len(options.projects)} projects passed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
