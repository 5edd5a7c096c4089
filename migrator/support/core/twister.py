"""The stream of a `Generator`: PyTorch's draws, made from the words of NumPy's Mersenne Twister."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

# PyTorch's state: seed, words left, is seeded, next word, the words, and a spare normal draw with its flag.
_TWISTER_STATE = "<QiiQ624Q8xd8xi12x"


class TwisterStream:
    """Turns 32-bit words into draws as PyTorch's CPU generator does, and uses up as many."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.spare: float | None = None  # normal draws come in pairs

    @functools.cached_property
    def source(self) -> np.random.RandomState:
        """Seeding is slow, and most generators are seeded anew before their first draw."""
        return np.random.RandomState(self.seed % 2**32)

    def _words(self, count: int, wide: bool) -> np.ndarray:
        words = self.source.randint(0, 2**32, count * (1 + wide), np.uint32)
        return words.astype(">u4").view(">u8").astype(np.uint64) if wide else words

    def random(self, sizes: Sequence[int], dtype: str) -> np.ndarray:
        """Uniform draws, which are the low bits of a word."""
        bits = 53 if dtype == "float64" else 24
        words = self._words(math.prod(sizes), bits > 32)
        return ((words & words.dtype.type(2**bits - 1)).astype(dtype) * 2.0**-bits).reshape(sizes)

    def _one_normal(self) -> float:
        value, self.spare = self.spare, None
        if value is None:
            turn, share = self.random([2], "float64")
            radius, angle = math.sqrt(-2 * math.log1p(-share)), 2 * math.pi * turn
            value, self.spare = radius * math.cos(angle), radius * math.sin(angle)
        return value

    def standard_normal(self, sizes: Sequence[int], dtype: str) -> np.ndarray:
        """The Box-Muller transform, in blocks of 16. A last block is drawn anew, and overlaps."""
        count = math.prod(sizes)
        if count < 16:
            return np.array([self._one_normal() for _ in range(count)], dtype).reshape(sizes)
        values = self.random([count], dtype)
        for span in (slice(count - count % 16), slice(-16, None))[: 2 if count % 16 else 1]:
            blocks = (self.random([16], dtype) if span.start else values[span]).reshape(-1, 2, 8)
            radius, angle = np.sqrt(-2 * np.log(1 - blocks[:, 0])), 2 * math.pi * blocks[:, 1]
            values[span] = np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()
        return values.reshape(sizes)

    def integers(self, low: int, high: int, sizes: Sequence[int]) -> np.ndarray:
        words = self._words(math.prod(sizes), high - low >= 2**28).astype(np.uint64)
        return ((words % np.uint64(high - low)).astype(np.int64) + low).reshape(sizes)

    def permutation(self, count: int) -> np.ndarray:
        """The Fisher-Yates shuffle."""
        order = np.arange(count)
        places, items = order[:-1], memoryview(order)  # type: ignore[arg-type]
        partners = places + self._words(len(places), False) % (count - places)
        for place, partner in enumerate(memoryview(partners)):
            items[place], items[partner] = items[partner], items[place]
        return order

    def state(self, seed: int) -> bytes:
        state: Any = self.source.get_state()
        words, used = state[1:3]
        spare = self.spare or 0.0, self.spare is not None
        return struct.pack(_TWISTER_STATE, seed, 625 - used, 1, used, *words, *spare)

    def restore(self, data: bytes) -> int:
        """Go on from a state, and return its seed."""
        if len(data) == 80:  # saved by a port of version 0.1, from another algorithm; it seeds this one
            self.source, self.spare = np.random.RandomState(np.frombuffer(data, np.uint32)), None
            return int.from_bytes(data[:8], "little")
        if len(data) != struct.calcsize(_TWISTER_STATE):
            raise RuntimeError(f"{len(data)} bytes are not the state of a Generator")
        seed, left, _, _, *words, spare, has_spare = struct.unpack(_TWISTER_STATE, data)
        self.source.set_state(("MT19937", np.array(words, np.uint32), 625 - left, 0, 0.0))
        self.spare = spare if has_spare else None
        return seed
