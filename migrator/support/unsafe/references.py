"""Asking whether anything else holds an object."""

from __future__ import annotations

import sys
from typing import Any

from .builds import COUNTS_ARE_EXACT


def _references_as_argument(value: Any) -> int:
    return sys.getrefcount(value)


_OF_THE_CALL = _references_as_argument(object())


def holders(value: Any) -> int:
    """How many names and containers hold a value. Where Python cannot tell, there may be any number."""
    return sys.getrefcount(value) - _OF_THE_CALL if COUNTS_ARE_EXACT else sys.maxsize


class _AugmentedProbe:
    def __iadd__(self, other: Any) -> Any:
        return holders(self)


def holders_in_augmented_assignment() -> int:
    """What `holders(self)` is in `__iadd__` when only the name that is being assigned holds the object."""
    name: Any = _AugmentedProbe()
    name += 0
    return name if COUNTS_ARE_EXACT else 0
