"""`torch.nn.grad`: the gradients of a convolution, as functions of their own."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor
from ...backend.common.sizes import as_contiguous
from ...operators.shapes import permute, transpose
from .basics import along, called, listed, per_axis
from .convolution import conv_transpose1d, conv_transpose2d, conv_transpose3d, convolve_along


def _input_gradient(dims: int, convolve: Any) -> Any:
    """The gradient of a convolution with respect to its input."""

    def gradient(
        input_size: Any,
        weight: Tensor,
        grad_output: Tensor,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        settings = (per_axis(value, dims) for value in (stride, padding, dilation))
        axes = zip(listed(input_size)[-dims:], list(weight.shape)[2:], *settings)
        unread = [
            (size + 2 * margin - gap * (kernel - 1) - 1) % step for size, kernel, step, margin, gap in axes
        ]
        return convolve(grad_output, weight, None, stride, padding, unread, groups, dilation)

    return called(f"conv{dims}d_input", gradient)


def _weight_gradient(dims: int) -> Any:
    """The gradient of a convolution with respect to its weight."""

    def gradient(
        input: Tensor,
        weight_size: Any,
        grad_output: Tensor,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        # The output's gradient slides over the input, with batch and channels in each other's roles.
        _, inputs, *kernel = listed(weight_size)
        batch, _, *sizes = input.shape
        grouped = permute(input.reshape([batch, groups, inputs, -1]), 2, 1, 0, 3)
        planes = grouped.reshape([inputs, groups * batch, *sizes])
        result = convolve_along(
            dims, planes, transpose(grad_output, 0, 1), None, dilation, padding, stride, groups
        )
        for axis, size in enumerate(kernel, 2):
            result = along(result, axis, 0, size)
        return as_contiguous(transpose(result, 0, 1))

    return called(f"conv{dims}d_weight", gradient)


conv1d_input = _input_gradient(1, conv_transpose1d)
conv2d_input = _input_gradient(2, conv_transpose2d)
conv3d_input = _input_gradient(3, conv_transpose3d)
conv1d_weight = _weight_gradient(1)
conv2d_weight = _weight_gradient(2)
conv3d_weight = _weight_gradient(3)
