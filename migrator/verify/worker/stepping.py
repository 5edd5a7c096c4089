"""Observe one optimiser step, and keep it in line with the leader's."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from .draws import nudge
from .running import note_draws, same
from .runtime import Runtime
from .state import Entry, entries
from .values import Stage, TensorValue, Variant


def observe_step(
    runtime: Runtime,
    work: Callable[[], Any],
    optimiser: Any,
    modules: list[Any],
    called: list[Any],
    stage: Stage,
    leader: Stage | None,
    variant: Variant,
) -> Any:
    """`modules` give the parameters their names. The buffers of those in `called` are noted too."""
    stage.places[""] = runtime.tree.here() or ("", 0)
    note_draws(runtime, stage)
    parameters = _parameters(runtime, optimiser, modules)
    for number, group in enumerate(_groups(optimiser), 1):
        for key, value in _numbers(group).items():
            stage.optional[f"{key} of parameter group {number}"] = value
    for number, module in enumerate(called, 1):
        for name, entry in entries(runtime.framework, module).items():
            if entry.kind == "buffer" and entry.value().array.size <= 100_000:
                stage.optional[f"buffer {name} of module {number}"] = entry.value()
    before = {name: entry.value().array for name, entry in parameters.items()}
    for name, entry in parameters.items():
        stage.values[f"gradient of {name}"] = entry.gradient()
        _take(entry, leader, f"gradient of {name}", Variant(), gradient=True)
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


def _groups(optimiser: Any) -> list[Any]:
    if hasattr(optimiser, "param_groups"):
        return list(optimiser.param_groups)
    return [{"params": optimiser._parameter_list, "lr": optimiser.get_lr()}]  # Paddle's own


def _numbers(group: Any) -> dict[str, float]:
    found = {}
    for key, value in getattr(group, "options", group).items():
        for index, item in enumerate(value if key == "betas" else [value]):
            if isinstance(item, (int, float)) and not isinstance(item, bool):
                found[f"betas[{index}]" if key == "betas" else key] = float(item)
    return found


def _parameters(runtime: Runtime, optimiser: Any, modules: list[Any]) -> dict[str, Entry]:
    named: dict[int, tuple[str, Entry]] = {}
    for module in modules:
        for name, entry in entries(runtime.framework, module).items():
            named.setdefault(id(entry.tensor), (name, entry))
    found: dict[str, Entry] = {}
    for group in _groups(optimiser):
        for tensor in group.parameters if hasattr(group, "options") else group["params"]:
            name, entry = named.get(id(tensor)) or (
                "parameter",
                Entry(runtime.framework, "parameter", tensor),
            )
            found[f"{name} ({len(found) + 1})" if name in found else name] = entry
    return found
