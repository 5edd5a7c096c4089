"""Distort the clocks that the user's code reads, so that numbers which measure time give themselves away."""

from __future__ import annotations

import sys
import time
from typing import Any, Callable

from .tree import Tree

_SPEED = 3
_SECONDS_A_READING = 0.05


class _FastClock:
    """Not a function, which would become a method where a class stores it."""

    def __init__(self, real: Callable[[], Any], tree: Tree, ticks: int) -> None:
        self.real, self.tree, self.ticks = real, tree, ticks
        self.start, self.readings = real(), 0
        self.__name__ = real.__name__

    def __call__(self) -> Any:
        now = self.real()
        if not self.tree.path(sys._getframe(1).f_code.co_filename):
            return now
        self.readings += 1
        lead = self.readings * _SECONDS_A_READING * self.ticks
        return type(now)(self.start + (now - self.start) * _SPEED + lead)


def hasten_clocks(tree: Tree) -> None:
    for name in ("time", "perf_counter", "monotonic", "process_time"):
        for suffix, ticks in (("", 1), ("_ns", 10**9)):
            setattr(time, name + suffix, _FastClock(getattr(time, name + suffix), tree, ticks))
