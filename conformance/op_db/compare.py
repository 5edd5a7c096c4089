"""Decide whether a target's outcome equals PyTorch's."""

from __future__ import annotations

from typing import Any

import numpy as np

from conformance.op_db.cases import Case
from conformance.op_db.worker import Plain, unpack

# An element may be off by this share of itself, plus a tenth of that share of the largest element (or of 1).
TOLERANCES = {"float16": 1e-2, "bfloat16": 2e-2, "float32": 1e-4, "complex64": 1e-4, "complex32": 1e-2}
TOLERANCES |= {"float64": 1e-7, "complex128": 1e-7}


def _own_error(want: np.ndarray, double: Any, scale: float) -> float:
    """How far PyTorch is from itself in float64. A jump, as at the edge of `floor`, is no rounding error."""
    if not isinstance(double, dict) or double["shape"] != want.shape:
        return 0.0
    gaps = np.abs(unpack(double) - want)
    error = float(gaps[np.isfinite(gaps)].max(initial=0))
    return error if error < 1e-2 * scale else 0.0


def _array_difference(
    expected: Plain, actual: Plain, double: Any, values: bool, gradient: bool
) -> str | None:
    for key in ("dtype", "shape", "device"):
        if key in expected and expected[key] != actual[key]:
            return f"{key} {actual[key]}, expected {expected[key]}"
    if not values:
        return None
    want, got = unpack(expected), unpack(actual)
    if tolerance := TOLERANCES.get(expected["dtype"]):
        scale = float(np.abs(want[np.isfinite(want)]).max(initial=1))
        slack = tolerance / 10 * scale + 4 * _own_error(want, double, scale)
        close = np.isclose(got, want, rtol=tolerance, atol=slack, equal_nan=True)
        if gradient:  # where PyTorch's gradient is not a number, there is none to agree with
            close = close | ~np.isfinite(want)
    else:
        close = got == want
    if np.all(close):
        return None
    wrong = ~np.atleast_1d(close)
    got, want = np.atleast_1d(got)[wrong], np.atleast_1d(want)[wrong]
    return f"{got.size} of {wrong.size} values, such as {got[:3]}, expected {want[:3]}"


def _difference(expected: Any, actual: Any, double: Any, values: bool, gradient: bool) -> str | None:
    if (
        gradient and not isinstance(expected, list) and None in (expected, actual)
    ):  # no gradient is one of zeros
        present = expected or actual
        return "only one side has it" if values and present and np.nan_to_num(unpack(present)).any() else None
    if type(expected) is not type(actual):
        return f"type {type(actual).__name__}, expected {type(expected).__name__}".replace("dict", "tensor")
    if isinstance(expected, dict):
        return _array_difference(expected, actual, double, values, gradient)
    if not isinstance(expected, list):
        return None if repr(expected) == repr(actual) or not values else f"{actual!r}, expected {expected!r}"
    if len(expected) != len(actual):
        return f"{len(actual)} results, expected {len(expected)}"
    doubles = double if isinstance(double, list) and len(double) == len(expected) else [None] * len(expected)
    for number, parts in enumerate(zip(expected, actual, doubles)):
        if found := _difference(*parts, values, gradient):
            return f"[{number}] {found}"
    return None


def difference(case: Case, outcomes: list[Any]) -> str | None:
    """The first difference in values, dtype, shape, device or gradients, if there is one."""
    doubles = [*(case.noise or []), [None, None], [None, None]]
    with np.errstate(all="ignore"):
        for expected, actual, double in zip(case.expected, outcomes, doubles):
            for gradient, parts in zip((False, True), zip(expected, actual, double)):
                if found := _difference(*parts, not case.shape_only, gradient):
                    return f"{'gradient' if gradient else 'result'} {found}"
    return None
