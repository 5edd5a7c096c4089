"""Paddle's mixed precision."""

from __future__ import annotations

from typing import Any

import paddle


def native_autocast(enabled: bool, dtype: Any) -> Any:
    return paddle.amp.auto_cast(
        enabled, level="O1", dtype="bfloat16" if dtype == paddle.bfloat16 else "float16"
    )
