"""Dropout. Every kind draws through `dropout`."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor, cast, fused_dropout
from ...backend.common.features import SECOND_DERIVATIVES
from ...backend.common.grad_modes import needs_grad
from ...backend.common.sizes import sizes_of
from ...core.creation import like, ones, ones_like
from .basics import applied_in_place, called


def check_probability(p: float) -> None:
    if p < 0 or p > 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """The third argument is `training`; takes `inplace`; has a second derivative."""
    check_probability(p)
    if not training or p == 0 or 0 in input.shape:
        return input
    if inplace:
        return applied_in_place(input, dropout, p)
    if p == 1:
        return input * 0
    if SECOND_DERIVATIVES and needs_grad(input):
        return input * fused_dropout(ones_like(input), float(p))
    return fused_dropout(input, float(p))


def _kept_planes(input: Tensor, p: float, leading: int) -> Tensor:
    """Dropout's factor for each entry of the leading axes."""
    shape = [size if axis < leading else 1 for axis, size in enumerate(sizes_of(input))]
    return dropout(ones(shape, **like(input, {})), p)


def _drop_planes(input: Tensor, p: float, training: bool, inplace: bool, leading: int) -> Tensor:
    check_probability(p)
    if not training or p == 0 or 0 in input.shape:
        return input
    if inplace:
        return applied_in_place(input, _drop_planes, p, True, False, leading)
    return input * _kept_planes(input, p, leading)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Takes unbatched inputs and `inplace`."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: Expected 2D or 3D input, but received a {input.ndim}D input.")
    return _drop_planes(input, p, training, inplace, input.ndim - 1)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Takes inputs of any rank, whose first two axes are batch and channel, and `inplace`."""
    return _drop_planes(input, p, training, inplace, 2)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Takes unbatched inputs and `inplace`."""
    return _drop_planes(input, p, training, inplace, 2 if input.ndim == 5 else 1)


def _drop_to_saturation(input: Tensor, p: float, training: bool, inplace: bool, leading: int) -> Tensor:
    """Dropped entries take SELU's lower limit, and an affine map restores mean and variance."""
    check_probability(p)
    if not training or p == 0 or 0 in input.shape:
        return input
    if inplace:
        return applied_in_place(input, _drop_to_saturation, p, True, False, leading)
    if p == 1:
        return input * 0
    limit = 1.7580993408473766
    scale = ((1 - p) * (1 + p * limit**2)) ** -0.5
    kept = cast(_kept_planes(input, p, leading) != 0, input.dtype)
    return input * (kept * scale) + (kept + (p - 1)) * (limit * scale)


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """`training` is off by default; takes `inplace`."""
    return _drop_to_saturation(input, p, training, inplace, input.ndim)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`training` is off by default; takes `inplace`."""
    return _drop_to_saturation(input, p, training, inplace, 2)


def _with_train_flag(name: str, function: Any) -> Any:
    """The `torch` form calls its flag `train`."""

    def drop(input: Tensor, p: float, train: bool) -> Tensor:
        return function(input, p, train)

    return called(name, drop)


torch_dropout = _with_train_flag("torch_dropout", dropout)
torch_feature_dropout = _with_train_flag("torch_feature_dropout", dropout2d)
torch_alpha_dropout = _with_train_flag("torch_alpha_dropout", alpha_dropout)
torch_feature_alpha_dropout = _with_train_flag("torch_feature_alpha_dropout", feature_alpha_dropout)
