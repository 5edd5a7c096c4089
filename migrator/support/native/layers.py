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


class Rearrange(native.nn.Identity):
    """`einops.rearrange` as a layer."""

    def __init__(self, pattern: str, **axes_lengths: int) -> None:
        super().__init__()
        self.pattern, self.axes_lengths = pattern, axes_lengths

    def forward(self, input: Any) -> Any:
        import einops

        return einops.rearrange(input, self.pattern, **self.axes_lengths)
