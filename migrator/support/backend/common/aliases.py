"""Which live tensors share memory. The targets do not say, and their autograd does not know."""

from __future__ import annotations

from ...unsafe.alias_groups import AliasGroups
from ..framework import ON_PADDLE, Tensor
from .features import reaches
from .grad_modes import is_grad_enabled, needs_grad
from .registry import SUPPORT_VERSION, original, process_wide

if ON_PADDLE:
    from ..paddle.graph_nodes import node_key, node_of
else:
    from ..oneflow.graph_nodes import node_key, node_of


def shared_alias_groups(name: str) -> AliasGroups:
    """One table for all support modules in the process."""
    tables = process_wide(f"_migrate_aliases_{SUPPORT_VERSION}")
    if name not in tables:
        tables[name] = AliasGroups(tables.setdefault("all", []))
    return tables[name]


VIEWS = shared_alias_groups("views")  # made while gradients were on
DETACHED = shared_alias_groups("detached")  # from tensors in the graph
ON_ARRAYS = shared_alias_groups(
    "on_arrays"
)  # tensors on NumPy's memory, where the target runs operators late


def note_view(view: Tensor, source: Tensor) -> None:
    """Remember that two tensors share memory, for as long as a write could make that matter."""
    if view is not source:
        if is_grad_enabled():
            VIEWS.add(view, source)
        if id(source) in ON_ARRAYS.by_member:
            ON_ARRAYS.add(view, source)


def note_detached(alias: Tensor, source: Tensor) -> Tensor:
    """Remember an alias that is outside the graph."""
    if not source.is_leaf:
        DETACHED.add(alias, source)
    elif id(source) in ON_ARRAYS.by_member:
        ON_ARRAYS.add(alias, source)
    return alias


def is_alone(tensor: Tensor) -> bool:
    """Say whether a tensor is a result in the graph whose memory no other live tensor shares."""
    return (
        tensor.requires_grad
        and not tensor.is_leaf
        and id(tensor) not in VIEWS.charts
        and not (reaches("retain_grad") and hasattr(tensor, "_notes"))
        and VIEWS.of(tensor) is None
        and DETACHED.of(tensor) is None
    )


def apart_from(view: Tensor, source: Tensor) -> Tensor:
    """For a view of all elements the targets may give the source itself, or its place in the graph."""
    if (
        not needs_grad(source)
        or not isinstance(view, Tensor)
        or view.shape != source.shape
        or view.dtype != source.dtype
    ):
        return view
    if view is not source and node_key(node_of(view)) != node_key(node_of(source)):
        return view
    return original(Tensor, "squeeze")(original(Tensor, "unsqueeze")(source, 0), 0)
