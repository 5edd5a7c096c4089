"""Mixing a few neighbours along one axis, as pooling and resizing do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...backend import Tensor, native
from ...backend.common.features import SECOND_DERIVATIVES
from ...core.conversion import is_floating_point
from ...operators.gathering import index_select
from ...operators.shapes import transpose
from .basics import table_for
from .convolution import linear
from .padding import pad_constant


def mix_along(input: Tensor, axis: int, taps: Any, weights: Any) -> Tensor:
    """Sum `[output, tap]` positions of an axis, with any weights. The position past its end reads zero."""
    shape = list(input.shape)
    size, (count, width) = shape[axis], taps.shape
    if SECOND_DERIVATIVES and is_floating_point(input):
        matrix = np.zeros((count, size + 1))
        np.add.at(matrix, (np.arange(count)[:, None], taps), 1 if weights is None else weights)
        return transpose(linear(transpose(input, axis, -1), table_for(input, matrix[:, :size])), axis, -1)
    later = len(shape) - axis - 1
    if taps.max() == size:
        input = pad_constant(input, [(0, 1)] + [(0, 0)] * later, 0)
    picked = index_select(input, axis, table_for(input, taps.ravel(), native.int64))
    if width == 1 and weights is None:
        return picked
    picked = picked.reshape([-1, count, width, math.prod(shape[axis + 1 :])])
    if weights is not None:
        picked = picked * table_for(input, weights[:, :, None])
    return picked.sum(2).reshape([*shape[:axis], count, *shape[axis + 1 :]])
