"""Take the optimiser steps that follow the compared ones, so that the command's results stay comparable.

Rounding would build up over a free run. So each step still ends with the leader's weights, and only a
summary of it is compared. Once the leader has no room for more weights, all runs leave theirs as they are.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .optimisers import groups
from .runtime import Runtime
from .values import Stage


def learning_rates(runtime: Runtime, optimiser: Any) -> dict[str, float]:
    """The range of the rates in use, which does not depend on how parameters are grouped."""
    rates = [
        options["lr"]
        for tensors, options in groups(runtime, optimiser)
        if "lr" in options and any(map(runtime.framework.needs_gradient, tensors))
    ]
    return {"the highest learning rate": max(rates), "the lowest learning rate": min(rates)} if rates else {}


def relative_errors(stage: Stage, leader: Stage) -> dict[str, float]:
    """How far all gradients together, and all updates, are from the leader's."""
    errors = {}
    for kind in ("gradient", "update"):
        size = distance = 0.0
        for key, wanted in leader.values.items():
            if key.startswith(f"{kind} of") and key in stage.values:
                ours, theirs = (
                    value.array if value else np.zeros(()) for value in (wanted, stage.values[key])
                )
                if ours.shape == theirs.shape or not (ours.ndim and theirs.ndim):
                    size += _squares(ours)
                    distance += _squares(ours - theirs)
        is_measured = np.isfinite(size) and size > 0  # a loss scaler skips steps that overflow
        errors[f"the relative error of the {kind}s"] = float(np.sqrt(distance / size)) if is_measured else 0.0
    return errors


def skip_step(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Stand in for `step`: change no weight, but call the closure, which may hold the whole training step."""
    closure = kwargs.get("closure", args[0] if args else None)
    return closure() if callable(closure) else None


def _squares(array: np.ndarray) -> float:
    return float(np.square(np.abs(array), dtype=np.float64).sum())
