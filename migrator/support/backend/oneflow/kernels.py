"""The OneFlow kernels that the common operators are composed from. They take dtypes that have kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import oneflow as flow

from ...unsafe.errors import refuse
from ..common.dtype_groups import WHOLE_DTYPES
from ..common.grad_modes import needs_grad
from ..common.higher_derivatives import as_linear
from ..framework import Tensor, cast
from .primitives import native_detach, to_numpy, without_offset
from .topk_ties import with_ties_settled


def kernel_sqrt(tensor: Tensor) -> Tensor:
    return flow.sqrt(tensor)


def kernel_exp(tensor: Tensor) -> Tensor:
    return flow.exp(tensor)


def kernel_step(kernel: Any, tensor: Tensor) -> Tensor:
    return kernel(tensor)


def kernel_pow(base: Tensor, exponent: Tensor) -> Tensor:
    if needs_grad(base) or needs_grad(exponent):  # the native gradient of 0 ** 0 is NaN
        base = flow.where(flow.logical_and(base == 0, exponent == 0), flow.ones_like(base), base)
    if needs_grad(exponent):  # and so is that of the exponent of any zero
        zero = base == 0
        elsewhere = flow.pow(flow.where(zero, flow.ones_like(base), base), exponent)
        return flow.where(zero, flow.pow(base, exponent.detach()), elsewhere)
    return flow.pow(base, exponent)


def kernel_trunc_divide(left: Tensor, right: Tensor) -> Tensor:
    """Divide integers towards zero."""
    rough = flow._C.trunc_divide(left, right)  # goes through doubles, so what is left over is divided again
    return rough + flow._C.trunc_divide(left - flow.fmod(left, right) - rough * right, right)


def kernel_fmod(left: Tensor, right: Tensor) -> Tensor:
    return flow.fmod(left, right)


def kernel_bitwise(name: str, left: Tensor, right: Tensor) -> Tensor:
    # OneFlow has no kernels for bits.
    function = getattr(np, name if name.endswith("shift") else f"bitwise_{name}")
    bits = np.asarray(function(to_numpy(left), to_numpy(right)))
    return flow.tensor(bits, dtype=left.dtype, device=left.device)


def kernel_maximum(left: Tensor, right: Tensor, largest: bool) -> Tensor:
    best = flow.maximum(left, right) if largest else flow.minimum(left, right)
    if left.dtype in WHOLE_DTYPES:
        return best
    return best.masked_fill(flow.logical_or(flow.isnan(left), flow.isnan(right)), math.nan)


def kernel_amax(tensor: Tensor, axes: list[int], keepdim: bool, largest: bool) -> Tensor:
    reduce = flow.amax if largest else flow.amin
    if tensor.dtype in WHOLE_DTYPES:
        return reduce(tensor, axes, keepdim)
    # The native kernel starts from the last finite value, and passes over NaN.
    edge = -math.inf if largest else math.inf
    at_edge = flow.all(tensor == edge, axes, True)
    if needs_grad(tensor):
        best = flow.where(
            at_edge, tensor.mean(axes, True), reduce(tensor.masked_fill(at_edge, 0), axes, True)
        )
    else:
        best = reduce(tensor, axes, True).masked_fill(at_edge, edge)
    best = best if keepdim else flow.squeeze(best, axes)
    return best.masked_fill(flow.any(flow.isnan(tensor), axes, keepdim), math.nan)


def _holds_nan(tensor: Tensor) -> bool:
    """A tensor in a graph has no values yet, so it may hold one."""
    return tensor.dtype not in WHOLE_DTYPES and (tensor.is_lazy or bool(flow.isnan(tensor).any().item()))


def kernel_argsort(tensor: Tensor, axis: int, descending: bool) -> Tensor:
    """A stable order, in which NaN is the largest value."""
    if not _holds_nan(tensor):
        return flow.argsort(tensor, axis, descending).to(flow.int64)
    missing = flow.isnan(tensor)
    order = flow.argsort(tensor.masked_fill(missing, 0), axis, descending).to(flow.int64)
    last = kernel_argsort(flow.gather(missing.to(flow.int32), axis, order), axis, descending)
    return flow.gather(order, axis, last)


def kernel_topk(tensor: Tensor, count: int, axis: int, largest: bool) -> Tensor:
    if _holds_nan(tensor):
        index = kernel_argsort(tensor, axis, largest).narrow(axis, 0, count)
    else:
        index = cast(flow.topk(tensor, count, axis, largest)[1], flow.int64)
    return with_ties_settled(tensor, index, axis, largest)


def kernel_gather(tensor: Tensor, axis: int, index: Tensor) -> Tensor:
    return as_linear(flow.gather, tensor, axis, index)


def kernel_index_select(tensor: Tensor, axis: int, index: Tensor) -> Tensor:
    return as_linear(flow._C.gather, tensor, index, axis=axis)


def kernel_scatter(tensor: Tensor, axis: int, index: Tensor, source: Tensor, add: bool) -> Tensor:
    return as_linear(flow.scatter_add if add else flow.scatter, tensor, axis, index, source)


def _kernel_storage_offset(tensor: Tensor) -> int:
    return tensor.storage_offset()


def kernel_as_strided(tensor: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int) -> Tensor:
    return flow.as_strided(tensor, list(shape), list(strides), offset)


def kernel_expand(tensor: Tensor, shape: list[int]) -> Tensor:
    return flow.expand(tensor, *shape)


def kernel_narrow(tensor: Tensor, axis: int, start: int, length: int) -> Tensor:
    return flow.narrow(tensor, axis, start, length)


def kernel_split(tensor: Tensor, sizes: list[int], axis: int) -> Sequence[Tensor]:
    return flow.split(tensor, sizes, axis)


def kernel_reinterpret(tensor: Tensor, dtype: Any) -> Tensor:
    refuse("OneFlow cannot view a tensor's bytes as another dtype; use `.numpy().view(...)` for a copy")


def kernel_become(tensor: Tensor, view: Tensor) -> Tensor:
    if tensor.requires_grad and not tensor.is_leaf:
        refuse(
            "OneFlow cannot change the shape of a shared result in the graph; assign the out-of-place result"
        )
    tensor.data = without_offset(native_detach(view))
    return tensor


def kernel_reshape_in_place(tensor: Tensor, shape: list[int]) -> Tensor:
    return kernel_become(tensor, flow.reshape(tensor, shape))


def kernel_permute_in_place(tensor: Tensor, order: list[int]) -> Tensor:
    return kernel_become(tensor, flow.permute(tensor, order))


def kernel_sum(tensor: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    return flow.sum(tensor, axes, keepdim)


def kernel_mean(tensor: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    return flow.mean(tensor, axes, keepdim)


def kernel_nonzero(mask: Tensor) -> Tensor:
    return cast(flow.nonzero(mask), flow.int64)


def kernel_masked_fill(tensor: Tensor, mask: Tensor, value: float) -> Tensor:
    return flow.masked_fill(tensor, mask, value)
