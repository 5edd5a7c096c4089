"""Patches for the most frequent tensor methods, so that their many sites can stay as they are."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import TENSOR_TYPES, Tensor
from ..backend.common.callers import called_from_migrated_code


def _traced_method(own: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """A failed attempt would leave operators in the program, so migrated callers get `function` at once."""

    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return (function if called_from_migrated_code() else own)(self, *args, **kwargs)

    return method


def rescuing(
    name: str, function: Callable[..., Any], misfit: Callable[..., bool] | None = None
) -> Callable[[], None]:
    """Prepare a patch that gives migrated callers `function` where the native method raises.

    `misfit(tensor, args, kwargs)` names the calls that the native method gets wrong or crashes on.
    Other callers always get the native method and its errors.
    """

    def install() -> None:
        original = getattr(Tensor, name)

        def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
            if misfit is None or not misfit(self, args, kwargs) or not called_from_migrated_code():
                try:
                    return original(self, *args, **kwargs)
                except Exception:
                    if not called_from_migrated_code():
                        raise
            return function(self, *args, **kwargs)

        method.__name__ = name
        setattr(Tensor, name, method)
        for traced in TENSOR_TYPES[1:]:
            setattr(traced, name, _traced_method(getattr(traced, name, function), function))

    return install
