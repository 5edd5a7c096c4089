"""Groups of tensors that share memory, each held until nothing else holds it."""

from __future__ import annotations

import sys
from typing import Any

from .builds import COUNTS_ARE_EXACT
from .errors import refuse


def _references(holder: dict[int, Any], key: int) -> int:
    return sys.getrefcount(holder.get(key))


_UNUSED = _references({0: object()}, 0)


class AliasGroups:
    """Groups of a root, which comes first, and the tensors derived from it, each by its `id`.

    OneFlow's tensors take no weak references, so members are held, and dropped once nothing else holds them.
    """

    def __init__(self, peers: list[AliasGroups]) -> None:
        self.peers = peers  # the tables that may hold the same tensors, this one too
        peers.append(self)
        self.charts: dict[int, Any] = {}  # by root; each has a list `fresh` for the keys of new members
        self.by_member: dict[int, dict[int, Any]] = {}
        self.recent: list[int] = []
        self.added = 0

    def add(self, member: Any, source: Any) -> None:
        family = self.by_member.get(id(source))
        if family is None:
            family = self.by_member[id(source)] = {id(source): source}
        key = id(member)
        family[key] = member
        self.by_member[key] = family
        self.recent.append(key)
        if self.charts and (chart := self.charts.get(next(iter(family)))):
            chart.fresh.append(key)
        self.added += 1
        if not self.added & 7:
            # Older members are looked at ever more rarely, so many long-lived views cost little.
            self.sweep(2 * (self.added & -self.added))

    def sweep(self, count: int) -> None:
        if not COUNTS_ARE_EXACT:
            refuse("this Python cannot tell which views are in use; use CPython 3.13 or older")
        keys = self.recent[-count:]
        del self.recent[-count:]
        self.recent += filter(self._keep, dict.fromkeys(keys))

    def _keep(self, key: int) -> bool:
        by_member = self.by_member
        family = by_member.get(key)
        if family is None:
            return False
        others = sys.getrefcount(family.get(key)) - _UNUSED
        if others > 0 and (others >= len(self.peers) or others >= self.memberships(key)):
            return True
        root = next(iter(family))
        if key != root:  # an old key may have become the `id` of a root
            family.pop(key, None)
            by_member.pop(key, None)
            if len(family) == 1:
                by_member.pop(root, None)
                self.charts.pop(root, None)
        return False

    def memberships(self, key: int) -> int:
        """How many tables hold a tensor only until it is unused. Each would else wait for the others."""
        count = 0
        for table in self.peers:
            if key in table.by_member and next(iter(table.by_member[key])) != key:
                count += 1
        return count

    def live(self, keys: Any, root: Any) -> list[Any]:
        """Those of the keys that belong to views of a root that are still in use."""
        family = self.by_member.get(id(root), {})
        return [
            family[key]
            for key in dict.fromkeys(keys)
            if key in family and key != id(root) and self._keep(key)
        ]

    def of(self, tensor: Any) -> list[Any] | None:
        """The root and the live members of a tensor's family, or `None` if only the tensor is left."""
        family = self.by_member.get(id(tensor))
        if family is None:
            return None
        root, *members = family
        live = [key for key in members if self._keep(key)]
        if len(live) == 1 and _references(family, root) <= _UNUSED:
            del self.by_member[root], self.by_member[live.pop()]
            self.charts.pop(root, None)
        return list(family.values()) if live else None
