"""Python's operators on tensors. They have no name to rewrite, so the target's are patched."""

from __future__ import annotations

import numbers
from typing import Any, Callable

import numpy as np

from ..backend import (
    ACCELERATOR_COUNT,
    ON_ONEFLOW,
    ON_PADDLE,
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
from ..backend.common.dtype_groups import FULL_FLOATS
from ..backend.common.features import COMPUTES, FOLLOWS_VIEWS, LATE_OPERATORS, SECOND_DERIVATIVES, uses
from ..backend.common.grad_modes import needs_grad
from ..backend.common.registry import original
from ..core.dtypes import can_cast, dtype_name
from ..core.from_data import tensor
from ..core.promotion import on_one_device, promote
from ..core.writes import assign, before_write
from ..operators.arithmetic import add, floor_divide, mul, pow, remainder, sub, true_divide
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
    float32, int64 = native.float32, native.int64

    def operator(self: Tensor, other: Any) -> Any:
        if uses("device=", ".to", ".cuda", ".xpu", ".npu") and ACCELERATOR_COUNT:
            self, other = on_one_device(self, other)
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
        if ON_ONEFLOW and ON_ARRAYS.by_member:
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
        rebind = FOLLOWS_VIEWS and recorded and is_alone(self) and holders(self) <= one_name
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


def patch_arithmetic(name: str, function: Callable[..., Any], *exact: Any) -> None:
    """Patch a binary operator and its reflected form. The target's own is `exact` for these dtypes."""
    mirrored = function if name in ("sub", "mul", "truediv", "pow") else _number_first(function)
    for owner in TENSOR_TYPES:
        for member, run, reflected in ((f"__{name}__", function, False), (f"__r{name}__", mirrored, True)):
            setattr(owner, member, _operator(native_arithmetic(owner, member), run, exact, reflected))


def patch_comparison(name: str, function: Callable[..., Any]) -> None:
    exact = (native.float32, native.float64, native.int64)
    for owner in TENSOR_TYPES:
        setattr(owner, f"__{name}__", _operator(native_comparison(owner, name), function, exact, False))


def patch_unary(name: str, function: Callable[..., Any], exact: Any = None) -> None:
    for owner in TENSOR_TYPES:
        setattr(owner, f"__{name}__", _unary(original(owner, f"__{name}__"), function, exact))


def patch_augmented(name: str, function: Callable[..., Any]) -> None:
    setattr(Tensor, f"__i{name}__", _augmented(name, original(Tensor, f"__i{name}__"), function))


def patch_operators() -> None:
    """Each operator is patched only in a port that may apply it to a tensor."""
    if uses("+") or LATE_OPERATORS:
        patch_arithmetic("add", add, *FULL_FLOATS, native.int64)
    if uses("-") or LATE_OPERATORS:
        patch_arithmetic("sub", _subtract, *FULL_FLOATS, native.int64)
    if uses("*") or LATE_OPERATORS:
        patch_arithmetic("mul", mul, *FULL_FLOATS, native.int64)
    if uses("/") or LATE_OPERATORS or SECOND_DERIVATIVES:
        patch_arithmetic("truediv", true_divide, *FULL_FLOATS)
    if uses("//"):
        patch_arithmetic("floordiv", floor_divide)
    if uses("%"):
        patch_arithmetic("mod", remainder)
    if uses("**"):
        patch_arithmetic("pow", pow)
    if uses("@"):
        patch_arithmetic("matmul", matmul)
    if uses("&"):
        patch_arithmetic("and", bitwise_and, native.bool)
    if uses("|"):
        patch_arithmetic("or", bitwise_or, native.bool)
    if uses("^"):
        patch_arithmetic("xor", bitwise_xor, native.bool)
    if uses("<<"):
        patch_arithmetic("lshift", bitwise_left_shift)
    if uses(">>"):
        patch_arithmetic("rshift", bitwise_right_shift)
    if uses("+="):
        patch_augmented("add", add)
    if uses("-="):
        patch_augmented("sub", _subtract)
    if uses("*="):
        patch_augmented("mul", mul)
    if uses("/="):
        patch_augmented("truediv", true_divide)
    if uses("//="):
        patch_augmented("floordiv", floor_divide)
    if uses("%="):
        patch_augmented("mod", remainder)
    if uses("**="):
        patch_augmented("pow", pow)
    if uses("&="):
        patch_augmented("and", bitwise_and)
    if uses("|="):
        patch_augmented("or", bitwise_or)
    if uses("^="):
        patch_augmented("xor", bitwise_xor)
    if uses("<<="):
        patch_augmented("lshift", bitwise_left_shift)
    if uses(">>="):
        patch_augmented("rshift", bitwise_right_shift)
    if uses("==") or (ON_PADDLE and COMPUTES):
        patch_comparison("eq", eq)
        patch_comparison("ne", ne)
    if uses("<"):
        for name, function in {"lt": lt, "le": le, "gt": gt, "ge": ge}.items():
            patch_comparison(name, function)
    if uses("-x"):
        patch_unary("neg", neg, native.float32)
    if uses("+x"):
        patch_unary("pos", lambda input: input)
    if uses("~x"):
        patch_unary("invert", bitwise_not, native.bool)
    if uses("|x|"):
        patch_unary("abs", abs, native.float32)
