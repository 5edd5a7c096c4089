"""The frequent methods whose sites stay as they are, and the calls that the target's own gets wrong."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backend import ON_PADDLE, Tensor
from ..backend.common.dtype_groups import SHORT_INTEGERS
from ..backend.common.grad_modes import needs_grad
from ..operators.elementwise import cos, exp, log, rsqrt, sigmoid, sin, tanh
from ..operators.operands import whole_numbers
from ..operators.reductions import mean, sum
from ..operators.shapes import (
    expand,
    expand_as,
    flatten,
    permute,
    repeat,
    reshape,
    squeeze,
    transpose,
    view,
    view_as,
)
from .method_patches import rescuing

if ON_PADDLE:
    from ..backend.paddle.kernels import LONG_SUM


def _size_looks_like_dtype(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return bool(args) and isinstance(args[0], np.integer)


def _sum_needs_more_bits(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return tensor.dtype in SHORT_INTEGERS or (bool(args or kwargs) and math.prod(tensor.shape) > LONG_SUM)


def _copy_may_show(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return not needs_grad(tensor)


_patch_view_as = rescuing("view_as", view_as)
_patch_reshape = rescuing("reshape", reshape)
_patch_cos = rescuing("cos", cos)
_patch_exp = rescuing("exp", exp)
_patch_log = rescuing("log", log)
_patch_rsqrt = rescuing("rsqrt", rsqrt)
_patch_sigmoid = rescuing("sigmoid", sigmoid)
_patch_sin = rescuing("sin", sin)
_patch_tanh = rescuing("tanh", tanh)
_patch_permute = rescuing("permute", permute)


def _has_no_axis(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return not tensor.ndim


def _has_no_element(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return not tensor.numel()


def _would_not_copy(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return all(count == 1 for count in whole_numbers(args))


_patch_view = rescuing("view", view, _size_looks_like_dtype if ON_PADDLE else None)
_patch_transpose = rescuing("transpose", transpose, None if ON_PADDLE else _has_no_axis)
_patch_expand = rescuing("expand", expand, _copy_may_show if ON_PADDLE else None)
_patch_expand_as = rescuing("expand_as", expand_as, _copy_may_show if ON_PADDLE else None)
_patch_repeat = rescuing("repeat", repeat, None if ON_PADDLE else _would_not_copy)
_patch_sum = rescuing("sum", sum, _sum_needs_more_bits if ON_PADDLE else _has_no_axis)
_patch_flatten = rescuing("flatten", flatten, _has_no_axis)
_patch_squeeze = rescuing("squeeze", squeeze, _has_no_axis)
_patch_mean = rescuing("mean", mean, _has_no_element)
