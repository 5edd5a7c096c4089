"""Give a dropout the leader's mask, also where the port keeps the axes in another order."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .values import digest

_MOST_AXES = 5


class Masks:
    """A time-major original may have a batch-major port, and one in NCHW a port in NHWC."""

    def __init__(self) -> None:
        self.seen: dict[str, Any] | None = None  # where the leader notes a sample of each dropout's input
        self.leaders: dict[str, Any] = {}
        self.orders: dict[Any, tuple[int, ...]] = {}  # by site, for calls after the leader's notes end

    def follow(self, leaders: dict[str, Any], seen: dict[str, Any] | None) -> None:
        self.leaders, self.seen = leaders, seen

    def wants_input(self, name: str) -> bool:
        return self.seen is not None or name in self.leaders

    def compare(self, name: str, site: Any, given: np.ndarray) -> None:
        if self.seen is not None:
            self.seen[name] = _sample(given)
        elif given.ndim <= _MOST_AXES:
            wanted = self.leaders[name]
            slack = 0.02 * np.abs(wanted).max(initial=0)
            for order in itertools.permutations(range(given.ndim)):
                if np.allclose(_sample(given.transpose(order)), wanted, 0.02, slack):
                    self.orders[site] = order
                    return

    def arranged(self, mask: np.ndarray, site: Any) -> np.ndarray:
        order = self.orders.get(site, tuple(range(mask.ndim)))
        return mask.reshape([mask.shape[axis] for axis in order]).transpose(np.argsort(order).tolist())


def _sample(array: np.ndarray) -> np.ndarray:
    return digest(array, "").sample[:128]
