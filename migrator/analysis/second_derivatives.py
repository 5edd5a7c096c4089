"""Most fused kernels have no second derivative, and the choice of kernel is made before the forward pass."""

from __future__ import annotations

import re

_WORDS = ("create_graph", "hessian(", "vp(", "vhp(", "jacfwd(", "jacrev(", "gradgradcheck(", "func.grad")
_USE = re.compile(
    r"""\bcreate_graph["']?\s*[=:](?!\s*False\b)"""
    r"|\b(?:hessian|v?hvp|vhp|jvp|jacfwd|jacrev|gradgradcheck|func\.grad\w*)\("
)


def differentiates_gradients(text: str) -> bool:
    # Looking for a plain word is many times faster than the pattern.
    return any(word in text for word in _WORDS) and _USE.search(text) is not None
