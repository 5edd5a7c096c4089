"""OneFlow's mixed precision."""

from __future__ import annotations

from typing import Any

import oneflow as flow


def native_autocast(enabled: bool, dtype: Any) -> Any:
    return flow.autocast("cuda", dtype if enabled else None, enabled)
