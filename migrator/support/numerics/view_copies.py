"""The forms of the view operators that copy."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Tensor
from ..backend.common.sizes import as_contiguous
from ..core.dispatch import op_named
from ..operators.diagonals import as_strided, diagonal, tensor_unfold
from ..operators.joining import narrow, select, split, split_with_sizes, unbind
from ..operators.rounding import positive
from ..operators.shapes import expand, permute, squeeze, t, transpose, unsqueeze, view
from .complex_numbers import view_as_complex, view_as_real


def _copying(name: str, make_view: Callable[..., Any]) -> Callable[..., Any]:
    """A view operator whose result shares no memory with its input."""

    def copy(input: Tensor, *args: Any, **kwargs: Any) -> Any:
        result = make_view(input, *args, **kwargs)
        if isinstance(result, tuple):
            return tuple(as_contiguous(part.clone()) for part in result)
        return as_contiguous(result.clone())

    return op_named(name)(copy)


alias_copy = _copying("alias_copy", positive)
unfold_copy = _copying("unfold_copy", tensor_unfold)
as_strided_copy = _copying("as_strided_copy", as_strided)
diagonal_copy = _copying("diagonal_copy", diagonal)
expand_copy = _copying("expand_copy", expand)
narrow_copy = _copying("narrow_copy", narrow)
permute_copy = _copying("permute_copy", permute)
select_copy = _copying("select_copy", select)
split_copy = _copying("split_copy", split)
split_with_sizes_copy = _copying("split_with_sizes_copy", split_with_sizes)
squeeze_copy = _copying("squeeze_copy", squeeze)
t_copy = _copying("t_copy", t)
transpose_copy = _copying("transpose_copy", transpose)
unbind_copy = _copying("unbind_copy", unbind)
unsqueeze_copy = _copying("unsqueeze_copy", unsqueeze)
view_copy = _copying("view_copy", view)
view_as_complex_copy = _copying("view_as_complex_copy", view_as_complex)
view_as_real_copy = _copying("view_as_real_copy", view_as_real)
