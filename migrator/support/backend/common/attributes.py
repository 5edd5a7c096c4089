"""Readers of tensor attributes."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..framework import TENSOR_TYPES, Tensor


def attribute(name: str) -> Callable[[Callable[[Tensor], Any]], Callable[[Any], Any]]:
    """Make the reader of a tensor attribute safe on other objects."""

    def decorate(read: Callable[[Tensor], Any]) -> Callable[[Any], Any]:
        @functools.wraps(read)
        def get(value: Any) -> Any:
            return read(value) if isinstance(value, TENSOR_TYPES) else getattr(value, name)

        return get

    return decorate
