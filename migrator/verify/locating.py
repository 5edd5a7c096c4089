"""Find the first line at which two traced runs part."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from migrator.verify.comparison import Suspect, value_of
from migrator.verify.lines import Lines
from migrator.verify.results import LayerError, Location
from migrator.verify.tolerance import Gap, array_gap, drift_of, gap
from migrator.verify.worker.values import Digest, Event, Place, Stage, TensorValue, digest

_MOST_LAYERS = 400
_DRIFTS = 8


@dataclass
class _Pair:
    original: Event
    port: Event | None
    gap: Gap
    tolerance: float = 0.0
    differs: bool = False


def _event_gap(wanted: Any, got: Any) -> Gap:
    if isinstance(wanted, Digest) and isinstance(got, Digest):
        if (wanted.shape, wanted.dtype) != (got.shape, got.dtype):
            return Gap("has another shape or dtype")
        return array_gap(wanted.sample, got.sample, wanted.dtype)
    return gap(wanted, got) if type(wanted) is type(got) or None in (wanted, got) else Gap()


class Locator:
    def __init__(self, lines: Lines, original: list[Event], moved: list[Event], port: list[Event]) -> None:
        """`moved` is the original again, with changed last bits."""
        self.lines = lines
        again, theirs = self._keyed(moved, in_port=False), self._keyed(port, in_port=True)
        self.pairs = []
        ours = self._keyed(original, in_port=False)
        self.extra = [event for key, event in theirs.items() if key not in ours]
        for key, event in ours.items():
            pair = _Pair(event, theirs.get(key), Gap())
            if pair.port:
                pair.gap = _event_gap(event.value, pair.port.value)
                drift = _DRIFTS * drift_of(_event_gap(event.value, again.get(key, event).value))
                pair.tolerance = pair.gap.floor + drift
                pair.differs = (pair.gap.excess if not pair.gap.message else 1e300) > drift
            self.pairs.append(pair)

    def _keyed(self, events: list[Event], *, in_port: bool) -> dict[Any, Event]:
        lines, counts, keyed = self.lines, Counter[Any](), {}
        for event in events:
            place: Place | None = lines.statement(lines.port if in_port else lines.source, event.place)
            place = lines.in_source(place) if in_port and place else place
            key = (event.kind, event.name, event.submodule, None if event.kind == "layer" else place)
            counts[key] += 1
            keyed[key, counts[key]] = event
        return keyed

    def layers(self) -> list[LayerError]:
        pairs = [pair for pair in self.pairs if pair.original.kind == "layer" and pair.port]
        return [
            LayerError(
                pair.original.name,
                pair.original.layer_kind,
                float("inf") if pair.gap.message else pair.gap.error,
                pair.tolerance,
            )
            for pair in pairs[:_MOST_LAYERS]
        ]

    def _at(self, pair: _Pair) -> Location:
        return self.lines.location(
            pair.original.place, pair.port.place if pair.port else None, pair.original.submodule
        )

    def first_number(self) -> Location | None:
        """Find the first constructor line where a plain number differs. Tensors may be random there."""
        pairs = (pair for pair in self.pairs if pair.differs and isinstance(pair.original.value, float))
        return next(map(self._at, pairs), None)

    def first_table(self) -> Location | None:
        """Find the first constructor line where a computed tensor differs, weights and empty memory aside."""
        for pair in self.pairs:
            value = pair.original.value
            if (
                pair.differs
                and isinstance(value, Digest)
                and "." not in pair.original.name
                and not np.isnan(value.sample).any()
            ):
                return self._at(pair)
        return None

    def first_write(self) -> Location | None:
        """Find the first line that changes a tensor in the port alone."""
        events = (
            event for event in self.extra if event.kind == "variable" and isinstance(event.value, Digest)
        )
        return next((self.lines.location(None, event.place, event.submodule) for event in events), None)

    def first_value(self) -> Location | None:
        skipped: _Pair | None = None  # a line whose effect the port lacks
        for pair in self.pairs:
            if pair.original.kind == "gradient":
                continue
            if pair.differs:
                return self._at(skipped or pair)
            if isinstance(pair.original.value, Digest):
                is_new = pair.original.name != "the result" and pair.original.value.shape != (0,)
                skipped = (skipped or pair) if pair.port is None and is_new else skipped
        return None

    def first_gradient(self) -> Location | None:
        for pair in self.pairs:
            ours, theirs = pair.original.value, pair.port and pair.port.value
            is_tensor = (
                pair.original.kind != "gradient" and isinstance(ours, Digest) and isinstance(theirs, Digest)
            )
            if is_tensor and ours.needs_gradient != theirs.needs_gradient:  # type: ignore[union-attr]
                return self._at(pair)
        wrong = [pair for pair in self.pairs if pair.original.kind == "gradient" and pair.differs]
        return self._last_use(wrong[-1]) if wrong else None

    def first_mention(self, dotted: str) -> Location | None:
        """The first line that reads a parameter or a buffer, in the module that owns it."""
        owner, _, leaf = dotted.rpartition(".")
        for pair in self.pairs:
            if pair.original.submodule == owner and f"self.{leaf}" in self._text(pair.original.place):
                return self._at(pair)
        return None

    def _text(self, place: Place) -> str:
        return "".join(self.lines.source.texts.get(place[0], "").split("\n")[place[1] - 1 : place[1]])

    def _last_use(self, pair: _Pair) -> Location:
        """Blame a wrong gradient on the next line that reads its value, which is where it comes from."""
        event = pair.original
        name = re.compile(rf"\b{re.escape(event.name.partition('[')[0])}\b")
        start = next(index for index, each in enumerate(self.pairs) if each is pair)
        for later in self.pairs[start + 1 :]:
            is_near = later.original.submodule == event.submodule and later.original.place != event.place
            if (
                is_near
                and later.original.kind != "gradient"
                and name.search(self._text(later.original.place).rpartition(" = ")[2])
            ):
                return self._at(later)
        return self._at(pair)


def owner_of(key: str, stage: Stage) -> tuple[str, Place | None]:
    """The submodule that a value's name lies in, and the line that made it."""
    for word in key.split():
        parts = word.split(".")
        for length in range(len(parts) - 1, 0, -1):
            if ".".join(parts[:length]) in stage.places:
                return ".".join(parts[:length]), stage.places[".".join(parts[:length])]
    return "", None


def where_initialised(lines: Lines, suspect: Suspect, original: Stage) -> Location | None:
    """The line after which a tensor had its final initial values."""
    submodule = owner_of(suspect.key, original)[0]
    value = value_of(original, suspect.key)
    if isinstance(value, TensorValue):
        wanted = digest(value.array, value.dtype)
        leaf = suspect.key.rpartition(".")[2].removeprefix("initial ")
        for event in original.trace:
            if (
                isinstance(event.value, Digest)
                and event.name.endswith(leaf)
                and event.value.shape == wanted.shape
            ) and event.value.sample.tobytes() == wanted.sample.tobytes():
                return lines.location(event.place, None, submodule)
    return None
