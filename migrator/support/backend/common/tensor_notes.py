"""What the support code remembers about single tensors."""

from __future__ import annotations

from typing import Any

from ...unsafe.errors import refuse
from ..framework import Tensor
from .features import WRITES_IN_PLACE


class _Notes(dict):
    """They describe one tensor's place in the graph, so its copies start without any."""

    def __reduce__(self) -> Any:
        return _Notes, ()


def notes_on(tensor: Tensor) -> dict[str, Any]:
    notes = getattr(tensor, "_notes", None)
    if notes is None:
        notes = tensor._notes = _Notes()
    return notes


def check_views_are_followed(tensor: Tensor) -> None:
    """Views that a write did not reach send their gradients past the written tensor, to its earlier value."""
    if WRITES_IN_PLACE and getattr(tensor, "_notes", {}).get("left views behind"):
        refuse("the gradient of this tensor misses its many views; call retain_grad() before writing to it")
