"""Layers that learn their input size from their first call."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor, place_of
from ..modules.parameter import UninitializedBuffer, UninitializedParameter, is_lazy
from .convolution import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from .linear import Linear
from .norms import BatchNorm1d, BatchNorm2d, BatchNorm3d, InstanceNorm1d, InstanceNorm2d, InstanceNorm3d


def _initialize_on_first_call(module: Any, args: Any, kwargs: Any) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"module {module._get_name()} has not been fully initialized")
    module._initialize_hook.remove()
    del module._initialize_hook
    if module.cls_to_become is not None:
        module.__class__ = module.cls_to_become


class LazyModuleMixin:
    """Calls `initialize_parameters` before the first `forward`."""

    cls_to_become: Any = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._initialize_hook = self.register_forward_pre_hook(_initialize_on_first_call, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"initialize_parameters is not implemented for {type(self).__name__}")

    def has_uninitialized_params(self: Any) -> bool:
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))


class _LazyLayer(LazyModuleMixin):
    """Is built for an input of size 0, and then forgets the shapes of its tensors."""

    _size_name: str

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)
        for registry, kind in (
            (self._parameters, UninitializedParameter),
            (self._buffers, UninitializedBuffer),
        ):
            for name, held in registry.items():
                if held is not None and held.ndim:
                    registry[name] = kind(device=place_of(held), dtype=held.dtype)

    def reset_parameters(self: Any) -> None:
        if not self.has_uninitialized_params() and getattr(self, self._size_name):
            super().reset_parameters()  # type: ignore[misc]

    def initialize_parameters(self: Any, input: Tensor, *args: Any, **kwargs: Any) -> None:
        size, weight_shape, other_size = self._sizes_for(input)
        setattr(self, self._size_name, size)
        if self.has_uninitialized_params():
            for name, held in (*self._parameters.items(), *self._buffers.items()):
                if is_lazy(held):
                    held.materialize(weight_shape if name == "weight" else (other_size,))
            self.reset_parameters()


class LazyLinear(_LazyLayer, Linear):
    """A `Linear` that takes `in_features` from its first input."""

    cls_to_become = Linear
    _size_name = "in_features"

    def _sizes_for(self, input: Tensor) -> Any:
        return input.shape[-1], (self.out_features, input.shape[-1]), self.out_features


class _LazyConvolution(_LazyLayer):
    _size_name = "in_channels"

    def _sizes_for(self: Any, input: Tensor) -> Any:
        if input.ndim - self._spatial_rank not in (1, 2):
            raise RuntimeError(f"{type(self).__name__} cannot take an input of size {list(input.shape)}")
        channels = input.shape[-self._spatial_rank - 1]
        if channels % self.groups:
            raise ValueError("in_channels must be divisible by groups")
        first, second = (channels, self.out_channels) if self.transposed else (self.out_channels, channels)
        return channels, (first, second // self.groups, *self.kernel_size), self.out_channels


class _LazyBatchNorm(_LazyLayer):
    _size_name = "num_features"

    def _sizes_for(self, input: Tensor) -> Any:
        return input.shape[1], (input.shape[1],), input.shape[1]


class _LazyInstanceNorm(_LazyBatchNorm):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,  # unlike the layers that are not lazy
        track_running_stats: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, *args, **kwargs)


class LazyConv1d(_LazyConvolution, Conv1d):
    """A `Conv1d` that takes its channels from its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConvolution, Conv2d):
    """A `Conv2d` that takes its channels from its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConvolution, Conv3d):
    """A `Conv3d` that takes its channels from its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvolution, ConvTranspose1d):
    """A `ConvTranspose1d` that takes its channels from its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvolution, ConvTranspose2d):
    """A `ConvTranspose2d` that takes its channels from its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvolution, ConvTranspose3d):
    """A `ConvTranspose3d` that takes its channels from its first input."""

    cls_to_become = ConvTranspose3d


class LazyBatchNorm1d(_LazyBatchNorm, BatchNorm1d):
    """A `BatchNorm1d` that takes its channels from its first input."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyBatchNorm, BatchNorm2d):
    """A `BatchNorm2d` that takes its channels from its first input."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyBatchNorm, BatchNorm3d):
    """A `BatchNorm3d` that takes its channels from its first input."""

    cls_to_become = BatchNorm3d


class LazyInstanceNorm1d(_LazyInstanceNorm, InstanceNorm1d):
    """An `InstanceNorm1d` that takes its channels from its first input."""

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyInstanceNorm, InstanceNorm2d):
    """An `InstanceNorm2d` that takes its channels from its first input."""

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyInstanceNorm, InstanceNorm3d):
    """An `InstanceNorm3d` that takes its channels from its first input."""

    cls_to_become = InstanceNorm3d
