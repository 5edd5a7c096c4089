"""Paddle's kernels that only an accelerator has or needs. `None` means "not exact here"."""

from __future__ import annotations

import functools
from typing import Any

import paddle

from ..common.sizes import as_contiguous
from ..framework import Tensor
from .functional_kernels import all_or_no_gradients
from .hardware import has_bfloat16
from .places import accelerator_kind, place_index


@functools.cache
def _kernel_keys() -> dict[str, list[str]]:
    return paddle.base.core._get_all_register_op_kernels("phi")


@functools.cache
def _has_kernel(name: str, dtype: Any) -> bool:
    """Say whether the accelerator has a kernel and its gradient. Each vendor chooses its own set."""
    element = {paddle.float32: "[float]", paddle.float16: "::float16]", paddle.bfloat16: "::bfloat16]"}.get(
        dtype
    )
    place = f"Place({accelerator_kind()}:"
    return element is not None and all(
        any(element in key and place in key for key in _kernel_keys().get(kernel, ()))
        for kernel in (name, f"{name}_grad")
    )


@functools.cache
def _has_flash_attention(dtype: Any, index: int) -> bool:
    """A CUDA build has the kernel for all GPUs, and runs it from Ampere on."""
    return _has_kernel("flash_attn", dtype) and (accelerator_kind() != "gpu" or has_bfloat16(index))


def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float, causal: bool
) -> Tensor | None:
    """Attention over `[batch, head, time, width]`, scaled by the root of the width, without the score matrix.

    A causal call has as many queries as keys, and no bias. The bias has four axes and no gradient.
    """
    batch, heads, queries, width = query.shape
    flash = width % 8 == 0 and width <= 256 and value.shape[3] == width
    flash = flash and _has_flash_attention(query.dtype, place_index(query.place))
    if not (flash or _has_kernel("memory_efficient_attention", query.dtype)):
        return None
    if bias is not None:
        shared_by_heads = flash and bias.shape[1] == 1
        bias = as_contiguous(bias.expand([batch, 1 if shared_by_heads else heads, queries, key.shape[2]]))
    parts = [paddle.transpose(part, [0, 2, 1, 3]) for part in (query, key, value)]
    if flash:
        result = paddle._C_ops.flash_attn(*parts, None, bias, dropout, causal, False, False, "")[0]
    else:
        result = paddle.nn.functional.scaled_dot_product_attention(*parts, bias, dropout, causal)
    return paddle.transpose(result, [0, 2, 1, 3])


def fused_rms_norm(input: Tensor, shape: list[int], weight: Tensor | None, eps: float) -> Tensor | None:
    if not (0 <= eps <= 1e-3 and input.ndim > len(shape) and _has_kernel("rms_norm", input.dtype)):
        return None
    if weight is None:
        weight = paddle.ones(shape, input.dtype, device=input.place)
    result = paddle._C_ops.rms_norm(*all_or_no_gradients(input, weight), shape, eps)
    return result[0] if isinstance(result, (tuple, list)) else result


def fused_unscale(gradients: list[Tensor], scale: float) -> Tensor | None:
    """Divide float32 gradients on one device in place. The result says whether any was not finite."""
    divisor = paddle.full([1], scale, paddle.float32, device=gradients[0].place)
    return paddle._C_ops.check_finite_and_unscale_(gradients, divisor)[1]


def randint_on(place: Any, low: int, high: int, sizes: list[int]) -> Tensor:
    """Draw with the generator of an accelerator. `paddle.randint` takes no device."""
    return paddle._C_ops.randint(low, high, sizes, paddle.int64, place)


def fail_on_device(faults: Tensor, error: Exception) -> None:
    """Stop if a mask has a true entry, without waiting: an index out of range makes a kernel assert."""
    table = paddle.zeros([1], paddle.int64, device=faults.place)
    try:
        paddle._C_ops.gather_nd(table, faults.astype(paddle.int64).reshape([-1, 1]))
    except (IndexError, ValueError):  # a device that runs kernels at once
        raise error from None
