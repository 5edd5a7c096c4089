"""Layers that need the same help on both targets."""

from __future__ import annotations

from typing import Any

from ..backend.framework import native


class Dropout(native.nn.Dropout):
    """Dropout as a product with a mask, since the kernel has no second derivative."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p)

    def forward(self, input: Any) -> Any:
        return input * native.nn.Dropout.forward(self, native.ones_like(input)) if self.training else input
