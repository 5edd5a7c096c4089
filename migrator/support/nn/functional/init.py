"""`torch.nn.init`. Each function fills its argument in place, also a view or `.data`, and returns it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...backend import Tensor, native, to_numpy
from ...backend.common.features import META
from ...backend.common.grad_modes import no_grad
from ...backend.common.meta import OnMeta
from ...core.creation import like
from ...core.sampling import rand, randn
from ...core.writes import assign
from .basics import table_for


def _fill_unrecorded(tensor: Tensor, values: Any) -> Tensor:
    if 0 not in tensor.shape:
        with no_grad():
            assign(tensor, table_for(tensor, values) if isinstance(values, np.ndarray) else values)
    return tensor


def _draw_like(draw: Any, tensor: Tensor, generator: Any, dtype: Any = None) -> Tensor:
    if META and isinstance(tensor, OnMeta):  # One value will do, since none is kept.
        return draw([1], dtype=dtype or native.float32, device="cpu") * 0
    wide = native.float64 if tensor.dtype == native.float64 else native.float32
    return draw(list(tensor.shape), generator=generator, **like(tensor, {"dtype": dtype or wide}))


def init_uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> Tensor:
    """Fills views too, and returns its argument."""
    if a > b:
        raise RuntimeError(f"uniform_ expects to return a [from, to) range, but found from={a} > to={b}")
    return _fill_unrecorded(tensor, _draw_like(rand, tensor, generator) * float(b - a) + float(a))


def init_normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None) -> Tensor:
    """Fills views too, and returns its argument."""
    if std < 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    return _fill_unrecorded(tensor, _draw_like(randn, tensor, generator) * float(std) + float(mean))


def init_trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Any = None,
) -> Tensor:
    """The bounds are values, not multiples of `std`; returns its argument."""
    if 0 in tensor.shape or std == 0:
        return _fill_unrecorded(tensor, min(max(mean, a), b))
    low, high = (math.erf((bound - mean) / (std * math.sqrt(2))) for bound in (a, b))
    levels = _draw_like(rand, tensor, generator, native.float64) * (high - low) + low
    values = native.erfinv(levels.clip(-1 + 1e-15, 1 - 1e-15)) * (std * math.sqrt(2)) + mean
    return _fill_unrecorded(tensor, values.clip(float(a), float(b)))


def init_constant_(tensor: Tensor, val: Any) -> Tensor:
    """Fills views too, and returns its argument."""
    return _fill_unrecorded(tensor, val.item() if isinstance(val, np.generic) else val)


def init_ones_(tensor: Tensor) -> Tensor:
    """Fills views too, and returns its argument."""
    return _fill_unrecorded(tensor, 1)


def init_zeros_(tensor: Tensor) -> Tensor:
    """Fills views too, and returns its argument."""
    return _fill_unrecorded(tensor, 0)


def init_eye_(tensor: Tensor) -> Tensor:
    """Fills views too, and returns its argument."""
    if tensor.ndim != 2:
        raise ValueError("Only tensors with 2 dimensions are supported")
    return _fill_unrecorded(tensor, np.eye(*tensor.shape))


def init_dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fills views too, and returns its argument."""
    if tensor.ndim not in (3, 4, 5):
        raise ValueError("Only tensors with 3, 4, or 5 dimensions are supported")
    outputs, inputs, *kernel = tensor.shape
    if outputs % groups:
        raise ValueError("dim 0 must be divisible by groups")
    values = np.zeros(list(tensor.shape))
    centre = tuple(size // 2 for size in kernel)
    values[(..., *centre)] = np.tile(np.eye(outputs // groups, inputs), (groups, 1))
    return _fill_unrecorded(tensor, values)


def init_calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Knows PyTorch's names of the non-linearities."""
    if nonlinearity == "leaky_relu":
        if isinstance(param, bool) or not isinstance(param, (int, float, type(None))):
            raise ValueError(f"negative_slope {param} not a valid number")
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    gains = {"linear": 1, "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
    gains.update({f"conv{kind}{dims}d": 1 for kind in ("", "_transpose") for dims in (1, 2, 3)})
    if nonlinearity not in gains:
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}")
    return gains[nonlinearity]


def init__calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """The fan-in is along axis 1, also for a matrix."""
    if tensor.ndim < 2:
        raise ValueError("Fan in and fan out can not be computed for tensor with fewer than 2 dimensions")
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def init__calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    """The fan-in is along axis 1, also for a matrix."""
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"Mode {mode} not supported, please use one of ['fan_in', 'fan_out']")
    return init__calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / (sum(init__calculate_fan_in_and_fan_out(tensor)) or 1))


def init_xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Fills views too, and returns its argument."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return init_uniform_(tensor, -bound, bound, generator)


def init_xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Fills views too, and returns its argument."""
    return init_normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    return init_calculate_gain(nonlinearity, a) / math.sqrt(init__calculate_correct_fan(tensor, mode) or 1)


def init_kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    """The fan-in is along axis 1, also for a matrix; returns its argument."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return init_uniform_(tensor, -bound, bound, generator)


def init_kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    """The fan-in is along axis 1, also for a matrix; returns its argument."""
    return init_normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def init_orthogonal_(tensor: Tensor, gain: float = 1, generator: Any = None) -> Tensor:
    """Fills in place, and returns its argument."""
    if tensor.ndim < 2:
        raise ValueError("Only tensors with 2 or more dimensions are supported")
    if 0 in tensor.shape:
        return tensor
    matrix = to_numpy(_draw_like(randn, tensor, generator)).reshape(tensor.shape[0], -1)
    wide = matrix.shape[0] < matrix.shape[1]
    basis, triangle = np.linalg.qr(matrix.T if wide else matrix)
    basis = basis * np.sign(np.diag(triangle)) * float(gain)  # the signs make the draw uniform
    return _fill_unrecorded(tensor, (basis.T if wide else basis).reshape(list(tensor.shape)))


def init_sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Any = None) -> Tensor:
    """Fill a matrix with normal values, and zero a share of each column."""
    if tensor.ndim != 2:
        raise ValueError("Only tensors with 2 dimensions are supported")
    values = to_numpy(_draw_like(randn, tensor, generator)) * std
    order = to_numpy(_draw_like(rand, tensor, generator)).argsort(0)
    np.put_along_axis(values, order[: math.ceil(sparsity * tensor.shape[0])], 0, 0)
    return _fill_unrecorded(tensor, values)
