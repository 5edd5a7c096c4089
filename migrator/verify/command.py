"""Run the user's own command on both sides, and compare it step by step."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from dataclasses import dataclass, field, replace
from typing import Any

from migrator.model import MARK
from migrator.project.stored_facts import is_native_port
from migrator.verify.cases import MOST_DIFFERENCES, record_failure, record_mismatch
from migrator.verify.comparison import MISSING, Comparison, Suspect
from migrator.verify.delivery import lacking_files
from migrator.verify.isolation import HINT, refusals
from migrator.verify.lines import Lines
from migrator.verify.locating import Locator, owner_of
from migrator.verify.outputs.comparison import OutputComparison
from migrator.verify.recordings import Recording, follow, program_of, rank_of, step_of
from migrator.verify.results import Check, Difference, Location, LossCurves
from migrator.verify.set_order import blame_set_order
from migrator.verify.sides import Side
from migrator.verify.worker.tree import BORROWED
from migrator.verify.worker.values import Observation, Variant

_NEAR_THE_END = 4  # times the steps that a run needs anyway
_HELD = "Once the original's steps had filled 2 GiB of disk, both sides ran on with fixed weights."
_TO_REPRODUCE = (
    "In both trees, give each generator a fixed seed, as in np.random.default_rng(0), and take no value from "
    "the clock or the system. Replace draws that cannot be shared, such as the gamma family's, with NumPy's"
)


@dataclass
class CommandCheck:
    original: Side
    port: Side
    lines: Lines
    command: tuple[str, ...]
    leader: Recording
    _whole_runs: dict[str, Recording] = field(default_factory=dict)

    def run(self) -> tuple[Check, Recording | None]:
        """Run the port and judge it. Returns the verdict and the port's recording."""
        leader, text = self.leader, shlex.join(self.command)
        check = self.check = Check(text, "script", "match", origin="command", inputs=[text])
        if leader.failure and not leader.tests:
            check.status, check.reason = "error", f"the command fails on the original: {leader.failure}"
            check.details = leader.failure.details
            check.notes += [HINT] * bool(refusals(leader.outcome.output))
            return check, None
        port = self._follow(self.port)
        self._note_limits(port)
        if curve := leader.losses:
            check.losses = LossCurves(curve, port.losses)
        if not self._is_self_contained(port):
            return check, port
        comparison = Comparison(leader, port)
        comparison.judge_initialisation(
            lambda seed: self._follow(self.original, variant=Variant(weights_seed=seed)), None
        )
        comparison.forgive_initial_values(lambda name: self.port.settings.any_init)
        comparison.calibrate(lambda variant: self._calibration(comparison, variant))
        check.compared, check.largest_error = (
            comparison.compared + len(leader.tests),
            comparison.largest_error,
        )
        check.notes += comparison.notes
        self._judge_steps(comparison, port)
        if check.status == "match":
            self._judge_outputs(port)
        return check, port

    def _note_limits(self, port: Recording) -> None:
        check, reaches = self.check, [*self.leader.reach.items(), *port.reach.items()]
        if reaches:
            step = min(reaches)[1][0] - 1
            remedy = (
                "raise --timeout, or shorten the command" if self.port.settings.run_on else "allow --run-on"
            )
            where = f"after step {step}" if step else "before its end"
            check.cut_short = True
            check.notes.append(f"Cut short {where}, so what follows was not compared. To go on, {remedy}.")
        if "held" in self.leader.notes:
            check.notes.append(_HELD)
        refused = dict.fromkeys(refusals(self.leader.outcome.output) + refusals(port.outcome.output))
        check.notes += [f"A write was refused: {line}" for line in list(refused)[:3]] + [HINT] * bool(refused)

    def _is_self_contained(self, port: Recording) -> bool:
        """Fail a port that needs files or code of the original. Says whether it needs none."""
        check, read = self.check, [*self.leader.outcome.read, *self.leader.read("reads")]
        lacking = lacking_files(
            self.original.tree, self.port.tree, read, [*port.outcome.read, *port.read("reads")]
        )
        if borrowed := next(port.read("borrowed"), None):
            check.status, check.reason = "error", f"the port is not complete: {BORROWED.format(borrowed[0])}"
        elif lacking:
            more = f" and {len(lacking) - 3} more" if lacking[3:] else ""
            check.status, check.details = "error", port.failure.details if port.failure else ""
            check.reason = (
                f"the command reads {', '.join(lacking[:3])}{more}, which the port lacks. "
                "Copy or link that into the port, or convert again with --include"
            )
        return check.status != "error"

    def _calibration(self, comparison: Comparison, variant: Variant) -> Recording:
        """Run the original again for the steps' sake, and to its end if that is near: outputs need it too."""
        options = _as_far_as(comparison.faults)
        if options and _NEAR_THE_END * options["last_step"] < self.leader.steps_taken:
            return self._follow(self.original, variant=variant, **options)
        self._whole_runs[repr(variant)] = self._follow(self.original, variant=variant)
        return self._whole_runs[repr(variant)]

    def _whole_run(self, variant: Variant) -> Recording:
        """A run of the original whose observations can be read. Its stages may be gone."""
        earlier = self._whole_runs.get(repr(variant))
        return self._follow(self.original, variant=variant) if earlier is None else earlier

    def _follow(self, side: Side, **options: Any) -> Recording:
        if last := getattr(self, "_disposable", None):
            shutil.rmtree(last.folder, ignore_errors=True)
        recording = follow(side, self.command, self.leader, **options)
        self._disposable = (
            recording if options.get("variant", Variant()).noise and "traced_step" not in options else None
        )
        return recording

    def _judge_steps(self, comparison: Comparison, port: Recording) -> None:
        check, leader = self.check, self.leader
        broken = [
            test for test, outcome in leader.tests.items() if outcome == "passed" != port.tests.get(test)
        ]
        missing, extra = _steps_only_in(leader, port), _steps_only_in(port, leader)
        faults = sorted(comparison.faults, key=_order)
        if (
            port.failure
            and (not port.tests or MARK in port.failure.message and broken)
            and (not faults or faults[0].gap.message == MISSING)
        ):
            record_failure(check, port.failure, self.lines, f"step {port.steps_taken + 1}")
        elif faults:
            record_mismatch(check, faults, self._label)
            blame_set_order(check, self.original, self.port, lambda seed: self._moves(faults[0], seed))
            check.location = self._locate(faults[0]) if check.status == "mismatch" else None
            if port.failure:
                check.details = port.failure.details
                check.notes.append(f"Later, the port failed: {port.failure}")
        elif broken:
            check.status, check.details = "mismatch", port.failure.details if port.failure else ""
            check.differences = [
                Difference(test, f"{port.tests.get(test, 'did not run')} in the port") for test in broken
            ]
            check.reason = f"{broken[0]} passes on the original, and {check.differences[0].message}"
        elif missing or extra:
            step = min(map(step_of, missing + extra))
            check.status, check.location = "mismatch", Location(step=step)
            check.reason = f"only the {'original' if missing else 'port'} reaches step {step}"
        elif comparison.unstable:
            suspect = comparison.unstable[0]
            self._does_not_reproduce(f"its {suspect.key} in {self._label(suspect)}")

    def _moves(self, fault: Suspect, hash_seed: int) -> bool:
        again = self._follow(self.original.rehashed(hash_seed), **_as_far_as([fault]))
        suspects = Comparison(self.leader, again).suspects
        return any((each.stage, each.key) == (fault.stage, fault.key) for each in suspects)

    def _judge_outputs(self, port: Recording) -> None:
        check = self.check
        outputs = OutputComparison(
            self.leader, port, self.lines, self.port.direct or is_native_port(self.lines.port.root)
        )
        outputs.calibrate(self._whole_run)
        check.compared += len(outputs.pairs)
        if faults := outputs.faults:
            first = faults[0][0]
            check.status = "mismatch"
            check.differences = [
                each.difference(_when(pair.original)) for pair, each in faults[:MOST_DIFFERENCES]
            ]
            check.reason = f"{check.differences[0].what} {check.differences[0].message}"
            check.location = self.lines.location(
                first.original.place, first.other.place if first.other else None
            )
            blame_set_order(
                check,
                self.original,
                self.port,
                lambda seed: outputs.moves(first, self._follow(self.original.rehashed(seed))),
            )
        elif random := outputs.random_tensor(self._whole_run):
            self._does_not_reproduce(random.what)
        elif not (outputs.has_results or self._shares_a_step(port) or "passed" in self.leader.tests.values()):
            check.status = "unverified"
            check.reason = (
                "it ran on both sides, but gave nothing to compare: no output of a module, no gradient, "
                "and no tensor that it printed or saved. Give a command that trains or evaluates"
            )
        check.notes += [
            f"Passed over, as it changes from run to run of the original: {pair.what}"
            for pair in outputs.volatile[:3]
        ]

    def _shares_a_step(self, port: Recording) -> bool:
        return any(step_of(name) and name in port for name in self.leader)

    def _does_not_reproduce(self, what: str) -> None:
        self.check.status = "unverified"
        self.check.reason = f"the original does not reproduce {what}. {_TO_REPRODUCE}"

    def _label(self, suspect: Suspect) -> str:
        name = self.leader[suspect.stage].name
        return name + _process(program_of(suspect.stage), rank_of(suspect.stage))

    def _locate(self, fault: Suspect) -> Location:
        stage, step = self.leader[fault.stage], step_of(fault.stage)
        if not step:
            submodule, place = owner_of(fault.key, stage)
            return self.lines.location(place or stage.places[""], None, submodule)
        if "parameter group" in fault.key and not fault.key.startswith("lr "):
            return self.lines.location(stage.places["optimiser"], step=step)
        variants = [(self.original, 0), (self.original, 2), (self.port, 0)]
        runs = [
            self._follow(side, variant=Variant(noise, trace=True), traced_step=step, **_as_far_as([fault]))
            for side, noise in variants
        ]
        found = None
        if all(fault.stage in run for run in runs):
            locator = Locator(self.lines, *(run[fault.stage].trace for run in runs))
            self.check.layers = locator.layers()
            found = locator.first_value() or (
                locator.first_gradient() if fault.key.startswith("gradient") else None
            )
        place = next(
            (place for name, place in stage.places.items() if name and fault.key.startswith(name)), None
        )
        if fault.key.startswith("update") or "parameter group" in fault.key:
            is_scheduled = step > 1 and fault.key.startswith("lr ") and "schedule" in stage.places
            place = stage.places.get("schedule" if is_scheduled else "optimiser")
        return replace(found or self.lines.location(place or stage.places.get("")), step=step)


def _process(program: int, rank: int) -> str:
    return f" of process {rank}" * bool(rank) + f" of program {program + 1}" * bool(program)


def _when(observation: Observation) -> str:
    step = observation.position[0]
    when = (
        f"step {step}" if observation.kind == "step" else f"after step {step - 1}" if step > 1 else "output"
    )
    return when + _process(observation.program, observation.rank)


def _as_far_as(faults: list[Suspect]) -> dict[str, int]:
    """The options of a run that need only reach these faults. A later program needs the whole first one."""
    if any(program_of(fault.stage) for fault in faults):
        return {}
    return {"last_step": max(1, *(step_of(fault.stage) for fault in faults))}


def _steps_only_in(one: Recording, other: Recording) -> list[str]:
    """The steps that one run has and the other lacks, though it was not stopped before their end."""
    lacking = (name for name in one if step_of(name) and name not in other)
    return [name for name in lacking if other.passed(program_of(name), (step_of(name), sys.maxsize))]


def _order(fault: Suspect) -> tuple[int, int, int]:
    return program_of(fault.stage), step_of(fault.stage), _priority(fault.key)


def _priority(key: str) -> int:
    """Rank a value by when a step computes it, so that a cause is reported before its effects."""
    stages = ("draw", "^output", "^loss", "^buffer", "^gradient", "parameter group", "^update of")
    return next((index for index, pattern in enumerate(stages) if re.search(pattern, key)), len(stages))
