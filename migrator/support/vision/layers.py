"""The building blocks of `torchvision.ops`, with its state keys."""

from __future__ import annotations

import collections
from typing import Any

from ..backend import Tensor, native, place_of
from ..core.creation import full, ones, zeros
from ..nn.functional.init import init_kaiming_uniform_, init_zeros_
from ..nn.functional.max_pooling import max_pool2d
from ..nn.functional.resize import interpolate
from ..nn.layers.activations import ReLU, Sigmoid
from ..nn.layers.convolution import Conv2d
from ..nn.layers.linear import Linear
from ..nn.layers.norms import BatchNorm2d
from ..nn.layers.padding import Dropout
from ..nn.layers.pooling import AdaptiveAvgPool2d
from ..nn.modules.containers import ModuleList, Sequential
from ..nn.modules.module import Module
from ..operators.random_draws import bernoulli
from ..operators.shapes import permute
from .geometry import two_sizes


def stochastic_depth(input: Tensor, p: float, mode: str, training: bool = True) -> Tensor:
    """Drop a whole branch, for the batch or for each row."""
    if not 0 <= p <= 1 or mode not in ("batch", "row"):
        raise ValueError(f"p must be between 0 and 1 and mode 'batch' or 'row', not {p} and {mode!r}.")
    if not training or p == 0:
        return input
    shape = [input.shape[0] if mode == "row" else 1, *[1] * (input.ndim - 1)]
    kept = bernoulli(full(shape, 1.0 - p, dtype=input.dtype, device=place_of(input)))
    return input * (kept / (1 - p) if p < 1 else kept)


class StochasticDepth(Module):
    """`stochastic_depth` as a layer."""

    def __init__(self, p: float, mode: str) -> None:
        super().__init__()
        self.p, self.mode = p, mode

    def forward(self, input: Tensor) -> Tensor:
        return stochastic_depth(input, self.p, self.mode, self.training)


class FrozenBatchNorm2d(Module):
    """Batch normalisation whose statistics and scales are all fixed buffers."""

    running_var: Any
    running_mean: Any

    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        for name, fill in (("weight", ones), ("bias", zeros), ("running_mean", zeros), ("running_var", ones)):
            self.register_buffer(name, fill(num_features))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        state_dict.pop(f"{prefix}num_batches_tracked", None)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def forward(self, x: Tensor) -> Tensor:
        scale = self.weight * native.rsqrt(self.running_var + self.eps)
        return x * scale.reshape([1, -1, 1, 1]) + (self.bias - self.running_mean * scale).reshape(
            [1, -1, 1, 1]
        )


class Permute(Module):
    """`permute` as a layer."""

    def __init__(self, dims: Any) -> None:
        super().__init__()
        self.dims = dims

    def forward(self, x: Tensor) -> Tensor:
        return permute(x, self.dims)


def _in_place_option(inplace: bool | None) -> dict[str, bool]:
    return {} if inplace is None else {"inplace": inplace}


class Conv2dNormActivation(Sequential):
    """A convolution that keeps the size, a normalisation and an activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Any = BatchNorm2d,
        activation_layer: Any = ReLU,
        dilation: Any = 1,
        inplace: bool | None = True,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            padding = tuple(
                (taps - 1) // 2 * gap for taps, gap in zip(two_sizes(kernel_size), two_sizes(dilation))
            )
        bias = norm_layer is None if bias is None else bias
        layers = [Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias)]
        if norm_layer is not None:
            layers.append(norm_layer(out_channels))
        if activation_layer is not None:
            layers.append(activation_layer(**_in_place_option(inplace)))
        super().__init__(*layers)
        self.out_channels = out_channels


class MLP(Sequential):
    """Linear layers with normalisation, activation and dropout between them."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: Any,
        norm_layer: Any = None,
        activation_layer: Any = ReLU,
        inplace: bool | None = None,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        layers: list[Any] = []
        option = _in_place_option(inplace)
        for depth, (before, after) in enumerate(zip([in_channels, *hidden_channels], hidden_channels), 1):
            layers.append(Linear(before, after, bias))
            if depth < len(hidden_channels):
                layers += [*([] if norm_layer is None else [norm_layer(after)]), activation_layer(**option)]
            layers.append(Dropout(dropout, **option))
        super().__init__(*layers)


class SqueezeExcitation(Module):
    """Scale each channel by a gate that sees all channels' means."""

    def __init__(
        self,
        input_channels: int,
        squeeze_channels: int,
        activation: Any = ReLU,
        scale_activation: Any = Sigmoid,
    ) -> None:
        super().__init__()
        self.avgpool = AdaptiveAvgPool2d(1)
        self.fc1 = Conv2d(input_channels, squeeze_channels, 1)
        self.fc2 = Conv2d(squeeze_channels, input_channels, 1)
        self.activation, self.scale_activation = activation(), scale_activation()

    def _scale(self, input: Tensor) -> Tensor:
        return self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(input)))))

    def forward(self, input: Tensor) -> Tensor:
        return self._scale(input) * input


class ExtraFPNBlock(Module):
    """The base of blocks that add levels to a feature pyramid."""


class LastLevelMaxPool(ExtraFPNBlock):
    """Add a level that takes every second pixel of the coarsest one."""

    def forward(self, x: list[Tensor], y: list[Tensor], names: list[str]) -> tuple[list[Tensor], list[str]]:
        return [*x, max_pool2d(x[-1], 1, 2)], [*names, "pool"]


class FeaturePyramidNetwork(Module):
    """Add each feature map to the next finer one, from the coarsest down."""

    def __init__(
        self, in_channels_list: Any, out_channels: int, extra_blocks: Any = None, norm_layer: Any = None
    ) -> None:
        super().__init__()

        def block(channels: int, size: int) -> Any:
            made = Conv2dNormActivation(
                channels, out_channels, size, norm_layer=norm_layer, activation_layer=None
            )
            init_kaiming_uniform_(made[0].weight, a=1)
            if made[0].bias is not None:
                init_zeros_(made[0].bias)
            return made

        self.inner_blocks = ModuleList([block(channels, 1) for channels in in_channels_list])
        self.layer_blocks = ModuleList([block(out_channels, 3) for _ in in_channels_list])
        self.extra_blocks = extra_blocks

    def forward(self, x: Any) -> Any:
        names, maps = list(x), list(x.values())
        results, merged = list[Tensor](), None
        for back in range(-1, -len(maps) - 1, -1):
            lateral = self.inner_blocks[back](maps[back])
            merged = lateral if merged is None else lateral + interpolate(merged, list(lateral.shape)[-2:])
            results.insert(0, self.layer_blocks[back](merged))
        if self.extra_blocks is not None:
            results, names = self.extra_blocks(results, maps, names)
        return collections.OrderedDict(zip(names, results))
