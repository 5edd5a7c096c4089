"""python -m conformance.library_tests TARGET [LIBRARY...] [--failed]

Migrates the source distribution of each library with its tests, and runs those that pass on PyTorch in an
environment without it. A test is `passed`, `marked` if it stops at a mark, or `failed`.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from conformance.libraries_used import MIGRATE, WORK
from conformance.library_projects.environments import interpreter_with, without_pytorch
from conformance.library_tests import outcomes_plugin
from conformance.library_tests.outcomes_plugin import read_outcomes
from migrator.targets import FRAMEWORKS

HOME = WORK / "library-tests"
LEAST_SHARE = {"paddle": 0.97, "oneflow": 0.93}
_FOR_BOTH_SIDES = ("pytest==9.2.0", "scipy<1.16", "trampoline")
_USING_PYTORCH = ("pytorch-ranger==0.1.1",)
_LONG_IN_TORCHSDE = "interval and normality or entropy and not none"  # each takes minutes on a target

Outcomes = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    tests: tuple[str, ...]  # pytest's arguments
    brought: tuple[str, ...] = ()  # the import names that `--with` gets


LIBRARIES = {
    library.name: library
    for library in (
        Library("normflows", "1.7.3", ("normflows",)),
        Library("roma", "1.8.0", ("--rootdir=test", "--confcutdir=test", "test")),
        Library("torch-optimizer", "0.3.0", ("tests",), brought=("pytorch_ranger",)),
        # The distribution lacks a file that its other tests import.
        Library("torchsde", "0.2.6", ("tests", "-k", f"brownian and not ({_LONG_IN_TORCHSDE})")),
        Library("zuko", "1.6.0", ("tests",)),
    )
}


def unpacked(library: Library) -> Path:
    folder = HOME / f"{library.name}-{library.version}"
    if not folder.exists():
        HOME.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as scratch:
            download = ["download", "--quiet", "--no-deps", "--no-binary", library.name, "--dest", scratch]
            wanted = f"{library.name}=={library.version}"
            subprocess.run([sys.executable, "-m", "pip", *download, wanted], check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(scratch, filter="data")
            next(Path(scratch).glob("*/")).rename(folder)
    return folder


def run_tests(python: Path, folder: Path, library: Library, record: Path, settled: Outcomes) -> Outcomes:
    """Run the tests that are not settled, and start again after each that ends the process."""
    record.write_text("".join(json.dumps([test, *outcome]) + "\n" for test, outcome in settled.items()))
    plugin = Path(outcomes_plugin.__file__)
    options = [
        "-p",
        plugin.stem,
        "-p",
        "no:cacheprovider",
        f"--outcomes={record}",
        "--rootdir=.",
        "--tb=line",
    ]
    command = [python, "-m", "pytest", *options, "--continue-on-collection-errors", "-q", *library.tests]
    with record.with_suffix(".log").open("w") as log:
        while True:
            before = len(read_outcomes(record))
            environment = os.environ | {"PYTHONPATH": str(plugin.parent), "OMP_NUM_THREADS": "1"}
            run = subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log)
            if run.returncode >= 0 or len(read_outcomes(record)) == before:
                return read_outcomes(record)


def on_pytorch(python: Path, library: Library) -> Outcomes:
    source = unpacked(library)
    record = HOME / f"{source.name}.torch.jsonl"
    if not record.exists():
        partial = record.with_suffix(".partial")
        run_tests(python, source, library, partial, {})
        partial.rename(record)
    return read_outcomes(record)


def on_target(target: str, library: Library, *, only_failed: bool) -> Outcomes:
    reference = interpreter_with(sys.executable, "tests-source", [*_FOR_BOTH_SIDES, *_USING_PYTORCH])
    python = interpreter_with(without_pytorch(target), f"tests-{target}", _FOR_BOTH_SIDES)
    source, expected = unpacked(library), on_pytorch(reference, library)
    port, record = HOME / f"{source.name}_{target}", HOME / f"{source.name}.{target}.jsonl"
    shutil.rmtree(port, ignore_errors=True)
    brought = [word for name in library.brought for word in ("--with", name)]
    conversion = subprocess.run(
        [*MIGRATE, source, "--target", target, "--out", port, *brought],
        env=os.environ | {"VIRTUAL_ENV": str(reference.parents[1])},
        capture_output=True,
        text=True,
    )
    if conversion.returncode > 1:
        raise SystemExit(conversion.stdout + conversion.stderr)
    counted = [test for test, (verdict, _) in expected.items() if verdict == "passed"]
    if not counted:
        raise SystemExit(f"No test of {library.name} passes on PyTorch; see the logs in {HOME}.")
    settled = dict.fromkeys(expected.keys() - counted, ("skipped", ""))
    if only_failed:
        settled |= {test: each for test, each in read_outcomes(record).items() if each[0] == "passed"}
    found = run_tests(python, port, library, record, settled)
    missing = "failed", f"not collected; see {record.with_suffix('.log')}"
    return {test: found.get(test, missing) for test in counted}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("target", choices=FRAMEWORKS)
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--failed", action="store_true", help="keep the passes of the last run")
    options = parser.parse_intermixed_args()
    total: Counter[str] = Counter()
    for name in options.libraries:
        outcomes = on_target(options.target, LIBRARIES[name], only_failed=options.failed)
        counts = Counter(verdict for verdict, _ in outcomes.values())
        total += counts
        print(f"{name}: " + ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
        alike: dict[tuple[str, str], list[str]] = {}
        for test, (verdict, detail) in outcomes.items():
            if verdict != "passed":
                alike.setdefault((verdict, detail), []).append(test)
        for (verdict, detail), tests in alike.items():
            print(f"  {len(tests)} {verdict}, as {tests[0]}", *detail.splitlines(), sep="\n    ", flush=True)
    share, unmarked = total["passed"] / total.total(), total.total() - total["passed"] - total["marked"]
    print(f"{total['passed']} of {total.total()} tests passed ({share:.1%}); {unmarked} fail without a mark")
    sys.exit(share < LEAST_SHARE[options.target] or unmarked > 0)


if __name__ == "__main__":
    main()
