"""OneFlow's switch for recording, and the nodes that it records."""

from __future__ import annotations

import threading
from typing import Any

import oneflow as flow

from ..common.registry import original
from ..framework import Tensor

_grad_mode = threading.local()


def switch_grad(enabled: bool) -> None:
    # The mode lasts as long as its guard, and the old guard must be gone before the new one is made.
    _grad_mode.guard = None
    _grad_mode.guard = flow._oneflow_internal.autograd.AutoGradMode(enabled)


def node_key(node: Any) -> int:
    return id(node)  # the graph holds each node's Python object


def node_of(tensor: Tensor) -> Any:
    """The node that takes a tensor's gradient. A leaf has one once it has been used."""
    return original(Tensor, "grad_fn").__get__(tensor)
