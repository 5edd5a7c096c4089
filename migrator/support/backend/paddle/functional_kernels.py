"""Paddle's kernels for activations, linear maps and padding. `None` means "not exact here"."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
import paddle

from ..common.aliases import is_alone
from ..common.dtype_groups import FLOAT_DTYPES
from ..common.features import SECOND_DERIVATIVES
from ..common.fusing import fusable, host_range, per_channel
from ..common.grad_modes import needs_grad
from ..common.higher_derivatives import as_bilinear, as_linear, needs_any_order
from ..common.sizes import sizes_of
from ..framework import Tensor, cast
from .arithmetic import product_way
from .host_values import borrows_cpu_kernels, is_readable, readable_values
from .places import HOST, on_accelerator, place_of
from .primitives import native_detach
from .recurrence import all_with_gradients

kernels = paddle._C_ops

# On the CPU, Paddle's softmax treats a score that is further than this below the largest as if it were not.
_SOFTMAX_REACH = 64.0


def is_symbolic(size: Any) -> bool:
    """Say whether a size is known only when a traced program runs."""
    return isinstance(size, paddle.pir.Value) or (type(size) is int and size < 0)


def all_or_no_gradients(*tensors: Tensor) -> Sequence[Tensor]:
    """For a gradient kernel that crashes if only some of its operands want a gradient."""
    is_mixed = isinstance(tensors[0], paddle.Tensor) and needs_grad(*tensors)
    return all_with_gradients(list(tensors)) if is_mixed else tensors


def _just_inside(bound: float, direction: int) -> float:
    """The next float32 number, passing over the subnormal ones."""
    return float(np.nextafter(np.float32(bound), np.float32(direction * math.inf))) + direction * 2.0**-126


def fused_hardtanh(input: Tensor, low: float, high: float) -> Tensor:
    """The CPU gradient multiplies by a mask, which turns infinity into NaN; that of `clip` selects."""
    if not isinstance(input, paddle.Tensor):  # exporters read every `hardtanh` as one from -1 to 1
        return kernels.relu6(input) if (low, high) == (0, 6) else paddle.clip(input, low, high)
    if not (needs_grad(input) and is_readable(input) and low < high):
        return kernels.hardtanh(input, low, high)
    result = kernels.clip(input, _just_inside(low, 1), _just_inside(high, -1))  # no gradient on the bounds
    kernels.assign_out_(kernels.hardtanh(native_detach(input), low, high), native_detach(result))
    return result


def fused_relu(input: Tensor) -> Tensor | None:
    """Paddle's `relu` turns NaN into zero, and its `hardtanh` does not. Exporters and fusers need `relu`."""
    if input.dtype != paddle.float32 and input.dtype not in FLOAT_DTYPES:
        return None
    if not isinstance(input, paddle.Tensor):
        return kernels.relu(input)
    if SECOND_DERIVATIVES:
        return None
    if not (needs_grad(input) and is_readable(input)):
        return kernels.hardtanh(input, 0.0, math.inf)
    # On the CPU both multiply the gradient by a mask, so `relu(x).sqrt()` would get NaN. `clip` selects,
    # but lets the gradient through at its bound, which is therefore just above zero.
    least = 2.0 ** (-1022 if input.dtype == paddle.float64 else -126)
    result = kernels.clip(input, least, math.inf)
    kernels.scale_(native_detach(result), 1.0, -least, True)
    return result


def rebind(input: Tensor, function: Callable[..., Tensor], *args: Any) -> bool:
    """An in-place activation without a copy: where nothing shares its memory, `input` becomes the result."""
    if not (isinstance(input, paddle.Tensor) and needs_grad(input) and is_alone(input)):
        return False
    input._inplace_assign(function(input, *args))
    return True


def fused_relu_(input: Tensor) -> Tensor | None:
    plain = isinstance(input, paddle.Tensor) and input.dtype == paddle.float32 and input.is_contiguous()
    return kernels.hardtanh_(input, 0.0, math.inf) if plain and input.stop_gradient else None


def fused_leaky_relu(input: Tensor, slope: float) -> Tensor | None:
    """The gradient of Paddle's `leaky_relu` at zero is one, and that of its `prelu` is the slope."""
    if needs_any_order(input):
        return None
    if not isinstance(input, paddle.Tensor):  # paddle2onnx misreads the slope of `leaky_relu`
        return kernels.prelu(input, paddle.full([1], slope, input.dtype), "NCHW", "all")
    if not needs_grad(input) or (is_readable(input) and readable_values(input).all()):
        return kernels.leaky_relu(input, slope)
    if input.ndim == 0 or not fusable(input):
        return None
    return fused_prelu(input, paddle.full([1], slope, input.dtype, device=place_of(input)))


def fused_prelu(input: Tensor, weight: Tensor) -> Tensor:
    input, weight = all_or_no_gradients(input, cast(weight, input.dtype))
    return kernels.prelu(input, weight, "NCHW", "all" if weight.shape[0] == 1 else "channel")


def fused_gelu(input: Tensor, approximate: bool) -> Tensor:
    return kernels.gelu(input, approximate)


def fused_silu(input: Tensor) -> Tensor | None:
    """The CPU kernel's gradient overflows far below zero."""
    if needs_grad(input) and borrows_cpu_kernels(input):
        return None
    overflows = needs_grad(input) and is_readable(input) and readable_values(input).min(initial=0) < -80
    return None if overflows else kernels.silu(input)


def _flat_outside(input: Tensor, low: float, high: float) -> Tensor:
    """Stop the gradient where an activation is flat. See `fused_hardtanh`."""
    return fused_hardtanh(input, low, high) if needs_grad(input) and is_readable(input) else input


def fused_hardsigmoid(input: Tensor) -> Tensor:
    return kernels.hardsigmoid(_flat_outside(input, -3.0, 3.0), 1 / 6, 0.5)


def fused_hardswish(input: Tensor) -> Tensor:
    return kernels.hardswish(_flat_outside(input, -3.0, math.inf))


def softmax_is_exact(input: Tensor) -> bool:
    """The margin is for kernels that floor the log-probability, which the sum lowers further."""
    bounds = host_range(input)
    if bounds is not None:
        return float(bounds[1]) - float(bounds[0]) <= _SOFTMAX_REACH - 16
    return on_accelerator(input) and not borrows_cpu_kernels(input)


def fused_softmax(input: Tensor, axis: int) -> Tensor | None:
    if not isinstance(input, paddle.Tensor):
        return kernels.softmax(input, axis)
    if SECOND_DERIVATIVES:
        return None
    if input.dtype is not paddle.float32 or not is_readable(input):
        return kernels.softmax(input, axis) if softmax_is_exact(input) else None
    values = readable_values(input)
    highest = float(values.max())
    if highest - float(values.min()) <= _SOFTMAX_REACH - 16:
        return kernels.softmax(input, axis)
    near = highest - (_SOFTMAX_REACH - 1)
    if not near > -4000 or np.count_nonzero(values < near) != np.count_nonzero(values < -5000):
        return None  # a score is out of the kernel's reach of the largest, and yet no mask
    # Masked scores: clear the floor through an alias, which leaves the fused gradient in place.
    result, alias = kernels.softmax(input, axis), kernels.empty(input.shape, input.dtype, HOST)
    result._share_buffer_to(alias)
    kernels.thresholded_relu_(alias, math.exp(-_SOFTMAX_REACH) * 1.01, 0.0)
    return result


def fused_log_softmax(input: Tensor, axis: int) -> Tensor | None:
    """The CPU kernel takes time in the square of the length."""
    if SECOND_DERIVATIVES or (input.shape[axis] > 32 and is_readable(input)):
        return None
    return kernels.log_softmax(input, axis) if softmax_is_exact(input) else None


def fused_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor | None:
    sizes, matrix = input.shape, weight.shape
    if len(matrix) != 2 or 0 in sizes or 0 in matrix:
        return None
    if sizes[-1] != matrix[1] and sizes[-1] >= 0:
        raise RuntimeError(f"Shapes {list(sizes)} and {list(matrix)[::-1]} cannot be multiplied")
    if bias is None:
        return kernels.matmul(input, weight, False, True)
    is_plain = input.dtype is paddle.float32 and len(sizes) > 1 and [*bias.shape] == [matrix[0]]
    if is_plain and not SECOND_DERIVATIVES and is_readable(input):
        return kernels.linear_v2(input, weight, bias, True)
    result = kernels.matmul(input, weight, False, True)
    return kernels.add(result, cast(bias, result.dtype))


def fused_product(left: Tensor, right: Tensor, transposed: bool) -> Tensor | None:
    if left.ndim != right.ndim or 0 in left.shape or 0 in right.shape:
        return None
    return product_way(kernels.matmul, left, right, False, transposed)


def split_heads(input: Tensor, heads: int) -> Tensor:
    """`[time, batch, width]` as `[time, batch, head, width / heads]`; the first two may be symbolic."""
    return input.reshape([0, 0, heads, input.shape[2] // heads])


def causal_bias(query: Tensor, key: Tensor) -> Tensor:
    sizes = [part.shape[-2] if part.shape[-2] >= 0 else paddle.shape(part)[-2] for part in (query, key)]
    return paddle.triu(paddle.full(sizes, -math.inf, paddle.float32, device=place_of(query)), 1)


def fused_embedding(input: Tensor, weight: Tensor) -> Tensor:
    return kernels.embedding(input, weight, -1, False)


def fused_dropout(input: Tensor, p: float) -> Tensor:
    result = kernels.dropout(input, None, p, False, "upscale_in_train", 0, False)
    return result[0] if isinstance(result, (tuple, list)) else result


def _with_channel_bias(result: Tensor, bias: Tensor | None) -> Tensor:
    return result if bias is None else kernels.add(result, per_channel(cast(bias, result.dtype), result))


def fused_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    """The native second derivative is wrong if the first was taken for the weight alone."""
    if len(stride) == 1:
        planes = input.unsqueeze(2), weight.unsqueeze(2), bias
        return fused_conv(*planes, [1, *stride], [0, *padding], [1, *dilation], groups).squeeze(2)
    if len(stride) == 3:
        result = as_bilinear(
            kernels.conv3d, input, weight, stride, padding, "EXPLICIT", groups, dilation, "NCDHW"
        )
    elif groups > 1 and not is_readable(input):  # the wrapper knows when a GPU has a depthwise kernel
        result = as_bilinear(
            paddle.nn.functional.conv2d, input, weight, None, stride, padding, dilation, groups
        )
    else:
        result = as_bilinear(
            kernels.conv2d, input, weight, stride, padding, "EXPLICIT", dilation, groups, "NCHW"
        )
    return _with_channel_bias(result, bias)


def fused_conv_transpose(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    extra: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    if len(stride) == 1:
        settings = [1, *stride], [0, *padding], [0, *extra], [1, *dilation]
        return fused_conv_transpose(input.unsqueeze(2), weight.unsqueeze(2), bias, *settings, groups).squeeze(
            2
        )
    kernel = kernels.conv2d_transpose if len(stride) == 2 else kernels.conv3d_transpose
    result = as_bilinear(
        kernel, input, weight, stride, padding, extra, [], "EXPLICIT", groups, dilation, "NCHW"
    )
    return _with_channel_bias(result, bias)


def _traced_pad(input: Tensor, pairs: list[tuple[int, int]], value: float) -> Tensor:
    """`pad` corrupts memory under oneDNN, and paddle2onnx misreads the value of `pad3d`."""
    for axis, pair in enumerate(pairs):
        if any(pair):
            sizes = sizes_of(input)
            before, after = (
                [paddle.full([*sizes[:axis], count, *sizes[axis + 1 :]], value, input.dtype)] if count else []
                for count in pair
            )
            input = paddle.concat([*before, input, *after], axis)
    return input


def fused_pad_constant(input: Tensor, pairs: list[tuple[int, int]], value: float) -> Tensor:
    if not isinstance(input, paddle.Tensor):
        return _traced_pad(input, pairs, value)
    run = kernels.pad if value else functools.partial(as_linear, kernels.pad)
    return run(input, [amount for pair in pairs for amount in pair], value)


def fused_pad(input: Tensor, pairs: list[tuple[int, int]], mode: str) -> Tensor:
    added = list(range(5 - input.ndim))
    amounts = [amount for pair in reversed(pairs) for amount in pair] + [0, 0] * (3 - len(pairs))
    result = kernels.pad3d(input.unsqueeze(added) if added else input, amounts, mode, 0.0, "NCDHW")
    return result.squeeze(added) if added else result
