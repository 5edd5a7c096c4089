"""The geometry of sliding windows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class PoolAxis(NamedTuple):
    """How windows slide along one axis."""

    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int

    def windows(self, ceil_mode: bool) -> int:
        room = self.size + 2 * self.padding - self.dilation * (self.kernel - 1) - 1
        if not ceil_mode:
            return room // self.stride + 1
        last = -(-room // self.stride)
        return last + (last * self.stride < self.size + self.padding)  # none starts in the padding at the end

    def taps(self, ceil_mode: bool) -> Any:
        """`[window, tap]` positions, which may lie outside the input."""
        starts = np.arange(self.windows(ceil_mode)) * self.stride - self.padding
        return starts[:, None] + np.arange(self.kernel) * self.dilation


def window_settings(axes: list[PoolAxis]) -> list[list[int]]:
    """Sizes, kernels, strides, paddings and dilations."""
    return [list(values) for values in zip(*axes)]
