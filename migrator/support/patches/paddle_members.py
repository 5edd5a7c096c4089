"""Members that Paddle's tensors have, with another meaning."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any

from ..backend import TENSOR_TYPES, Size, Tensor, native
from ..backend.common.callers import called_from_migrated_code, called_from_port
from ..backend.common.registry import SUPPORT_MODULE, original
from ..core.tensor_members import tensor_size


def _patch_shape() -> None:
    """`shape` is a tuple."""
    own = original(Tensor, "shape").__get__

    def shape(self: Tensor) -> Any:
        return Size(own(self)) if called_from_migrated_code() else own(self)

    Tensor.shape = property(shape)


def _patch_size() -> None:
    """`size` is a method that gives a tuple. Paddle's is the number of elements, which can be called."""
    for owner in TENSOR_TYPES:

        def size(self: Tensor, own: Any = original(owner, "size").__get__) -> Any:  # noqa: B008
            return functools.partial(tensor_size, self) if called_from_migrated_code() else own(self)

        owner.size = property(size)


def patch_contiguous() -> None:
    """Paddle's `contiguous` moves the view itself to new memory, which cuts it off from its base."""
    own = original(Tensor, "contiguous")

    def contiguous(self: Tensor) -> Tensor:
        if self.is_contiguous():
            return self
        ours = called_from_port()
        return own(self.clone() if ours else self)

    Tensor.contiguous = contiguous


def trace_support_code_as_it_is() -> None:
    """`paddle.jit` rewrites the source of whatever it calls. The support code must be traced unchanged."""
    for name, module in list(sys.modules.items()):
        if name == SUPPORT_MODULE or name.startswith(f"{SUPPORT_MODULE}."):
            stand_in = types.ModuleType(name)  # Paddle would search all that the real module imports
            stand_in.__file__ = module.__file__
            native.jit.ignore_module([stand_in])
