"""What a port on an accelerator must give up to be compared with the original."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable


def expose_attention_dropout(support: Any) -> None:
    """A fused kernel draws by itself, so attention with dropout takes the composed form, which is shared."""
    real = vars(support).get("fused_attention")

    def attention(query: Any, key: Any, value: Any, bias: Any, dropout: float, causal: bool) -> Any:
        return None if dropout else real(query, key, value, bias, dropout, causal)

    if real:
        support.fused_attention = attention


def keep_full_precision(support: Any, used: Callable[[], None]) -> None:
    """An original on the CPU has neither CUDA's mixed precision nor its loss scaling."""
    for name in ("autocast", "GradScaler"):
        cls = vars(support).get(name)
        if isinstance(cls, type) and not hasattr(cls.__init__, "__wrapped__"):  # type: ignore[misc]
            cls.__init__ = _disabled_on_accelerator(cls.__init__, used)  # type: ignore[misc]


def _disabled_on_accelerator(construct: Callable[..., None], used: Callable[[], None]) -> Callable[..., None]:
    signature = inspect.signature(construct)

    @functools.wraps(construct)
    def disabled(*args: Any, **kwargs: Any) -> None:
        bound = signature.bind(*args, **kwargs)
        given = bound.arguments
        if given.get("enabled", True) and "cpu" not in (given.get("device"), given.get("device_type")):
            given["enabled"] = False
            used()
        construct(*bound.args, **bound.kwargs)

    return disabled
