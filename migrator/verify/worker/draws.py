"""One source of random numbers for both sides.

A draw is identified by its family, its size and how many such draws came before it. So a draw that only
one side makes shifts no draw of another size.
"""

from __future__ import annotations

import hashlib
import random
from collections import Counter
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np

from .masks import Masks
from .values import Place, Variant

_MOST_SIGNS = 1_000_003  # then they repeat; a prime, so that they do not line up with rows


def generator(*key: Any) -> np.random.RandomState:
    """Make a generator seeded by the key. It is a `RandomState`, whose values no NumPy version changes."""
    return np.random.RandomState(int.from_bytes(hashlib.md5(repr(key).encode()).digest()[:4], "little"))


def nudge(array: np.ndarray, dtype: str, variant: Variant, name: Any) -> np.ndarray:
    """Change the last bits of floating values."""
    if not variant.noise or array.dtype.kind not in "fc":
        return array
    # Double precision values mostly come from, or end in, single precision ones.
    last_bit = {"float16": 2.0**-10, "bfloat16": 2.0**-7}.get(dtype, 2.0**-23)
    signs = generator(variant.noise_seed, name).randint(0, 2, min(array.size, _MOST_SIGNS)) * 2.0 - 1
    factors = 1 + signs * variant.noise * last_bit
    moved = np.array(array, order="C")
    with np.errstate(over="ignore"):
        for start in range(0, array.size, _MOST_SIGNS):
            part = moved.reshape(-1)[start : start + _MOST_SIGNS]
            part *= factors[: part.size]
    return np.where(np.isfinite(moved), moved, array)


class Draws:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.real_offset = 0  # added to each seed of the framework's own generator
        self.busy = False  # inside a replaced function, whose own draws are thrown away
        self.constructing = self.in_place = False
        self.is_trial = False  # calls are replayed, and no command is running
        self.direct = False  # the port was written in the target's API
        self.by_feature = False  # a dropout's mask is the same for every row
        self.masks = Masks()
        self.restart("")

    def restart(self, scope: Any) -> None:
        self.scope = scope
        self.user_seed: Any = None
        self.weights_seed = 0
        self.counts: Counter[Any] = Counter()
        self.repeats: dict[Any, int] = {}
        self.rates: dict[str, tuple[float, Place | None]] = {}
        self.made: list[str] = []
        self.state: Any = None
        self.stream: Any = None
        number = int(generator(self.seed, scope).randint(2**31))
        random.seed(number)
        np.random.seed(number)

    @contextmanager
    def construction(self, name: Any, weights_seed: int) -> Iterator[None]:
        """Give a constructor draws of its own, so that its way of initialising shifts no later draw."""
        before = self.scope, self.weights_seed, self.counts, self.repeats, self.rates
        self.scope, self.weights_seed = name, weights_seed
        self.counts, self.repeats, self.rates = Counter(), {}, {}
        self.constructing = True
        try:
            yield
        finally:
            self.constructing = False
            self.scope, self.weights_seed, self.counts, self.repeats, self.rates = before

    @contextmanager
    def ragged(self, is_ragged: bool) -> Iterator[None]:
        """Inside a recurrent layer: the original packs sequences of several lengths, which Paddle pads."""
        self.by_feature = is_ragged and self.direct
        try:
            yield
        finally:
            self.by_feature = False

    def _next(self, family: str, shape: Any, weights: bool) -> np.random.RandomState:
        size = int(np.prod(shape))
        seed = self.user_seed if self.stream is None else ("own", self.stream)
        key = (None if self.direct else seed, family, size)  # a direct port may seed as it likes
        # Code that restores the real generator, as checkpointing does, must get the same values again.
        if (key, self.state) not in self.repeats:
            self.counts[key] += 1
            self.repeats[key, self.state] = self.counts[key]
        self.last = f"{self.repeats[key, self.state]} of {size} values"
        self.made.append(self.last)
        # A single value may choose a constructor's layers, which must be the same under every seed.
        varied = self.weights_seed if weights and (size > 1 or self.in_place or self.direct) else 0
        return generator(self.seed, self.scope, key, self.repeats[key, self.state], varied)

    def uniform(self, shape: Any, *, weights: bool = False) -> np.ndarray:
        """Values in (0, 1) that single precision holds exactly, so no side rounds one up to 1."""
        whole = self._next("uniform", shape, weights).randint(1, 2**24, tuple(shape))
        return np.asarray(whole / 2.0**24)

    def normal(self, shape: Any) -> np.ndarray:
        return np.asarray(self._next("normal", shape, True).standard_normal(tuple(shape)))
