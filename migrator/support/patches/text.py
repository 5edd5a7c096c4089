"""Tensors and dtypes as text."""

from __future__ import annotations

from ..backend import ON_PADDLE, Tensor, native, to_numpy
from ..backend.common.features import COMPUTES, uses
from ..core.dtypes import dtype_name
from ..core.printing import tensor_text
from .added_members import replace_for_migrated_code


def _format(input: Tensor, spec: str) -> str:
    return format(to_numpy(input).item() if input.ndim == 0 else tensor_text(input), spec)


def _parameter_text(parameter: Tensor) -> str:
    return f"Parameter containing:\n{tensor_text(parameter)}"


def patch_text() -> None:
    if uses("a text", "format"):
        replace_for_migrated_code(Tensor, "__format__", _format)
    for name in ("__repr__", "__str__"):
        replace_for_migrated_code(Tensor, name, tensor_text)
        if uses("a dtype"):
            replace_for_migrated_code(native.dtype, name, lambda dtype: f"torch.{dtype_name(dtype)}")
        if ON_PADDLE and (COMPUTES or uses("nn")):
            replace_for_migrated_code(native.base.framework.EagerParamBase, name, _parameter_text)
