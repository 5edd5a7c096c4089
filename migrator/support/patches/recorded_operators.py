"""Replacing an operator of the target while it is being recorded."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Tensor, native
from ..backend.common.higher_derivatives import when_recorded
from ..backend.common.registry import original


def replace_in_graph(ways: dict[str, Callable[..., Any]]) -> None:
    """Give each named operator of the target its way to run while it is being recorded."""
    for name, run in ways.items():
        for owner in (native, native.nn.functional, Tensor):
            if original(owner, name) is not None:
                setattr(owner, name, when_recorded(run, getattr(owner, name)))
