"""Half precision on the CPU, where the targets lack most kernels and the others add up in 16 bits."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..backend import ON_ONEFLOW, ON_PADDLE, Tensor, cast, native
from ..backend.common.grad_modes import needs_grad
from ..backend.common.long_sums import is_half_on_host
from .installing import beneath_patches

_HALF_OPERATORS = "add radd sub rsub mul rmul truediv rtruediv pow rpow neg"
_HALF_KERNELS = """
    abs acos acosh asin asinh atan atanh ceil clip cos cosh erf exp expm1 floor log log10 log1p log2 neg pow
    reciprocal round rsqrt sigmoid sin sinh sqrt square tan tanh trunc isfinite isinf isnan sum mean cumsum
    add matmul bmm linear_v2 tril triu masked_fill where index_select pad pad3d unfold fold dropout
    relu relu6 leaky_relu prelu elu selu gelu gelu_with_approximate silu softplus hardtanh hardsigmoid
    hardswish softmax log_softmax layer_norm group_norm nll_loss bce_loss binary_cross_entropy_loss
    conv1d conv2d conv3d conv2d_transpose conv3d_transpose deconv1d deconv2d deconv3d
    pool2d pool3d max_pool2d_with_index max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d lstm gru rnn_tanh rnn_relu
    grid_sample nearest_interp bilinear_interp upsample_nearest_2d upsample_bilinear_2d
"""


def _recast(value: Any, old: Any, new: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_recast(item, old, new) for item in value)
    return cast(value, new) if isinstance(value, Tensor) and value.dtype == old else value


def _is_recorded_half(value: Any) -> bool:
    return is_half_on_host(value) and needs_grad(value)


def _through_float32(
    kernel: Any, applies: Callable[[Any], bool], place: int = 0, promotes: bool = False
) -> Any:
    """Compute in float32 and round once, as PyTorch does, if that `applies` to the argument at `place`."""

    @functools.wraps(kernel)
    def run(*args: Any, **kwargs: Any) -> Any:
        first: Any = args[place] if len(args) > place else kwargs.get("x")
        if not applies(first) or kwargs.get("inplace"):
            return kernel(*args, **kwargs)
        half, wide = first.dtype, native.float32
        result = kernel(*_recast(args, half, wide), **{k: _recast(v, half, wide) for k, v in kwargs.items()})
        if promotes and isinstance(args[-1], Tensor) and args[-1].dtype == wide:
            return result
        return result if kwargs.get("dtype") else _recast(result, wide, half)

    return run


@beneath_patches
def widen_half_precision() -> None:
    """Make the target's operators take float16 and bfloat16 tensors on the CPU."""
    for owner in (native, native.nn.functional, Tensor, native._C_ops if ON_PADDLE else native._C):
        for name in _HALF_KERNELS.split():
            if hasattr(owner, name):
                setattr(owner, name, _through_float32(getattr(owner, name), is_half_on_host, name == "where"))
    for name in map("__{}__".format, _HALF_OPERATORS.split()):
        setattr(Tensor, name, _through_float32(getattr(Tensor, name), is_half_on_host, promotes=True))
    if ON_ONEFLOW:
        for name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
            setattr(Tensor, name, _through_float32(getattr(Tensor, name), is_half_on_host))
        # These lack only the gradient's kernel.
        for owner, name in ((native, "expand"), (Tensor, "expand"), (native._C, "gather")):
            setattr(owner, name, _through_float32(getattr(owner, name), _is_recorded_half))
