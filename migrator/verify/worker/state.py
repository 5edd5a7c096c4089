"""List the tensors and settings of a module, under the original's names and in its layouts."""

from __future__ import annotations

from typing import Any, Iterator

from . import paddle_layers
from .entry import Entry, Rearranged
from .frameworks import Framework
from .pairing import Source, pair

# Too small a change in one of these can hide below rounding, so they are compared themselves.
_SETTINGS = ("eps", "momentum", "p", "dropout", "negative_slope", "label_smoothing", "margin", "beta")
# Kept on the module in plain values, so that its copies and pickles have it too.
_PAIRING = "_verify_pairing"


def children(framework: Framework, module: Any) -> dict[str, Any]:
    stored = framework.children(module)
    return paddle_layers.children(module, stored) if framework.name == "paddle" else stored


def submodules(framework: Framework, root: Any) -> Iterator[tuple[str, Any]]:
    seen: set[int] = set()

    def visit(name: str, module: Any) -> Iterator[tuple[str, Any]]:
        if module is not None and id(module) not in seen:
            seen.add(id(module))
            yield name, module
            for key, child in children(framework, module).items():
                yield from visit(join(name, key), child)

    return visit("", root)


def join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def own_entries(framework: Framework, module: Any) -> Iterator[tuple[str, Entry]]:
    stored, registered = {}, set()
    for kind, tensors in (("parameter", module._parameters), ("buffer", module._buffers)):
        for name, tensor in tensors.items():
            registered.add(id(tensor))
            if tensor is not None and framework.has_values(tensor):
                stored[name] = Entry(framework, kind, tensor)
    for name, value in list(vars(module).items()):
        items = enumerate(value[:64]) if isinstance(value, (list, tuple)) else [(None, value)]
        for index, item in items:
            if (
                isinstance(item, framework.Tensor)
                and id(item) not in registered
                and framework.has_values(item)
            ):
                stored[name if index is None else f"{name}[{index}]"] = Entry(framework, "attribute", item)
    if framework.name == "paddle":
        return paddle_layers.entries(framework, module, stored)
    return iter(stored.items())


def entries(framework: Framework, root: Any) -> dict[str, Entry]:
    """List a module's tensors by name.

    A tied weight is listed once, so that a lost tie shows as an extra name.
    """
    found, seen = {}, set()
    modules = list(submodules(framework, root))
    for prefix, module in modules:
        for name, entry in own_entries(framework, module):
            if entry.kind != "parameter" or id(entry.tensor) not in seen:
                found[join(prefix, name)] = entry
            if entry.kind == "parameter":
                seen.add(id(entry.tensor))
    for prefix, module in reversed(modules):  # inner modules were paired first
        if _PAIRING in vars(module):
            _rename(found, prefix, *vars(module)[_PAIRING])
    return found


def _rename(found: dict[str, Entry], prefix: str, sources: dict[str, Any], replaced: list[str]) -> None:
    stored = {name: found.pop(join(prefix, name), None) for name in replaced}
    for name, fields in sources.items():
        source = Source(*fields)
        parts = list(filter(None, map(stored.get, source.names)))
        if len(parts) == len(source.names):
            entry = Rearranged(parts, rows=source.rows, transposed=source.transposed, shape=source.shape)
            entry.kind = "parameter" if source.is_parameter else "buffer"
            found[join(prefix, name)] = entry


def adopt_names(
    framework: Framework, module: Any, parameters: dict[str, Any], others: dict[str, Any]
) -> list[str]:
    """From now on, list a module's tensors as the original has them. Returns a remark for each change."""
    sources, replaced = pair(entries(framework, module), parameters, others)
    if replaced:
        vars(module)[_PAIRING] = {name: tuple(source) for name, source in sources.items()}, replaced
    return [f"{name} as {source}" for name, source in sources.items() if name in parameters]


def owners(module: Any) -> dict[str, str] | None:
    """The original's name of each submodule that has another in the port. None if there is no such one."""
    sources = vars(module).get(_PAIRING, ({},))[0]
    pairs = ((fields[0][0].rpartition(".")[0], name.rpartition(".")[0]) for name, fields in sources.items())
    return {own: wanted for own, wanted in pairs if own != wanted} or None


def persistence(module: Any) -> dict[str, bool]:
    """Say of each buffer whether checkpoints hold it."""
    left_out = getattr(module, "_non_persistent_buffers_set", None)
    if left_out is None:
        left_out = getattr(module, "_non_persistable_buffer_names_set", ())
    return {name: name not in left_out for name, tensor in module._buffers.items() if tensor is not None}


def settings(framework: Framework, module: Any) -> dict[str, float]:
    found = {name: vars(module).get(name) for name in _SETTINGS}
    if framework.name == "paddle":
        found.update(
            {name: value for name, value in paddle_layers.settings(module).items() if not found[name]}
        )
    return {name: float(value) for name, value in found.items() if type(value) in (int, float)}
