"""What the support code remembers about single tensors."""

from __future__ import annotations

from typing import Any

from ...unsafe.errors import refuse
from ..framework import ON_ONEFLOW, Tensor
from .features import WRITES_IN_PLACE

if ON_ONEFLOW:
    from ..oneflow.tensor_attributes import Attributes


class _Notes(dict):
    """They describe one tensor's place in the graph, so its copies start without any."""

    def __reduce__(self) -> Any:
        return _Notes, ()


def noted(tensor: Tensor) -> dict[str, Any]:
    """A tensor's notes, for reading only."""
    if ON_ONEFLOW and not type(tensor).__dictoffset__:
        return Attributes.find(tensor).get("_notes", {})
    return getattr(tensor, "_notes", {})


def notes_on(tensor: Tensor) -> dict[str, Any]:
    if ON_ONEFLOW and not type(tensor).__dictoffset__:  # a port without patches cannot assign to it
        return Attributes.of(tensor).setdefault("_notes", _Notes())
    notes = getattr(tensor, "_notes", None)
    if notes is None:
        notes = tensor._notes = _Notes()
    return notes


def check_views_are_followed(tensor: Tensor) -> None:
    """Views that a write did not reach send their gradients past the written tensor, to its earlier value."""
    if WRITES_IN_PLACE and noted(tensor).get("left views behind"):
        refuse("the gradient of this tensor misses its many views; call retain_grad() before writing to it")
