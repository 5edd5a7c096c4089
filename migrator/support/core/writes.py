"""Writing into tensors, so that aliases see the values and the gradient sees the write."""

from __future__ import annotations

import math
from typing import Any, Callable

from ..backend import (
    ON_PADDLE,
    TENSOR_TYPES,
    Tensor,
    cast,
    moved,
    native,
    native_arange,
    native_full,
    native_select,
    native_setitem,
    overwrite,
    place_of,
    prepare_write,
    replace_history,
    settle,
    storage_layout,
)
from ..backend.common.aliases import VIEWS, is_alone
from ..backend.common.features import FOLLOWS_VIEWS, META, reaches, uses
from ..backend.common.grad_modes import is_grad_enabled, needs_grad
from ..backend.common.higher_derivatives import as_linear
from ..backend.common.meta import OnMeta, no_values
from ..backend.common.registry import optional, process_wide
from .dtypes import converted
from .scalars import as_element, as_number
from .view_charts import chart_if_crowded, charted_family


def assign(target: Tensor, value: Any, *, unrelated: bool = False) -> Tensor:
    """Write a tensor or number into `target`, with broadcasting, a cast and a right gradient.

    If the value is `unrelated` to the old contents, those get a gradient of zero, and not none.
    """
    if value is target:
        return target
    if META and (isinstance(target, OnMeta) or isinstance(value, OnMeta)):
        return target if isinstance(target, OnMeta) else no_values()
    if not isinstance(target, Tensor):  # traced: there is no memory to write to
        target[...] = value
        return native.jit.dy2static.Ld(target)  # the value that now stands for it
    value = as_element_tensor(value, target)
    if value.shape != target.shape:
        value = broadcast_for_write(value, list(target.shape))
    if 0 in target.shape:
        return target
    if not needs_grad(target, value):
        overwrite(target, value)
        settle(target, value)
    elif not FOLLOWS_VIEWS and target.is_leaf and not process_wide("_migrate_patches").get("follows views"):
        check_writable(target)
        overwrite(target, value.clone())
    else:
        optional(assign_in_graph, FOLLOWS_VIEWS or uses("inplace") or reaches("vision/"))(
            target, value, unrelated
        )
    return target


def assign_in_graph(target: Tensor, value: Tensor, unrelated: bool) -> None:
    if unrelated or not (value.requires_grad and is_alone(target) and replace_history(target, value)):
        record_write(target, lambda destination: overwrite(destination, value.clone()))


def as_element_tensor(value: Any, target: Tensor) -> Tensor:
    """A tensor or number, with the dtype and on the device of `target`."""
    device = place_of(target)
    if not isinstance(value, TENSOR_TYPES):
        return native_full([], as_element(as_number(value), target.dtype), target.dtype, device)
    return converted(moved(value, device), target.dtype)


def broadcast_for_write(value: Tensor, shape: list[int]) -> Tensor:
    """Expand a value to the shape of its destination, which never grows."""
    sizes = list(value.shape)
    if len(sizes) > len(shape) or any(have not in (1, want) for have, want in zip(sizes[::-1], shape[::-1])):
        raise RuntimeError(f"a value of shape {sizes} cannot be broadcast to the destination's shape {shape}")
    if sizes == shape or 0 in shape:
        return value
    return value.reshape([1] * (len(shape) - len(sizes)) + sizes).expand(shape)


def before_write(input: Tensor, *operands: Any) -> Tensor:
    """What an operator should read if its result is to be written into `input`.

    The backward pass may need the old values, so they are copied if it is being recorded.
    """
    return input.clone() if needs_grad(input, *operands) else input


def check_writable(root: Tensor) -> None:
    if root.requires_grad and root.is_leaf:
        raise RuntimeError(
            "a leaf Variable that requires grad, or a view of it, is used in an in-place operation"
        )


def record_write(target: Tensor, write: Callable[[Tensor], None], key: Any = None) -> None:
    """Apply a write that the gradient must see, and tell the base and the other views about it.

    It changes only `target[key]`, if a key is given.
    """
    reached = charted_family(target, key) if VIEWS.charts else None
    family = reached or VIEWS.of(target)
    root = target if family is None else family[0]
    check_writable(root)
    written = None
    if target is not root:
        written = target.clone()
        write(written)
    prepare_write(family or [root], reached is None)
    if written is None:
        write(root)
    else:
        elements = with_rows(root.reshape([-1]), _positions(target, root), written.reshape([-1]))
        overwrite(root, elements.reshape(root.shape))
    if family is not None and len(family) > 1:
        chart_if_crowded(family)
        elements = root.clone().reshape([-1])
        for view in family[1:]:
            if 0 not in view.shape:
                overwrite(view, native_select(elements, 0, _positions(view, root)).reshape(view.shape))


def storage_positions(shape: Any, strides: Any, offset: int, device: Any) -> Tensor:
    """The place in memory of each element of a strided layout, in row-major order."""
    positions = native_full([1], offset, native.int64, device)
    for size, stride in zip(shape, strides):
        steps = native_arange(0, size, 1, device) if size else native_full([0], 0, native.int64, device)
        positions = (positions.unsqueeze(1) + steps * stride).reshape([-1])
    return positions


def _positions(view: Tensor, root: Tensor) -> Tensor:
    """For each element of a view, its index in the flattened root."""
    (strides, offset), (root_strides, root_offset) = storage_layout(view), storage_layout(root)
    positions = storage_positions(view.shape, strides, offset - root_offset, place_of(root))
    if root.is_contiguous():
        return positions
    extent = 1 + sum((size - 1) * stride for size, stride in zip(root.shape, root_strides))
    indices = native_full([extent], 0, native.int64, place_of(root))
    places = storage_positions(root.shape, root_strides, 0, place_of(root))
    native_setitem(indices, places, native_arange(0, math.prod(root.shape), 1, place_of(root)))
    return native.index_select(indices, 0, positions)


def fill_out(out: Any, result: Any) -> Any:
    """Write a result, or each of several, into the `out=` argument, which is resized if need be."""
    if not isinstance(out, TENSOR_TYPES):
        filled = [fill_out(part, value) for part, value in zip(out, result)]
        return type(result)(*filled) if hasattr(result, "_fields") else tuple(filled)
    if out.shape == result.shape:
        return assign(out, result)
    if is_grad_enabled() and result.requires_grad:
        raise RuntimeError("functions with out=... arguments don't support automatic differentiation")
    out.data = as_element_tensor(result, out).clone()
    return out


def with_rows(base: Tensor, positions: Tensor, rows: Tensor) -> Tensor:
    """A copy with other rows. Unless they are float32, Paddle's assignment gives them a wrong gradient."""
    if ON_PADDLE and rows.dtype is not native.float32 and rows.requires_grad:
        wide = native.float32 if rows.element_size() < 4 else rows.dtype
        return cast(as_linear(native.index_put, cast(base, wide), (positions,), cast(rows, wide)), base.dtype)
    written = base.clone()
    native_setitem(written, positions, rows)
    return written
