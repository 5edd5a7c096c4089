"""Tensors on the meta device, which have a shape and a dtype but no values. Neither target has them.

One is a single element that is repeated by strides of zero, in a subclass of the target's tensor class. An
operator on it runs on zeros, and only the shape and the dtype of the result are kept.
"""

from __future__ import annotations

import functools
import math
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any, Callable

from ..framework import ON_PADDLE, Tensor, native
from .registry import original

# These read no values and make no tensor, so the target's own serve.
_SHAPE_QUERIES = frozenset(
    """
    data_ptr dim element_size get_strides get_tensor ndimension nelement numel register_hook requires_grad_
    retain_grad size storage_offset stride untyped_storage storage value get_device
    """.split()
)
_READERS = "item tolist numpy cpu __array__ __bool__ __int__ __float__ __index__ __dlpack__".split()
_KEEP_SHAPE = "astype bfloat16 clone contiguous detach double float half".split()
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor".split()
_OTHER_OPERATORS = "getitem neg abs invert eq ne lt le gt ge".split()
# The target's functions that a patch teaches to make meta tensors.
TAKE_SIZES = ("zeros", "ones", "empty", "rand", "randn", "full")
TAKE_TENSORS = ("zeros_like", "ones_like", "empty_like", "full_like", "rand_like", "randn_like")
CREATORS = (*TAKE_SIZES, *TAKE_TENSORS, "arange", "linspace", "eye", "randperm", "randint", "tensor")


class Meta:
    """What all copies of the support code know of the meta device."""

    device: Any = None  # which is also its place
    defaults = threading.local()  # `stack`: for each open `with device`, whether it is this one
    living: set[int] = set()
    functions: list[tuple[Any, str, Any, Any]] = []  # the target's, and what replaces each for a while
    classes: dict[type, type] = {}


def is_meta_default() -> bool:
    return getattr(Meta.defaults, "stack", [False])[-1]


def default_stack() -> list[bool]:
    return vars(Meta.defaults).setdefault("stack", [False])


def no_values(*args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError("Cannot copy out of meta tensor; no data!")


class OnMeta:
    """The base of each class of meta tensors."""

    shape: Any
    dtype: Any
    requires_grad: Any

    real_class: Any
    is_meta, is_cpu, is_cuda = True, False, False
    device = property(lambda self: Meta.device)
    data = property(lambda self: meta_like(self), lambda self, value: _set_meta_data(self, value))
    T = property(lambda self: meta_tensor(list(self.shape)[::-1], self.dtype))

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Code makes a real parameter with `type(parameter)(values)`."""
        return cls.real_class(*args, **kwargs)

    def __del__(self) -> None:
        count_meta_tensor(self, False)

    def __repr__(self: Any) -> str:
        return f"tensor(..., device='meta', size={tuple(self.shape)})"

    __str__ = __repr__

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        name = str(self.dtype).rpartition(".")[2]
        return _rebuild_meta, (self.real_class, list(self.shape), name, self.requires_grad)

    def __deepcopy__(self, memo: Any) -> Any:
        rebuild, arguments = self.__reduce_ex__(2)
        return rebuild(*arguments)


def _rebuild_meta(cls: Any, shape: list[int], dtype: str, requires_grad: bool) -> Tensor:
    values = meta_tensor(shape, getattr(native, dtype), requires_grad)
    return cls(values, requires_grad) if issubclass(cls, native.nn.Parameter) else values


def _set_meta_data(tensor: Any, value: Any) -> None:
    if not isinstance(value, OnMeta):
        raise RuntimeError(
            "Attempted to call `variable.set_data(tensor)`, but the tensor types are incompatible."
        )
    _share_repeated_element(tensor, list(value.shape), value.dtype)


def _share_repeated_element(tensor: Any, shape: list[int], dtype: Any) -> None:
    # NaN, so that a value that escapes cannot pass for a result.
    element = original(native, "full")([1], math.nan if "float" in str(dtype) else 0, dtype=native.float32)
    if ON_PADDLE:
        element = element.astype(dtype)
        repeated = element.as_strided(shape, [0] * len(shape)) if shape and all(shape) else None
        repeated = original(native, "zeros")(shape, dtype) if repeated is None else repeated
        repeated._share_underline_tensor_to(tensor)
    else:
        element = element.to(dtype)
        repeated = element.expand(shape) if shape and all(shape) else None
        Tensor.data.__set__(
            tensor, original(native, "zeros")(shape).to(dtype) if repeated is None else repeated
        )


def meta_tensor(shape: Any, dtype: Any, requires_grad: bool = False, cls: Any = Tensor) -> Tensor:
    """An instance of `cls` that has only a shape and a dtype."""
    if issubclass(cls, native.nn.Parameter):
        tensor = native.nn.Parameter.__new__(_meta_class(cls))
        native.nn.Parameter.__init__(tensor, original(native, "zeros")([1]), False)
        vars(tensor).clear()
    else:
        tensor = Tensor.__new__(_meta_class(cls))
        Tensor.__init__(tensor, *(() if ON_PADDLE else (0,)))
    _share_repeated_element(tensor, list(map(int, shape)), dtype)
    tensor.requires_grad = requires_grad
    count_meta_tensor(tensor, True)
    return tensor


def meta_like(tensor: Tensor, requires_grad: bool = False) -> Tensor:
    return meta_tensor(tensor.shape, tensor.dtype, requires_grad)


def moved_with_meta(tensor: Tensor, place: Any) -> Tensor:
    """Values can be dropped, and not made up."""
    if place is not Meta.device:
        no_values()
    return tensor if isinstance(tensor, OnMeta) else meta_like(tensor, tensor.requires_grad)


def _each_tensor(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, (list, tuple)) and any(isinstance(part, (Tensor, list, tuple)) for part in value):
        parts = [_each_tensor(part, convert) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    return convert(value) if isinstance(value, Tensor) else value


def _forward(function: Any, args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _on_zeros(function: Any, args: Any, kwargs: Any, *, keeps_shape: bool = False) -> Any:
    """Run an operator on zeros in the place of meta tensors, and give meta tensors like its results."""

    def zeros(tensor: Any) -> Tensor:
        if not isinstance(tensor, OnMeta):
            return tensor
        made = original(native, "zeros")([1] if keeps_shape else list(tensor.shape), dtype=tensor.dtype)
        made.requires_grad = tensor.requires_grad
        return made

    def emptied(result: Tensor) -> Tensor:
        return meta_tensor(args[0].shape if keeps_shape else result.shape, result.dtype, result.requires_grad)

    # A patched method asks who calls it, so it is called with the globals of our own caller.
    call = types.FunctionType(_forward.__code__, sys._getframe(2).f_globals)
    named = {key: _each_tensor(value, zeros) for key, value in kwargs.items()}
    return _each_tensor(call(function, _each_tensor(args, zeros), named), emptied)


def _meta_method(name: str) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if name == "__setitem__" or (name.endswith("_") and not name.endswith("__")):
            return self
        if name.startswith("new_"):  # They need only the dtype, and may name another device.
            element = original(native, "zeros")([1], dtype=self.dtype)
            made = getattr(element, name)(*args, **{**kwargs, "device": None})
            return (
                made
                if kwargs.get("device") not in (None, Meta.device)
                else meta_like(made, made.requires_grad)
            )
        return _on_zeros(getattr(Tensor, name), (self, *args), kwargs, keeps_shape=name in _KEEP_SHAPE)

    return method


def _meta_class(cls: Any) -> Any:
    if cls not in Meta.classes:
        public = (
            name for name in dir(Tensor) if not name.startswith(("_", "is_")) and not hasattr(OnMeta, name)
        )
        names = {name for name in public if callable(getattr(Tensor, name))} - _SHAPE_QUERIES - {"to"}
        operators = [*_OTHER_OPERATORS, "setitem", *_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC)]
        members: dict[str, Any] = {name: _meta_method(name) for name in names}
        members.update({f"__{name}__": _meta_method(f"__{name}__") for name in operators})
        members.update({f"__i{name}__": lambda self, other: self for name in _ARITHMETIC if name != "matmul"})
        members.update(dict.fromkeys(_READERS, no_values), real_class=cls, __hash__=object.__hash__)
        members.update(
            {name: value for name, value in vars(OnMeta).items() if name not in ("__dict__", "__weakref__")}
        )
        members["__module__"] = cls.__module__
        Meta.classes[cls] = type(cls)(cls.__name__, (cls, OnMeta), members)
    return Meta.classes[cls]


def _holds_meta(values: Any) -> bool:
    for value in values:
        if isinstance(value, OnMeta) or (type(value) in (list, tuple) and _holds_meta(value)):
            return True
    return False


def _meta_function(function: Any, name: str) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not (_holds_meta(args) or (kwargs and _holds_meta(kwargs.values()))):
            return function(*args, **kwargs)
        if name.endswith("_") and args and isinstance(args[0], OnMeta):
            return args[0]
        return _on_zeros(function, args, kwargs)

    return call


def _target_functions() -> Iterator[tuple[Any, str, Any, Any]]:
    kernels = native._C_ops if ON_PADDLE else native._C
    for module in (native, native.nn.functional, native.nn.init, native.linalg, kernels):
        for name, function in list(vars(module).items()):
            is_function = isinstance(function, (types.FunctionType, types.BuiltinFunctionType))
            is_operator = not name.startswith(("_", "is_", "set_", "get_", "save", "numel"))
            if is_function and is_operator and not (module is native and name in CREATORS):
                yield module, name, function, _meta_function(function, name)


def count_meta_tensor(tensor: Any, is_living: bool) -> None:
    """The target's functions look for meta tensors only while there are some."""
    were_there = bool(Meta.living)
    (Meta.living.add if is_living else Meta.living.discard)(id(tensor))
    if were_there != bool(Meta.living):
        Meta.functions = Meta.functions or list(_target_functions())
        for module, name, own, ours in Meta.functions:
            if getattr(module, name) is (own if is_living else ours):
                setattr(module, name, ours if is_living else own)
