"""OneFlow's arithmetic operators and comparisons."""

from __future__ import annotations

from typing import Any

from ..common.registry import original


def native_arithmetic(owner: Any, name: str) -> Any:
    """OneFlow's operators have derivatives of any order."""
    return original(owner, name)


def native_comparison(owner: Any, name: str) -> Any:
    """The target's own operator for operands of one dtype."""
    return original(owner, f"__{name}__")
