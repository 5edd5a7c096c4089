"""The text of a tensor."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..backend import Tensor, native, on_accelerator, place_index, place_of, to_numpy
from ..backend.common.accelerator import Accelerator


class _PrintOptions:
    precision, threshold, edgeitems, linewidth = 4, 1000, 3, 80
    sci_mode: bool | None = None


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Sets how migrated code prints tensors."""
    profiles = {"default": (4, 1000, 3, 80), "short": (2, 1000, 2, 80), "full": (4, float("inf"), 3, 80)}
    names = ("precision", "threshold", "edgeitems", "linewidth")
    for values in (profiles.get(profile or "", ()), (precision, threshold, edgeitems, linewidth)):
        for name, value in zip(names, values):
            if value is not None:
                setattr(_PrintOptions, name, value)
    _PrintOptions.sci_mode = sci_mode


def _element_format(shown: np.ndarray) -> Callable[[Any], str]:
    """All elements get one notation and one width."""
    if shown.dtype.kind in "biu":
        width = max(len(str(value)) for value in shown)
        return lambda value: str(value).rjust(width)
    telling = shown[np.isfinite(shown) & (shown != 0)]
    sizes = np.abs(telling).astype("float64")
    whole = bool((sizes == np.ceil(sizes)).all())
    scientific = _PrintOptions.sci_mode
    if scientific is None:
        scientific = sizes.size > 0 and (sizes.max() > min(1000 * sizes.min(), 1e8) or sizes.min() < 1e-4)
    spec = "#.0f" if whole and not scientific else f".{_PrintOptions.precision}{'e' if scientific else 'f'}"
    width = max((len(format(value, spec)) for value in telling), default=1)
    return lambda value: format(value, spec).rjust(width)


def tensor_text(input: Tensor) -> str:
    """PyTorch's `tensor([...])`, without the name of the gradient function."""
    values, notes = to_numpy(input), []
    summarised = values.size > _PrintOptions.threshold
    if on_accelerator(input):
        notes.append(f"device='{Accelerator.name}:{place_index(place_of(input))}'")
    if values.size == 0 and values.ndim != 1:
        notes.append(f"size={values.shape}")
    name, default = (str(dtype).rpartition(".")[2] for dtype in (input.dtype, native.get_default_dtype()))
    if name not in (default, "complex64") and not (values.size and name in ("int64", "bool")):
        notes.append(f"dtype=torch.{name}")
    if input.requires_grad:
        notes.append("requires_grad=True")
    if values.size == 0:
        return f"tensor({', '.join(['[]', *notes])})"
    shown, edge = values, _PrintOptions.edgeitems
    for axis, size in enumerate(values.shape):
        if summarised and size > 2 * edge:
            shown = shown.take([*range(edge), *range(-edge, 0)], axis)
    body = np.array2string(
        values,
        max_line_width=_PrintOptions.linewidth,
        separator=", ",
        prefix="tensor(",
        formatter={"all": _element_format(shown.ravel())},
        threshold=0 if summarised else values.size,
        edgeitems=edge,
    )
    return f"tensor({', '.join([body.replace(', ..., ', ',  ..., '), *notes])})"
