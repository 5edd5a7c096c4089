"""Paddle's switch for recording, and the nodes that it records."""

from __future__ import annotations

from typing import Any

import paddle

switch_grad = paddle.base.core._set_has_grad


def node_key(node: Any) -> int:
    return node.node_ptr()
