"""Most fused kernels have no second derivative, and the choice of kernel is made before the forward pass."""

from __future__ import annotations

import re

from migrator.targets import TARGETS

_WORDS = ("create_graph", "hessian(", "vp(", "vhp(", "jacfwd(", "jacrev(", "gradgradcheck(", "func.grad")
_USE = re.compile(
    r"""\bcreate_graph["']?\s*[=:](?!\s*False\b)"""
    r"|\b(?:hessian|v?hvp|vhp|jvp|jacfwd|jacrev|gradgradcheck|func\.grad\w*)\("
)
# Paddle refuses this call when the flag is set, so it gives no reason to slow the others down.
_PLAIN_BACKWARD = re.compile(r"\.backward\(create_graph=\w+\)")


def differentiates_gradients(text: str, target: str | None = None) -> bool:
    if not any(word in text for word in _WORDS):  # many times faster than the pattern
        return False
    if target and not TARGETS[target].backward_creates_graph:
        text = _PLAIN_BACKWARD.sub("", text)
    return _USE.search(text) is not None
