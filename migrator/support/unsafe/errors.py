"""Stopping where the target cannot give PyTorch's result."""

from __future__ import annotations

from typing import NoReturn


def refuse(reason: str) -> NoReturn:
    """Stop where the target cannot give PyTorch's result."""
    raise NotImplementedError(f"TODO(migrate): M102 {reason}")
