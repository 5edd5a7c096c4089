"""Noting the views that the target makes, so that a later write reaches their gradients."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..backend import Tensor, native, native_detach, shares_memory
from ..backend.common.aliases import ON_ARRAYS, VIEWS, note_detached, note_view
from ..backend.common.grad_modes import is_grad_enabled
from ..backend.common.registry import original
from .installing import beneath_patches

_VIEW_MAKERS = """
    T as_strided broadcast_to chunk diagonal dsplit expand expand_as flatten hsplit mT matrix_transpose
    moveaxis movedim narrow permute ravel reshape reshape_as select slice split squeeze strided_slice
    swapaxes swapdims t tensor_split transpose unbind unflatten unfold unsqueeze view view_as vsplit
"""


def _noting_views(make: Callable[..., Any], may_copy: bool) -> Callable[..., Any]:
    @functools.wraps(make)
    def make_and_note(*args: Any, **kwargs: Any) -> Any:
        result = make(*args, **kwargs)
        if is_grad_enabled() or ON_ARRAYS.by_member:
            source = args[0] if args else kwargs.get("x", kwargs.get("input"))
            if isinstance(source, Tensor):
                for view in result if isinstance(result, (list, tuple)) else (result,):
                    if id(view) not in VIEWS.by_member and shares_memory(view, source, may_copy):
                        note_view(view, source)
        return result

    return make_and_note


@beneath_patches
def track_views() -> None:
    """Wrap whatever makes a view. Results stay as they are."""
    for name in _VIEW_MAKERS.split():
        for owner in (Tensor, native):
            own = original(owner, name)
            may_copy = name in ("flatten", "ravel", "reshape", "reshape_as")
            if own is not None:
                wrapped = _noting_views(own if callable(own) else own.__get__, may_copy)
                setattr(owner, name, wrapped if callable(own) else property(wrapped))
    keep_name = functools.wraps(original(Tensor, "detach"))
    Tensor.detach = keep_name(lambda self: note_detached(native_detach(self), self))
