"""Layers and batches that need the same help on both targets."""

from __future__ import annotations

from typing import Any

from ..backend.framework import native


class Dropout(native.nn.Dropout):
    """Dropout as a product with a mask, since the kernel has no second derivative."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p)

    def forward(self, input: Any) -> Any:
        return input * native.nn.Dropout.forward(self, native.ones_like(input)) if self.training else input


def interpolate(input: Any, size: Any, *, mode: str, align_corners: bool | None = None) -> Any:
    """Bilinear, to a size. The targets sample an axis of one entry at its start, and not in its middle."""
    counts = [int(each) for each in (size if hasattr(size, "__len__") else (size, size))]
    if 1 in counts and not align_corners:  # the middle of three is where the one would be
        tripled = interpolate(input, [3 if count == 1 else count for count in counts], mode=mode)
        rows, columns = (slice(1, 2) if count == 1 else slice(None) for count in counts)
        return tripled[:, :, rows, columns].clone()
    return native.nn.functional.interpolate(input, counts, mode=mode, align_corners=bool(align_corners))


def pad_sequence(sequences: Any, batch_first: bool = False, padding_value: float = 0.0) -> Any:
    """Stack tensors of different lengths. The result has their dtype, and passes gradients on."""
    longest, rows = max(len(each) for each in sequences), []
    for each in sequences:
        missing = longest - len(each)
        filler = (each.new_zeros([missing or 1, *each.shape[1:]]) + padding_value).to(each.dtype)
        rows.append(native.concat([each, filler]) if missing else each.clone())
    return native.stack(rows, 0 if batch_first else 1)


class Rearrange(native.nn.Identity):
    """`einops.rearrange` as a layer."""

    def __init__(self, pattern: str, **axes_lengths: int) -> None:
        super().__init__()
        self.pattern, self.axes_lengths = pattern, axes_lengths

    def forward(self, input: Any) -> Any:
        import einops

        return einops.rearrange(input, self.pattern, **self.axes_lengths)
