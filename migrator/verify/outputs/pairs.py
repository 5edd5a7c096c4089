"""One output of the original, with its counterpart in another run."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from migrator.verify.tolerance import Gap, array_gap
from migrator.verify.worker.values import Excerpt, Observation


@dataclass
class Pair:
    what: str  # as a report names it
    gap: Gap
    original: Observation
    other: Observation | None
    series: Any = None  # what the pairs of one recurring number have in common
    is_tensor: bool = False


# Keys depend on the original alone, so that the pairs of several runs can be matched.
Pairs = dict[Any, Pair]


def number_gap(wanted: float, got: float, floor: float) -> Gap:
    if wanted == got or (math.isnan(wanted) and math.isnan(got)):
        return Gap(size=abs(wanted))
    if not math.isfinite(wanted - got):
        return Gap(f"is {got:.8g}, not {wanted:.8g}")
    error = abs(wanted - got)
    return Gap("", error, error - floor, floor, abs(wanted), error, f"is {got:.8g}, not {wanted:.8g}")


def excerpt_gap(wanted: Excerpt, got: Excerpt, share: float = 0.0) -> Gap:
    """Compare two tensors, allowing `share` of each value beyond the usual rounding.

    Axes of length one do not count, nor does the dtype: `float(x)` and `x.numpy()` are alike.
    """
    if [size for size in wanted.shape if size != 1] != [size for size in got.shape if size != 1]:
        return Gap(f"has shape {list(got.shape)}, not {list(wanted.shape)}")
    common = np.result_type(wanted.sample, got.sample)
    if common.kind in "biu" and wanted.sample.size == 1:  # a count, which one close decision may move
        return number_gap(float(wanted.sample[0]), float(got.sample[0]), 0.0)
    coarser = min(wanted.dtype, got.dtype, key=lambda dtype: ("16" not in dtype, "32" not in dtype))
    # Double precision results mostly come from single precision ones.
    ours, theirs = wanted.sample.astype(common), got.sample.astype(common)
    slack = share * np.abs(np.nan_to_num(ours)) if share else 0.0
    found = array_gap(ours, theirs, coarser.replace("64", "32"), slack)
    if found.is_close and wanted.sample.size < math.prod(wanted.shape):
        whole = number_gap(wanted.norm, got.norm, (1e-2 if "16" in coarser else 1e-4) * wanted.norm)
        return found if whole.is_close else replace(whole, drift=whole.error)
    return found
