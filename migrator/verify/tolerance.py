"""When two values count as the same."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from migrator.verify.worker.values import TensorValue, describe

# What rounding alone explains in a few operations, relative to a value and to its tensor's usual size.
_RELATIVE = {"float16": 4e-3, "bfloat16": 3e-2, "float64": 1e-7, "complex128": 1e-7}
_SINGLE = 1e-5
_PART = 2**16  # values that are compared at a time, so that the temporaries stay in the cache
_FILLER = 1e4  # values this far above the usual size, such as -1e9 in masked places, have no say in it


@dataclass(frozen=True)
class Gap:
    """How a value departs from the original's."""

    message: str = ""  # for a difference that has no size
    error: float = 0.0
    excess: float = 0.0  # over what rounding explains
    floor: float = 0.0  # what rounding explains, where the excess is largest
    size: float = 0.0  # of the original's values
    drift: float = 0.0  # the largest error outside the fillers
    shown: str = ""  # both values, for a single number

    @property
    def is_close(self) -> bool:
        return not self.message and self.excess <= 0


def _usual_size(values: np.ndarray) -> float:
    sample = np.abs(values[:: max(values.size // 4096, 1) | 1])
    sample = sample[(sample > 0) & np.isfinite(sample)]
    if not sample.size:
        return 0.1
    sample = np.sort(sample)
    if sample[-1] >= _FILLER:
        sample = sample[sample <= _FILLER * max(sample[sample.size // 8], 0.1)]
    return float(np.sqrt(np.mean(np.square(sample, dtype=np.float64))))


def array_gap(wanted: np.ndarray, got: np.ndarray, dtype: str, slack: float | np.ndarray = 0.0) -> Gap:
    if wanted.shape != got.shape:
        return Gap(f"has shape {list(got.shape)}, not {list(wanted.shape)}")
    wanted, got = wanted.reshape(-1), got.reshape(-1)
    parts = [slice(start, start + _PART) for start in range(0, wanted.size, _PART)]
    if all(wanted[part].tobytes() == got[part].tobytes() for part in parts):
        return Gap()
    if wanted.dtype.kind not in "fc":
        wrong = np.flatnonzero(wanted != got)
        first = f"first {got[wrong[0]]} for {wanted[wrong[0]]}" if wrong.size else ""
        return Gap(first and f"differs in {wrong.size} of {wanted.size} values, {first}")
    if wanted.dtype == np.float16:
        wanted, got = wanted.astype(np.float32), got.astype(np.float32)
    share, usual = _RELATIVE.get(dtype.removeprefix("numpy."), _SINGLE), _usual_size(wanted)
    slacks = np.broadcast_to(np.ravel(slack), wanted.shape)
    with np.errstate(all="ignore"):
        gaps = [_part_gap(wanted[part], got[part], share, usual, slacks[part]) for part in parts]
    worst = max(gaps, key=lambda each: math.inf if each.message else each.excess)
    if worst.message:
        return worst
    return replace(
        worst,
        error=worst.error if worst.excess > 0 else max(each.error for each in gaps),
        size=max(each.size for each in gaps),
        drift=max(each.drift for each in gaps),
    )


def _part_gap(wanted: np.ndarray, got: np.ndarray, share: float, usual: float, slack: np.ndarray) -> Gap:
    errors, magnitudes = np.abs(wanted - got), np.abs(wanted)
    if not np.isfinite(errors).all():
        errors[(wanted == got) | (np.isnan(wanted) & np.isnan(got))] = 0
        if (wrong := np.flatnonzero(~np.isfinite(errors))).size:
            return Gap(f"has {got[wrong[0]]:.6g} where the original has {wanted[wrong[0]]:.6g}")
        magnitudes[~np.isfinite(wanted)] = 0
    floors = share * (magnitudes + usual) + slack
    worst = int(np.argmax(errors - floors))
    ordinary = magnitudes <= _FILLER * max(usual, 0.1)
    excess = float(errors[worst] - floors[worst])
    error = float(errors[worst] if excess > 0 else errors.max())
    size = float(np.max(magnitudes * ordinary))
    return Gap("", error, excess, float(floors[worst]), size, float(np.max(errors * ordinary)))


def gap(wanted: Any, got: Any, slack: float | np.ndarray = 0.0) -> Gap:
    if isinstance(wanted, TensorValue) and isinstance(got, TensorValue):
        if wanted.dtype != got.dtype:
            return Gap(f"has dtype {got.dtype}, not {wanted.dtype}")
        if wanted.sparse != got.sparse:
            return Gap("is sparse on one side only")
        if wanted.device and got.device and wanted.device != got.device:
            return Gap(f"is on {got.device}, not {wanted.device}")
        return array_gap(wanted.array, got.array, wanted.dtype, slack)
    if type(wanted) is type(got) and isinstance(wanted, float | complex):
        # A Python number mostly comes from a single precision tensor.
        return array_gap(np.array(wanted), np.array(got), "float32", slack)
    if type(wanted) is type(got) and wanted == got:
        return Gap()
    return Gap(f"is {describe(got)}, not {describe(wanted)}")


def summing_error(gradient: Any, terms: float) -> float:
    """What adding so many terms one by one costs, beyond the few roundings that any value is allowed.

    Each addition rounds the running sum, and the roundings add up like a random walk. No change to the
    original's inputs shows this, as PyTorch adds in a tree.
    """
    if not isinstance(gradient, TensorValue) or gradient.dtype != "float32":
        return 0.0
    share = 2.0**-23 * math.sqrt(terms) - _SINGLE
    return share * _usual_size(gradient.array.reshape(-1)) if share > 0 else 0.0


def drift_of(found: Gap) -> float:
    """The size of a gap between two runs of the original; infinite if it has no size."""
    return math.inf if found.message else found.drift
