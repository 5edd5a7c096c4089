"""Paddle operators whose gradient has no gradient, written with ones that have."""

from __future__ import annotations

import math

import paddle

from ..linked import SECOND_DERIVATIVES, Tensor, narrow_by_slice, on_import, replace_in_graph


def _flatten_by_reshape(x: Tensor, start_axis: int = 0, stop_axis: int = -1, **names: int) -> Tensor:
    shape = list(x.shape) or [1]
    start, stop = (
        names.get("start_dim", start_axis) % len(shape),
        names.get("end_dim", stop_axis) % len(shape),
    )
    return paddle.reshape(x, [*shape[:start], math.prod(shape[start : stop + 1]), *shape[stop + 1 :]])


@on_import
def _allow_second_derivatives() -> None:
    if SECOND_DERIVATIVES:
        replace_in_graph("flatten", _flatten_by_reshape)
        replace_in_graph("narrow", narrow_by_slice)
