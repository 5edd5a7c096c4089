"""Pooling layers."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor
from ..functional.basics import per_axis
from ..functional.max_pooling import (
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_unpool1d,
    max_unpool2d,
    max_unpool3d,
)
from ..functional.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    lp_pool1d,
    lp_pool2d,
    lp_pool3d,
)
from ..modules.module import Module
from .activations import Described


class _MaxPoolNd(Described):
    """The base of the max pooling layers."""

    _pool: Any

    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Any:
        return self._pool(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class MaxPool1d(_MaxPoolNd):
    """`dilation` follows `padding`, and `ceil_mode` drops a window in the padding."""

    _pool = staticmethod(max_pool1d)


class MaxPool2d(_MaxPoolNd):
    """`dilation` follows `padding`, and `ceil_mode` drops a window in the padding."""

    _pool = staticmethod(max_pool2d)


class MaxPool3d(_MaxPoolNd):
    """`dilation` follows `padding`, and `ceil_mode` drops a window in the padding."""

    _pool = staticmethod(max_pool3d)


class _MaxUnpoolNd(Described):
    """The base of the unpooling layers."""

    _dims: int
    _pool: Any

    _shown = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Any = None, stride: Any = None, padding: Any = 0) -> None:
        super().__init__()
        if kernel_size is not None:  # a direct subclass sets these itself
            self.kernel_size = tuple(per_axis(kernel_size, self._dims))
            self.stride = tuple(per_axis(kernel_size if stride is None else stride, self._dims))
            self.padding = tuple(per_axis(padding, self._dims))

    def forward(self, input: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return self._pool(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpoolNd):
    """Takes `output_size` when it is called."""

    _pool = staticmethod(max_unpool1d)
    _dims = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """Takes `output_size` when it is called."""

    _pool = staticmethod(max_unpool2d)
    _dims = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """Takes `output_size` when it is called."""

    _pool = staticmethod(max_unpool3d)
    _dims = 3


class _AvgPoolNd(Described):
    """The base of the average pooling layers."""

    _pool: Any

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Any = None,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class AvgPool1d(_AvgPoolNd):
    """Counts the padding by default, and `ceil_mode` drops a window in the padding."""

    _pool = staticmethod(avg_pool1d)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self._shown:
            setattr(self, name, tuple(per_axis(getattr(self, name), 1)))


class AvgPool2d(_AvgPoolNd):
    """Counts the padding by default, and `ceil_mode` drops a window in the padding."""

    _pool = staticmethod(avg_pool2d)


class AvgPool3d(_AvgPoolNd):
    """Counts the padding by default, and `ceil_mode` drops a window in the padding."""

    _pool = staticmethod(avg_pool3d)


class _LPPoolNd(Described):
    """The base of the power-average pooling layers."""

    _pool: Any

    _shown = ("norm_type", "kernel_size", "stride", "ceil_mode")

    def __init__(
        self, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type = norm_type
        self.kernel_size = kernel_size
        self.stride = stride
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(input, float(self.norm_type), self.kernel_size, self.stride, self.ceil_mode)


class LPPool1d(_LPPoolNd):
    """Has no padding argument."""

    _pool = staticmethod(lp_pool1d)


class LPPool2d(_LPPoolNd):
    """Has no padding argument."""

    _pool = staticmethod(lp_pool2d)


class LPPool3d(_LPPoolNd):
    """Has no padding argument."""

    _pool = staticmethod(lp_pool3d)


class _AdaptiveAvgPoolNd(Described):
    """The base of the adaptive average pooling layers."""

    _pool: Any

    _shown = ("output_size",)

    def __init__(self, output_size: Any) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Takes unbatched inputs, and `None` for a size that stays."""

    _pool = staticmethod(adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Takes unbatched inputs, and `None` for a size that stays."""

    _pool = staticmethod(adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Takes unbatched inputs, and `None` for a size that stays."""

    _pool = staticmethod(adaptive_avg_pool3d)


class _AdaptiveMaxPoolNd(Described):
    """The base of the adaptive max pooling layers."""

    _pool: Any

    _shown = ("output_size",)

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        return self._pool(input, self.output_size, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Takes unbatched inputs, and `None` for a size that stays."""

    _pool = staticmethod(adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Takes unbatched inputs, and `None` for a size that stays."""

    _pool = staticmethod(adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Takes unbatched inputs, and `None` for a size that stays."""

    _pool = staticmethod(adaptive_max_pool3d)


class _FractionalMaxPoolNd(Module):
    _dims: int
    _pool: Any
    _random_samples: Any

    def __init__(
        self,
        kernel_size: Any,
        output_size: Any = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        if (output_size is None) == (output_ratio is None):
            raise ValueError("exactly one of output_size and output_ratio must be given")
        if isinstance(output_ratio, (int, float)):
            output_ratio = (output_ratio,) * self._dims
        if output_ratio is not None and not all(0 < ratio < 1 for ratio in output_ratio):
            raise ValueError(f"output_ratio must be between 0 and 1 (got {output_ratio})")
        self.kernel_size = tuple(per_axis(kernel_size, self._dims))
        self.output_size = None if output_size is None else tuple(per_axis(output_size, self._dims))
        self.output_ratio = output_ratio
        self.return_indices = return_indices
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Any:
        return self._pool(
            input,
            self.kernel_size,
            self.output_size,
            self.output_ratio,
            self.return_indices,
            self._random_samples,
        )


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Each plane draws its own windows."""

    _pool = staticmethod(fractional_max_pool2d)
    _dims = 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """Each plane draws its own windows."""

    _pool = staticmethod(fractional_max_pool3d)
    _dims = 3
