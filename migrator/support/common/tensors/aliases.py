"""Which live tensors share memory. The targets do not say, and their autograd does not know."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

from ...linked import (
    Tensor,
    beneath_patches,
    is_grad_enabled,
    native,
    native_detach,
    on_import,
    original,
    shared,
    shares_memory,
)


def _references(holder: dict[int, Any], key: int) -> int:
    return sys.getrefcount(holder.get(key))


_UNUSED = _references({0: object()}, 0)


@shared
class Families:
    """Groups of a root, which comes first, and the tensors derived from it, each by its `id`.

    OneFlow's tensors take no weak references, so members are held, and dropped once nothing else holds them.
    """

    def __init__(self) -> None:
        self.by_member: dict[int, dict[int, Any]] = {}
        self.recent: list[int] = []
        self.added = 0

    def add(self, member: Tensor, source: Any) -> None:
        family = self.by_member.get(id(source))
        if family is None:
            family = self.by_member[id(source)] = {id(source): source}
        key = id(member)
        family[key] = member
        self.by_member[key] = family
        self.recent.append(key)
        self.added += 1
        if not self.added & 7:
            # Older members are looked at ever more rarely, so many long-lived views cost little.
            self.sweep(2 * (self.added & -self.added))

    def sweep(self, count: int) -> None:
        keys = self.recent[-count:]
        del self.recent[-count:]
        self.recent += filter(self._keep, dict.fromkeys(keys))

    def _keep(self, key: int) -> bool:
        by_member = self.by_member
        family = by_member.get(key)
        if family is None:
            return False
        if sys.getrefcount(family.get(key)) > _UNUSED:
            return True
        root = next(iter(family))
        if key != root:  # an old key may have become the `id` of a root
            family.pop(key, None)
            by_member.pop(key, None)
            if len(family) == 1:
                by_member.pop(root, None)
        return False

    def of(self, tensor: Tensor) -> list[Tensor] | None:
        """The root and the live members of a tensor's family, or `None` if only the tensor is left."""
        family = self.by_member.get(id(tensor))
        if family is None:
            return None
        root, *members = family
        live = [key for key in members if self._keep(key)]
        if len(live) == 1 and _references(family, root) <= _UNUSED:
            del self.by_member[root], self.by_member[live.pop()]
        return list(family.values()) if live else None


def shared_families(name: str) -> Families:
    """One table for all support modules in the process."""
    if name not in vars(Families):
        setattr(Families, name, Families())
    return getattr(Families, name)


VIEWS = shared_families("views")  # made while gradients were on
DETACHED = shared_families("detached")  # from tensors in the graph
ON_ARRAYS = shared_families("on_arrays")  # tensors on NumPy's memory, where the target runs operators late

_VIEW_MAKERS = """
    T as_strided broadcast_to chunk diagonal dsplit expand expand_as flatten hsplit mT matrix_transpose
    moveaxis movedim narrow permute ravel reshape reshape_as select slice split squeeze strided_slice
    swapaxes swapdims t tensor_split transpose unbind unflatten unfold unsqueeze view view_as vsplit
"""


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


def _noting_views(make: Callable[..., Any], may_copy: bool) -> Callable[..., Any]:
    @functools.wraps(make)
    def make_and_note(*args: Any, **kwargs: Any) -> Any:
        result = make(*args, **kwargs)
        if is_grad_enabled() or ON_ARRAYS.by_member:
            source = args[0] if args else kwargs.get("x", kwargs.get("input"))
            if isinstance(source, Tensor):
                for view in result if isinstance(result, (list, tuple)) else (result,):
                    if id(view) not in VIEWS.by_member and shares_memory(view, source, may_copy):
                        note_view(view, source)
        return result

    return make_and_note


@on_import
@beneath_patches
def _track_views() -> None:
    """Wrap whatever makes a view. Results stay as they are."""
    for name in _VIEW_MAKERS.split():
        for owner in (Tensor, native):
            own = original(owner, name)
            may_copy = name in ("flatten", "ravel", "reshape", "reshape_as")
            if own is not None:
                wrapped = _noting_views(own if callable(own) else own.__get__, may_copy)
                setattr(owner, name, wrapped if callable(own) else property(wrapped))
    keep_name = functools.wraps(original(Tensor, "detach"))
    Tensor.detach = keep_name(lambda self: note_detached(native_detach(self), self))
