"""The cases of the sweep, and their cache on disk."""

from __future__ import annotations

import fnmatch
import json
import os
import pickle
import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from conformance.op_db.calls import CALLS, INVARIANTS
from migrator.environments import cache_folder

FORMAT = 2


@dataclass(frozen=True)
class Case:
    """One sample in one form: statements over the tensors `t0`, `t1`..., and what PyTorch makes of them."""

    form: str
    dtype: str
    lines: tuple[str, ...]
    inputs: list[dict[str, Any]]
    expected: list[Any]  # one outcome without gradients, and then one with them where PyTorch has them
    noise: list[Any] | None  # the same in float64, which shows PyTorch's own rounding error
    shape_only: bool


@dataclass(frozen=True)
class Operator:
    name: str
    scored: bool  # it runs in float32, and its name is public
    cases: list[Case]
    dropped: int  # samples that cannot be written as source text, or that PyTorch rejects

    def sampled(self, most: int | None) -> Operator:
        """The operator with a seeded choice of its cases."""
        if most is None or most >= len(self.cases):
            return self
        return replace(self, cases=random.Random(self.name).sample(self.cases, most))


def recipe(name: str) -> tuple[str | None, str | None]:
    """The special call and the invariant of an operator, which may be listed without its variant."""
    keys = (name, name.rpartition(".")[0])
    call, invariant = (
        next((table[key] for key in keys if key in table), None) for table in (CALLS, INVARIANTS)
    )
    return call, invariant


def _cached(path: Path, make: Any) -> bytes:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.{os.getpid()}")
        partial.write_bytes(make())
        partial.replace(path)
    return path.read_bytes()


class Library:
    """PyTorch's samples and results. Only what is not in the cache imports PyTorch."""

    def __init__(self, samples: int | None = None) -> None:
        """With `samples`, only a seeded choice of that many is recorded for each operator and dtype."""
        self.samples = samples
        self.folder = cache_folder() / "op_db" / f"torch-{version('torch')}-format-{FORMAT}"

    def names(self, patterns: Sequence[str] = ("*",)) -> list[str]:
        """The operators that match a glob, with or without the name of their variant."""

        def listing() -> bytes:
            from conformance.op_db.oracle import ENTRIES

            return json.dumps({name: entry.name for name, entry in ENTRIES.items()}).encode()

        known = json.loads(_cached(self.folder / "names.json", listing))
        return [
            name
            for name, stem in known.items()
            if any(fnmatch.filter([name, stem], glob) for glob in patterns)
        ]

    def load(self, name: str) -> Operator:
        def record() -> bytes:
            from conformance.op_db.oracle import record_operator

            return pickle.dumps(record_operator(name, self.samples))

        digest = zlib.crc32(repr(recipe(name)).encode())
        folder = self.folder / f"{self.samples}-samples" if self.samples else self.folder
        return pickle.loads(_cached(folder / f"{name}-{digest:x}.pickle", record))
