"""The target that this process uses, and its tensor class."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import re
import sys
from typing import Any


def _chosen_target() -> str:
    """The target that is imported already, or else the one that is installed. In a port it is fixed."""
    targets = ("paddle", "oneflow")
    imported = (name for name in targets if name in sys.modules)
    installed = (name for name in targets if importlib.util.find_spec(name))
    return next(itertools.chain(imported, installed), "paddle")


native: Any = importlib.import_module(_chosen_target())
ON_PADDLE = native.__name__ == "paddle"
ON_ONEFLOW = not ON_PADDLE
TARGET_NAME = "Paddle" if ON_PADDLE else "OneFlow"
Tensor = native.Tensor


def _supported_version() -> tuple[int, ...]:
    """The target's release. An older one is refused here, before anything else can fail on it."""
    version = tuple(map(int, re.findall(r"\d+", native.__version__)[:3]))
    oldest = "3.3.1" if ON_PADDLE else "0.9.0"
    if (0, 0, 0) < version < tuple(map(int, oldest.split("."))):  # builds from source call themselves 0.0.0
        raise ImportError(f"This code needs {TARGET_NAME} {oldest}, and {native.__version__} is installed.")
    return version


TARGET_VERSION = _supported_version()
# `paddle.jit` traces with `Value` in place of `Tensor`.
TENSOR_TYPES: tuple[Any, ...] = (Tensor, native.pir.Value) if ON_PADDLE else (Tensor,)


def cast(tensor: Tensor, dtype: Any) -> Tensor:
    """Convert to a dtype; a tensor that has it already is returned itself."""
    if tensor.dtype == dtype:
        return tensor
    return tensor.astype(dtype) if ON_PADDLE else tensor.to(dtype)
