"""Judge initial weights that are random, and are not the original's very values."""

from __future__ import annotations

import math

import numpy as np

_SIGMAS = 5.5  # a correct port fails one tensor in many millions
_TAIL = 28
ENOUGH_VALUES = 3000


def _summary(values: np.ndarray) -> str:
    return f"mean {values.mean():.3g}, deviation {values.std():.3g} and top {values.max():.3g}"


def _is_no_chance(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Up to three values say little, unless they are zero, all equal, or a multiple of the original's."""
    if (ours == np.round(ours)).any():  # not drawn from a continuous distribution
        return False
    ratios = theirs / ours
    is_scaled = np.ptp(ratios) <= 1e-6 * abs(ratios[0]) and abs(ratios[0] - 1) > 0.003
    return not theirs.any() or (ours.size > 1 and bool(is_scaled or not np.ptp(theirs)))


def distribution_fault(wanted: list[np.ndarray], got: list[np.ndarray]) -> str:
    """Describe how two sides' random initial values differ in distribution; empty if they agree.

    Each list holds one tensor from several constructions, and `wanted` at least two.
    """
    fixed = np.all([each == wanted[0] for each in wanted], axis=0)
    if wanted[0].dtype.kind == "f" and not np.allclose(got[0][fixed], wanted[0][fixed], rtol=1e-4, atol=1e-6):
        return "differs in values that the original does not draw at random"
    ours, theirs = (
        np.concatenate([np.real(a[~fixed]) for a in side]).astype(float) for side in (wanted[: len(got)], got)
    )
    if not np.isfinite(theirs).all():
        return "has values that are not finite"
    count, spread = ours.size, float(ours.std())
    if not count:
        return ""
    summary = f"has {_summary(theirs)}, not {_summary(ours)}"
    if count < 4:
        return summary if _is_no_chance(ours, theirs) else ""
    if not spread:
        return ""
    if not theirs.std():
        return summary
    ratio, shift = abs(math.log(theirs.std() / spread)), abs(theirs.mean() - ours.mean()) / spread
    if np.corrcoef(ours, theirs)[0, 1] > (0.98 if count >= 16 else 0.9999):
        # Both sides used the shared draws, so chance explains nothing.
        return summary if max(ratio, shift) > 0.003 or np.abs(ours - theirs).max() > 0.1 * spread else ""
    if count < 24:
        return ""
    kurtosis = max(float(np.mean((side - side.mean()) ** 4) / side.var() ** 2) for side in (ours, theirs))
    both = np.concatenate([ours, theirs])
    below = [np.searchsorted(np.sort(side), both, side="right") / count for side in (ours, theirs)]
    noise = math.sqrt(2 / count)
    if ratio > _SIGMAS * noise * math.sqrt(max(kurtosis - 1, 0.8)) / 2 or shift > _SIGMAS * noise * math.exp(
        ratio
    ):
        return summary
    # Of equal distributions, the chance that the k largest values all come from one side is 2 ** (1 - k).
    order = np.argsort(np.abs(both - both.mean()), kind="stable")[-_TAIL:]
    if len(np.unique(both[order])) == _TAIL and len(set(order < count)) == 1 and count > 2 * _TAIL:
        return summary
    if np.abs(below[0] - below[1]).max() > _SIGMAS * noise / 2:
        return summary
    return ""
