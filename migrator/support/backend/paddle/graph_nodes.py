"""Paddle's switch for recording, and the nodes that it records."""

from __future__ import annotations

from typing import Any

import paddle

from ...unsafe.paddle_contexts import without_extra_reference
from ..common.registry import original
from ..framework import Tensor

switch_grad = paddle.base.core._set_has_grad


def node_key(node: Any) -> int:
    return node.node_ptr()


def node_of(tensor: Tensor) -> Any:
    """The node that takes a tensor's gradient. A leaf may have one too."""
    return without_extra_reference(original(Tensor, "grad_fn").__get__(tensor))
