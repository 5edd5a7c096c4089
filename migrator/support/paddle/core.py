"""The names by which the common code reaches Paddle."""

from __future__ import annotations

import paddle

from ..linked import on_import

native = paddle
Tensor = paddle.Tensor
TARGET_NAME = "Paddle"

# `paddle.jit` traces with `Value` in place of `Tensor`.
TENSOR_TYPES = (paddle.Tensor, paddle.pir.Value)


@on_import
def _require_version() -> None:
    version = tuple(int(part) for part in paddle.__version__.split(".")[:2])
    if (0, 0) < version < (3, 3):  # builds from source call themselves 0.0.0
        raise ImportError(f"This code needs Paddle 3.3 or newer, and {paddle.__version__} is installed.")


def cast(tensor: paddle.Tensor, dtype: paddle.dtype) -> paddle.Tensor:
    """Convert to a dtype; a tensor that has it already is returned itself."""
    return tensor if tensor.dtype == dtype else tensor.astype(dtype)
