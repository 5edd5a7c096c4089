"""OneFlow's matrix kernels."""

from __future__ import annotations

from typing import Any


def device_kernel(name: str, *arguments: Any) -> Any:
    """Run the target's own kernel, or give None. OneFlow has only an `inv` that can abort."""
    return None
