"""A weight whose `data` is assigned between the forward and the backward pass.

PyTorch's convolutions and norms save the weight itself, so their backward pass reads the new values. A linear
layer saves a view, and reads the old ones. The targets always read the old ones.
"""

from __future__ import annotations

import threading
from typing import Any

from ..framework import Tensor

_swaps = threading.local()


def _by_leaf() -> dict[int, Any]:
    return vars(_swaps).setdefault("by_leaf", {})


def note_new_data(leaf: Tensor, old: Tensor, new: Tensor) -> None:
    """Only data that was itself assigned since the last pass, and not read since, is surely a stand-in."""
    swaps, is_alike = _by_leaf(), new.shape == old.shape and new.dtype == old.dtype
    was_assigned = swaps.pop(id(leaf), None) == "assigned"
    if leaf.requires_grad and leaf.is_leaf and leaf.ndim != 2 and is_alike and len(swaps) < 10_000:
        swaps[id(leaf)] = (old, new) if was_assigned else "assigned"


def note_data_read(leaf: Tensor) -> None:
    if _by_leaf().get(id(leaf)) == "assigned":
        del _by_leaf()[id(leaf)]


def swapped_memory() -> list[tuple[Tensor, Tensor]]:
    """For the pass that is about to start: memory that it will read, and the values that it should find."""
    return [swap for swap in vars(_swaps).pop("by_leaf", {}).values() if swap != "assigned"]
