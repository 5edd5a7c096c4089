"""Tensors of a given size: constants and ranges."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import TENSOR_TYPES, Tensor, native, native_full, place_of
from ..backend.common.features import OUT_KEYWORD, reaches
from ..backend.common.sizes import sizes_of
from ..unsafe.errors import refuse
from .devices import creation_place
from .dispatch import op_named
from .dtypes import DTYPE_FACTS, as_dtype, dtype_kind, dtype_name, get_default_dtype, number_dtype
from .scalars import as_element, as_number, as_sizes
from .stand_ins import UnsupportedType
from .tensor_stand_in import TensorStandIn
from .writes import fill_out


def finish_creation(
    result: Tensor,
    requires_grad: bool = False,
    out: Tensor | None = None,
    layout: Any = None,
    pin_memory: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Apply the keywords that all of PyTorch's creation functions share."""
    if layout is not None and str(layout) != "torch.strided":
        refuse("only dense tensors can be created directly; create one and call to_sparse()")
    if out is not None:
        result = fill_out(out, result) if OUT_KEYWORD else refuse("`out=` was not in view; migrate again")
    if requires_grad:
        if dtype_kind(result.dtype) < 2:
            raise RuntimeError("Only Tensors of floating point and complex dtype can require gradients")
        result.requires_grad = True
    return result


def creation_dtype(dtype: Any, options: dict[str, Any], default: Any = None) -> Any:
    """The dtype that was asked for, else that of `out`, else `default`, else the default float."""
    if dtype is not None:
        return as_dtype(dtype)
    if options.get("out") is not None:
        return options["out"].dtype
    return get_default_dtype() if default is None else default


def full(size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None, **options: Any) -> Tensor:
    """The dtype follows the fill value, which is stored exactly."""
    sizes, value = as_sizes((size,)), as_number(fill_value)
    if isinstance(value, TENSOR_TYPES):
        return native.full(sizes, value, creation_dtype(dtype, options, value.dtype))
    dtype = creation_dtype(dtype, options, number_dtype(value) if dtype is None else None)
    for length in sizes:
        if type(length) is int and length < 0:
            raise RuntimeError(f"Trying to create tensor with negative dimension {length}: {sizes}")
    result = native_full(sizes, as_element(value, dtype), dtype, creation_place(device))
    return finish_creation(result, **options) if options else result


def zeros(*sizes: Any, size: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    """Sizes may be tensors or NumPy integers, and `dtype` a Python type."""
    return full(as_sizes(sizes) if size is None else size, 0, dtype=creation_dtype(dtype, options), **options)


def ones(*sizes: Any, size: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    """Sizes may be tensors or NumPy integers, and `dtype` a Python type."""
    return full(as_sizes(sizes) if size is None else size, 1, dtype=creation_dtype(dtype, options), **options)


class _DtypeProbe(TensorStandIn):
    """An empty tensor of a dtype that the target lacks. Code makes one to learn about the dtype."""

    _advice = "for a dtype that the target lacks; use another dtype."

    def __init__(self, shape: list[int], dtype: Any) -> None:
        self.shape, self.dtype = tuple(shape), dtype

    def element_size(self) -> int:
        return DTYPE_FACTS[dtype_name(self.dtype)][1]

    def is_floating_point(self) -> bool:
        return DTYPE_FACTS[dtype_name(self.dtype)][0] == 2

    def is_complex(self) -> bool:
        return DTYPE_FACTS[dtype_name(self.dtype)][0] == 3


def empty(*sizes: Any, **options: Any) -> Any:
    """Sizes may be tensors or NumPy integers, and `dtype` a Python type."""
    dtype = options.get("dtype")
    if (
        reaches("unsupported")
        and isinstance(dtype, UnsupportedType)
        and dtype_name(dtype) in DTYPE_FACTS
        and 0 in as_sizes(sizes)
    ):
        return _DtypeProbe(as_sizes(sizes), dtype)
    return zeros(*sizes, **options)


def scalar_tensor(s: Any, *, dtype: Any = None, **options: Any) -> Tensor:
    """A number as a tensor without axes, of the default float dtype unless another is given."""
    return full((), s, dtype=creation_dtype(dtype, options), **options)


def like(input: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    """Complete creation keywords with the dtype and the device of a tensor."""
    if not isinstance(input, TENSOR_TYPES):
        raise TypeError(f"expected a tensor, but got {type(input).__name__}")
    if options.get("dtype") is None:
        options["dtype"] = input.dtype
    if options.get("device") is None:
        options["device"] = place_of(input)
    return options


def full_like(input: Tensor, fill_value: Any, **options: Any) -> Tensor:
    """The fill value is stored exactly, and may be a tensor."""
    return full(sizes_of(input), fill_value, **like(input, options))


def zeros_like(input: Tensor, **options: Any) -> Tensor:
    """Takes all of PyTorch's creation keywords."""
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Any) -> Tensor:
    """Takes all of PyTorch's creation keywords."""
    return full_like(input, 1, **options)


def empty_like(input: Tensor, **options: Any) -> Tensor:
    """Takes all of PyTorch's creation keywords."""
    return full_like(input, 0, **options)


def _new_method(name: str, create: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def new(input: Tensor, *args: Any, **options: Any) -> Tensor:
        """The result has the receiver's dtype and device, and the arguments are PyTorch's."""
        return create(*args, **like(input, options))

    return op_named(name)(new)


new_zeros = _new_method("new_zeros", zeros)
new_ones = _new_method("new_ones", ones)
new_empty = _new_method("new_empty", empty)
new_full = _new_method("new_full", full)


def empty_strided(size: Any, stride: Any, **options: Any) -> Tensor:
    """An uninitialised tensor with given strides, which the target's constructors do not take."""
    requires_grad = options.pop("requires_grad", False)
    memory = zeros(1 + sum(max(length - 1, 0) * step for length, step in zip(size, stride)), **options)
    return finish_creation(memory.as_strided(list(size), list(stride), 0).detach(), requires_grad)
