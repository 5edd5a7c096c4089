"""A verification from start to end: find inputs, run the checks in parallel, and sum up."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from migrator.analysis.source_version import CURRENT, parse_version
from migrator.model import MARK, MigrateError
from migrator.targets import FRAMEWORKS
from migrator.verify.cases import Pair
from migrator.verify.command import CommandCheck
from migrator.verify.delivery import edited_by_hand, named_but_lacking
from migrator.verify.devices import choose_devices, where_it_ran
from migrator.verify.direct import Overwritten, is_direct
from migrator.verify.exports import check_exports
from migrator.verify.finding.finder import Finder
from migrator.verify.interpreters import choose_interpreters
from migrator.verify.isolation import Isolation
from migrator.verify.lanes import Lanes
from migrator.verify.lines import Lines
from migrator.verify.marks import marked_lines, rank_marks
from migrator.verify.plan import Plan
from migrator.verify.recordings import Recording, follow
from migrator.verify.results import Check, Verification
from migrator.verify.set_order import blame_set_order
from migrator.verify.sides import Side, target_of
from migrator.verify.subjects import Subject
from migrator.verify.trees import CodeTree
from migrator.verify.worker.values import Built, Call, Case, Place, Ref, TensorValue, leaves

_MOST_RECORDED = 4
_MODERNISED = "The original ran modernised (--target torch), so a fault of that stage would be on both sides."
_NEWER = f"The original ran on PyTorch {{}}. Ports follow {CURRENT}, so try that with --source-python."
_EDITED = (
    "{} was edited by hand. If `migrate` has not run since, run it again: "
    "the support code has only the patches and options that the code used at its last run."
)
_NOTES = {
    "cuda": "The original's CUDA calls ran on the CPU.",
    "precision": "The port ran without mixed precision, since the original has none on the CPU.",
    "loaders": "Data loaders ran without worker processes, so that both sides get the same draws.",
}


class Session:
    """The workers and scratch folders of a verification. They last across calls of `run`, until `close`."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings = plan, plan.settings
        self.lines = Lines(plan.source, plan.port)
        self.lanes = Lanes(self.settings.jobs or min(os.cpu_count() or 1, 8), self._abandon)
        self.executed: set[Place] = set()
        self.marked = marked_lines(self.lines, plan.paths)
        self.reached_by_command: set[Place] = set()  # in the original, as are the next
        self.reached_by_checks: set[Place] = set()
        self.notes: set[str] = set()
        self.port_notes: set[str] = set()
        self.overwritten = Overwritten()
        self.exports: dict[Subject, list[Check]] = {}
        self._rehashed: dict[tuple[Side, int], Side] = {}
        self.given: dict[Ref, list[Case]] = defaultdict(list)  # recorded and written
        self.refused: dict[Ref, str] = {}
        self._modern: tuple[Side | None, str] | None = None
        self._lock = threading.Lock()
        self._sides: list[Side] = []
        self.isolation = Isolation(self.settings, [plan.source, plan.port])
        self._temporary = tempfile.TemporaryDirectory(prefix="migrate-verify-", ignore_cleanup_errors=True)
        self.scratch = Path(self._temporary.name).resolve()
        try:
            target = self.settings.target or target_of(plan.port)
            ours, theirs = choose_interpreters(self.settings, plan.source, plan.port, target)
            self.settings = replace(self.settings, source_python=ours, target_python=theirs)
            self.original = self._side(plan.source, "torch", "original")
            self.port = self._side(plan.port, target, "port")
            self.original.direct = self.port.direct = target in FRAMEWORKS and is_direct(plan.port)
            choose_devices(self.original, self.port)
            self.finder = Finder(plan, self.lanes, self.original, self.modern, self.given)
        except BaseException:
            self.close()
            raise

    def _side(self, tree: CodeTree, framework: str, name: str) -> Side:
        (self.scratch / name).mkdir()
        self._sides.append(
            Side(tree, self.plan.source, framework, self.settings, self.scratch / name, self.isolation)
        )
        return self._sides[-1]

    def _abandon(self) -> None:
        for side in self._sides:
            side.abandon()

    def close(self) -> None:
        for side in self._sides:
            side.close()
        self._temporary.cleanup()

    def run(
        self,
        names: list[str],
        progress: Callable[[int, int], None] | None = None,
        done: Callable[[Check], None] = lambda check: None,
    ) -> Verification:
        """Run the named checks. `done` gets the check of each module and function as soon as it ends."""
        started = time.monotonic()
        sides = self.original.describe(), self.port.describe()
        subjects = [subject for subject in self.plan.subjects if subject.name in names]
        self.lanes.expect(2 * len(subjects) + 1, progress)
        self._record()
        checks = [self._check_command()] if self.plan.command_name in names else []
        self.lanes.advance()
        self.finder.find(subjects)
        verdicts: dict[Subject, list[Check]] = {}

        def judge(lane: int, subject: Subject) -> None:
            own = self._check(lane, subject)
            verdicts[subject] = [own, *self.exports.pop(subject, [])] if own else []
            for verdict in verdicts[subject]:
                verdict.marked |= _is_at_mark(verdict)
                done(verdict)

        self.lanes.each(subjects, judge)
        checks += [check for subject in subjects for check in verdicts[subject]]
        checks += [check for check in self.plan.unreadable if check.name in names]
        is_newer = sides[1].framework != "torch" and parse_version(sides[0].version) > parse_version(CURRENT)
        for check in checks:
            check.reproduce = self.plan.reproduce(check)
            if check.status == "mismatch" and is_newer:
                check.notes.append(_NEWER.format(sides[0].version))
            check.marked |= _is_at_mark(check)
        self.notes.update(
            note for side in self._sides for worker in side.workers.values() for note in worker.notes
        )
        own = {note for worker in self.original.workers.values() for note in worker.notes}
        own |= self._leader[1].notes if self._leader else set()
        self.port_notes.update(note for worker in self.port.workers.values() for note in worker.notes)
        sides = where_it_ran(self.original, sides[0], own), where_it_ran(self.port, sides[1], self.port_notes)
        self.notes |= self.port_notes
        notes = [*self.plan.notes, *(text for name, text in _NOTES.items() if name in self.notes)]
        notes += [_MODERNISED] * any(_MODERNISED in check.notes for check in checks)
        paths = {subject.ref.path for subject in subjects} if self.settings.only else self.plan.paths
        missed, rewritten = self.lines.not_executed(sorted(paths), self.executed)
        if any(check.status in ("mismatch", "error") for check in checks):
            lacking = named_but_lacking(self.plan.source, self.plan.port)
            notes += [f"The port names {path} and lacks it; the original has it." for path in lacking[:3]]
            if edited := edited_by_hand(self.plan.port):
                notes.append(_EDITED.format(edited))
        exports = [check.status for check in checks if check.origin == "export"]
        lacks_export = self.settings.export and set(exports) <= {"unverified"}
        notes += ["No module could be exported and checked, which --export asks for."] * lacks_export
        marks = rank_marks(self.lines, self.marked, self.reached_by_command, self.reached_by_checks)
        seconds = time.monotonic() - started
        return Verification(
            *sides, checks, notes, missed, rewritten, self.settings.strict, seconds, marks, lacks_export
        )

    def modern(self) -> Side | None:
        with self._lock:
            if self._modern is None:
                self._modern = self.original.modernised(self.plan.port)
                self._sides += filter(None, self._modern[:1])
        return self._modern[0]

    def _meaning_changed(self) -> bool:
        """Say whether the original is older than its interpreter's PyTorch, in a way that changes results."""
        if not self.modern() or not self._modern:
            return False
        return parse_version(self._modern[1]) < min(parse_version(self.original.describe().version), (2, 0))

    def _follow_original(self, command: tuple[str, ...], **options: object) -> tuple[Side, Recording]:
        recording = follow(self.original, command, None, **options)
        if recording.failure and (modern := self.modern()):
            again = follow(modern, command, None, **options)
            if not again.failure:
                return modern, again
        return self.original, recording

    def _record(self) -> None:
        if hasattr(self, "_leader"):
            return
        self._leader = self._follow_original(self.settings.command) if self.settings.command else None
        recordings = [self._leader[1]] if self._leader else []
        if inputs := self.plan.inputs:
            recordings.insert(0, self._follow_original((str(inputs),), written=str(inputs))[1])
            if failure := recordings[0].failure:
                raise MigrateError(f"{inputs} fails on the original: {failure}\n{failure.details}")
        for recording in recordings:
            self.notes |= recording.notes
            self.refused.update(recording.read("refused"))
            is_command = self._leader and recording is self._leader[1]
            (self.reached_by_command if is_command else self.reached_by_checks).update(
                recording.read("lines")
            )
            for case in recording.read("calls"):
                self._keep(case)

    def _keep(self, case: Case) -> None:
        """Keep every written call, and the first recorded ones with the largest."""
        kept = self.given[case.owner]
        if case.origin == "written" or len(kept) < _MOST_RECORDED:
            kept.append(case)
        elif _size(case) > max(map(_size, kept)):
            kept[-1:] = [kept[-1], case] if kept[-1].origin == "written" else [case]

    def _check_command(self) -> Check:
        assert self._leader
        started, command = time.monotonic(), self.settings.command
        side, leader = self._leader
        check, port = CommandCheck(side, self.port, self.lines, command, leader).run()
        if (
            check.status == "mismatch"
            and side is self.original
            and self._meaning_changed()
            and (modern := self.modern())
        ):
            side = modern
            check, port = CommandCheck(side, self.port, self.lines, command, follow(side, command)).run()
        if port is not None:
            self.executed.update(port.read("lines"))
            self.port_notes |= port.notes
        if check.status == "match":  # which shows that the weights in use start alike
            self.overwritten = Overwritten(leader.read("defaults"))
        check.notes += [_MODERNISED] * (side is not self.original)
        check.seconds = time.monotonic() - started
        return check

    def _check(self, lane: int, subject: Subject) -> Check | None:
        started, found = time.monotonic(), self.finder.found[subject]
        given = [
            case for case in self.given[subject.ref] if case.origin == "written" or not subject.not_tried
        ]
        cases = [replace(case, calls=_both_modes(case)) for case in given] + found.cases
        try:
            if found.irrelevant or (subject.not_tried and not cases and self._was_run_by_command(subject)):
                return None
            if not cases:
                refused = (
                    f"; a recorded call could not be replayed, as {self.refused[subject.ref]}"
                    if subject.ref in self.refused
                    else ""
                )
                return Check(
                    subject.name, subject.kind, "unverified", found.reason + refused, details=found.details
                )
            check = self._compare(lane, subject, cases)
            check.seconds = time.monotonic() - started
            return check
        finally:
            self.lanes.advance()

    def _was_run_by_command(self, subject: Subject) -> bool:
        """Say whether the command ran this function, in which case the command's verdict covers it."""
        return any(self.lines.in_port((subject.ref.path, line)) in self.executed for line in subject.body)

    def _compare(self, lane: int, subject: Subject, cases: list[Case]) -> Check:
        def against(side: Side) -> Check:
            reached = self.reached_by_checks if self.marked else None
            pair = Pair(
                side.worker(lane), self.port.worker(lane), self.lines, self.executed, reached, is_forgiven
            )
            check = pair.check(subject, cases)
            blame_set_order(check, side, self.port, lambda seed: differs_from_itself(side, seed))
            if self.settings.export and check.status == "match" and subject.kind == "module":
                self.exports[subject] = check_exports(pair, subject, cases)
            return check

        def is_forgiven(name: str) -> bool:
            return self.settings.any_init or self.overwritten.includes(subject.ref, name)

        def differs_from_itself(side: Side, seed: int) -> bool:
            with self._lock:
                if (side, seed) not in self._rehashed:
                    self._sides.append(self._rehashed.setdefault((side, seed), side.rehashed(seed)))
            other, lines = self._rehashed[side, seed].worker(lane), Lines(side.tree, side.tree)
            return Pair(side.worker(lane), other, lines, set()).check(subject, cases).status == "mismatch"

        if subject not in self.finder.modernised:
            check = against(self.original)
            fails = check.status == "unverified" and check.reason.startswith("the original failed")
            if not (fails or (check.status == "mismatch" and self._meaning_changed())) or not self.modern():
                return check
        modern = self.modern()
        assert modern
        check = against(modern)
        check.notes += [_MODERNISED] * (check.status != "unverified")
        return check


def _is_at_mark(check: Check) -> bool:
    return bool(check.location and check.location.port and MARK in check.location.port.text)


def _size(case: Case) -> int:
    parts = leaves((case.calls[0].args, case.calls[0].kwargs))
    return sum(part.array.size for part in parts if isinstance(part, TensorValue))


def _both_modes(case: Case) -> list[Call]:
    call = case.calls[0]
    return [call, replace(call, training=False, jitter=True)] if isinstance(case.subject, Built) else [call]
