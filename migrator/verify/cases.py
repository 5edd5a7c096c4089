"""Check one module or function: run its cases on both sides, and give the verdict."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from migrator.analysis.evidence import Evidence, UnitEvidence, units
from migrator.model import MARK, Options
from migrator.project.stored_facts import is_native_port
from migrator.verify.comparison import Comparison, Stages, Suspect
from migrator.verify.finding.trials.enlarging import enlarged
from migrator.verify.lines import Lines
from migrator.verify.locating import Locator, owner_of, where_initialised
from migrator.verify.processes import Worker, WorkerLost
from migrator.verify.results import Check, Difference, Location
from migrator.verify.subjects import Subject
from migrator.verify.worker.values import (
    TO_SPARSE,
    Built,
    Case,
    Failure,
    Place,
    Ref,
    Stage,
    TensorValue,
    Variant,
    describe,
    leaves,
)

MOST_DIFFERENCES = 12
_TOO_LARGE = "A stretched input was left out, since with it the port needs more than --memory allows."
_BEYOND_FACTS = (
    "A --native port may refuse dtypes and ranks that its runs never met. To check those that your program"
    " uses, give its command after `--`."
)
_LARGE = "enlarged"  # the origin of a case


def record_failure(check: Check, failure: Failure, lines: Lines, when: str) -> None:
    """Make a check an error, since the port raised or ended where the original did not."""
    check.status, check.details = "error", failure.details
    check.marked = MARK in failure.message
    check.reason = f"{when}: the port {'stopped at a marked line' if check.marked else 'failed'}: {failure}"
    if failure.kind == "ModuleNotFoundError":
        check.notes.append(
            "If the port needs this package, add it with: migrate env --target T --with PACKAGE"
        )
    check.location = lines.location(None, failure.place) if failure.place else None


def record_mismatch(check: Check, faults: list[Suspect], label: Callable[[Suspect], str]) -> None:
    check.status = "mismatch"
    check.differences = [fault.difference(label(fault)) for fault in faults[:MOST_DIFFERENCES]]
    check.reason = f"{check.differences[0].what} {check.differences[0].message}"
    if all(fault.is_random and fault.key.startswith("initial") for fault in faults):
        check.notes.append(
            "Only random initial values differ. From the original's weights, all else matches."
            " If you always load weights, give --any-init."
        )


def _by_number(stages: list[Stage]) -> Stages:
    return {str(number): stage for number, stage in enumerate(stages)}


def _kinds(case: Case) -> list[tuple[str, int]]:
    parts = leaves((case.calls[0].args, case.calls[0].kwargs))
    return [(part.dtype, part.array.ndim) for part in parts if isinstance(part, TensorValue)]


def _all_fallen_back(path: str, text: str) -> Evidence:
    """Facts by which every statement takes its exact spelling."""
    exact = {
        key: UnitEvidence(fallbacks={at: "" for at, node in enumerate(nodes) if isinstance(node, ast.stmt)})
        for key, nodes in units(ast.parse(text))
    }
    return Evidence({path: exact})


@functools.cache
def _translation(refs: tuple[Ref, ...], target: str, is_native: bool) -> tuple[str, dict[str, str]]:
    """Convert the PyTorch names that are passed as arguments. Returns the code and its support files.

    For a native port these must bring no patches, which would change how the port's own code runs.
    """
    from migrator.convert import convert

    names = ", ".join(f"{ref.module}.{ref.name}" for ref in refs)
    imports = "".join(f"import {module}\n" for module in sorted({ref.module for ref in refs}))
    text = f"{imports}values = [{names}]\n"
    evidence = _all_fallen_back("arguments.py", text) if is_native else None
    conversion = convert({"arguments.py": text}, Options(target, evidence=evidence))
    return conversion.files["arguments.py"].text, dict(conversion.support_files)


@dataclass
class Pair:
    """A worker for each side, which together check one module or function at a time."""

    original: Worker
    port: Worker
    lines: Lines
    executed: set[Place]
    reached: set[Place] | None = None  # gains the lines that the original executes, if given
    is_forgiven: Callable[[str], bool] = lambda name: False  # a weight may start from another distribution

    def check(self, subject: Subject, cases: list[Case]) -> Check:
        origins = ", ".join(dict.fromkeys(case.origin for case in cases))
        check = Check(subject.name, subject.kind, "unverified", origin=origins)
        doubts, given = [], [case for case in cases if case.origin in ("recorded", "written")]
        for case in cases:
            try:
                doubt = _CaseCheck(self, subject, case, check, given).run()
            except WorkerLost as lost:  # the original's; the port's loss is a verdict
                doubt = f"the original failed: {lost}"
            if check.status in ("mismatch", "error"):
                return check
            doubts += [doubt] * bool(doubt)
        if check.inputs and self._fails_when_large(subject, cases, check):
            return check
        unstable = [doubt for doubt in doubts if "reproduce" in doubt]
        if not check.inputs or len(unstable) * 2 > len(cases) or any("random" in doubt for doubt in unstable):
            check.reason = (
                unstable or doubts or ["it neither returns nor changes a value that can be compared"]
            )[0]
        else:
            check.status, check.notes = "match", list(dict.fromkeys([*check.notes, *unstable]))
        return check

    def _fails_when_large(self, subject: Subject, cases: list[Case], check: Check) -> bool:
        """Add a large input for each reduction. One that the original cannot take proves nothing."""
        with contextlib.suppress(WorkerLost):
            for size, most, is_narrow in self.original.ask(
                "apply", "finding.trials.enlarging:find_growth", cases[0]
            ):
                # Beyond a few million terms, the target's own sums are off by as much as a fault would be.
                factor = most // 4 if self.port.setup.direct else most
                large = replace(
                    cases[0], calls=[enlarged(cases[0].calls[0], size, factor, is_narrow)], origin=_LARGE
                )
                _CaseCheck(self, subject, large, check).run()
                if check.status in ("mismatch", "error"):
                    return True
        return False


class _CaseCheck:
    def __init__(
        self, pair: Pair, subject: Subject, case: Case, check: Check, given: Sequence[Case] = ()
    ) -> None:
        self.given = given  # the subject's recorded and written cases
        self.pair, self.lines, self.subject, self.case, self.check = pair, pair.lines, subject, case, check

    def run(self) -> str:
        """Add one case to the check. Returns the reason, if the case proves nothing."""
        check = self.check
        self.original = self._lead()
        usable = [
            n
            for n, call in enumerate(self.case.calls, 1)
            if n < len(self.original) and not self.original[n].failure
        ]
        if not usable and not self.case.calls[0].raises:
            failure = next(stage.failure for stage in self.original if stage.failure)
            check.details = check.details or failure.details
            return f"the original failed: {failure}"
        self.leader = replace(self.original[0], trace=[])
        try:
            self._translate()
            self.port, executed = self.pair.port.ask("run_covered", self.case, self.leader, Variant())
        except WorkerLost as lost:
            record_failure(check, lost.failure, self.lines, describe(self.case.subject))
            check.location = self.lines.location((self.subject.ref.path, self.subject.line))
            return ""
        self.pair.executed.update(executed)
        if absent := next((stage.absent for stage in self.port if stage.absent), ""):
            return absent
        if self.case.origin == _LARGE and any(
            s.failure and s.failure.kind == "MemoryError" for s in self.port
        ):
            check.notes += [_TOO_LARGE] * (_TOO_LARGE not in check.notes)
            return ""
        if self.case.calls[0].raises:
            return self._compare_exceptions()
        comparison = Comparison(_by_number(self.original), _by_number(self.port))
        bare = replace(self.case, calls=[])
        comparison.judge_initialisation(
            lambda seed: _by_number(self.pair.original.ask("run", bare, None, Variant(weights_seed=seed))),
            lambda seed: _by_number(self.pair.port.ask("run", bare, self.leader, Variant(weights_seed=seed))),
        )
        comparison.forgive_initial_values(self.pair.is_forgiven)
        if self.case.origin == _LARGE:
            comparison.forgive_long_sums(direct=self.pair.port.setup.direct)
        comparison.calibrate(
            lambda variant: _by_number(self.pair.original.ask("run", self.case, self.leader, variant))
        )
        check.compared += comparison.compared
        check.notes = list(dict.fromkeys([*check.notes, *comparison.notes]))
        check.largest_error = max(check.largest_error or 0.0, comparison.largest_error)
        failed = next((n for n in [0, *usable] if self.port[n].failure), None)
        if failed is not None and not any(int(fault.stage) < failed for fault in comparison.faults):
            if self._is_beyond_its_use():
                refusal = f"The port refuses {self._text(failed)}, which no given call is like."
                check.notes += [refusal] * (refusal not in check.notes)
                return ""
            check.inputs = [self._text(failed)]
            record_failure(check, self.port[failed].failure, self.lines, self.port[failed].name)
            if self.case.origin == "found" and not self.given and is_native_port(self.lines.port.root):
                check.notes.append(_BEYOND_FACTS)
        elif comparison.faults:
            self._report(comparison.faults)
        else:
            doubtful = {int(suspect.stage) for suspect in comparison.unstable}
            telling = [n for n in usable if n not in doubtful and self.original[n].has_effect]
            check.inputs = list(dict.fromkeys([*check.inputs, *map(self._text, telling)]))
            return self._doubt(comparison.unstable[0]) if doubtful else ""
        return ""

    def _is_beyond_its_use(self) -> bool:
        """A direct or native port need not take all that PyTorch does, such as a float mask."""
        is_narrow = self.pair.port.setup.direct or is_native_port(self.lines.port.root)
        is_invented = is_narrow and self.case.origin == "found"
        return is_invented and bool(self.given) and _kinds(self.case) not in map(_kinds, self.given)

    def _lead(self) -> list[Stage]:
        stages: list[Stage]
        if self.pair.reached is None:
            stages = self.pair.original.ask("run", self.case, None, Variant())
        else:
            stages, reached = self.pair.original.ask("run_covered", self.case, None, Variant())
            self.pair.reached.update(reached)
        failed = [
            stage.failure is not None and not call.raises for stage, call in zip(stages[1:], self.case.calls)
        ]
        if any(failed):  # code that calls `.numpy()`, or writes to what backward needs, still has a result
            calls = [replace(call, gradients=not bad) for call, bad in zip(self.case.calls, failed)]
            self.case = replace(self.case, calls=calls)
            stages = self.pair.original.ask("run", self.case, None, Variant())
        return stages

    def _translate(self) -> None:
        worker = self.pair.port
        parts = leaves([self.case.subject, [(call.args, call.kwargs) for call in self.case.calls]])
        values = (TO_SPARSE if getattr(part, "sparse", False) else part for part in parts)
        refs = {
            ref
            for ref in values
            if isinstance(ref, Ref) and ref.module.partition(".")[0] in ("torch", "torchvision", "einops")
        }
        wanted = tuple(sorted(refs - worker.translated, key=repr))
        if wanted and not worker.setup.direct and worker.setup.framework != "torch":
            files = _translation(wanted, worker.setup.framework, is_native_port(self.lines.port.root))
            worker.ask("translate", self.case.owner, list(wanted), *files)
            worker.translated |= refs

    def _text(self, number: int) -> str:
        subject = describe(self.case.subject)
        if number == 0:
            return subject
        call = self.case.calls[number - 1]
        return (
            f"{subject}.{describe(call)}"
            if isinstance(self.case.subject, Built)
            else subject + describe(call)
        )

    def _doubt(self, suspect: Suspect) -> str:
        again = self.pair.original.ask("run", self.case, self.leader, Variant(noise=1e-9))
        is_random = Comparison(_by_number(self.original[1:]), _by_number(again[1:])).faults
        cause = (
            "it draws random values that cannot be shared, or reads memory that it never wrote"
            if is_random
            else "the last bit of its inputs decides it"
        )
        mode = self.original[int(suspect.stage)].name
        return f"the original does not reproduce its {mode} {suspect.key}: {cause}"

    def _compare_exceptions(self) -> str:
        number = next((n for n, stage in enumerate(self.original) if stage.failure), None)
        if number is None:
            return ""
        wanted, got = (
            self.original[number].failure,
            next((s.failure for s in self.port[: number + 1] if s.failure), None),
        )
        assert wanted
        self.check.compared += 1
        if got is None or got.kind != wanted.kind:
            if got and MARK in got.message:
                return ""
            message = f"is {got or 'not raised'}, where the original raises {wanted}"
            self.check.status, self.check.inputs = "mismatch", [self._text(number)]
            self.check.differences = [Difference("the exception", message)]
            self.check.reason = f"the exception {message}"
            self.check.location = self.lines.location(wanted.place)
        return ""

    def _report(self, faults: list[Suspect]) -> None:
        check = self.check
        # The clearest difference is the easiest to follow back to its line.
        number = 0 if faults[0].stage == "0" else int(max(faults, key=lambda fault: fault.severity).stage)
        faults = sorted(faults, key=lambda fault: int(fault.stage) != number)
        record_mismatch(check, faults, lambda fault: self.original[int(fault.stage)].name)
        check.inputs = [self._text(number)]
        try:
            check.location = self._locate(number, faults[0])
        except WorkerLost as lost:
            check.notes.append(f"The run that looks for the line failed: {lost}")
        submodule, place = owner_of(faults[0].key, self.original[0])
        place = self.original[number].places.get(faults[0].key) or place
        if not check.location and (drawn := self.port[number].places.get(faults[0].key)):
            check.location = self.lines.location(None, drawn)
        check.location = check.location or self.lines.location(
            place or self._last_line(number), None, submodule
        )

    def _last_line(self, number: int) -> Place:
        events = self.traced[number].trace if getattr(self, "traced", None) else []
        return events[-1].place if events else (self.subject.ref.path, self.subject.line)

    def _locate(self, number: int, fault: Suspect) -> Location | None:
        case, variant = replace(self.case, calls=self.case.calls[:number]), Variant(trace=True)
        self.traced = self.pair.original.ask("run", case, None, variant)
        moved = self.pair.original.ask("run", case, self.leader, replace(variant, noise=2))
        runs = [self.traced, moved, self.pair.port.ask("run", case, self.leader, variant)]
        if min(map(len, runs)) <= number:
            return None
        building = Locator(self.lines, *(run[0].trace for run in runs))
        if number == 0:
            if fault.key.startswith("setting"):
                return building.first_number()
            found = building.first_number() or (None if fault.is_random else building.first_table())
            return found or where_initialised(self.lines, fault, self.traced[0])
        calling = Locator(self.lines, *(run[number].trace for run in runs))
        self.check.layers = calling.layers()
        found = building.first_number() or calling.first_value()
        found = found or (calling.first_gradient() if fault.key.startswith("gradient") else None)
        found = found or (calling.first_write() if fault.key.endswith("after the call") else None)
        return found or calling.first_mention(fault.key.removeprefix("gradient of ").partition(" ")[0])
