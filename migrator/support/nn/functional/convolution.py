"""Linear maps and convolutions."""

from __future__ import annotations

import math
from typing import Any

from ...backend import Tensor, fused_conv, fused_conv_transpose, fused_linear, native
from ...backend.common.features import SECOND_DERIVATIVES
from ...backend.common.fusing import per_channel
from ...core.conversion import is_floating_point
from ...core.dispatch import op
from ...operators.products import matmul
from ...operators.shapes import permute, transpose
from .basics import called, empty_result, lacks_batch, per_axis, through_float
from .padding import pad_constant


@op
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The weight is `[out, in]`, and the input may be a single vector."""
    result = fused_linear(input, weight, bias)
    if result is None:
        result = matmul(input, transpose(weight, 0, -1))
        return result if bias is None else result + bias
    return result


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Takes any number of leading axes."""
    outputs, first, second = weight.shape
    leading = list(input1.shape[:-1])
    if 0 in leading or 0 in weight.shape:
        result = empty_result([*leading, outputs], input1, input2, weight)
    else:
        partial = linear(input2, weight.reshape([outputs * first, second]))
        result = (partial.reshape([*leading, outputs, first]) * input1.unsqueeze(-2)).sum(-1)
    return result if bias is None else result + bias


def _check_convolution(input: Tensor, weight: Tensor, bias: Tensor | None, inputs: int, outputs: int) -> None:
    if input.shape[1] != inputs:
        raise RuntimeError(
            f"Given weight of size {list(weight.shape)}, expected input{list(input.shape)} to have {inputs} "
            f"channels, but got {input.shape[1]} channels instead"
        )
    if bias is not None and list(bias.shape) != [outputs]:
        raise RuntimeError(f"Expected a bias of size [{outputs}], but got {list(bias.shape)}")


def _same_padding(input: Tensor, kernel: list[int], dilation: list[int]) -> tuple[Tensor, list[int]]:
    """Even padding goes to the kernel, and an odd rest after the input."""
    totals = [step * (size - 1) for size, step in zip(kernel, dilation)]
    return pad_constant(input, [(0, total % 2) for total in totals], 0), [total // 2 for total in totals]


def convolve_along(
    dims: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Tensor:
    if lacks_batch(input, dims, f"conv{dims}d"):
        return convolve_along(
            dims, input.unsqueeze(0), weight, bias, stride, padding, dilation, groups
        ).squeeze(0)
    stride, dilation = per_axis(stride, dims, "stride"), per_axis(dilation, dims, "dilation")
    outputs, inputs, *kernel = weight.shape
    if len(kernel) != dims or groups <= 0 or outputs % groups or 0 in stride or 0 in dilation:
        raise RuntimeError(f"A weight of size {list(weight.shape)} does not fit this conv{dims}d's arguments")
    _check_convolution(input, weight, bias, inputs * groups, outputs)
    if not isinstance(padding, str):
        padding = per_axis(padding, dims, "padding")
    elif padding == "valid":
        padding = [0] * dims
    elif padding == "same" and stride == [1] * dims:
        input, padding = _same_padding(input, kernel, dilation)
    else:
        raise RuntimeError(f"padding={padding!r} is not supported with stride {stride}")
    shape = list(input.shape)
    room = [n + 2 * p - d * (k - 1) - 1 for n, p, d, k in zip(shape[2:], padding, dilation, kernel)]
    if min(room) < 0 and min(shape[2:]) >= 0:  # a traced size is -1
        raise RuntimeError(f"Kernel size {kernel} can't be greater than the padded input size {shape[2:]}")
    if 0 in shape:
        sizes = [span // step + 1 for span, step in zip(room, stride)]
        return empty_result([shape[0], outputs if inputs else 0, *sizes], input, weight, bias)
    settings: Any = stride, padding, dilation, int(groups)
    if input.dtype != native.float32 and not is_floating_point(input):
        return through_float(
            lambda x, kernel, shift: fused_conv(x, kernel, shift, *settings), input, weight, bias
        )
    return fused_conv(input, weight, bias, *settings)


def _convolution(dims: int) -> Any:
    """Takes unbatched inputs and `padding="same"` with any kernel and dilation."""

    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        return convolve_along(dims, input, weight, bias, stride, padding, dilation, groups)

    return called(f"conv{dims}d", convolve)


conv1d = _convolution(1)
conv2d = _convolution(2)
conv3d = _convolution(3)


def spread_out(input: Tensor, stride: list[int]) -> Tensor:
    """Put `stride - 1` zeros after each entry of each spatial axis."""
    for axis, step in enumerate(stride, 2):
        if step > 1:
            after = [(0, 0)] * (input.ndim - axis - 1)
            input = pad_constant(input.unsqueeze(axis + 1), [(0, step - 1), *after], 0).flatten(
                axis, axis + 1
            )
    return input


def _transpose_by_convolving(
    input: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    extra: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    """A transposed convolution is a plain one of the spread input with the mirrored kernel."""
    inputs, outputs, *kernel = weight.shape
    dims = len(kernel)
    grouped = weight.reshape([groups, inputs // groups, outputs, math.prod(kernel)]).flip([3])
    mirrored = permute(grouped, 0, 2, 1, 3).reshape([groups * outputs, inputs // groups, *kernel])
    borders = [d * (k - 1) - p for d, k, p in zip(dilation, kernel, padding)]
    pairs = [(border, border + more - step + 1) for border, more, step in zip(borders, extra, stride)]
    spread = pad_constant(spread_out(input, stride), pairs, 0)
    return convolve_along(dims, spread, mirrored, None, 1, 0, dilation, groups)


def _transposed_convolution(dims: int) -> Any:
    """`groups` comes before `dilation`; takes unbatched inputs; has a second derivative."""

    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
    ) -> Tensor:
        if lacks_batch(input, dims, f"conv_transpose{dims}d"):
            batch = input.unsqueeze(0)
            return convolve(batch, weight, bias, stride, padding, output_padding, groups, dilation).squeeze(0)
        settings: Any = [per_axis(value, dims) for value in (stride, padding, output_padding, dilation)]
        stride, padding, extra, dilation = settings
        outputs = weight.shape[1] * groups
        _check_convolution(input, weight, bias, weight.shape[0], outputs)
        if any(more >= max(step, gap) for more, step, gap in zip(extra, stride, dilation)):
            raise RuntimeError("output padding must be smaller than either stride or dilation")
        axes = zip(list(input.shape)[2:], list(weight.shape)[2:], *settings)
        sizes = [
            (n - 1) * s - 2 * p + d * (k - 1) + more + 1 if n >= 0 else 1 for n, k, s, p, more, d in axes
        ]
        if min(sizes) < 0:
            raise RuntimeError(f"Calculated output size per channel: {sizes}. Output size is too small")
        if 0 in input.shape or 0 in sizes:
            return empty_result([input.shape[0], outputs, *sizes], input, weight, bias)
        if not SECOND_DERIVATIVES and is_floating_point(input) and all(e < s for e, s in zip(extra, stride)):
            arguments: Any = (*settings, int(groups))
            return fused_conv_transpose(input, weight, bias, *arguments)
        result = _transpose_by_convolving(input, weight, stride, padding, extra, dilation, groups)
        return result if bias is None else result + per_channel(bias, result)

    return called(f"conv_transpose{dims}d", convolve)


conv_transpose1d = _transposed_convolution(1)
conv_transpose2d = _transposed_convolution(2)
conv_transpose3d = _transposed_convolution(3)


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Neither target has a convolution over `[time, batch, channel]`."""
    return permute(conv1d(permute(input, 1, 2, 0), permute(weight, 2, 1, 0), bias, 1, pad), 2, 0, 1)
