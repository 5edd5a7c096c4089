"""python -m conformance.verify_mutants TARGET [--part modules|training] [--kind KIND]

A fault is planted in a copy of a fixture, which is then migrated, and verified against the untouched fixture.
"""

from __future__ import annotations

import argparse
import ast
import shutil
import sys
import tempfile
from pathlib import Path

from conformance.verify_mutants.faults import CHECKED_THROUGH, IN_MODULES, IN_TRAINING, Fault
from migrator import migrate
from migrator.verify import Check, Settings, verify

FIXTURES = Path(__file__).parents[2] / "fixtures"


def planted(text: str, fault: Fault) -> tuple[str, int]:
    """The text with the fault, and its line."""
    lines = text.split("\n")
    node = next(node for node in ast.parse(text).body if getattr(node, "name", "") == fault.owner)
    index = next(i for i in range(node.lineno - 1, node.end_lineno or 0) if fault.old in lines[i])
    lines[index] = lines[index].replace(fault.old, fault.new, 1)
    return "\n".join(lines), index + 1


def _only(text: str, name: str) -> str:
    """A file's imports, one definition and those that it names."""
    nodes = ast.parse(text).body
    used = {
        getattr(inner, "id", "")
        for node in nodes
        if getattr(node, "name", "") == name
        for inner in ast.walk(node)
    }
    kept = [node for node in nodes if getattr(node, "name", name) in {name, *used}]
    return "\n".join(ast.get_source_segment(text, node) or "" for node in kept) + "\n"


def plant_in_files(faults: list[Fault], folder: Path) -> list[tuple[str, int]]:
    """Give each fault a file of its own, so that one run covers all. Returns its check and its line."""
    places = []
    for side in ("original", "faulty"):
        (folder / side).mkdir()
    for number, fault in enumerate(faults):
        checked = CHECKED_THROUGH.get(fault.owner, fault.owner)
        text = _only((FIXTURES / fault.fixture / fault.path).read_text(), checked)
        faulty, line = planted(text, fault)
        (folder / "original" / f"fault{number}.py").write_text(text)
        (folder / "faulty" / f"fault{number}.py").write_text(faulty)
        places.append((f"fault{number}:{checked}", line))
    return places


def check_modules(
    faults: list[Fault], target: str, folder: Path, jobs: int | None
) -> list[tuple[Fault, int, Check]]:
    places = plant_in_files(faults, folder)
    migrate(folder / "faulty", target, out=folder / "port", jobs=jobs)
    own = [f"fault{number}:{fault.owner}" for number, fault in enumerate(faults)]
    result = verify(
        folder / "original", folder / "port", Settings(only=(*own, *(name for name, _ in places)), jobs=jobs)
    )
    checks = {check.name: check for check in result.checks}
    return [
        (fault, line, checks[inner if checks[outer].status == "match" else outer])
        for fault, (outer, line), inner in zip(faults, places, own)
    ]


def check_training(
    fault: Fault, target: str, folder: Path, *, plant: bool = True
) -> tuple[Fault, int, Check]:
    faulty = Path(tempfile.mkdtemp(dir=folder)) / fault.fixture
    shutil.copytree(FIXTURES / fault.fixture, faulty)
    text, line = planted((faulty / fault.path).read_text(), fault)
    if plant:
        (faulty / fault.path).write_text(text)
    migrate(faulty, target, out=faulty.with_name("port"))
    settings = Settings(command=("train.py",), only=("train.py",), steps=4)
    return fault, line, verify(FIXTURES / fault.fixture, faulty.with_name("port"), settings).checks[0]


def is_located(fault: Fault, check: Check) -> bool:
    function = check.location.function if check.location else None
    return (function or ":").partition(":")[2].partition(".")[0] == fault.owner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--part", choices=["modules", "training"])
    parser.add_argument("--kind")
    parser.add_argument("-j", "--jobs", type=int)
    args = parser.parse_args()
    results, controls = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.part != "training":
            results += check_modules(
                [f for f in IN_MODULES if args.kind in (None, f.kind)], args.target, folder, args.jobs
            )
            migrate(FIXTURES / "research", args.target, out=folder / "control")
            controls += verify(FIXTURES / "research", folder / "control", Settings(jobs=args.jobs)).checks
        if args.part != "modules":
            faults = [fault for fault in IN_TRAINING if args.kind in (None, fault.kind)]
            results += [check_training(fault, args.target, folder) for fault in faults]
            for fault in {fault.fixture: fault for fault in faults}.values():
                controls.append(check_training(fault, args.target, folder, plant=False)[2])
    caught = located = exact = 0
    for fault, line, check in results:
        is_caught = check.status in ("mismatch", "error")
        where = check.location.source if check.location else None
        caught += is_caught
        located += is_caught and is_located(fault, check)
        exact += is_caught and where is not None and where.number == line
        if check.status != "mismatch" or not is_located(fault, check):
            print(
                f"{check.status}: {fault.owner} `{fault.old}` to `{fault.new}`: {check.reason} {where or ''}"
            )
    alarms = [check for check in controls if check.status != "match"]
    for check in alarms:
        print(f"correct port, {check.status}: {check.name}: {check.reason}")
    print(
        f"{args.target}: {len(results)} faults, {caught} caught, {located} in the right function or module, ",
        end="",
    )
    print(f"{exact} at the very line; {len(alarms)} of {len(controls)} checks of correct ports did not match")
    sys.exit(bool(alarms) or caught < 0.97 * len(results) or located < 0.9 * len(results))


if __name__ == "__main__":
    main()
