"""Which live tensors share memory. The targets do not say, and their autograd does not know."""

from __future__ import annotations

import sys

from ..linked import Tensor, shared


def _references(items: list[Tensor], position: int) -> int:
    return sys.getrefcount(items[position])


_UNUSED = _references([object()], 0)


@shared
class _Families:
    """Groups of a root tensor, which comes first, and the tensors derived from it.

    OneFlow's tensors take no weak references, so members are held, and dropped once nothing else holds them.
    """

    views: _Families
    detached: _Families

    def __init__(self) -> None:
        self.by_member: dict[int, list[Tensor]] = {}
        self.limit = 8

    def add(self, member: Tensor, source: Tensor) -> None:
        by_member = self.by_member
        family = by_member.get(id(source))
        if family is None:
            family = by_member[id(source)] = [source]
        family.append(member)
        by_member[id(member)] = family
        if len(by_member) > self.limit:
            self.sweep()

    def sweep(self) -> None:
        for key, family in list(self.by_member.items()):
            if key == id(family[0]):
                self._prune(family)
        self.limit = 2 * len(self.by_member) + 8

    def _prune(self, family: list[Tensor]) -> None:
        for position in range(len(family) - 1, 0, -1):
            if _references(family, position) <= _UNUSED:
                self.by_member.pop(id(family.pop(position)), None)
        if len(family) == 1 or (len(family) == 2 and _references(family, 0) <= _UNUSED):
            for member in family:
                self.by_member.pop(id(member), None)

    def of(self, tensor: Tensor) -> list[Tensor] | None:
        """The family of a tensor, or `None` if no other live tensor is in it."""
        family = self.by_member.get(id(tensor))
        if family is not None:
            self._prune(family)
        return self.by_member.get(id(tensor))


def _shared_families(name: str) -> _Families:
    if not hasattr(_Families, name):
        setattr(_Families, name, _Families())
    return getattr(_Families, name)


VIEWS = _shared_families("views")
DETACHED = _shared_families("detached")
