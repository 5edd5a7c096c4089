"""Paddle's own layers, with PyTorch's arguments, initial values, keys and placement."""

from __future__ import annotations

import math
from typing import Any

import paddle

from ..initialisers import init_xavier_uniform_, reset_weight_and_bias
from ..operators import require
from .devices import move


def _place_layer(layer: Any, device: Any, dtype: Any) -> None:
    """Paddle builds a layer on the accelerator, and PyTorch on the CPU."""
    if device is not None or dtype is not None or paddle.get_device() != "cpu":
        move(layer, device="cpu" if device is None else device, dtype=dtype)


class Linear(paddle.compat.nn.Linear):
    """Paddle's linear layer with `[out, in]` weights, and PyTorch's initial values."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(in_features, out_features, bias)
        _place_layer(self, device, dtype)

    reset_parameters = reset_weight_and_bias

    def forward(self, input: Any) -> Any:
        # Paddle's own reads a global flag on every call, which costs more than a small product.
        output, bias = paddle._C_ops.matmul(input, self.weight, False, True), self.bias
        return output if bias is None else paddle._C_ops.add(output, bias)


class _NativeConv:
    """Paddle's convolution with PyTorch's arguments and initial values."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1, padding: Any = 0,
        dilation: Any = 1, groups: int = 1, bias: bool = True, padding_mode: str = "zeros",
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        require(padding != "same" or dilation == 1, "Paddle pads a dilated convolution differently")
        options = {"dilation": dilation, "padding_mode": padding_mode}
        self._start(in_channels, out_channels, kernel_size, stride, padding, groups, bias, **options)
        _place_layer(self, device, dtype)

    def _start(
        self: Any,
        inputs: int,
        outputs: int,
        kernel: Any,
        stride: Any,
        padding: Any,
        groups: int,
        bias: bool,
        **options: Any,
    ) -> None:
        super().__init__(
            inputs,
            outputs,
            kernel,
            stride,
            padding,
            groups=groups,
            bias_attr=None if bias else False,
            **options,
        )  # type: ignore[call-arg]
        self.in_channels, self.out_channels, self.groups = inputs, outputs, groups
        self.kernel_size, self.stride, self.dilation = map(
            tuple, (self._kernel_size, self._stride, self._dilation)
        )
        self.padding = (padding,) * len(self.stride) if isinstance(padding, int) else padding
        self.reset_parameters()

    reset_parameters = reset_weight_and_bias


class _NativeConvTranspose(_NativeConv):
    """Paddle's transposed convolution with PyTorch's arguments and initial values."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Any, stride: Any = 1, padding: Any = 0,
        output_padding: Any = 0, groups: int = 1, bias: bool = True, dilation: Any = 1, device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        options = {"dilation": dilation, "output_padding": output_padding}
        self._start(in_channels, out_channels, kernel_size, stride, padding, groups, bias, **options)
        _place_layer(self, device, dtype)


class _NativeBatchNorm:
    """Paddle's batch norm. As in PyTorch, the statistics are buffers, and the variance is unbiased."""

    def __init__(
        self: Any, num_features: int, eps: float = 1e-5, momentum: float = 0.1, affine: bool = True,
        track_running_stats: bool = True, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        require(
            affine and track_running_stats and momentum is not None, "Paddle's batch norm lacks this option"
        )
        super().__init__(num_features, 1 - momentum, eps)  # type: ignore[call-arg]
        self.num_features, self.eps, self.momentum, self.affine = num_features, eps, momentum, affine
        for own, name in (("_mean", "running_mean"), ("_variance", "running_var")):
            vars(self)[own] = self._buffers[name] = self._parameters.pop(own)  # Paddle's tools read its names
        self.register_buffer("num_batches_tracked", paddle.zeros([], "int64"))
        _place_layer(self, device, dtype)

    def forward(self: Any, input: Any) -> Any:
        kernels, weight, bias = paddle._C_ops, self.weight, self.bias
        if not (self.training and paddle.in_dynamic_mode()):
            statistics = self.running_mean, self.running_var, weight, bias, self.training
            return paddle.nn.functional.batch_norm(input, *statistics, 1 - self.momentum, self.eps)
        require(
            weight.stop_gradient == bias.stop_gradient, "Paddle trains both or neither of weight and bias"
        )
        mean, variance, count = self._buffers.values()
        options = False, 1 - self.momentum, self.eps, "NCHW", False, False
        correction = 1 / (1 - self.num_features / math.prod(input.shape))
        # The kernel gets a copy, as its own update is biased on the CPU and on some other devices.
        biased = kernels.scale(variance, 1 / correction, 0.0, True)
        output, _, _, _, inverse_deviation, _ = kernels.batch_norm(
            input, mean, biased, weight, bias, *options
        )
        if input.place.is_cpu_place():
            kernels.assign_out_(kernels.scale(biased, correction, 0.0, True), variance)
        else:
            share = self.momentum * correction
            fresh = kernels.scale_(kernels.pow(inverse_deviation.detach(), -2.0), share, -self.eps, False)
            kernels.add_(kernels.scale_(variance, 1 - self.momentum, 0.0, True), fresh)
        kernels.increment_(count, 1.0)
        return output


class _NativeRecurrent:
    """Paddle's fused recurrent layer with PyTorch's arguments and keys."""

    def __init__(
        self: Any, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True,
        batch_first: bool = False, dropout: float = 0.0, bidirectional: bool = False, device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        require(bias, "Paddle's recurrent kernel needs biases")
        direction = "bidirect" if bidirectional else "forward"
        super().__init__(input_size, hidden_size, num_layers, direction, not batch_first, dropout)  # type: ignore[call-arg]
        self.batch_first, self.bidirectional = batch_first, bidirectional
        vars(self)["_dropout_state"] = self._buffers.pop("_dropout_state")  # it is empty, so `to` would fail
        self._sub_layers.clear()  # the cells hold the same weights under other keys
        _place_layer(self, device, dtype)

    def flatten_parameters(self: Any) -> None:
        if "_all_weights" not in vars(self):  # Paddle would allocate them anew on every call
            super().flatten_parameters()  # type: ignore[misc]

    def forward(self: Any, input: Any, hx: Any = None) -> Any:
        if self.training or not paddle.is_grad_enabled() or not paddle.in_dynamic_mode():
            return super().forward(input, hx)  # type: ignore[misc]
        # The kernel keeps what its gradient needs only while training.
        rate, self.dropout, self.training = self.dropout, 0.0, True
        try:
            return super().forward(input, hx)  # type: ignore[misc]
        finally:
            self.dropout, self.training = rate, False

    def __bool__(self) -> bool:
        return True


class LayerNorm(paddle.nn.LayerNorm):
    """Paddle's layer norm, whose kernel leaves a frozen weight out of the input's gradient."""

    def __init__(
        self, normalized_shape: int, eps: float = 1e-5, elementwise_affine: bool = True, bias: bool = True,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(normalized_shape, eps, elementwise_affine=elementwise_affine, bias=bias)
        _place_layer(self, device, dtype)

    def forward(self, input: Any) -> Any:
        if not any(each.stop_gradient for each in (self.weight, self.bias) if each is not None):
            return super().forward(input)
        output = paddle.nn.functional.layer_norm(input, self._normalized_shape, epsilon=self._epsilon)
        return output * self.weight if self.bias is None else output * self.weight + self.bias


class Embedding(paddle.nn.Embedding):
    """Paddle's embedding. The padding's row starts at zero and gets no gradient, but it is looked up."""

    def __init__(self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None) -> None:
        normal = paddle.nn.initializer.Normal()
        super().__init__(num_embeddings, embedding_dim, padding_idx, weight_attr=normal, device="cpu")
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings

    def forward(self, input: Any) -> Any:
        rows = super().forward(input)
        if self.padding_idx is None:
            return rows
        is_padding = (input == self.padding_idx).unsqueeze(-1)
        return paddle.where(is_padding, self.weight.detach()[self.padding_idx], rows)


class MultiheadAttention(paddle.compat.nn.MultiheadAttention):
    """Paddle's attention with PyTorch's initial values and placement."""

    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, *, batch_first: bool = False
    ) -> None:
        super().__init__(embed_dim, num_heads, dropout, batch_first=batch_first)
        init_xavier_uniform_(self.in_proj_weight)
        reset_weight_and_bias(self.out_proj)
        for bias in (self.in_proj_bias, self.out_proj.bias):
            bias.data.zero_()
        _place_layer(self, None, None)


class ReLU(paddle.nn.ReLU):
    """Paddle's ReLU, which can also work in place."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        functional = paddle.nn.functional
        return (
            functional.relu_(input) if self.inplace and paddle.in_dynamic_mode() else functional.relu(input)
        )


class LeakyReLU(paddle.nn.LeakyReLU):
    """Paddle's leaky ReLU, which can also work in place."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(negative_slope)
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Any) -> Any:
        if self.inplace and paddle.in_dynamic_mode():
            return paddle.nn.functional.leaky_relu_(input, self.negative_slope)
        return paddle.nn.functional.leaky_relu(input, self.negative_slope)


class Conv1d(_NativeConv, paddle.nn.Conv1D):
    """`paddle.nn.Conv1D` with PyTorch's arguments and initial values."""


class Conv2d(_NativeConv, paddle.nn.Conv2D):
    """`paddle.nn.Conv2D` with PyTorch's arguments and initial values."""


class Conv3d(_NativeConv, paddle.nn.Conv3D):
    """`paddle.nn.Conv3D` with PyTorch's arguments and initial values."""


class ConvTranspose1d(_NativeConvTranspose, paddle.nn.Conv1DTranspose):
    """`paddle.nn.Conv1DTranspose` with PyTorch's arguments and initial values."""


class ConvTranspose2d(_NativeConvTranspose, paddle.nn.Conv2DTranspose):
    """`paddle.nn.Conv2DTranspose` with PyTorch's arguments and initial values."""


class ConvTranspose3d(_NativeConvTranspose, paddle.nn.Conv3DTranspose):
    """`paddle.nn.Conv3DTranspose` with PyTorch's arguments and initial values."""


class BatchNorm1d(_NativeBatchNorm, paddle.nn.BatchNorm1D):
    """`paddle.nn.BatchNorm1D` with PyTorch's keys and its unbiased running variance."""


class BatchNorm2d(_NativeBatchNorm, paddle.nn.BatchNorm2D):
    """`paddle.nn.BatchNorm2D` with PyTorch's keys and its unbiased running variance."""


class BatchNorm3d(_NativeBatchNorm, paddle.nn.BatchNorm3D):
    """`paddle.nn.BatchNorm3D` with PyTorch's keys and its unbiased running variance."""


class LSTM(_NativeRecurrent, paddle.nn.LSTM):
    """`paddle.nn.LSTM` with PyTorch's arguments and keys."""


class GRU(_NativeRecurrent, paddle.nn.GRU):
    """`paddle.nn.GRU` with PyTorch's arguments and keys."""


class _NativeCell:
    """Paddle's recurrent cell with PyTorch's result, and a first state on the input's device."""

    def __init__(self: Any, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)  # type: ignore[call-arg]
        _place_layer(self, None, None)

    def forward(self: Any, input: Any, hx: Any = None) -> Any:
        require(input.ndim == 2, "Paddle's cell needs a batch")
        if hx is None:
            zeros = input.new_zeros([input.shape[0], self.hidden_size])
            hx = (zeros, zeros) if isinstance(self, paddle.nn.LSTMCell) else zeros
        return super().forward(input, hx)[1]  # type: ignore[misc]


class LSTMCell(_NativeCell, paddle.nn.LSTMCell):
    """`paddle.nn.LSTMCell`, which gives only the new state."""


class GRUCell(_NativeCell, paddle.nn.GRUCell):
    """`paddle.nn.GRUCell`, which gives only the new state."""
