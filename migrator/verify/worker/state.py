"""Read and write the weights and settings of a module, under PyTorch's names and in its layouts."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from .frameworks import Framework
from .values import TensorValue

_PADDLE_NAMES = {"_mean": "running_mean", "_variance": "running_var", "scale": "weight"}
# Too small a change in one of these can hide below rounding, so they are compared themselves.
_SETTINGS = ("eps", "momentum", "p", "dropout", "negative_slope", "label_smoothing", "margin", "beta")


class Entry:
    """One tensor of a module: a parameter, a buffer or a plain attribute."""

    def __init__(self, framework: Framework, kind: str, tensor: Any, transposed: bool = False) -> None:
        self.framework, self.kind, self.tensor, self.transposed = framework, kind, tensor, transposed

    def in_pytorch_layout(self, value: TensorValue) -> TensorValue:
        return TensorValue(value.array.T, value.dtype) if self.transposed else value

    def value(self) -> TensorValue:
        return self.in_pytorch_layout(self.framework.value(self.tensor))

    def gradient(self) -> TensorValue | None:
        return gradients_of(self.framework, {"": self})[""]

    def write(self, array: np.ndarray, *, gradient: bool = False) -> None:
        tensor = self.framework.gradient(self.tensor) if gradient else self.tensor
        array = array.T if self.transposed else array
        if tensor is not None and tuple(tensor.shape) == array.shape and not self.framework.is_sparse(tensor):
            self.framework.write(tensor, array)


def values_of(framework: Framework, found: dict[str, Entry]) -> dict[str, TensorValue]:
    values = framework.values({name: entry.tensor for name, entry in found.items()})
    return {name: found[name].in_pytorch_layout(value) for name, value in values.items()}


def gradients_of(framework: Framework, found: dict[str, Entry]) -> dict[str, TensorValue | None]:
    tensors = {
        name: framework.gradient(entry.tensor) for name, entry in found.items() if 0 not in entry.tensor.shape
    }
    gradients: dict[str, TensorValue | None] = dict.fromkeys(found)
    for name, value in framework.values({n: each for n, each in tensors.items() if each is not None}).items():
        # Whether an embedding's gradient is stored sparsely does not change its values.
        gradients[name] = found[name].in_pytorch_layout(TensorValue(value.array, value.dtype))
    return gradients


def submodules(framework: Framework, root: Any) -> Iterator[tuple[str, Any]]:
    seen: set[int] = set()

    def visit(name: str, module: Any) -> Iterator[tuple[str, Any]]:
        if module is not None and id(module) not in seen:
            seen.add(id(module))
            yield name, module
            for key, child in framework.children(module).items():
                yield from visit(_join(name, key), child)

    return visit("", root)


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def own_entries(framework: Framework, module: Any) -> Iterator[tuple[str, Entry]]:
    foreign = framework.is_foreign_layout(module)
    native_kinds = [cls.__name__ for cls in type(module).__mro__ if cls.__module__.startswith("paddle.nn")]
    is_norm = foreign and any("Norm" in kind for kind in native_kinds)
    registered = set()
    for kind, tensors in (("parameter", module._parameters), ("buffer", module._buffers)):
        for name, tensor in tensors.items():
            registered.add(id(tensor))
            if tensor is not None and framework.has_values(tensor):
                transposed = foreign and name == "weight" and "Linear" in native_kinds
                name = _PADDLE_NAMES.get(name, name) if is_norm else name
                statistic = is_norm and name.startswith("running_")
                yield name, Entry(framework, "buffer" if statistic else kind, tensor, transposed)
    for name, value in list(vars(module).items()):
        items = enumerate(value[:64]) if isinstance(value, (list, tuple)) else [(None, value)]
        for index, item in items:
            if (
                isinstance(item, framework.Tensor)
                and id(item) not in registered
                and framework.has_values(item)
            ):
                yield name if index is None else f"{name}[{index}]", Entry(framework, "attribute", item)


def entries(framework: Framework, root: Any) -> dict[str, Entry]:
    """A tied weight is listed once, so that a lost tie shows as an extra name."""
    found, seen = {}, set()
    for prefix, module in submodules(framework, root):
        for name, entry in own_entries(framework, module):
            if entry.kind != "parameter" or id(entry.tensor) not in seen:
                found[_join(prefix, name)] = entry
            if entry.kind == "parameter":
                seen.add(id(entry.tensor))
    return found


def persistence(framework: Framework, module: Any) -> dict[str, bool]:
    """Say of each buffer whether checkpoints hold it."""
    left_out = getattr(module, "_non_persistent_buffers_set", None)
    if left_out is None or framework.is_foreign_layout(module):
        return {}
    return {name: name not in left_out for name, tensor in module._buffers.items() if tensor is not None}


def settings(framework: Framework, module: Any) -> dict[str, float]:
    found = {name: vars(module).get(name) for name in _SETTINGS}
    if framework.is_foreign_layout(module):
        found = {"eps": vars(module).get("_epsilon"), "p": found["p"]}
    return {name: float(value) for name, value in found.items() if type(value) in (int, float)}
