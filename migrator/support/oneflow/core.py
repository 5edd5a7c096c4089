"""The names by which the common code reaches OneFlow."""

from __future__ import annotations

import oneflow as flow

from ..linked import on_import

native = flow
Tensor = flow.Tensor
TARGET_NAME = "OneFlow"
TENSOR_TYPES = (flow.Tensor,)


@on_import
def _require_version() -> None:
    if tuple(int(part) for part in flow.__version__.split(".")[:2]) < (0, 9):
        raise ImportError(f"This code needs OneFlow 0.9 or newer, and {flow.__version__} is installed.")


def cast(tensor: flow.Tensor, dtype: flow.dtype) -> flow.Tensor:
    """Convert to a dtype; a tensor that has it already is returned itself."""
    return tensor if tensor.dtype == dtype else tensor.to(dtype)
