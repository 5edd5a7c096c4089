"""Python's operators on tensors. They have no name to rewrite, so the target's are patched."""

from __future__ import annotations

import numbers
from typing import Any, Callable

import numpy as np

from ..backend import (
    TENSOR_TYPES,
    Tensor,
    cast,
    native,
    native_arithmetic,
    native_comparison,
    settle,
    update_in_place,
)
from ..backend.common.aliases import ON_ARRAYS, is_alone
from ..backend.common.callers import called_from_migrated_code
from ..backend.common.grad_modes import needs_grad
from ..backend.common.registry import original
from ..core.dtypes import can_cast, dtype_name
from ..core.from_data import tensor
from ..core.promotion import promote
from ..core.writes import assign, before_write
from ..operators.arithmetic import add, div, floor_divide, mul, pow, remainder, sub
from ..operators.comparison import (
    bitwise_and,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    eq,
    ge,
    gt,
    le,
    lt,
    ne,
)
from ..operators.products import matmul
from ..operators.rounding import abs, neg
from ..unsafe.references import holders, holders_in_augmented_assignment


def _subtract(left: Any, right: Any) -> Tensor:
    """Before masks were bool, `1 - mask` was their negation."""
    if type(left) is int and left == 1 and right.dtype is native.bool:
        return bitwise_not(right)
    return sub(left, right)


def _operand(value: Any) -> Any:
    """A tensor or a Python number, or `None` for a value that tensors do not combine with."""
    if isinstance(value, TENSOR_TYPES):
        return value
    if isinstance(value, (np.number, np.bool_)):
        return value.item()
    if isinstance(value, np.ndarray):
        return tensor(value)
    return value if isinstance(value, numbers.Complex) else None


def _operator(own: Any, function: Callable[..., Any], exact: tuple[Any, ...], reflected: bool) -> Any:
    """One binary operator. `own` is the target's, which is right if all tensors have one dtype in `exact`."""
    exact_dtypes = {id(dtype) for dtype in exact} if own is not None else set()
    float32, int64, on_arrays = native.float32, native.int64, ON_ARRAYS.by_member

    def operator(self: Tensor, other: Any) -> Any:
        dtype, kind = self.dtype, type(other)
        if kind is float or kind is int:  # a large integer would be rounded on its way to the kernel
            plain = dtype is float32 or (kind is int and dtype is int64 and -(2**24) < other < 2**24)
        else:
            plain = kind is type(self) and other.dtype is dtype
        if plain and id(dtype) in exact_dtypes:
            result = own(self, other)
        elif not called_from_migrated_code():
            return NotImplemented if own is None else own(self, other)
        elif (
            dtype is float32
            and id(dtype) in exact_dtypes
            and isinstance(other, Tensor)
            and other.dtype is dtype
        ):
            result = own(self, other)  # a parameter and a plain tensor
        else:
            other = _operand(other)
            if other is None:
                return NotImplemented
            result = function(other, self) if reflected else function(self, other)
        if on_arrays:
            settle(self, other)
        return result

    return operator


def _number_first(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda left, right: function(*promote(left, right))


def _augmented(name: str, own: Any, function: Callable[..., Any]) -> Any:
    """One augmented assignment, which writes in place and keeps the dtype and the shape."""
    one_name, has_kernel = holders_in_augmented_assignment(), name in ("add", "sub", "mul")
    plain, float32 = original(Tensor, f"__{name}__"), native.float32

    def operator(self: Tensor, other: Any) -> Any:
        if not called_from_migrated_code():
            return NotImplemented if own is None else own(self, other)
        other = _operand(other)
        if other is None:
            return NotImplemented
        simple = has_kernel and self.dtype is float32 and isinstance(other, Tensor) and other.dtype is float32
        recorded = needs_grad(self, other)
        if simple and not recorded and update_in_place(name, self, other):
            return self
        # If only the name that is being assigned holds the tensor, a new tensor is as good as a write.
        rebind = recorded and is_alone(self) and holders(self) <= one_name
        old = self if rebind else before_write(self, other)
        result = (plain if simple else function)(old, old if other is self else other)
        if result.dtype is not self.dtype and not can_cast(result.dtype, self.dtype):
            raise RuntimeError(
                f"result type {dtype_name(result.dtype)} can't be cast to the desired output type "
                f"{dtype_name(self.dtype)}"
            )
        if rebind and result.shape == self.shape:
            return cast(result, self.dtype)
        return assign(self, result)

    return operator


def _unary(own: Any, function: Callable[..., Any], exact: Any) -> Any:
    def operator(self: Tensor) -> Any:
        if own is not None and (self.dtype is exact or not called_from_migrated_code()):
            return own(self)
        return function(self)

    return operator


def patch_operators() -> None:
    floats, masks = (native.float32, native.float64), (native.bool,)
    numeric = (*floats, native.int64)
    arithmetic = {
        "add": (add, numeric),
        "sub": (_subtract, numeric),
        "mul": (mul, numeric),
        "truediv": (div, floats),
        "floordiv": (floor_divide, ()),
        "mod": (remainder, ()),
        "pow": (pow, ()),
        "matmul": (matmul, ()),
        "and": (bitwise_and, masks),
        "or": (bitwise_or, masks),
        "xor": (bitwise_xor, masks),
        "lshift": (bitwise_left_shift, ()),
        "rshift": (bitwise_right_shift, ()),
    }
    comparisons = {"eq": eq, "ne": ne, "lt": lt, "le": le, "gt": gt, "ge": ge}
    unary = {
        "neg": (neg, native.float32),
        "abs": (abs, native.float32),
        "invert": (bitwise_not, native.bool),
        "pos": (lambda input: input, None),
    }
    for owner in TENSOR_TYPES:
        members = {}
        for name, (function, exact) in arithmetic.items():
            members[name] = _operator(native_arithmetic(owner, f"__{name}__"), function, exact, False)
            mirrored = function if name in ("sub", "pow") else _number_first(function)
            members[f"r{name}"] = _operator(native_arithmetic(owner, f"__r{name}__"), mirrored, exact, True)
            if owner is Tensor and name != "matmul":
                members[f"i{name}"] = _augmented(name, original(owner, f"__i{name}__"), function)
        for name, function in comparisons.items():
            members[name] = _operator(native_comparison(owner, name), function, numeric, False)
        for name, (function, dtype) in unary.items():
            members[name] = _unary(original(owner, f"__{name}__"), function, dtype)
        for name, member in members.items():
            setattr(owner, f"__{name}__", member)
