"""Changing the shape of a result in the graph, which OneFlow cannot do in place."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Tensor
from ..backend.common.aliases import DETACHED, ON_ARRAYS, VIEWS
from ..unsafe.references import holders
from .diagonals import as_strided
from .shapes import squeeze, swapaxes, t, transpose, unsqueeze

_OUT_OF_PLACE: dict[str, Callable[..., Any]] = {
    "as_strided_": as_strided,
    "squeeze_": squeeze,
    "swapaxes_": swapaxes,
    "swapdims_": transpose,
    "t_": t,
    "transpose_": transpose,
    "unsqueeze_": unsqueeze,
}


_HOLDERS_OF_TEMPORARY = 2  # the parameter, and the caller's stack on the Pythons that OneFlow runs on


def _needs_view(tensor: Tensor) -> bool:
    """In place, a result in the graph is refused, and a view with an offset would lose its base."""
    return not tensor.is_leaf or (
        tensor.is_eager and not tensor.requires_grad and tensor.storage_offset() > 0
    )


def _shape_changer(names: int) -> Callable[..., Any]:
    """For a receiver that is held by this many `names`, which the caller assigns or never reads again."""

    def change_shape(change: Callable[..., Any], input: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A result in the graph cannot change its shape, so a view replaces it if nothing else holds it."""
        if isinstance(input, Tensor) and _needs_view(input):
            in_tables = [id(input) in table.by_member for table in (VIEWS, DETACHED, ON_ARRAYS)].count(True)
            if holders(input) <= _HOLDERS_OF_TEMPORARY + names + in_tables:
                return _OUT_OF_PLACE[change.__name__](input, *args, **kwargs)
        result = change(input, *args, **kwargs)
        return input if result is None else result  # another object's method may return nothing

    return change_shape


on_temporary = _shape_changer(0)
on_unshared = _shape_changer(1)
