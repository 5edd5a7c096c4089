"""Run the user's command with the worker inside it, and read what the worker recorded."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from migrator.verify.execution import copy_root, is_pytest, run_in_copy
from migrator.verify.sides import Side
from migrator.verify.worker.values import Failure, Run, Stage, TensorValue, Variant, dumps, loads


class Recording(Mapping[str, Stage]):
    """What one run left in its folder. Stages are large, so each is read when it is asked for."""

    def __init__(self, folder: Path, failure: Failure | None) -> None:
        self.folder = folder
        self.notes = set(self.read("notes"))
        self.failure = None if "stopped" in self.notes else failure
        self.tests = dict(self.read("tests"))
        self._names = dict.fromkeys(sorted(self.read("order"), key=rank_of))

    def read(self, kind: str) -> Iterator[Any]:
        for path in sorted(self.folder.glob(f"{kind}.*")):
            with path.open("rb") as file:
                while (size := int.from_bytes(file.read(8), "little")) and len(
                    data := file.read(size)
                ) == size:
                    yield loads(data)

    def __getitem__(self, name: str) -> Stage:
        stage: Stage = loads((self.folder / name).read_bytes())
        return stage

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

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


def step_of(name: str) -> int:
    """The optimiser step that a stage's name holds; 0 for a construction."""
    found = re.fullmatch(r"\d+-step-(\d+)\.stage", name)
    return int(found[1]) if found else 0


def follow(
    side: Side, command: tuple[str, ...], leader: Recording | None = None, **options: Any
) -> Recording:
    """Record a command in a fresh copy of a tree. The options are those of `Run`."""
    folder = Path(tempfile.mkdtemp(dir=side.scratch))
    defaults = {"variant": Variant(), "steps": side.settings.steps, "stop": not is_pytest(command)}
    setup = side.setup_at(copy_root(side, folder))
    run = Run(setup, str(folder), str(leader.folder) if leader is not None else None, **defaults | options)
    (folder / "run").write_bytes(dumps(run))
    variables = {"MIGRATE_VERIFY_RUN": str(folder / "run"), "PYTEST_PLUGINS": "_migrate.worker.outcomes"}
    return Recording(folder, run_in_copy(side, command, folder, variables).failure)
