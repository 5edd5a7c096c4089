"""The kinds of value that a trial can choose for a parameter, besides plain ones."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...worker.draws import generator
from ...worker.values import Ref, TensorValue


@dataclass(frozen=True)
class Fill:
    """A tensor. An axis is a number, or a letter that stands for one size in all tensors of a call."""

    axes: tuple[Any, ...]
    kind: str = "normal"
    array: bool = False  # a NumPy array instead


@dataclass(frozen=True)
class Size:
    """A choice of the size that an axis letter, such as `C`, has in this trial."""

    letter: str


@dataclass(frozen=True)
class Config:
    """An object whose options are chosen as they are read."""


@dataclass(frozen=True)
class Nested:
    """An instance of a class of the tree, whose own arguments are chosen too."""

    maker: Ref


@dataclass(frozen=True)
class Default:
    """Leave the parameter out."""


@functools.lru_cache(maxsize=32)
def fill(kind: str, shape: tuple[int, ...], limit: int, name: Any) -> TensorValue:
    """Make a tensor of the given kind and shape. `limit` bounds indices and lengths."""
    source = generator("input", name, shape)
    normal = np.asarray(source.standard_normal(shape))
    unit = np.asarray(source.uniform(0.05, 0.95, shape))
    if kind in ("ids", "labels"):
        return TensorValue(np.asarray(source.randint(0, max(limit, 1), shape), np.int64), "int64")
    if kind == "lengths":  # in falling order, as packing wants them
        lengths = np.maximum(limit - np.arange(normal.size), 1)
        return TensorValue(lengths.reshape(shape).astype(np.int64), "int64")
    if kind in ("mask", "holes", "binary"):
        kept = np.asarray(unit < 0.65)
        if kept.ndim and kept.shape[-1] > 1 and kept.size:
            kept[..., 0] = True  # no row is empty, and none is full
            kept[..., -1] = False
        mask = ~kept if kind == "holes" else kept
        return (
            TensorValue(mask.astype(np.float32), "float32") if kind == "binary" else TensorValue(mask, "bool")
        )
    if kind == "boxes" and shape[-1:] == (4,):
        unit[..., 2:] += unit[..., :2]
    if kind == "distribution" and shape:
        unit /= unit.sum(-1, keepdims=True)
    return TensorValue((normal if kind == "normal" else unit).astype(np.float32), "float32")
