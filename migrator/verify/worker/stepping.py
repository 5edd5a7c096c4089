"""Observe one optimiser step, and keep it in line with the leader's."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from .draws import nudge
from .entry import Entry
from .optimisers import clipped_beforehand, groups
from .running import note_draws
from .runtime import Runtime
from .state import entries
from .values import Stage, TensorValue, Variant
from .weights import same


def observe_step(
    runtime: Runtime,
    work: Callable[[], Any],
    optimiser: Any,
    built: list[tuple[str, Any]],
    called: list[Any],
    stage: Stage,
    leader: Stage | None,
    variant: Variant,
) -> Any:
    """The modules that were `built` or `called` give the parameters their names."""
    stage.places[""] = runtime.tree.here() or ("", 0)
    grouped = list(groups(runtime, optimiser))
    named = _names(runtime, [*built, *((f"module {n}", module) for n, module in enumerate(called, 1))])
    parameters, numbers = _parameters(runtime, [tensors for tensors, _ in grouped], named)
    _note_settings(
        {name: (number, grouped[number - 1][1]) for name, number in numbers.items()}, stage, leader
    )
    for label, name, entry in named:
        if entry.kind == "buffer" and np.prod(entry.shape) <= 100_000:
            stage.optional[f"buffer {name} of {label}"] = entry.value()
    before = {name: entry.value().array for name, entry in parameters.items()}
    with clipped_beforehand(runtime, optimiser):
        note_draws(runtime, stage)
        for name, entry in parameters.items():
            key = f"gradient of {name}"
            stage.values[key] = (
                _like_leaders(entry.gradient(), leader, key) if runtime.setup.direct else entry.gradient()
            )
            _take(entry, leader, key, Variant(), gradient=True)
        result = work()
    for name, entry in parameters.items():
        after = entry.value()
        stage.values[f"updated {name}"] = after
        # An update is far smaller than its weight, whose tolerance would hide a wrong one.
        stage.values[f"update of {name}"] = TensorValue(np.asarray(after.array - before[name]), after.dtype)
        _take(entry, leader, f"updated {name}", variant)
    return result


def _take(entry: Entry, leader: Stage | None, key: str, variant: Variant, gradient: bool = False) -> None:
    value = leader.values.get(key) if leader else None
    if value is not None:
        array = nudge(value.array, value.dtype, variant, key)
        if gradient or not same(array, entry.value().array):
            entry.write(array, gradient=gradient)


def _like_leaders(gradient: TensorValue | None, leader: Stage | None, key: str) -> TensorValue | None:
    """The targets clear a gradient to zeros, not to None. Where that matters, the update shows it."""
    wanted = leader.values.get(key, gradient) if leader else gradient
    is_zero = all(each is None or not each.array.any() for each in (gradient, wanted))
    return wanted if is_zero else gradient


def _note_settings(
    settings: dict[str, tuple[int, dict[str, float]]], stage: Stage, leader: Stage | None
) -> None:
    """Report by the leader's groups: a port may group in any way that treats each parameter alike."""
    for name, (number, options) in settings.items():
        stage.given[f"group of {name}"] = number
        number = leader.given.get(f"group of {name}", number) if leader else number
        for option, value in options.items():
            key = f"{option} of parameter group {number}"
            wanted = leader.optional.get(key, value) if leader else value
            stage.optional[key] = max(value, stage.optional.get(key, wanted), key=lambda v: abs(v - wanted))


def _names(runtime: Runtime, modules: list[tuple[str, Any]]) -> list[tuple[str, str, Entry]]:
    """Each entry once, with the label of the first module that holds it."""
    named, seen = [], set()
    for label, module in modules:
        found = entries(runtime.framework, module)
        named += [(label, name, entry) for name, entry in found.items() if id(entry.tensor) not in seen]
        seen |= {id(tensor) for entry in found.values() for tensor in entry.tensors}
    return named


def _parameters(
    runtime: Runtime, grouped: list[list[Any]], named: list[tuple[str, str, Entry]]
) -> tuple[dict[str, Entry], dict[str, int]]:
    """What the optimiser can change, by name, and the number of each one's group."""
    framework = runtime.framework
    tensors = {id(tensor): (number, tensor) for number, group in enumerate(grouped, 1) for tensor in group}
    # Paddle lists running statistics as parameters, and code may or may not filter out frozen ones.
    active = {
        key: number
        for key, (number, tensor) in tensors.items()
        if framework.needs_gradient(tensor) or framework.gradient(tensor) is not None
    }
    held = [(label, name, e) for label, name, e in named if any(id(each) in active for each in e.tensors)]
    is_one_module = len({label for label, _, _ in held}) == 1
    found = {name if is_one_module else f"{name} of {label}": entry for label, name, entry in held}
    known = {id(tensor) for entry in found.values() for tensor in entry.tensors}
    for count, key in enumerate((key for key in active if key not in known), 1):
        found[f"parameter {count}"] = Entry(framework, "parameter", tensors[key][1])
    return found, {name: max(active.get(id(each), 0) for each in e.tensors) for name, e in found.items()}
