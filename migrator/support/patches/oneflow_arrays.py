"""OneFlow runs an operator after the call has returned, by when an array may hold other values."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, Callable

from ..backend import ON_ONEFLOW, Tensor, native
from ..backend.common.aliases import ON_ARRAYS
from ..backend.common.callers import called_from_migrated_code
from ..backend.common.features import uses
from ..backend.common.registry import original
from .installing import beneath_patches

if ON_ONEFLOW:
    from ..backend.oneflow.primitives import finish_pending_work


# These read no elements, or wait by themselves.
_NEVER_LATE = """
    as_strided detach dim element_size from_numpy is_contiguous is_floating_point is_grad_enabled item narrow
    ndimension nelement numel numpy permute size squeeze storage_offset stride t tolist transpose unsqueeze
    view
"""


def _waiting(function: Callable[..., Any]) -> Callable[..., Any]:
    on_arrays = ON_ARRAYS.by_member

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if on_arrays:
            for operand in (*args, *kwargs.values()):
                if id(operand) in on_arrays or (
                    type(operand) in (list, tuple) and not on_arrays.keys().isdisjoint(map(id, operand))
                ):
                    finish_pending_work()
                    break
        return result

    return call


@beneath_patches
def wait_for_arrays() -> None:
    """Make each function of the target finish before it returns, if an operand lies on an array's memory."""
    wrapped, skipped = functools.cache(_waiting), _NEVER_LATE.split()
    for owner in (native, native._C, native.nn.functional, native.linalg, Tensor):
        for name, member in list(vars(owner).items()):
            kernel = inspect.unwrap(member) if inspect.isfunction(member) else member  # another patch's
            is_compiled = isinstance(kernel, (types.BuiltinFunctionType, types.MethodDescriptorType))
            if is_compiled and name not in skipped and not name.startswith("_"):
                setattr(owner, name, wrapped(member))
    if uses("a kept array"):
        own = original(Tensor, "numpy")

        def numpy(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
            array = own(tensor, *args, **kwargs)
            if called_from_migrated_code() and id(tensor) not in ON_ARRAYS.by_member:
                ON_ARRAYS.add(tensor, array)
            return array

        Tensor.numpy = numpy
