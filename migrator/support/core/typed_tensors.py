"""`torch.Tensor`, `torch.FloatTensor` and the like, as constructors and as types."""

from __future__ import annotations

import numbers
from typing import Any, Union

import numpy as np

from ..backend import SIZE_TYPES, TENSOR_TYPES, Tensor, choose_default_place, on_accelerator, place_of
from ..backend.common.features import META
from ..backend.common.meta import default_stack
from .conversion import to
from .creation import zeros
from .devices import as_device, cuda_device_or_cpu, cuda_is_available
from .dispatch import op, op_named
from .dtypes import as_dtype, dtype_name, get_default_dtype, set_default_dtype
from .from_data import as_tensor, tensor

_TYPE_NAMES = {
    "float32": "Float",
    "float64": "Double",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "int64": "Long",
    "int32": "Int",
    "int16": "Short",
    "int8": "Char",
    "uint8": "Byte",
    "bool": "Bool",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}


def _construct(args: tuple[Any, ...], dtype: Any, device: Any) -> Tensor:
    """Integers and a `Size` are sizes, and anything else is data."""
    if len(args) != 1 or isinstance(args[0], (numbers.Integral, *SIZE_TYPES)):
        return zeros(*(args or (0,)), dtype=dtype, device=device)
    if isinstance(args[0], numbers.Number):
        raise TypeError(f"new(): data must be a sequence (got {type(args[0]).__name__})")
    if isinstance(args[0], Tensor) and args[0].dtype != dtype and args[0].ndim == 0:
        return zeros(args[0], dtype=dtype, device=device)
    return as_tensor(args[0], dtype, device)


class _TensorClass(type):
    """Stands for the target's tensor class everywhere but in a call."""

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, members)
        return type(name, tuple(Tensor if isinstance(base, cls) else base for base in bases), members)

    def __call__(cls, *args: Any, device: Any = None, size: Any = None, data: Any = None) -> Tensor:
        args = args or tuple(size or ()) or (() if data is None else (data,))
        if len(args) == 1 and isinstance(args[0], TENSOR_TYPES):
            return args[0]
        return _construct(args, get_default_dtype(), device)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, TENSOR_TYPES)

    def __subclasscheck__(cls, other: type) -> bool:
        return other is cls or issubclass(other, TENSOR_TYPES)

    def __eq__(cls, other: Any) -> bool:
        return other is cls or other is Tensor

    def __hash__(cls) -> int:
        return hash(Tensor)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(Tensor, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        setattr(Tensor, name, value)


class TensorClass(metaclass=_TensorClass):
    """`torch.Tensor`: a call takes sizes or data, and gives the default dtype."""


class _TypedTensor(type):
    element: str
    is_cuda: bool

    @property
    def dtype(cls) -> Any:
        return as_dtype(cls.element)

    def __call__(cls, *args: Any, device: Any = None, size: Any = None) -> Tensor:
        device = cuda_device_or_cpu(device) if cls.is_cuda else device
        return _construct(args or tuple(size or ()), cls.dtype, device)

    def __instancecheck__(cls, value: Any) -> bool:
        return (
            isinstance(value, Tensor)
            and dtype_name(value.dtype) == cls.element
            and on_accelerator(value) == cls.is_cuda
        )

    def __or__(cls, other: Any) -> Any:
        return Union[cls, other]


def _typed(element: str, is_cuda: bool = False) -> Any:
    """A call takes sizes or data, and `isinstance` tests the dtype and the device."""
    name = "cuda_" * is_cuda + f"{_TYPE_NAMES[element]}Tensor"
    return _TypedTensor(name, (), {"element": element, "is_cuda": is_cuda})


FloatTensor = _typed("float32")
DoubleTensor = _typed("float64")
HalfTensor = _typed("float16")
BFloat16Tensor = _typed("bfloat16")
LongTensor = _typed("int64")
IntTensor = _typed("int32")
ShortTensor = _typed("int16")
CharTensor = _typed("int8")
ByteTensor = _typed("uint8")
BoolTensor = _typed("bool")
cuda_FloatTensor = _typed("float32", is_cuda=True)
cuda_DoubleTensor = _typed("float64", is_cuda=True)
cuda_HalfTensor = _typed("float16", is_cuda=True)
cuda_LongTensor = _typed("int64", is_cuda=True)
cuda_IntTensor = _typed("int32", is_cuda=True)
cuda_ByteTensor = _typed("uint8", is_cuda=True)
cuda_BoolTensor = _typed("bool", is_cuda=True)


def _dtype_and_device(kind: Any) -> tuple[Any, Any]:
    """Read a dtype, a tensor class or the name of one."""
    if kind == "torch.Tensor" if isinstance(kind, str) else kind is Tensor or isinstance(kind, _TensorClass):
        return get_default_dtype(), "cpu"
    if isinstance(kind, str):
        home, _, name = kind.rpartition(".")
        elements = [element for element, word in _TYPE_NAMES.items() if name == f"{word}Tensor"]
        if not elements or home not in ("torch", "torch.cuda"):
            raise ValueError(f"invalid type: '{kind}'")
        kind = _typed(elements[0], home == "torch.cuda")
    if hasattr(kind, "element"):
        return kind.dtype, "cuda" if kind.is_cuda else "cpu"
    return as_dtype(kind), None


@op_named("type")
def tensor_type(input: Tensor, dtype: Any = None, non_blocking: bool = False, **options: Any) -> Any:
    """Gives PyTorch's name of the type, or converts to a dtype, a tensor class or a name."""
    if dtype is None:
        return f"torch.{'cuda.' * on_accelerator(input)}{_TYPE_NAMES[dtype_name(input.dtype)]}Tensor"
    dtype, device = _dtype_and_device(dtype)
    stays = device == "cuda" and on_accelerator(input)
    return to(input, device=None if stays else device, dtype=dtype, non_blocking=non_blocking)


def typename(obj: Any) -> str:
    """PyTorch's name of a tensor's type."""
    if isinstance(obj, Tensor):
        return tensor_type(obj)
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


def set_default_tensor_type(t: Any) -> None:
    """Sets the default dtype. A CUDA type also asks for the GPU as the default device."""
    dtype, device = _dtype_and_device(t)
    set_default_dtype(dtype)
    set_default_device(device)


def set_default_device(device: Any) -> None:
    """Without a GPU everything is on the CPU already."""
    if META:
        default_stack()[0] = str(device) == "meta"
        if str(device) == "meta":
            return
    if cuda_is_available():
        choose_default_place(as_device(device or "cpu"))


@op
def new(input: Tensor, *args: Any, device: Any = None) -> Tensor:
    """Takes sizes or data, and gives the receiver's dtype and device."""
    return _construct(args, input.dtype, place_of(input) if device is None else device)


class ByteStorage:
    """Only reads a buffer, for `ByteTensor(storage)`."""

    @staticmethod
    def from_buffer(buffer: Any, byte_order: str = "native") -> Tensor:
        return tensor(np.frombuffer(buffer, "uint8"))
