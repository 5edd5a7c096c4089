"""The frequent methods whose sites stay as they are, and the calls that OneFlow's own method gets wrong."""

from __future__ import annotations

from typing import Any

from ..linked import (
    Tensor,
    _rescuing,
    _whole_numbers,
    expand,
    expand_as,
    flatten,
    mean,
    permute,
    repeat,
    reshape,
    squeeze,
    sum,
    transpose,
    view,
)


def _has_no_axis(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return not tensor.ndim


def _has_no_element(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return not tensor.numel()


def _would_not_copy(tensor: Tensor, args: Any, kwargs: Any) -> bool:
    return all(count == 1 for count in _whole_numbers(args))


_patch_view = _rescuing("view", view)
_patch_reshape = _rescuing("reshape", reshape)
_patch_expand = _rescuing("expand", expand)
_patch_repeat = _rescuing("repeat", repeat, _would_not_copy)
_patch_sum = _rescuing("sum", sum, _has_no_axis)
_patch_flatten = _rescuing("flatten", flatten, _has_no_axis)
_patch_squeeze = _rescuing("squeeze", squeeze, _has_no_axis)
_patch_transpose = _rescuing("transpose", transpose, _has_no_axis)
_patch_mean = _rescuing("mean", mean, _has_no_element)
_patch_permute = _rescuing("permute", permute)
_patch_expand_as = _rescuing("expand_as", expand_as)
