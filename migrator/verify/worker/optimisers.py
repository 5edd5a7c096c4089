"""Read any side's optimiser in PyTorch's terms."""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np

from .runtime import Runtime

# What an optimiser of the target's own shares with PyTorch's. Its other options may mean something else.
_COMMON = ("lr", "betas", "eps", "weight_decay", "momentum", "alpha")
_CLIPPING = "clipping threshold"


def groups(runtime: Runtime, optimiser: Any) -> Iterator[tuple[list[Any], dict[str, float]]]:
    """Parameters, with the settings that they share."""
    if not hasattr(optimiser, "param_groups"):  # Paddle's own, where each parameter may have its own rate
        for group in _paddle_groups(optimiser):
            for tensor in group["params"]:
                yield [tensor], _numbers(_paddle_settings(optimiser, group, tensor))
        return
    for group in optimiser.param_groups:
        options = getattr(group, "options", group)
        kept = {key: value for key, value in options.items() if key in _COMMON or not runtime.setup.direct}
        if "alpha" in kept and type(optimiser).__module__.startswith("oneflow."):
            kept.pop("eps", None)  # as in Paddle's RMSProp, it is inside the root
        yield list(group.parameters if hasattr(group, "options") else group["params"]), _numbers(kept)


def _numbers(options: dict[str, Any]) -> dict[str, float]:
    found = {}
    for key, value in options.items():
        for index, item in enumerate(value if key == "betas" else [value]):
            if isinstance(item, (int, float)) and not isinstance(item, bool):
                found[f"betas[{index}]" if key == "betas" else key] = float(item)
    return found


def _paddle_groups(optimiser: Any) -> list[dict[str, Any]]:
    given = optimiser._param_groups
    return list(given) if given and isinstance(given[0], dict) else [{"params": given}]


def _paddle_settings(optimiser: Any, group: dict[str, Any], tensor: Any) -> dict[str, Any]:
    def option(name: str) -> Any:
        return group.get(name, optimiser._default_dict.get(name, getattr(optimiser, "_" + name, None)))

    share = (getattr(tensor, "optimize_attr", None) or {}).get("learning_rate", 1.0)
    ratio = optimiser._lr_ratio(tensor) if getattr(optimiser, "_lr_ratio", None) else 1.0
    found = {"lr": optimiser.get_lr() * share * ratio, "betas": (option("beta1"), option("beta2"))}
    kinds = {cls.__name__ for cls in type(optimiser).__mro__ if cls.__module__.startswith("paddle.")}
    found["momentum"] = 0.0 if "SGD" in kinds else option("momentum")
    if "RMSProp" in kinds:  # its epsilon is inside the root, so only the updates can be compared
        found["alpha"] = option("rho")
    else:
        found["eps"] = option("epsilon")
    penalty = getattr(tensor, "regularizer", None) or optimiser.regularization
    if "AdamW" in kinds:
        decays = optimiser._apply_decay_param_fun
        found["weight_decay"] = option("weight_decay") if not decays or decays(tensor.name) else 0.0
    elif type(penalty).__name__ == "L2Decay":
        found["weight_decay"] = penalty._coeff
    elif penalty is None and kinds & {"Momentum", "SGD", "Adam", "RMSProp"}:
        found["weight_decay"] = option("regularization_coeff") or 0.0
    return found


@contextmanager
def clipped_beforehand(runtime: Runtime, optimiser: Any) -> Iterator[None]:
    """Paddle's optimisers clip inside `step`. Do it first, as PyTorch code does, to compare gradients."""
    if runtime.framework.name != "paddle" or not getattr(optimiser, "_param_groups", None):
        yield
        return
    restore = []
    for group in _paddle_groups(optimiser):
        owner, key = (group, "grad_clip") if "grad_clip" in group else (vars(optimiser), "_grad_clip")
        if owner.get(key) is not None:
            _clip(runtime, owner[key], group["params"])
            restore.append((owner, key, owner[key]))
            owner[key] = None
    try:
        yield
    finally:
        for owner, key, clip in restore:
            owner[key] = clip


def _clip(runtime: Runtime, clip: Any, parameters: list[Any]) -> None:
    framework, factor = runtime.framework, 1.0
    pairs = [(each, each.grad) for each in parameters if not each.stop_gradient and each.grad is not None]
    if type(clip) is framework.native.nn.ClipGradByGlobalNorm:
        runtime.draws.rates[_CLIPPING] = float(clip.clip_norm), runtime.tree.here()
        # PyTorch adds 1e-6 to the norm, which shows under a small threshold and is no fault of a port.
        norm = np.sqrt(sum(np.square(framework.array(each), dtype=float).sum() for _, each in pairs))
        factor = max(norm, clip.clip_norm) / max(norm + 1e-6, clip.clip_norm)
    with framework.native.no_grad():
        for parameter, gradient in clip(pairs):
            if not framework.is_sparse(parameter.grad):
                framework.write(parameter.grad, framework.array(gradient) * factor)


def watch_clipping(runtime: Runtime, owner: Any) -> None:
    """Note the threshold, as the steps that are compared may never reach it."""
    real = getattr(owner, "clip_grad_norm_", None)
    if real is None:
        return

    @functools.wraps(real)
    def clip(parameters: Any, max_norm: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(max_norm, (int, float)):
            runtime.draws.rates[_CLIPPING] = float(max_norm), runtime.tree.here()
        return real(parameters, max_norm, *args, **kwargs)

    owner.clip_grad_norm_ = clip
