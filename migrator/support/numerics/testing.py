"""`torch.testing`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..backend import Tensor, native, storage_layout, to_numpy
from ..core.creation import finish_creation
from ..core.devices import device_of
from ..core.dtypes import as_dtype, dtype_kind, dtype_name, finfo, iinfo
from ..core.from_data import tensor
from ..core.sampling import rand, randint
from ..core.scalars import as_sizes

# The relative and the absolute tolerance, as PyTorch's documentation lists them. Other dtypes have none.
_TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}


def _paired_leaves(actual: Any, expected: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
    sides = (actual, expected)
    if all(isinstance(side, Mapping) for side in sides):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys of the mappings do not match: {list(actual)} != {list(expected)}")
        keys: Any = actual
    elif all(isinstance(side, Sequence) and not isinstance(side, str) for side in sides):
        if len(actual) != len(expected):
            raise AssertionError(f"The length of the sequences mismatch: {len(actual)} != {len(expected)}")
        keys = range(len(actual))
    else:
        yield actual, expected, path
        return
    for key in keys:
        yield from _paired_leaves(actual[key], expected[key], f"{path}[{key!r}]")


def _comparable_kind(value: Any) -> Any:
    if hasattr(type(value), "is_stand_in"):
        return Tensor
    kinds = (type(None), (bool, np.bool_), numbers.Number, Tensor, np.ndarray)
    return next((kind for kind in kinds if isinstance(value, kind)), None)


def _values_and_dtype(value: Any) -> tuple[np.ndarray, str]:
    if hasattr(type(value), "to_dense") and not isinstance(value, Tensor):
        value = value.to_dense()
    if isinstance(value, Tensor):
        return to_numpy(value.detach()), dtype_name(value.dtype)
    array = np.asarray(value)
    return array, array.dtype.name


def _mismatch(actual: Any, expected: Any, tolerance: Any, equal_nan: bool, checks: dict[str, Any]) -> str:
    """What differs between two leaves, or nothing."""
    kind = _comparable_kind(actual)
    if kind is None or kind != _comparable_kind(expected):
        raise TypeError(
            f"No comparison pair was able to handle inputs of type {type(actual)} and {type(expected)}."
        )
    if actual is None:
        return ""
    (found, found_dtype), (wanted, wanted_dtype) = _values_and_dtype(actual), _values_and_dtype(expected)
    attributes: dict[str, Any] = {"shape": (found.shape, wanted.shape)}
    if checks.get("check_dtype", True):
        is_number = kind is numbers.Number
        attributes["dtype"] = (
            (found.dtype.kind, wanted.dtype.kind) if is_number else (found_dtype, wanted_dtype)
        )
        if is_number:  # A NumPy scalar counts as the Python number of its kind.
            found_dtype = wanted_dtype = {"f": "float64", "c": "complex128"}.get(found.dtype.kind, "")
    if isinstance(actual, Tensor) and isinstance(expected, Tensor):
        if checks.get("check_device", True):
            attributes["device"] = device_of(actual), device_of(expected)
        if checks.get("check_stride"):
            attributes["stride()"] = storage_layout(actual)[0], storage_layout(expected)[0]
    for name, (first, second) in attributes.items():
        if first != second:
            return f"The values for attribute '{name}' do not match: {first} != {second}."
    defaults = (_TOLERANCES.get(name, (0.0, 0.0)) for name in (found_dtype, wanted_dtype))
    rtol, atol = tolerance or map(max, zip(*defaults))
    wide = np.result_type(found, wanted, np.float64)
    is_close = found == wanted
    if rtol or atol or equal_nan:
        is_close |= np.isclose(found.astype(wide), wanted.astype(wide), rtol, atol, equal_nan)
    if is_close.all():
        return ""
    with np.errstate(all="ignore"):
        absolute = np.where(is_close, 0, np.abs(found.astype(wide) - wanted.astype(wide)))
        relative = np.where(is_close, 0, absolute / np.abs(wanted))
    count = int(is_close.size - is_close.sum())
    lines = [
        f"{'Tensor-likes' if found.ndim else 'Scalars'} are not {'close' if rtol or atol else 'equal'}!\n",
        f"Mismatched elements: {count} / {found.size} ({count / found.size:.1%})",
    ]
    for label, errors, limit in (("absolute", absolute, atol), ("relative", relative, rtol)):
        where = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        lines.append(f"Greatest {label} difference: {errors[where]} at index {where} (up to {limit} allowed)")
    return "\n".join(lines)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    msg: Any = None,
    **checks: Any,
) -> None:
    """Compares tensors, numbers and containers of them, with PyTorch's tolerances and checks."""
    for first, second, path in _paired_leaves(actual, expected, ""):
        is_numeric = (
            _comparable_kind(first) == _comparable_kind(second) in (numbers.Number, Tensor, np.ndarray)
        )
        if is_numeric and (rtol is None) != (atol is None):
            raise ValueError("Both 'rtol' and 'atol' must be either specified or omitted")
        if problem := _mismatch(
            first, second, None if None in (rtol, atol) else (rtol, atol), equal_nan, checks
        ):
            problem += f"\n\nThe failure occurred for item {path}" if path else ""
            raise AssertionError(msg(problem) if callable(msg) else msg or problem)


def assert_allclose(
    actual: Any, expected: Any, rtol: Any = None, atol: Any = None, equal_nan: bool = True, msg: str = ""
) -> None:
    """The older comparison, which converts its arguments and has wider tolerances."""
    actual = actual if isinstance(actual, Tensor) else tensor(actual)
    expected = expected if isinstance(expected, Tensor) else tensor(expected, dtype=actual.dtype)
    if rtol is None and atol is None:
        known = {"float16": (1e-3, 1e-3), "float32": (1e-4, 1e-5), "float64": (1e-5, 1e-8)}
        defaults = (known.get(dtype_name(each.dtype), (0.0, 0.0)) for each in (actual, expected))
        rtol, atol = map(max, zip(*defaults))
    assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, msg=msg, check_dtype=False)


def make_tensor(
    *shape: Any,
    dtype: Any,
    device: Any,
    low: Any = None,
    high: Any = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Uniform random values, in the range that PyTorch's documentation gives for each dtype."""
    sizes, dtype = as_sizes(shape), as_dtype(dtype)
    kind, name = dtype_kind(dtype), dtype_name(dtype)
    if requires_grad and kind < 2:
        raise ValueError(
            f"`requires_grad=True` is not supported for boolean and integral dtypes, but got {name}"
        )
    low = (0 if name in ("bool", "uint8") else -9) if low is None else low
    high = (2, 10, 9, 9)[kind] if high is None else high
    if low > high or (low == high and kind < 2):
        raise ValueError(f"`low` must be less than `high`, but got {low} >= {high}")
    drawn = [*sizes[:-1], 2 * sizes[-1]] if noncontiguous and sizes else sizes
    if kind < 2:
        least, most = (0, 1) if kind == 0 else (iinfo(dtype).min, iinfo(dtype).max)
        bounds = math.ceil(max(low, least)), math.ceil(min(high, most + 1))
        values = to_numpy(randint(*bounds, drawn, device="cpu"))
    else:
        low, high = max(low, finfo(dtype).min), min(high, finfo(dtype).max)
        shares = to_numpy(rand([kind - 1, *drawn], dtype=native.float64, device="cpu"))
        parts = low * (1 - shares) + high * shares
        values = parts[0] + 1j * parts[1] if kind == 3 else parts[0]
    if exclude_zero:
        values = np.where(values == 0, 1 if kind < 2 else finfo(dtype).tiny, values)
    result = tensor(np.asarray(values), dtype=dtype, device=device)
    return finish_creation(result[..., 1::2].detach() if drawn is not sizes else result, requires_grad)
