"""Read from a built module which inputs it is likely to take."""

from __future__ import annotations

import re
from typing import Any

from .vocabulary import IDS, IMAGE, SIGNAL, TOKENS, VECTORS, VIDEO, role, snake

# Batch, tokens, features, channels, height, width, frames, heads, a head's features, classes, vocabulary,
# and the layers and features of a recurrent state.
PLAIN_SIZES = {
    "B": 2,
    "N": 6,
    "D": 32,
    "C": 3,
    "H": 8,
    "W": 12,
    "T": 4,
    "A": 4,
    "E": 8,
    "K": 7,
    "V": 5,
    "L": 1,
    "S": 32,
}
_BY_DIMENSIONS = {"1d": SIGNAL, "2d": IMAGE, "3d": VIDEO}
_WIDTH_ATTRIBUTES = ("in_channels", "in_features", "num_features", "num_channels", "input_size", "embed_dim")


def _width(layer: Any) -> int | None:
    shape = getattr(layer, "normalized_shape", None)
    widths = [shape[-1] if isinstance(shape, tuple) and shape else None]
    widths += [getattr(layer, name, None) for name in _WIDTH_ATTRIBUTES]
    return next((width for width in widths if isinstance(width, int) and width > 0), None)


def read_sizes(module: Any, settings: dict[str, Any]) -> tuple[dict[str, int], list[Any]]:
    """Infer the size of each axis letter, and the likeliest kinds of input, from a module's layers.

    `settings` are the arguments that built the module.
    """
    sizes: dict[str, int] = {}
    usual: list[Any] = []
    layers = list(module.modules())
    convolutions = [layer for layer in layers if "Conv" in type(layer).__name__ and _width(layer)]
    for layer in layers:
        name, width = type(layer).__name__, _width(layer)
        spatial = _BY_DIMENSIONS.get(next(iter(re.findall(r"[123]d", name)), ""))
        if hasattr(layer, "num_embeddings"):
            usual.append(IDS)
            sizes.setdefault("V", min(layer.num_embeddings, 50))
        elif spatial:
            usual += [spatial, VECTORS] if "Norm1d" in name else [spatial]
        elif width:
            usual += [TOKENS, VECTORS]
        if width and (spatial or not list(layer.children())):
            sizes.setdefault("C" if spatial or "GroupNorm" in name else "D", width)
        if isinstance(getattr(layer, "hidden_size", None), int):
            sizes.setdefault("S", layer.hidden_size)
            sizes.setdefault("L", getattr(layer, "num_layers", 1) * (1 + getattr(layer, "bidirectional", 0)))
    for name, value in settings.items():
        _from_setting(sizes, name, value)
    if "H" in sizes:
        usual.insert(0, VIDEO if "T" in sizes else IMAGE)
    elif len(convolutions) > 6:
        sizes["H"], sizes["W"] = 32, 64
    if "C" in sizes or "D" in sizes:
        sizes.setdefault("D", sizes.get("C", 0))
        sizes.setdefault("C", 3 if "H" in sizes and not convolutions else sizes["D"])
    for level, layer in enumerate(convolutions[:5]):
        sizes.setdefault(f"C{level}", _width(layer) or 3)
    return {**PLAIN_SIZES, **sizes}, list(dict.fromkeys(usual))


def _from_setting(sizes: dict[str, int], name: str, value: Any) -> None:
    kind, word = role(name)[0], snake(name)
    numbers = list(value) if isinstance(value, (list, tuple)) else [value]
    if not numbers or not all(type(number) is int and number > 0 for number in numbers):
        return
    if kind in ("image", "shape") and (len(numbers) > 1 or word != "_input_size_"):
        sizes.setdefault("H", numbers[-2:][0])
        sizes.setdefault("W", numbers[-1])
        if len(numbers) == 3:
            sizes.setdefault("C", numbers[0])
    elif kind == "width" and len(numbers) > 1:
        sizes.update((f"C{level}", number) for level, number in enumerate(numbers) if "in" in word)
    elif kind == "width" and "head" in word:
        sizes.setdefault("E", numbers[0])
    elif kind == "width" and not re.search("out|hid|mlp", word):
        sizes.setdefault("C" if re.search("chan|_ch|planes|num_features", word) else "D", numbers[0])
    elif kind == "length" and "max" not in word and numbers[0] <= 512:
        sizes.setdefault("N", numbers[0])
    elif kind in ("heads", "frames", "classes"):
        sizes.setdefault({"heads": "A", "frames": "T", "classes": "K"}[kind], numbers[0])
