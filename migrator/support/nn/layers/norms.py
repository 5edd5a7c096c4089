"""Normalisation layers."""

from __future__ import annotations

import numbers
from typing import Any

from ...backend import (
    NativeBatchNorm1d,
    NativeBatchNorm2d,
    NativeBatchNorm3d,
    NativeGroupNorm,
    NativeLayerNorm,
    Tensor,
    increment,
    native,
)
from ...core.creation import ones, zeros
from ..functional.init import init_ones_, init_zeros_
from ..functional.norms import (
    batch_norm,
    group_norm,
    instance_norm,
    layer_norm,
    local_response_norm,
    rms_norm,
)
from ..modules.module import Module
from ..modules.parameter import new_parameter


def _add_scale_and_shift(layer: Any, shape: Any, scale: bool, shift: bool, device: Any, dtype: Any) -> None:
    layer.register_parameter("weight", new_parameter(shape, device, dtype, scale))
    layer.register_parameter("bias", new_parameter(shape, device, dtype, scale and shift))


def _reset_scale_and_shift(weight: Tensor | None, bias: Tensor | None = None) -> None:
    if weight is not None:
        init_ones_(weight)
    if bias is not None:
        init_zeros_(bias)


def _normalized_shape(shape: Any) -> tuple[int, ...]:
    return (int(shape),) if isinstance(shape, numbers.Integral) else tuple(shape)


class _NormBase(Module):
    """The base of batch and instance normalisation, whose statistics are buffers under PyTorch's names."""

    running_var: Any
    running_mean: Any
    num_batches_tracked: Any

    _version = 2
    _input_ranks: tuple[int, ...] = ()

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        _add_scale_and_shift(self, (num_features,), affine, bias, device, dtype)
        for name, make, shape, kind in (
            ("running_mean", zeros, (num_features,), dtype),
            ("running_var", ones, (num_features,), dtype),
            ("num_batches_tracked", zeros, (), native.int64),
        ):
            self.register_buffer(
                name, make(shape, device=device, dtype=kind) if track_running_stats else None
            )
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            _reset_scale_and_shift(self.running_var, self.running_mean)
            init_zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        if self.affine:
            _reset_scale_and_shift(self.weight, self.bias)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._input_ranks:
            if not self._input_ranks:
                raise NotImplementedError
            expected = " or ".join(f"{rank}D" for rank in self._input_ranks)
            raise ValueError(f"expected {expected} input (got {input.ndim}D input)")

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, local_metadata: Any, *rest: Any, **named: Any
    ) -> None:
        # Checkpoints from before PyTorch 0.4.1, and plain dicts, may lack the counter.
        if (local_metadata.get("version") or 1) < 2 and self.num_batches_tracked is not None:
            state_dict.setdefault(prefix + "num_batches_tracked", self.num_batches_tracked.clone())
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest, **named)

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    """Batch normalisation with PyTorch's momentum, unbiased running variance and buffers."""

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        momentum, training = self.momentum, self.training
        mean = variance = None
        if self.track_running_stats or not training:
            mean, variance = self.running_mean, self.running_var
            if training and (count := self.num_batches_tracked) is not None:
                increment(count)
                if momentum is None:
                    momentum = 1 / count.item()
        from_batch = training or (mean is None and variance is None)
        return batch_norm(
            input, mean, variance, self.weight, self.bias, from_batch, momentum or 0.0, self.eps
        )


class BatchNorm1d(_BatchNorm, NativeBatchNorm1d):
    """Has PyTorch's momentum, unbiased running variance and buffers."""

    _input_ranks = (2, 3)


class BatchNorm2d(_BatchNorm, NativeBatchNorm2d):
    """Has PyTorch's momentum, unbiased running variance and buffers."""

    _input_ranks = (4,)


class BatchNorm3d(_BatchNorm, NativeBatchNorm3d):
    """Has PyTorch's momentum, unbiased running variance and buffers."""

    _input_ranks = (5,)


class _InstanceNorm(_NormBase):
    """Instance normalisation, without parameters unless they are asked for."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _get_no_batch_dim(self) -> int:
        return self._input_ranks[0]

    def _apply_instance_norm(self, input: Tensor) -> Tensor:
        from_input = self.training or not self.track_running_stats
        state = (self.running_mean, self.running_var, self.weight, self.bias)
        return instance_norm(input, *state, from_input, self.momentum or 0.0, self.eps)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        unbatched = input.ndim == self._get_no_batch_dim()
        channels = input.shape[0 if unbatched else 1]
        if self.affine and channels != self.num_features:
            raise ValueError(f"expected an input with {self.num_features} channels, but got {channels}")
        if unbatched:
            return self._apply_instance_norm(input.unsqueeze(0)).squeeze(0)
        return self._apply_instance_norm(input)


class InstanceNorm1d(_InstanceNorm):
    """Has no parameters by default, and can track statistics."""

    _input_ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Has no parameters by default, and can track statistics."""

    _input_ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Has no parameters by default, and can track statistics."""

    _input_ranks = (4, 5)


class LayerNorm(Module, NativeLayerNorm):
    """Keeps its parameters in the normalised shape, and takes any `eps` and a weight without a bias."""

    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = _normalized_shape(normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        _add_scale_and_shift(self, self.normalized_shape, elementwise_affine, bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _reset_scale_and_shift(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        options = f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        return f"{self.normalized_shape}, eps={self.eps}, {options}"


class RMSNorm(Module):
    """Root mean square normalisation. The default `eps` is that of the dtype, as in PyTorch."""

    def __init__(
        self,
        normalized_shape: Any,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = _normalized_shape(normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self.register_parameter(
            "weight", new_parameter(self.normalized_shape, device, dtype, elementwise_affine)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _reset_scale_and_shift(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"


class GroupNorm(Module, NativeGroupNorm):
    """Has PyTorch's arguments and attributes."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if num_channels % num_groups:
            raise ValueError(f"num_channels ({num_channels}) must be divisible by num_groups ({num_groups})")
        self.num_groups = num_groups
        self.num_channels = num_channels
        self.eps = eps
        self.affine = affine
        _add_scale_and_shift(self, (num_channels,), affine, bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _reset_scale_and_shift(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        options = f"affine={self.affine}, bias={self.bias is not None}"
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, {options}"


class LocalResponseNorm(Module):
    """Has PyTorch's attributes, and its window for even sizes."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size = size
        self.alpha = alpha
        self.beta = beta
        self.k = k

    def forward(self, input: Tensor) -> Tensor:
        return local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}"
