"""Run the user's own command on both sides, and compare it step by step."""

from __future__ import annotations

import re
import shlex
import shutil
from dataclasses import dataclass, replace
from typing import Any

from migrator.model import MARK
from migrator.verify.cases import record_failure, record_mismatch
from migrator.verify.comparison import MISSING, Comparison, Suspect
from migrator.verify.lines import Lines
from migrator.verify.locating import Locator, owner_of
from migrator.verify.recordings import Recording, follow, rank_of, step_of
from migrator.verify.results import Check, Difference, Location, LossCurves
from migrator.verify.sides import Side
from migrator.verify.worker.values import Variant


@dataclass
class CommandCheck:
    original: Side
    port: Side
    lines: Lines
    command: tuple[str, ...]
    leader: Recording

    def run(self) -> tuple[Check, Recording | None]:
        """The verdict, and the port's run."""
        leader, text = self.leader, shlex.join(self.command)
        check = self.check = Check(text, "script", "match", origin="command", inputs=[text])
        if leader.failure and not leader.tests:
            check.status, check.reason = "error", f"the command fails on the original: {leader.failure}"
            check.details = leader.failure.details
            return check, None
        steps = max(map(step_of, leader), default=0)
        self.steps = steps if "size" in leader.notes else self.original.settings.steps
        port = self._follow(self.port)
        comparison = Comparison(leader, port)
        comparison.judge_initialisation(
            lambda seed: self._follow(self.original, variant=Variant(weights_seed=seed)), None
        )
        comparison.calibrate(lambda variant: self._calibration(comparison, variant))
        check.compared, check.largest_error = (
            comparison.compared + len(leader.tests),
            comparison.largest_error,
        )
        check.notes += comparison.notes
        if curve := leader.losses():
            check.losses = LossCurves(curve, port.losses())
        self._judge(comparison, port)
        return check, port

    def _calibration(self, comparison: Comparison, variant: Variant) -> Recording:
        last = max(step_of(fault.stage) for fault in comparison.faults)
        return self._follow(self.original, variant=variant, steps=min(max(last, 1), self.steps))

    def _follow(self, side: Side, **options: Any) -> Recording:
        if last := getattr(self, "_disposable", None):
            shutil.rmtree(last.folder, ignore_errors=True)
        recording = follow(side, self.command, self.leader, **{"steps": self.steps} | options)
        self._disposable = (
            recording if options.get("variant", Variant()).noise and "traced_step" not in options else None
        )
        return recording

    def _judge(self, comparison: Comparison, port: Recording) -> None:
        check, leader = self.check, self.leader
        broken = [
            test for test, outcome in leader.tests.items() if outcome == "passed" != port.tests.get(test)
        ]
        missing = [name for name in leader if step_of(name) and name not in port]
        extra = [name for name in port if step_of(name) and name not in leader]
        faults = sorted(comparison.faults, key=lambda fault: (step_of(fault.stage), _priority(fault.key)))
        if (
            port.failure
            and (not port.tests or MARK in port.failure.message and broken)
            and (not faults or faults[0].gap.message == MISSING)
        ):
            record_failure(check, port.failure, self.lines, f"step {len(port.losses()) + 1}")
        elif faults:
            record_mismatch(check, faults, self._label)
            check.location = self._locate(faults[0])
            check.details = port.failure.details if port.failure else ""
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
            check.status = "unverified"
            check.reason = (
                f"the original does not reproduce its {suspect.key} in {self._label(suspect)}; "
                "it may read the clock, or draw values that cannot be shared"
            )
        elif not any(map(step_of, leader)) and "passed" not in leader.tests.values():
            check.status, check.reason = (
                "unverified",
                "it ran on both sides, but called no module and took no gradient",
            )

    def _label(self, suspect: Suspect) -> str:
        name = self.leader[suspect.stage].name
        return f"{name} of process {rank_of(suspect.stage)}" if rank_of(suspect.stage) else name

    def _locate(self, fault: Suspect) -> Location:
        stage, step = self.leader[fault.stage], step_of(fault.stage)
        if not step:
            submodule, place = owner_of(fault.key, stage)
            return self.lines.location(place or stage.places[""], None, submodule)
        if "parameter group" in fault.key and not fault.key.startswith("lr "):
            return self.lines.location(stage.places["optimiser"], step=step)
        variants = [(self.original, 0), (self.original, 2), (self.port, 0)]
        runs = [
            self._follow(side, variant=Variant(noise, trace=True), traced_step=step, steps=step)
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


def _priority(key: str) -> int:
    """The order in which a step makes its values."""
    stages = ("draw", "^output", "^loss", "^buffer", "^gradient", "parameter group", "^update of")
    return next((index for index, pattern in enumerate(stages) if re.search(pattern, key)), len(stages))
