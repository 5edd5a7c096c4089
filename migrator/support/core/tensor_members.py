"""Methods and attributes that describe, convert or refill a tensor."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..backend import (
    TENSOR_TYPES,
    Size,
    Tensor,
    data_address,
    detach_in_place,
    in_pinned_memory,
    moved,
    native,
    node_of,
    on_accelerator,
    overwrite,
    place_of,
    set_data,
    settle,
    shared_array,
    storage_layout,
    to_numpy,
)
from ..backend.common.attributes import attribute
from ..backend.common.sizes import as_contiguous, sizes_of
from .creation import zeros
from .dispatch import op, op_named
from .dtypes import as_dtype, converted, dtype_kind, dtype_size
from .from_data import tensor
from .scalars import as_sizes
from .switches import strided
from .writes import assign


def is_tensor(obj: Any) -> bool:
    """True for traced and sparse tensors too."""
    return isinstance(obj, TENSOR_TYPES) or hasattr(type(obj), "is_stand_in")


def _cast_method(name: str, element: str) -> Callable[..., Tensor]:
    def convert(input: Tensor, memory_format: Any = None) -> Tensor:
        """A cast to integers or bool leaves the graph."""
        result = converted(input, as_dtype(element))
        settle(input)
        return result

    return op_named(name)(convert)


to_float = _cast_method("float", "float32")
to_double = _cast_method("double", "float64")
to_half = _cast_method("half", "float16")
to_bfloat16 = _cast_method("bfloat16", "bfloat16")
to_long = _cast_method("long", "int64")
to_int = _cast_method("int", "int32")
to_short = _cast_method("short", "int16")
to_char = _cast_method("char", "int8")
to_byte = _cast_method("byte", "uint8")
to_bool = _cast_method("bool", "bool")
to_cfloat = _cast_method("cfloat", "complex64")
to_cdouble = _cast_method("cdouble", "complex128")


@op
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Takes the device as well as the dtype."""
    return converted(moved(input, place_of(other)), other.dtype)


@op_named("size")
def tensor_size(input: Tensor, dim: int | None = None) -> Any:
    """The shape is a tuple."""
    sizes = input.shape if isinstance(input, Tensor) else sizes_of(input)
    return Size(sizes) if dim is None else sizes[dim]


@op
def numel(input: Tensor) -> int:
    """A Python integer."""
    return math.prod(sizes_of(input))


@op
def tolist(input: Tensor) -> Any:
    """Gives numbers for bfloat16 too."""
    return to_numpy(input).tolist()


@op
def clone(input: Tensor, *, memory_format: Any = None) -> Tensor:
    """Takes a memory format."""
    return input.clone()


@op
def contiguous(input: Tensor, memory_format: Any = None) -> Tensor:
    """Takes a memory format."""
    return as_contiguous(input)


@op
def is_contiguous(input: Tensor, memory_format: Any = None) -> bool:
    """Takes a memory format."""
    if "channels_last" in str(memory_format):
        return input.ndim > 3 and input.permute([0, *range(2, input.ndim), 1]).is_contiguous()
    return input.is_contiguous()


@op
def detach(input: Tensor) -> Tensor:
    """The target has only the method."""
    return input.detach()


@op
def stride(input: Tensor, dim: int | None = None) -> Any:
    """A tuple, in elements."""
    strides = storage_layout(input)[0]
    return strides if dim is None else strides[dim]


@op
def storage_offset(input: Tensor) -> int:
    """In elements."""
    return storage_layout(input)[1]


@op
def is_signed(input: Tensor) -> bool:
    """Say whether the tensor's dtype holds negative numbers."""
    return input.dtype not in (native.bool, native.uint8)


@op
def is_nonzero(input: Tensor) -> bool:
    """Say whether a tensor of one element is not zero; any other size is an error."""
    return bool(only_element(input))


@op
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Say whether two tensors have one shape."""
    return list(input.shape) == list(other.shape)


def _lacking(name: str, read: Callable[[Tensor], Any]) -> Callable[[Any], Any]:
    """The target's tensors lack this attribute."""
    return attribute(name)(read)


is_cpu = _lacking("is_cpu", lambda input: not on_accelerator(input))
itemsize = _lacking("itemsize", lambda input: dtype_size(input.dtype))
nbytes = _lacking("nbytes", lambda input: math.prod(input.shape) * dtype_size(input.dtype))
is_meta = _lacking("is_meta", lambda input: False)
is_mps = _lacking("is_mps", lambda input: False)
is_nested = _lacking("is_nested", lambda input: False)
is_quantized = _lacking("is_quantized", lambda input: False)
is_mkldnn = _lacking("is_mkldnn", lambda input: False)
is_ipu = _lacking("is_ipu", lambda input: False)
is_maia = _lacking("is_maia", lambda input: False)
is_mtia = _lacking("is_mtia", lambda input: False)
is_vulkan = _lacking("is_vulkan", lambda input: False)
is_xla = _lacking("is_xla", lambda input: False)
is_sparse_csr = _lacking("is_sparse_csr", lambda input: False)
layout = _lacking("layout", lambda input: strided)
grad_fn = _lacking("grad_fn", lambda input: None if input.is_leaf else node_of(input))
volatile = _lacking("volatile", lambda input: False)


def set_volatile(target: Tensor, value: bool) -> None:
    """Has no effect, as in PyTorch since 0.4."""


@attribute("mT")
def transposed_matrices(input: Tensor) -> Tensor:
    """`mT`: swap the last two axes."""
    return input.transpose(-2, -1)


@attribute("mH")
def adjoint_matrices(input: Tensor) -> Tensor:
    """`mH`: swap the last two axes, and conjugate."""
    return transposed_matrices(input.conj() if dtype_kind(input.dtype) == 3 else input)


@op
def is_set_to(input: Tensor, tensor: Tensor) -> bool:
    """Say whether two tensors view the same memory in the same way."""
    return (
        data_ptr(input) == data_ptr(tensor)
        and is_same_size(input, tensor)
        and stride(input) == stride(tensor)
    )


@op
def is_ordinary(input: Tensor) -> bool:
    """The target has no lazily conjugated, negated, shared or inference tensors."""
    return False


@op
def copy_(input: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Broadcasts and casts the source, and is part of the gradient."""
    return assign(input, src, unrelated=True)


@op
def fill_(input: Tensor, value: Any) -> Tensor:
    """Respects the strides of a view, and is part of the gradient."""
    return assign(input, value, unrelated=True)


@op
def zero_(input: Tensor) -> Tensor:
    """Respects the strides of a view, and is part of the gradient."""
    return assign(input, 0)


@op
def fill(input: Tensor, value: Any) -> Tensor:
    """A new tensor like the input, filled with one value. The target fills only in place."""
    return assign(input.clone(), value)


@op
def resize_(input: Tensor, *sizes: Any, size: Any = None, memory_format: Any = None) -> Tensor:
    """Keeps the leading elements, and shares memory with earlier views as long as it does not grow."""
    shape = as_sizes(sizes if size is None else (size,))
    if shape == list(input.shape):
        return input
    if input.requires_grad:
        raise RuntimeError("cannot resize variables that require grad")
    count, had = math.prod(shape), math.prod(input.shape)
    if 0 < count <= had:
        elements = input.detach().reshape([-1])[:count]
    else:
        elements = zeros(count, dtype=input.dtype, device=place_of(input))
        if count and had:
            overwrite(elements[:had], input.reshape([-1]))
    set_data(input, elements.reshape(shape))
    return input


@op
def resize_as_(input: Tensor, the_template: Tensor, memory_format: Any = None) -> Tensor:
    """Give a tensor another's shape in place, even if the number of elements changes."""
    return resize_(input, list(the_template.shape))


@op
def resize(input: Tensor, *sizes: Any) -> Tensor:
    """The old name of `reshape`."""
    return input.reshape(as_sizes(sizes))


@op
def resize_as(input: Tensor, tensor: Tensor) -> Tensor:
    """The old name of `reshape_as`."""
    return input.reshape(tensor.shape)


@op
def set_(
    input: Tensor, source: Any = None, storage_offset: int = 0, size: Any = None, stride: Any = None
) -> Tensor:
    """Makes the tensor share the memory of another."""
    if source is None:
        source = zeros(0, dtype=input.dtype, device=place_of(input))
    elif size is not None:
        steps = stride or [math.prod(size[axis + 1 :]) for axis in range(len(size))]
        source = source.detach().as_strided(list(size), list(steps), storage_offset)
    set_data(input, source)
    return input


@op
def apply_(input: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Calls the function for each element, where Paddle passes it the whole tensor."""
    return map_(input, input, lambda element, _: callable(element))


@op
def map_(input: Tensor, tensor_: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """Replace each element by a Python function of it and of another tensor's element, on the host."""
    pairs = np.broadcast(to_numpy(input), to_numpy(tensor_))
    results = [callable(left.item(), right.item()) for left, right in pairs]
    return assign(input, tensor(results, dtype=input.dtype).reshape(input.shape))


@op
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Only floating tensors can require gradients."""
    if requires_grad and dtype_kind(input.dtype) < 2:
        raise RuntimeError("only Tensors of floating point dtype can require gradients")
    if input.requires_grad != requires_grad:
        input.requires_grad = bool(requires_grad)
    return input


def flatten_dense_tensors(tensors: Any) -> Tensor:
    """Joins tensors into one vector."""
    return native.cat([part.reshape([-1]) for part in tensors])


def unflatten_dense_tensors(flat: Tensor, tensors: Any) -> tuple[Tensor, ...]:
    """Cuts a vector into views with the shapes of `tensors`."""
    ends = np.cumsum([numel(part) for part in tensors]).tolist()
    return tuple(flat[end - numel(part) : end].reshape(part.shape) for part, end in zip(tensors, ends))


def take_tensors(tensors: Any, size_limit: int) -> Any:
    """Groups tensors by dtype, in groups of at most `size_limit` bytes."""
    groups: dict[Any, list[Tensor]] = {}
    for part in tensors:
        group = groups.setdefault(part.dtype, [])
        if group and sum(map(nbytes, [*group, part])) > size_limit:
            yield group
            group = groups[part.dtype] = []
        group.append(part)
    yield from groups.values()


@op
def is_pinned(input: Tensor) -> bool:
    """Say whether the tensor is in page-locked memory, which Paddle tells by its place."""
    return in_pinned_memory(input)


@op
def numpy(input: Tensor, *, force: bool = False) -> np.ndarray:
    """The array shares the memory of a tensor on the CPU. Takes `force`."""
    return shared_array(input)


@op
def detach_(input: Tensor) -> Tensor:
    """Cuts a tensor from the graph in place. Paddle has only the method, and OneFlow has neither."""
    return detach_in_place(input)


@op
def data_ptr(input: Tensor) -> int:
    """The address of the first element, which OneFlow's tensors have no method for."""
    return data_address(input)


def only_element(input: Tensor) -> Any:
    """The value of a tensor that has one element, whatever its shape."""
    count = math.prod(input.shape)
    if count != 1:
        raise RuntimeError(f"a Tensor with {count} elements cannot be converted to a number")
    return to_numpy(input).item()
