"""Python's operators and subscripts with PyTorch's meaning, for sites where the target's own may differ."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ..backend.framework import native

_FUNCTION_NAMES = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow"},
    **{"&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift", "@": "matmul"},
    **{"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
}
_VIEW_STEPS = ("view", "slice", "transpose", "squeeze", "reshape", "flatten", "strided", "diagonal", "unbind")


def require(holds: Any, what: str) -> None:
    """Stop where a thin helper would otherwise give another result than PyTorch."""
    if not holds:
        raise NotImplementedError(
            f"TODO(migrate): M102 {what}; run `migrate --native` with a command that reaches this line"
        )


def tensor_attribute(value: Any, name: str, read: Any) -> Any:
    """An attribute that the target's tensors lack. Any other object gives its own."""
    return read(value) if isinstance(value, native.Tensor) else getattr(value, name)


def home_of(tensor: Any) -> Any:
    """The device, as the target's own functions take it."""
    return tensor.place if native.__name__ == "paddle" else tensor.device


def plain_index(key: Any) -> Any:
    """An index into a list or a container of layers, which may come as a tensor."""
    return key.item() if isinstance(key, native.Tensor) else key


def _dtype_level(value: Any) -> tuple[int, int]:
    """The category (bool, integer, float or complex) and the width of a tensor or a number."""
    if not isinstance(value, native.Tensor):
        return [isinstance(value, kind) for kind in (bool, int, float, complex)].index(True), 0
    name = str(value.dtype).rpartition(".")[2].lower()
    category = 0 if name == "bool" else 1 if "int" in name else 2 if "float" in name else 3
    return category, int("".join(filter(str.isdigit, name)) or 1)


def _common_dtype(left: Any, right: Any) -> Any:
    """The highest category wins. Within it, tensors with axes come before those without, then numbers."""

    def weight(value: Any) -> tuple[int, int, int]:
        category, width = _dtype_level(value)
        return category, 1 + bool(value.ndim) if isinstance(value, native.Tensor) else 0, width

    winner = left if weight(left) >= weight(right) else right
    if isinstance(winner, native.Tensor):
        return winner.dtype
    return native.float32 if isinstance(winner, float) else native.int64


def operate(left: Any, symbol: str, right: Any, *, keep_old: bool = False) -> Any:
    """A binary or augmented operator with PyTorch's type promotion, rounding and writes in place.

    With `keep_old` a result in the graph moves to new memory, as Paddle's backward pass may read the old.
    """
    is_augmented = symbol not in _FUNCTION_NAMES
    name = _FUNCTION_NAMES[symbol[:-1] if is_augmented else symbol]
    operands = (native.Tensor, int, float, np.number, np.bool_, np.ndarray)
    tensor = left if isinstance(left, native.Tensor) else right
    if not (isinstance(tensor, native.Tensor) and isinstance(left, operands) and isinstance(right, operands)):
        is_wrapper = hasattr(right, "__torch_function__") and hasattr(right, f"__r{name}__")
        if isinstance(left, native.Tensor) and is_wrapper:
            return getattr(right, f"__r{name}__")(left)  # the targets raise before Python would ask it
        return getattr(operator, f"__{'i' * is_augmented}{name}__")(left, right)
    if is_augmented and tensor is left:
        # The backward pass may need the old values.
        old = left.clone() if name not in ("add", "sub") and native.is_grad_enabled() else left
        new = operate(old, symbol[:-1], right).to(left.dtype)
        on_paddle = native.__name__ == "paddle"
        if on_paddle and keep_old and new.requires_grad and not left.is_leaf:
            left._inplace_assign(new.reshape(left.shape))
        elif on_paddle and not left.ndim:  # it has no subscripts
            native.assign(new, left)
        else:
            left[...] = new
        return left
    left, right = (value.item() if isinstance(value, np.generic) else value for value in (left, right))
    left, right = (native.tensor(each) if isinstance(each, np.ndarray) else each for each in (left, right))
    dtype = _common_dtype(left, right)
    if name == "truediv" and _dtype_level(left)[0] < 2 and _dtype_level(right)[0] < 2:
        dtype = native.float32
    left, right = (
        each.to(dtype) if isinstance(each, native.Tensor) else tensor.new_ones(()).to(dtype) * (each + 0)
        for each in (left, right)
    )
    return _on_one_dtype(name, left.to(dtype), right.to(dtype))


def _on_one_dtype(name: str, left: Any, right: Any) -> Any:
    if name == "matmul" and left.ndim == right.ndim == 1:
        return (left * right).sum()
    if name == "matmul" and right.ndim == 1:  # OneFlow ends the process for a batch and a vector
        return _on_one_dtype(name, left, right.unsqueeze(1)).squeeze(-1)
    if name == "matmul" and left.ndim == 1:
        return _on_one_dtype(name, left.unsqueeze(0), right).squeeze(-2)
    if name == "matmul" and 0 in (*left.shape, *right.shape):  # OneFlow would leave memory unwritten
        shape = np.matmul(np.empty(tuple(left.shape), bool), np.empty(tuple(right.shape), bool)).shape
        return left.new_zeros(shape) + left.reshape(-1)[:0].sum() + right.reshape(-1)[:0].sum()
    if name == "mod" and _dtype_level(left)[0] == 2:
        return left - native.floor(left / right) * right
    if (
        _dtype_level(left)[0] == 1
        and name
        in (
            "and",
            "or",
            "xor",
            "lshift",
            "rshift",
            "mod",
            "floordiv",
            "pow",
        )
        and native.__name__ == "oneflow"
    ):  # its integer kernels truncate, or are logical
        values = getattr(operator, f"__{name}__")(left.numpy(), right.numpy())
        return native.tensor(np.asarray(values), dtype=left.dtype, device=left.device)
    return getattr(operator, f"__{name}__")(left, right)


def writable(tensor: Any, *values: Any, view: bool = False) -> Any:
    """The tensor itself. A write through a view raises if the target would leave it out of the gradient."""
    if isinstance(tensor, native.Tensor) and native.is_grad_enabled():
        step = tensor.grad_fn.name().lower() if tensor.requires_grad and not tensor.is_leaf else ""
        by_view = any(word in step for word in _VIEW_STEPS) and "update" not in step
        is_view = view or by_view or not tensor.is_contiguous()
        in_graph = any(getattr(value, "requires_grad", value is ...) for value in (tensor, *values))
        require(not (is_view and in_graph), "a write through a view would be missing from the gradient")
    return tensor


def checked_operand(view: Any, value: Any) -> Any:
    """The value of a write to a view, once `writable` has allowed it."""
    writable(view, value, view=True)
    return value


def _write_in_graph(tensor: Any, key: Any, value: Any) -> None:
    """Write by one vector of positions. With other keys, the targets' gradients may miss the write."""
    on_paddle = native.__name__ == "paddle"
    positions = native.arange(math.prod(tensor.shape), device=home_of(tensor))
    positions = indexed(positions.reshape(tensor.shape))[key]
    elements, places = tensor.reshape([-1]).clone(), positions.reshape([-1])
    value = value.to(tensor.dtype) if isinstance(value, native.Tensor) else value
    values = (native.zeros_like(positions).to(tensor.dtype) + value).reshape([-1])
    if on_paddle:  # its assignment has a right gradient only in float32
        elements = native.index_put(elements, (places,), values)
    else:
        elements[places] = values
    tensor[...] = elements.reshape(tensor.shape)


class _Indexed:
    def __init__(self, tensor: Any, view: bool) -> None:
        self.tensor, self.view = tensor, view

    def _split(self, key: Any) -> tuple[Any, tuple[Any, ...]]:
        """The tensor with the new axes of a key, and the rest of the key."""
        parts = list(key) if isinstance(key, tuple) else [key]
        for place, part in enumerate(parts):
            if isinstance(part, (list, np.ndarray)):
                part = native.tensor(np.array(part, None if len(part) else "int64"))
            is_bytes = isinstance(part, native.Tensor) and part.dtype == native.uint8
            parts[place] = part != 0 if is_bytes else part
        if not any(part is None for part in parts):
            return self.tensor, tuple(parts)
        axes: list[Any] = []
        for part in parts:
            is_mask = isinstance(part, native.Tensor) and part.dtype == native.bool
            axes += [part] if part is None or part is ... else [slice(None)] * (part.ndim if is_mask else 1)
        return self.tensor[tuple(axes)], tuple(slice(None) if part is None else part for part in parts)

    def __getitem__(self, key: Any) -> Any:
        tensor, parts = self._split(key)
        return tensor[parts]

    def __setitem__(self, key: Any, value: Any) -> None:
        writable(self.tensor, value, view=self.view)
        tensor, parts = self._split(key)
        if any(isinstance(part, native.Tensor) and 0 in part.shape for part in parts):
            return
        in_graph = any(getattr(each, "requires_grad", False) for each in (tensor, value))
        if in_graph and native.is_grad_enabled():
            return _write_in_graph(self.tensor, key, value)
        dense = tensor if tensor.is_contiguous() else tensor.detach().clone().contiguous()
        dense[parts] = value.to(dense.dtype) if isinstance(value, native.Tensor) else value
        if dense is not tensor:
            tensor[...] = dense


def indexed(value: Any, *, view: bool = False) -> Any:
    """Subscripts that mix new axes, lists and byte masks, or write through a view. Other objects pass."""
    return _Indexed(value, view) if isinstance(value, native.Tensor) else value
