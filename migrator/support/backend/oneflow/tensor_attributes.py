"""A table of attributes for OneFlow's tensors."""

from __future__ import annotations

from typing import Any

from ..common.aliases import shared_alias_groups
from ..framework import Tensor


class Attributes:
    """What code has set on tensors, which have no `__dict__`. An entry goes once only it holds its tensor."""

    groups = shared_alias_groups("attributes")  # each has a tensor, and its attributes as the root

    @classmethod
    def find(cls, tensor: Tensor) -> dict[str, Any]:
        group = cls.groups.by_member.get(id(tensor))
        return {} if group is None else next(iter(group.values()))

    @classmethod
    def of(cls, tensor: Tensor) -> dict[str, Any]:
        if id(tensor) not in cls.groups.by_member:
            cls.groups.add(tensor, {})
        return cls.find(tensor)

    @classmethod
    def owners(cls) -> list[Tensor]:
        """The tensors that have attributes and are still in use."""
        cls.groups.sweep(len(cls.groups.recent))
        return [cls.groups.by_member[key][key] for key in cls.groups.recent]
