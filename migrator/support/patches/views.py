"""Noting the views that the target makes, so that a later write reaches their gradients."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..backend import ON_PADDLE, Tensor, native, native_detach, shares_memory
from ..backend.common.aliases import ON_ARRAYS, VIEWS, apart_from, note_detached, note_view
from ..backend.common.features import WATCHES_GRADIENTS, WRITES_IN_PLACE
from ..backend.common.grad_modes import is_grad_enabled, needs_grad
from ..backend.common.registry import original, process_wide
from .installing import beneath_patches

_VIEW_MAKERS = """
    T as_strided broadcast_to chunk diagonal dsplit expand expand_as flatten hsplit mT matrix_transpose
    moveaxis movedim narrow permute ravel reshape reshape_as select slice split squeeze strided_slice
    swapaxes swapdims t tensor_split transpose unbind unflatten unfold unsqueeze view view_as vsplit
"""


def _put_on_memory_of(source: Tensor, expanded: Tensor) -> None:
    """Paddle's `expand` copies, so it would miss later writes. The result keeps its history."""
    if (
        isinstance(expanded, Tensor)
        and 0 not in expanded.shape
        and not expanded._is_shared_buffer_with(source)
    ):
        steps = [0 if size == 1 else step for size, step in zip(source.shape, source.strides)]
        steps = [0] * (expanded.ndim - source.ndim) + steps
        view = native._C_ops.as_strided(native_detach(source), expanded.shape, steps, source.offset)
        view._share_underline_tensor_to(expanded)


def _noting_views(make: Callable[..., Any], name: str) -> Callable[..., Any]:
    may_copy, may_be_source = name in ("flatten", "ravel", "reshape", "reshape_as"), name == "flatten"
    expands = name in ("broadcast_to", "expand", "expand_as")

    @functools.wraps(make)
    def make_and_note(*args: Any, **kwargs: Any) -> Any:
        result = make(*args, **kwargs)
        if WATCHES_GRADIENTS and args and isinstance(result, Tensor) and isinstance(args[0], Tensor):
            if may_be_source and result.shape == args[0].shape:
                return args[0]
            result = apart_from(result, result) if result is args[0] else result
        if ON_PADDLE and WRITES_IN_PLACE and expands and args and needs_grad(args[0]):
            _put_on_memory_of(args[0], result)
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
    process_wide("_migrate_patches")["follows views"] = True
    for name in _VIEW_MAKERS.split():
        for owner in (Tensor, native):
            own = original(owner, name)
            if own is not None:
                wrapped = _noting_views(own if callable(own) else own.__get__, name)
                setattr(owner, name, wrapped if callable(own) else property(wrapped))
    keep_name = functools.wraps(original(Tensor, "detach"))
    Tensor.detach = keep_name(lambda self: note_detached(native_detach(self), self))
