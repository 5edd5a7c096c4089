"""What a verification found. Every report is drawn from these values."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["match", "mismatch", "error", "unverified"]
STATUSES: tuple[Status, ...] = ("match", "mismatch", "error", "unverified")
Reach = Literal["command", "checks", "nothing"]
REACHES: tuple[Reach, ...] = ("command", "checks", "nothing")


@dataclass(frozen=True)
class Line:
    """A line of one tree. The path is relative to the tree's root, and lines count from 1."""

    path: str
    number: int
    text: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.number}"


@dataclass(frozen=True)
class Mark:
    """A `TODO(migrate)` line of the port, and what executed its counterpart in the original."""

    line: Line  # with the mark's text
    reached: Reach


@dataclass(frozen=True)
class Location:
    """Where the two sides first differ."""

    source: Line | None = None
    port: Line | None = None
    function: str | None = None  # `pkg.module:Qualname` of the code that holds the line
    submodule: str | None = None  # such as `layers.0.attention`
    step: int | None = None  # the optimiser step of a script, from 1


@dataclass(frozen=True)
class Difference:
    """One value that differs. `error` and `tolerance` are absolute, and None where nothing is measured."""

    what: str  # such as `train: gradient of fc.weight`
    message: str
    error: float | None = None
    tolerance: float | None = None


@dataclass(frozen=True)
class LayerError:
    """The largest absolute error in the output of one submodule. Listed in the order in which they return."""

    name: str
    kind: str  # its class name
    error: float
    tolerance: float


@dataclass(frozen=True)
class LossCurves:
    """The loss at each optimiser step of a script. A step without a scalar loss has None."""

    source: list[float | None]
    port: list[float | None]


@dataclass
class Check:
    """The verdict on one module class, function or command."""

    name: str  # `pkg.module:Qualname`, or the command line
    kind: Literal["module", "function", "script"]
    status: Status
    reason: str = ""  # one line; empty for a match
    origin: str = "found"  # where the inputs came from: found, recorded, written, command or export
    inputs: list[str] = field(default_factory=list)  # each call that was compared, as text
    compared: int = 0  # how many values were compared
    largest_error: float | None = None
    differences: list[Difference] = field(default_factory=list)
    location: Location | None = None
    layers: list[LayerError] = field(default_factory=list)
    losses: LossCurves | None = None
    marked: bool = False  # the port stopped at a `TODO(migrate)` mark
    details: str = ""  # a traceback, or the end of a process's output
    reproduce: str = ""  # a shell command that runs this check alone
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    cut_short: bool = False  # the command was stopped before its end

    def fails(self, strict: bool) -> bool:
        """A command that the user gave has to match. When `strict`, so has every other check."""
        may_be_unverified = not strict and self.kind != "script"
        return self.status != "match" and not (self.status == "unverified" and may_be_unverified)


@dataclass(frozen=True)
class Side:
    """One of the two trees, and what ran it."""

    root: str
    framework: str
    version: str
    python: str
    device: str  # such as `cpu` or `cuda:0 (NVIDIA H100)`


@dataclass
class Verification:
    """The whole verdict."""

    source: Side
    port: Side
    checks: list[Check]
    notes: list[str] = field(default_factory=list)  # such as "The original ran modernised"
    not_executed: dict[str, list[int]] = field(default_factory=dict)  # rewritten lines, by path in the port
    rewritten_lines: int = 0
    strict: bool = False
    seconds: float = 0.0
    marks: list[Mark] = field(default_factory=list)  # the most urgent first
    lacks_export: bool = False  # exports were asked for, and none could be checked

    @property
    def counts(self) -> dict[Status, int]:
        found = Counter(check.status for check in self.checks)
        return {status: found[status] for status in STATUSES}

    @property
    def passed(self) -> bool:
        """At least one check matched, and none failed."""
        has_failed = self.lacks_export or any(check.fails(self.strict) for check in self.checks)
        return self.counts["match"] > 0 and not has_failed
