"""Run the user's command with the worker inside it, and read what the worker recorded."""

from __future__ import annotations

import functools
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from migrator.verify.execution import Outcome, copy_root, is_pytest, run_in_copy
from migrator.verify.sides import Side
from migrator.verify.worker.stage_files import read_stage
from migrator.verify.worker.values import (
    Observation,
    Position,
    Run,
    Stage,
    TensorValue,
    Variant,
    dumps,
    loads,
)

# The shares of --timeout after which a run stops by itself. A port may be slower than its original.
_LEADERS_TIME, _FOLLOWERS_TIME = 0.4, 0.9


class Recording(Mapping[str, Stage]):
    """The stages and records of one run of a command. Stages are large, so each is read on demand."""

    def __init__(self, folder: Path, outcome: Outcome, run: Run) -> None:
        self.folder, self.outcome = folder, outcome
        self.notes = set(self.read("notes"))
        self.tests = dict(self.read("tests"))
        self._names = dict.fromkeys(sorted(self.read("order"), key=lambda n: (program_of(n), rank_of(n))))
        self.observations: list[Observation] = list(self.read("observations"))
        self._slack = int(any(map(rank_of, self)))  # ranks may be a step apart when the first one stops
        self.reach = self._reach(run)  # how far each program got that was cut short
        self.failure = None if self.reach else outcome.failure

    def _reach(self, run: Run) -> dict[int, Position]:
        reach: dict[int, Position] = dict(sorted(self.read("stops"), reverse=True))
        # A program that was killed, or that needed weights to go on changing, is taken up to its last step.
        is_broken = self.outcome.timed_out or (self.outcome.failure and "held" in self.notes)
        taken = [(program_of(name), step_of(name)) for name in self]
        taken += [(each.program, each.position[0]) for each in self.observations if each.kind == "step"]
        program, step = max(taken, default=(0, 0))
        if is_broken and run.leader is None and not reach and (step >= run.steps or "held" in self.notes):
            reach[program] = step + 1, 0
        return reach

    @property
    def steps_taken(self) -> int:
        later = (each.position[0] for each in self.observations if each.kind == "step")
        return max(later, default=0) or len(self.losses)

    def passed(self, program: int, position: Position) -> bool:
        """Say whether the run got beyond a point, or to its end."""
        step, calls = position
        return all((program, (step + self._slack, calls)) < stop for stop in self.reach.items())

    def read(self, kind: str) -> Iterator[Any]:
        for path in sorted(self.folder.glob(f"{kind}.*")):
            with path.open("rb") as file:
                while (size := int.from_bytes(file.read(8), "little")) and len(
                    data := file.read(size)
                ) == size:
                    yield loads(data)

    def __getitem__(self, name: str) -> Stage:
        return read_stage(self.folder / name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @functools.cached_property
    def losses(self) -> list[float | None]:
        """At each optimiser step of the first process, the sum of what `backward` was called on."""
        curve = []
        for stage in (self[name] for name in self if name.startswith("0-step")):
            parts = [
                v.array
                for k, v in stage.values.items()
                if k.startswith("loss") and isinstance(v, TensorValue)
            ]
            if "optimiser" in stage.places:
                curve.append(
                    sum(float(a.item()) for a in parts) if parts and all(a.size == 1 for a in parts) else None
                )
        return curve


def rank_of(name: str) -> int:
    return int(name.partition("-")[0])


def program_of(name: str) -> int:
    """Which of the command's programs, from 0, made a stage."""
    return int(name.removesuffix(".stage").partition("@")[2] or 0)


def step_of(name: str) -> int:
    """The optimiser step that a stage's name holds; 0 for a construction."""
    found = re.fullmatch(r"\d+-step-(\d+)(@\d+)?\.stage", name)
    return int(found[1]) if found else 0


def follow(
    side: Side, command: tuple[str, ...], leader: Recording | None = None, **options: Any
) -> Recording:
    """Record a command in a fresh copy of a tree. The options are those of `Run`."""
    folder = Path(tempfile.mkdtemp(dir=side.scratch))
    settings = side.settings
    defaults: dict[str, Any] = {
        "variant": Variant(),
        "steps": settings.steps,
        "stop": not is_pytest(command),
        "last_step": None if settings.run_on else settings.steps,
        "until": {} if leader is None else leader.reach,
        "deadline": time.time() + settings.timeout * (_LEADERS_TIME if leader is None else _FOLLOWERS_TIME),
    }
    setup = side.setup_at(copy_root(side, folder))
    run = Run(setup, str(folder), str(leader.folder) if leader is not None else None, **defaults | options)
    (folder / "run").write_bytes(dumps(run))
    variables = {"MIGRATE_VERIFY_RUN": str(folder / "run"), "PYTEST_PLUGINS": "_migrate.worker.outcomes"}
    return Recording(folder, run_in_copy(side, command, folder, variables), run)
