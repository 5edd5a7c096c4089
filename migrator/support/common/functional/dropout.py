"""Dropout. Every kind draws through `dropout`."""

from __future__ import annotations

from typing import Any

from ...linked import SECOND_DERIVATIVES, Tensor, _fused_dropout, cast, like, needs_grad, ones, ones_like
from .basics import _called, _overwrite


def _check_probability(p: float) -> None:
    if p < 0 or p > 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """The third argument is `training`; takes `inplace`; has a second derivative."""
    _check_probability(p)
    if not training or p == 0 or 0 in input.shape:
        return input
    if inplace:
        return _overwrite(input, dropout, p)
    if p == 1:
        return input * 0
    if SECOND_DERIVATIVES and needs_grad(input):
        return input * _fused_dropout(ones_like(input), float(p))
    return _fused_dropout(input, float(p))


def _kept_planes(input: Tensor, p: float, leading: int) -> Tensor:
    """Dropout's factor for each entry of the leading axes."""
    shape = [size if axis < leading else 1 for axis, size in enumerate(input.shape)]
    return dropout(ones(shape, **like(input, {})), p)


def _drop_planes(input: Tensor, p: float, training: bool, inplace: bool, leading: int) -> Tensor:
    _check_probability(p)
    if not training or p == 0 or 0 in input.shape:
        return input
    if inplace:
        return _overwrite(input, _drop_planes, p, True, False, leading)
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
    _check_probability(p)
    if not training or p == 0 or 0 in input.shape:
        return input
    if inplace:
        return _overwrite(input, _drop_to_saturation, p, True, False, leading)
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

    return _called(name, drop)


torch_dropout = _with_train_flag("torch_dropout", dropout)
torch_feature_dropout = _with_train_flag("torch_feature_dropout", dropout2d)
torch_alpha_dropout = _with_train_flag("torch_alpha_dropout", alpha_dropout)
torch_feature_alpha_dropout = _with_train_flag("torch_feature_alpha_dropout", feature_alpha_dropout)
