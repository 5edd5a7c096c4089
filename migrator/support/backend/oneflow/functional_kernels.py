"""OneFlow's kernels for activations, linear maps, norms and losses. `None` means "not exact here"."""

from __future__ import annotations

import math
from typing import Any, Callable

import oneflow as flow

from ..common.aliases import is_alone
from ..common.features import HALF_PRECISION, SECOND_DERIVATIVES
from ..common.fusing import fusable, scale_and_shift
from ..common.grad_modes import needs_grad
from ..common.long_sums import is_half_on_host
from ..framework import Tensor, cast
from .host_values import is_readable, readable_values
from .row_kernels import log_softmax_of_rows, standardised_rows, suits_row_products

kernels = flow._C


def is_symbolic(size: Any) -> bool:
    """A graph's sizes are fixed."""
    return False


def fused_hardtanh(input: Tensor, low: float, high: float) -> Tensor:
    return kernels.hardtanh(input, low, high) if low < high else input * 0 + low


def fused_relu(input: Tensor) -> Tensor | None:
    return kernels.relu(input) if input.is_floating_point() else None


def rebind(input: Tensor, function: Callable[..., Tensor], *args: Any) -> bool:
    """OneFlow cannot point a tensor in the graph at other memory."""
    return False


def fused_relu_(input: Tensor) -> Tensor | None:
    plain = input.is_floating_point() and input.is_contiguous() and (not needs_grad(input) or is_alone(input))
    plain = plain and not (HALF_PRECISION and is_half_on_host(input))
    return kernels.relu(input, inplace=True) if plain else None


def fused_leaky_relu(input: Tensor, slope: float) -> Tensor | None:
    return None if input.dtype == flow.float64 else kernels.leaky_relu(input, slope)


def fused_prelu(input: Tensor, weight: Tensor) -> Tensor:
    return kernels.prelu(input, weight)


def fused_gelu(input: Tensor, approximate: bool) -> Tensor:
    return kernels.gelu_with_approximate(input, "tanh") if approximate else kernels.gelu(input)


def fused_silu(input: Tensor) -> Tensor | None:
    return kernels.silu(input)


def fused_hardsigmoid(input: Tensor) -> Tensor:
    return kernels.hardsigmoid(input)


def fused_hardswish(input: Tensor) -> Tensor:
    return kernels.hardswish(input)


def fused_softmax(input: Tensor, axis: int) -> Tensor | None:
    """The CPU kernel keeps NaN to its own entry, where PyTorch's spreads it over the row."""
    is_small = input.numel() < 4096
    if is_readable(input) and not is_small and not readable_values(input).max() < math.inf:
        return None
    result = kernels.softmax(input, axis).contiguous()  # other axes than the last come back transposed
    if is_readable(input) and is_small:  # reading the values would wait for all queued operators
        return kernels.add(result, kernels.mul(kernels.reduce_sum(result.detach(), [axis], True), 0.0))
    return result


def fused_log_softmax(input: Tensor, axis: int) -> Tensor | None:
    """The CPU kernel is off by about 1e-6, so that a certain class gets a log-probability above zero."""
    if input.is_cuda and not SECOND_DERIVATIVES:
        return kernels.log_softmax(input, axis).contiguous()
    return log_softmax_of_rows(input) if axis == input.ndim - 1 and suits_row_products(input, axis) else None


def fused_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor | None:
    if input.ndim < 2 or weight.ndim != 2 or 0 in input.shape or 0 in weight.shape:
        return None
    if not input.is_floating_point():
        return None
    result = kernels.matmul(input, weight, False, True)
    return result if bias is None else result + cast(bias, result.dtype)


def fused_product(left: Tensor, right: Tensor, transposed: bool) -> Tensor | None:
    if left.shape[:-2] != right.shape[:-2] or 0 in left.shape or 0 in right.shape:
        return None
    return kernels.matmul(left, right, False, transposed)


def split_heads(input: Tensor, heads: int) -> Tensor:
    """`[time, batch, width]` as `[time, batch, head, width / heads]`."""
    time, batch, width = input.shape
    return input.reshape(time, batch, heads, width // heads)


def causal_bias(query: Tensor, key: Tensor) -> Tensor:
    queries, keys = (flow.arange(part.shape[-2], device=query.device) for part in (query, key))
    later = keys.unsqueeze(0) > queries.unsqueeze(1)
    return flow.zeros(*later.shape, device=query.device).masked_fill(later, -math.inf)


def fused_embedding(input: Tensor, weight: Tensor) -> Tensor:
    return kernels.gather(weight, input, 0)


def fused_dropout(input: Tensor, p: float) -> Tensor:
    return kernels.dropout(input, p, True)


def _affine_or_identity(
    input: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The kernels take both a weight and a bias, or ignore the one that is given."""
    if weight is None:
        weight = flow.ones(*shape, dtype=input.dtype, device=input.device)
    return weight, flow.zeros_like(weight) if bias is None else bias


def fused_batch_norm(
    input: Tensor,
    mean: Tensor | None,
    variance: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor | None:
    # The CPU kernel's sum of squares cancels far from zero, where raw data may lie.
    if training and not input.is_cuda and not input.requires_grad:
        return None
    weight, bias = _affine_or_identity(input, [input.shape[1]], weight, bias)
    if not training and needs_grad(input):  # the gradient reads these from the start of their memory
        mean, variance, weight = (
            part.clone() if part is not None and not part.is_lazy and part.storage_offset() else part
            for part in (mean, variance, weight)
        )
    if not (training and is_readable(input)):
        return kernels.normalization(input, mean, variance, weight, bias, 1, eps, momentum, bool(training))
    origin = input[:1].detach()  # so may activations, which are cheap to centre on the first sample
    if input.ndim > 2:
        origin = origin.mean(list(range(2, input.ndim)), keepdim=True)
    result = kernels.normalization(input - origin, mean, variance, weight, bias, 1, eps, momentum, True)
    if mean is not None:
        kernels.add(mean, origin.reshape(-1) * momentum, inplace=True)
    return result


def fused_layer_norm(
    input: Tensor, axis: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor | None:
    if suits_row_products(input, axis):  # there is no CPU kernel
        return scale_and_shift(standardised_rows(input, axis, eps), weight, bias)
    if not input.is_cuda or axis == 0:
        return None
    weight, bias = _affine_or_identity(input, list(input.shape)[axis:], weight, bias)
    return kernels.layer_norm_affine(input, weight, bias, axis, axis, eps)


def fused_group_norm(
    input: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor | None:
    if not input.is_cuda or input.ndim < 3:  # there is no CPU kernel
        return None
    return kernels.group_norm(
        input, *_affine_or_identity(input, [input.shape[1]], weight, bias), True, groups, eps
    )


def fused_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    kernel = (kernels.conv1d, kernels.conv2d, kernels.conv3d)[len(stride) - 1]
    return kernel(input, weight, bias, stride, padding, dilation, groups)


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
    kernel = (kernels.deconv1d, kernels.deconv2d, kernels.deconv3d)[len(stride) - 1]
    if needs_grad(input) and not weight.requires_grad:  # the gradient kernel would abort
        weight = weight.detach().requires_grad_()
    return kernel(input, weight, bias, stride, padding, extra, groups, dilation)


def fused_pad_constant(input: Tensor, pairs: list[tuple[int, int]], value: float) -> Tensor:
    fill = float(value) if input.is_floating_point() else int(value)
    return kernels.pad(input, [amount for pair in reversed(pairs) for amount in pair], "constant", fill)


def fused_pad(input: Tensor, pairs: list[tuple[int, int]], mode: str) -> Tensor | None:
    if len(pairs) != 2 or input.ndim != 4:
        return None
    return kernels.pad(input, [*pairs[1], *pairs[0]], mode)


def fused_nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor | None:
    """For `[batch, class]` inputs."""
    if SECOND_DERIVATIVES or not fusable(input):
        return None
    return kernels.nll_loss(input, target, weight, ignore_index, reduction)


def fused_binary_cross_entropy(input: Tensor, target: Tensor) -> Tensor:
    return kernels.binary_cross_entropy_loss(input, target, None, "none")


def fused_cross_entropy(input: Tensor, target: Tensor, ignore_index: int, reduction: str) -> Tensor | None:
    """OneFlow's own is `log_softmax` and `nll_loss` too."""
    return None
