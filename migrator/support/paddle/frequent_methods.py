"""The frequent methods whose sites stay as they are, and the calls that Paddle's own method gets wrong."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..linked import (
    _LONG_SUM,
    _SHORT_INTEGERS,
    Tensor,
    _rescuing,
    cos,
    exp,
    expand,
    expand_as,
    log,
    needs_grad,
    permute,
    repeat,
    reshape,
    rsqrt,
    sigmoid,
    sin,
    sum,
    tanh,
    transpose,
    view,
    view_as,
)


def _size_looks_like_dtype(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return bool(args) and isinstance(args[0], np.integer)


def _sum_needs_more_bits(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return tensor.dtype in _SHORT_INTEGERS or (bool(args or kwargs) and math.prod(tensor.shape) > _LONG_SUM)


def _copy_may_show(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return not needs_grad(tensor)


_patch_view = _rescuing("view", view, _size_looks_like_dtype)
_patch_view_as = _rescuing("view_as", view_as)
_patch_reshape = _rescuing("reshape", reshape)
_patch_transpose = _rescuing("transpose", transpose)
_patch_expand = _rescuing("expand", expand, _copy_may_show)
_patch_expand_as = _rescuing("expand_as", expand_as, _copy_may_show)
_patch_repeat = _rescuing("repeat", repeat)
_patch_sum = _rescuing("sum", sum, _sum_needs_more_bits)
_patch_cos = _rescuing("cos", cos)
_patch_exp = _rescuing("exp", exp)
_patch_log = _rescuing("log", log)
_patch_rsqrt = _rescuing("rsqrt", rsqrt)
_patch_sigmoid = _rescuing("sigmoid", sigmoid)
_patch_sin = _rescuing("sin", sin)
_patch_tanh = _rescuing("tanh", tanh)
_patch_permute = _rescuing("permute", permute)
