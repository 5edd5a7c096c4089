"""The Paddle kernels that the common operators are composed from. They take dtypes that have kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import paddle

from ..common.dtype_groups import FULL_FLOATS
from ..common.features import SECOND_DERIVATIVES
from ..common.grad_modes import needs_grad
from ..common.higher_derivatives import as_linear, by_formulas, needs_any_order
from ..common.long_sums import LONG_SUM, terms_along, would_drift
from ..framework import Tensor, cast
from .host_values import borrows_cpu_kernels, is_readable, readable_values
from .places import HOST, on_accelerator
from .primitives import native_select

_PADDLE_MAX_RANK = 6


def kernel_sqrt(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        return paddle.sqrt(tensor)
    # The float32 kernel gives NaN for infinity.
    return paddle.where(tensor >= math.inf, tensor.detach(), paddle.sqrt(tensor))


def kernel_exp(tensor: Tensor) -> Tensor:
    """The CPU kernel stops just above zero, even for minus infinity. The square of a root does not."""
    if tensor.dtype in FULL_FLOATS and (
        (readable_values(tensor) < -87).any() if is_readable(tensor) else borrows_cpu_kernels(tensor)
    ):
        return paddle.square(paddle.exp(tensor * 0.5))
    return paddle.exp(tensor)


def kernel_step(kernel: Any, tensor: Tensor) -> Tensor:
    """Run `round` or the like. The CPU multiplies their gradient by zero, which turns infinity into NaN."""
    if not (needs_grad(tensor) and is_readable(tensor)):
        return kernel(tensor)
    return paddle.where(paddle.zeros_like(tensor, paddle.bool), tensor, kernel(tensor.detach()))


def kernel_pow(base: Tensor, exponent: Tensor) -> Tensor:
    return paddle.pow(base, exponent)


def kernel_trunc_divide(left: Tensor, right: Tensor) -> Tensor:
    """Divide integers towards zero."""
    return paddle.floor_divide(left.abs(), right.abs()) * paddle.sign(left) * paddle.sign(right)


def kernel_fmod(left: Tensor, right: Tensor) -> Tensor:
    size = paddle.remainder(left.abs(), right.abs())
    return paddle.where(left < 0, -size, size)


def kernel_bitwise(name: str, left: Tensor, right: Tensor) -> Tensor:
    return getattr(paddle, f"bitwise_{name}")(left, right)


def kernel_maximum(left: Tensor, right: Tensor, largest: bool) -> Tensor:
    result = paddle.maximum(left, right) if largest else paddle.minimum(left, right)
    if not (needs_grad(result) and is_readable(result)) or readable_values(result).all():
        return result
    # A root of zero sends back infinity, which the CPU kernel would turn into NaN for the loser.
    lower, higher = (right, left) if largest else (left, right)
    return paddle.where(left > right, higher, paddle.where(left < right, lower, result))


def kernel_amax(tensor: Tensor, axes: list[int], keepdim: bool, largest: bool) -> Tensor:
    if not isinstance(tensor, Tensor):  # exporters do not know `amax`
        return (paddle.max if largest else paddle.min)(tensor, axes, keepdim)
    reduce = paddle.amax if largest else paddle.amin
    if needs_grad(tensor) and is_readable(tensor):  # the CPU gradient takes time in the square of the length
        best = reduce(tensor.detach(), axes, True)
        chosen = tensor >= best if largest else tensor <= best
        base = paddle.where(paddle.isfinite(best), best, paddle.zeros_like(best))
        excess = paddle.where(chosen, tensor - base, paddle.zeros_like(tensor)).sum(axes, keepdim=True)
        result = base + excess / cast(chosen.sum(axes, keepdim=True), tensor.dtype)
        return result if keepdim else result.squeeze(axes)
    if not (SECOND_DERIVATIVES and needs_any_order(tensor)):
        return reduce(tensor, axes, keepdim)
    best = reduce(tensor.detach(), axes, True)
    chosen = cast(tensor == best, tensor.dtype)
    shares = chosen / chosen.sum(axes, keepdim=True)
    return by_formulas(lambda grad, *_: grad.reshape(best.shape) * shares)(reduce, tensor, axes, keepdim)


def kernel_argsort(tensor: Tensor, axis: int, descending: bool) -> Tensor:
    """A stable order, in which NaN is the largest value."""
    return paddle.argsort(tensor, axis, descending, stable=True)


def kernel_topk(tensor: Tensor, count: int, axis: int, largest: bool) -> Tensor:
    if tensor.shape[axis] == 64 * count and is_readable(tensor):
        # At this length alone, Paddle selects in another way than PyTorch, and so breaks ties differently.
        worst = paddle.topk(tensor, 1, axis, not largest)[0]
        tensor = paddle.concat([tensor, worst], axis)
    return paddle.topk(tensor, count, axis, largest)[1]


def kernel_gather(tensor: Tensor, axis: int, index: Tensor) -> Tensor:
    return paddle.take_along_axis(tensor, index, axis, broadcast=False)


def kernel_index_select(tensor: Tensor, axis: int, index: Tensor) -> Tensor:
    return (
        native_select(tensor, axis, index)
        if on_accelerator(tensor)
        else paddle.index_select(tensor, index, axis)
    )


def kernel_scatter(tensor: Tensor, axis: int, index: Tensor, source: Tensor, add: bool) -> Tensor:
    if add:
        return paddle.put_along_axis(tensor, index, source, axis, "add", broadcast=False)
    return as_linear(paddle.put_along_axis, tensor, index, source, axis, "assign", broadcast=False)


def _kernel_storage_offset(tensor: Tensor) -> int:
    return tensor.offset // tensor.element_size()


def kernel_as_strided(tensor: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int) -> Tensor:
    """For tensors outside the graph: the native gradient is wrong where elements overlap."""
    return paddle.as_strided(tensor, list(shape), list(strides), offset * tensor.element_size())


def kernel_expand(tensor: Tensor, shape: list[int]) -> Tensor:
    """Broadcast a tensor of the same rank. The native `expand` copies."""
    if isinstance(tensor, Tensor) and not needs_grad(tensor):
        strides = [step if old == new else 0 for step, old, new in zip(tensor.strides, tensor.shape, shape)]
        return kernel_as_strided(tensor, shape, strides, _kernel_storage_offset(tensor))
    if len(shape) <= _PADDLE_MAX_RANK:
        return paddle.expand(tensor, shape)
    for axis, size in enumerate(shape):
        old = list(tensor.shape)
        if old[axis] != size:
            folded = tensor.reshape([math.prod(old[:axis]), 1, -1])
            tensor = paddle.expand(folded, [-1, size, -1]).reshape([*old[:axis], size, *old[axis + 1 :]])
    return tensor


def kernel_narrow(tensor: Tensor, axis: int, start: int, length: int) -> Tensor:
    """The native `narrow` forgets where a view starts in its memory, and reads other elements."""
    return paddle.slice(tensor, [axis], [start], [start + length])


def kernel_split(tensor: Tensor, sizes: list[int], axis: int) -> Sequence[Tensor]:
    """Split in one step. This copies, so it serves only where PyTorch forbids writes to the pieces."""
    return paddle.split(tensor, sizes, axis)


def kernel_reinterpret(tensor: Tensor, dtype: Any) -> Tensor:
    return paddle.view(tensor, dtype)


def kernel_reshape_in_place(tensor: Tensor, shape: list[int]) -> Tensor:
    return tensor.reshape_(shape)


def kernel_permute_in_place(tensor: Tensor, order: list[int]) -> Tensor:
    return tensor.transpose_(order)


def kernel_sum(tensor: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    """Along some of the axes, the CPU adds terms one by one. Only over all of them does it add in pairs."""
    if len(axes) == tensor.ndim or not would_drift(tensor, terms_along(tensor, axes)):
        return paddle.sum(tensor, axes, keepdim=keepdim)
    if tensor.shape[axes[-1]] <= LONG_SUM:  # this leaves less to copy
        tensor = paddle.sum(tensor, axes[-1], keepdim=True)
    return cast(paddle.sum(cast(tensor, paddle.float64), axes, keepdim=keepdim), paddle.float32)


def kernel_mean(tensor: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    """The CPU adds terms one by one, over any axes."""
    if would_drift(tensor, count := terms_along(tensor, axes)):
        return kernel_sum(tensor, axes, keepdim) / count
    return paddle.mean(tensor, axes, keepdim)


def kernel_nonzero(mask: Tensor) -> Tensor:
    found = paddle.nonzero(mask)
    return found if found.shape[0] else paddle.empty([0, mask.ndim], found.dtype, device=mask.place)


def kernel_become(tensor: Tensor, view: Tensor) -> Tensor:
    """Give a tensor the layout, the memory and the history of another."""
    tensor._inplace_assign(view)
    return tensor


def kernel_masked_fill(tensor: Tensor, mask: Tensor, value: float) -> Tensor:
    """For a tensor on the CPU."""
    return paddle._C_ops.masked_fill(tensor, mask, paddle._C_ops.full([], value, tensor.dtype, HOST))
