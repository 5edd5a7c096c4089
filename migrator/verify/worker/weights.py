"""Note a new module's tensors, and give it the leader's."""

from __future__ import annotations

from typing import Any, Callable, Iterable

import numpy as np

from .draws import generator, nudge
from .entry import values_of
from .runtime import Runtime
from .state import adopt_names, entries, join, owners, persistence, settings, submodules
from .values import Place, Stage, TensorValue, Variant

_MOST_NAMED = 3


class Births:
    """A construction hook that notes the line at which each module was made."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.places: dict[int, Place | None] = {}

    def __call__(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        self.places[id(module)] = self.runtime.tree.here()
        return work()


def initial(values: dict[str, Any]) -> dict[str, TensorValue]:
    """The initial tensors among a stage's values, by their names in the module."""
    return {key[len("initial ") :]: value for key, value in values.items() if key.startswith("initial ")}


def follow_names(runtime: Runtime, module: Any, leader: Stage) -> None:
    """In a port that `migrate` wrote, the names must be the original's, as its checkpoints have them."""
    if runtime.setup.direct and runtime.framework.name != "torch":
        changes = adopt_names(runtime.framework, module, initial(leader.values), initial(leader.optional))
        if changes:
            more = f", and {len(changes) - _MOST_NAMED} more" * (len(changes) > _MOST_NAMED)
            runtime.remarks.append(f"The port holds {', '.join(changes[:_MOST_NAMED])}{more}.")


def initial_state(runtime: Runtime, module: Any, births: Births, stage: Stage) -> None:
    """Fill a stage with a new module's tensors, and the settings of its library layers."""
    framework = runtime.framework
    found = entries(framework, module)
    for name, value in values_of(framework, found).items():
        entry = found[name]
        # Paddle's own layers have no batch counter, and register plain attributes as buffers.
        required = entry.kind == "parameter"
        if framework.name == "torch" and value.array.dtype.kind == "f" and np.isnan(value.array).any():
            entry.write(0.1 * generator("uninitialised", name).standard_normal(value.array.shape))
            value, stage.ignored = entry.value(), [*stage.ignored, f"initial {name}"]
        (stage.values if required else stage.optional)[f"initial {name}"] = value
        if required:
            stage.values[f"requires_grad of {name}"] = all(map(framework.needs_gradient, entry.tensors))
    moved = owners(module)
    for prefix, layer in submodules(framework, module):
        if moved and prefix not in moved and (prefix in moved.values() or not layer._parameters):
            continue  # its name may be another layer's in the original
        prefix = moved.get(prefix, prefix) if moved else prefix
        place = births.places.get(id(layer))
        if place and prefix:
            stage.places[prefix] = place
        for name, is_saved in {} if runtime.setup.direct else persistence(layer).items():
            stage.optional[f"persistent flag of {join(prefix, name)}"] = is_saved
        if not runtime.tree.home(type(layer)):
            for name, number in settings(framework, layer).items():
                stage.optional[f"setting {join(prefix, name)}"] = number
    stage.notes += runtime.take_remarks()


def weights_of(stage: Stage) -> dict[str, TensorValue]:
    return {**initial(stage.optional), **initial(stage.values)}


def take_weights(
    runtime: Runtime,
    module: Any,
    weights: dict[str, TensorValue],
    variant: Variant,
    only: Iterable[str] | None = None,
) -> None:
    found = entries(runtime.framework, module)
    found = {name: found[name] for name in (found if only is None else only) if name in found}
    present = values_of(runtime.framework, found)
    for name, entry in found.items():
        value = weights.get(name)
        if value is None or value.sparse:
            continue
        array = nudge(value.array, value.dtype, variant, name) if entry.kind == "parameter" else value.array
        own = present[name].array
        # A table that the constructor computed is kept, so that the calls check the part that they use.
        is_computed = entry.kind != "parameter" and _is_near(own, array)
        if not is_computed and not same(own, array):
            entry.write(array)


def _is_near(own: np.ndarray, other: np.ndarray) -> bool:
    if own.shape != other.shape or own.dtype.kind != "f" or not own.size:
        return False
    return bool(np.abs(own - other).max() <= 0.005 * np.abs(other).max())


def same(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and first.tobytes() == second.tobytes()
