"""python -m conformance.verify_faults [--target TARGET] [--origin direct|migrated] [--part PART]

Plant each fault in a correct port, and verify that. The correct ports are verified too, for false alarms.
"""

from __future__ import annotations

import argparse
import ast
import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.verify_faults.faults import FAULTS, Fault
from migrator import migrate
from migrator.verify import Check, Settings, verify
from migrator.verify.command import CommandCheck
from migrator.verify.execution import original_side
from migrator.verify.lines import Lines
from migrator.verify.recordings import Recording, follow
from migrator.verify.results import Location
from migrator.verify.sides import Side
from migrator.verify.trees import CodeTree

PROGRAM = Path(__file__).parents[2] / "fixtures/direct/tagger"
ORIGINAL, COMMAND = PROGRAM / "torch", ("train.py",)
# Checks that fail on a correct port, and rightly. They count neither as alarms nor as catches.
WRONG_WHEN_EXPORTED = dict.fromkeys(
    ("layers:Stem via ONNX Runtime", "layers:Tagger via ONNX Runtime"),
    "paddle2onnx leaves the padding out of an average pool's count",
)


def planted(text: str, fault: Fault) -> str:
    node = next(node for node in ast.parse(text).body if getattr(node, "name", "") == fault.owner)
    own = ast.get_source_segment(text, node) or ""
    if own.count(fault.old) != 1:
        raise ValueError(f"{fault.owner} holds `{fault.old}` {own.count(fault.old)} times")
    return text.replace(own, own.replace(fault.old, fault.new))


def port_with(faults: list[Fault], origin: str, target: str, scratch: Path) -> Path:
    tree = Path(tempfile.mkdtemp(dir=scratch)) / "edited"
    shutil.copytree(PROGRAM / target if origin == "direct" else ORIGINAL, tree)
    for fault in faults:
        (tree / fault.path).write_text(planted((tree / fault.path).read_text(), fault))
    if origin == "direct":
        return tree
    migrate(tree, target, out=tree.with_name("port"), jobs=1)
    return tree.with_name("port")


@dataclass
class SharedRuns(CommandCheck):
    """The command's verdict at the cost of one run: the original's runs are shared, and no line is sought."""

    runs: dict[str, Recording] = field(default_factory=dict)

    def _follow(self, side: Side, **options: Any) -> Recording:
        if side is not self.original:
            return follow(side, self.command, self.leader, **options)
        key = repr(options["variant"])
        if key not in self.runs:
            self.runs[key] = follow(side, self.command, self.leader, variant=options["variant"])
        return self.runs[key]

    def _locate(self, fault: Any) -> Location:
        return Location()

    def _moves(self, fault: Any, hash_seed: int) -> bool:
        return False


def by_command(faults: list[Fault], origin: str, scratch: Path) -> Iterator[tuple[Fault, list[Check]]]:
    if not faults:
        return
    settings = Settings(COMMAND)
    runs: dict[str, Recording] = {}
    with original_side(ORIGINAL, settings) as original:
        original.direct = origin == "direct"
        leader = follow(original, COMMAND)
        for fault in faults:
            tree = CodeTree(port_with([fault], origin, fault.target, scratch), ORIGINAL)
            folder = Path(tempfile.mkdtemp(dir=original.scratch))
            side = Side(tree, original.tree, fault.target, settings, folder, original.isolation)
            side.direct = original.direct
            yield (
                fault,
                [SharedRuns(original, side, Lines(original.tree, tree), COMMAND, leader, runs).run()[0]],
            )


def by_module(faults: list[Fault], origin: str, scratch: Path) -> Iterator[tuple[Fault, list[Check]]]:
    """Each class has a verdict of its own, so one port takes a fault in each."""
    waiting = list(faults)
    while waiting:
        first = waiting[0]
        alike = (each for each in waiting if (each.target, each.part) == (first.target, first.part))
        together = {each.owner: each for each in alike}
        waiting = [each for each in waiting if each not in together.values()]
        names = tuple(f"layers:{owner}" for owner in together)
        settings = Settings(only=names, jobs=1, export=first.part == "exports")
        checks = verify(
            ORIGINAL, port_with(list(together.values()), origin, first.target, scratch), settings
        ).checks
        for name, fault in zip(names, together.values()):
            yield fault, [check for check in checks if check.name.partition(" ")[0] == name]


def false_alarms(origin: str, target: str, scratch: Path) -> int:
    port = port_with([], origin, target, scratch)
    checks = verify(ORIGINAL, port, Settings(COMMAND, jobs=1, export=True)).checks
    for check in checks:
        if check.status != "match":
            print(f"correct {origin} {target} port, {check.status}: {check.name}: {check.reason}", flush=True)
    print(
        f"correct {origin} {target} port: {sum(c.status == 'match' for c in checks)} checks match", flush=True
    )
    return sum(check.fails(strict=False) for check in checks if check.name not in WRONG_WHEN_EXPORTED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("target", "origin", "part"):
        parser.add_argument(
            f"--{name}", action="append", choices=sorted({getattr(fault, name) for fault in FAULTS})
        )
    parser.add_argument(
        "--only", metavar="TEXT", help="the faults whose new text holds this; no correct ports"
    )
    parser.add_argument(
        "--correct", action=argparse.BooleanOptionalAction, help="only, or not, the correct ports"
    )
    args = parser.parse_args()
    chosen = [
        fault
        for fault in FAULTS
        if all(
            getattr(fault, name) in (getattr(args, name) or [getattr(fault, name)])
            for name in ("target", "origin", "part")
        )
        if (args.only or "") in fault.new
    ]
    caught = alarms = 0
    with tempfile.TemporaryDirectory() as folder:
        for origin, target in dict.fromkeys((fault.origin, fault.target) for fault in chosen):
            if args.correct is not False and not args.only:
                alarms += false_alarms(origin, target, Path(folder))
        chosen = [] if args.correct else chosen
        for origin in ("direct", "migrated"):
            own = [fault for fault in chosen if fault.origin == origin]
            modules = by_module([fault for fault in own if fault.path == "layers.py"], origin, Path(folder))
            commands = by_command([fault for fault in own if fault.path == "train.py"], origin, Path(folder))
            for fault, checks in itertools.chain(modules, commands):
                failed = [check for check in checks if check.status in ("mismatch", "error")]
                failed = [check for check in failed if check.name not in WRONG_WHEN_EXPORTED]
                caught += bool(failed)
                verdict = (
                    f"{failed[0].status}: {failed[0].reason}" if failed else f"MISSED {checks[-1].reason}"
                )
                print(f"{origin} {fault.target} {fault.owner} `{fault.new}`: {verdict}", flush=True)
    print(f"{caught} of {len(chosen)} faults caught; {alarms} false alarms")
    sys.exit(bool(alarms) or caught < 0.97 * len(chosen))


if __name__ == "__main__":
    main()
