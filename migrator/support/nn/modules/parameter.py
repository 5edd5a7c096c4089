"""Parameters and buffers."""

from __future__ import annotations

import copy
import functools
import warnings
from typing import Any

from ...autograd.absent_gradients import LIVE_PARAMETERS
from ...backend import (
    ON_ONEFLOW,
    ON_PADDLE,
    Tensor,
    native,
    place_of,
    replace_data,
    start_parameter,
    start_tensor,
)
from ...backend.common.aliases import VIEWS
from ...backend.common.features import META, uses
from ...backend.common.meta import OnMeta, meta_tensor
from ...backend.common.registry import if_present
from ...backend.common.sizes import as_contiguous
from ...core.conversion import is_complex, is_floating_point
from ...core.creation import empty
from ...core.memory import memory_key, own_attributes
from ...unsafe.errors import refuse


def _must_stay_a_view(data: Tensor) -> bool:
    """Say whether a copy would cut a tie, as that of `Parameter(encoder.weight.t())`."""
    is_offset = ON_ONEFLOW and data.storage_offset()
    if data.is_contiguous() and not is_offset:
        return False
    is_tied = VIEWS.of(data) is not None or memory_key(data) in map(memory_key, LIVE_PARAMETERS.values())
    if is_tied and is_offset:
        warnings.warn(
            "TODO(migrate): M103 OneFlow copies this view into the parameter, as it starts inside its base, "
            "so later writes to one do not reach the other; take the slice where it is used",
            stacklevel=3,
        )
    return is_tied and not is_offset


class Parameter(native.nn.Parameter):
    """A native parameter that takes attributes, is subclassed through `__new__` and survives pickling."""

    if ON_PADDLE:  # Paddle keeps these in each `__dict__`, which libraries pass on as keywords.
        _is_param, need_clip, is_distributed = True, True, False
        regularizer = do_model_average = _init_func = _init_op_creator = None
        optimize_attr = functools.cached_property(lambda self: {"learning_rate": 1.0})

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        if data is None:
            data = empty(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"Parameter takes a tensor, not {type(data).__name__}")
        if requires_grad and not (is_floating_point(data) or is_complex(data)):
            raise RuntimeError("Only Tensors of floating point and complex dtype can require gradients")
        if META and isinstance(data, OnMeta):
            return meta_tensor(data.shape, data.dtype, bool(requires_grad), cls)
        parameter = native.nn.Parameter.__new__(cls)
        if not (uses("a view as a parameter") and _must_stay_a_view(data)):
            data = as_contiguous(data.detach())  # for the fused optimiser kernels
        start_parameter(parameter, data, bool(requires_grad))
        if uses("Function", "a view as a parameter"):
            LIVE_PARAMETERS[id(parameter)] = parameter
        return parameter

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """`__new__` has done the work, whatever arguments a subclass takes."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return Parameter.__new__(type(self), self.detach().clone(), self.requires_grad)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _rebuild_pickled_parameter, (
            type(self),
            self.detach(),
            self.requires_grad,
            own_attributes(self),
        )


def _rebuild_pickled_parameter(
    cls: Any, data: Tensor, requires_grad: bool, attributes: dict[str, Any]
) -> Any:
    parameter = Parameter.__new__(cls, data, requires_grad)
    vars(parameter).update(attributes)
    return parameter


class Buffer(Tensor):
    """A tensor that becomes a buffer when it is assigned to a module."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        buffer = Tensor.__new__(cls)
        start_tensor(buffer, empty(0) if data is None else data)
        buffer.requires_grad = data is not None and data.requires_grad
        buffer.persistent = persistent
        return buffer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """`__new__` has done the work."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return Buffer.__new__(type(self), copy.deepcopy(self.detach()), persistent=self.persistent)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().__reduce_ex__(protocol)


class UninitializedTensorMixin:
    """A tensor whose shape is not known before the first call of its layer."""

    cls_to_become: Any

    def materialize(self: Any, shape: Any, device: Any = None, dtype: Any = None) -> None:
        held = self.detach()
        device = place_of(held) if device is None else device
        replace_data(self, empty(shape, device=device, dtype=held.dtype if dtype is None else dtype))
        self.__class__ = self.cls_to_become

    @property
    def shape(self) -> Any:
        raise RuntimeError(
            "Can't access the shape of an uninitialized parameter or buffer. Call the module once first."
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        return type(self), (self.requires_grad, None, self.dtype)


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter that `materialize` gives a shape."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Any:
        return Parameter.__new__(cls, empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin, Buffer):
    """A buffer that `materialize` gives a shape."""

    cls_to_become = Buffer

    def __new__(
        cls, requires_grad: bool = False, device: Any = None, dtype: Any = None, persistent: bool = True
    ) -> Any:
        data = empty(0, device=device, dtype=dtype, requires_grad=requires_grad)
        return Buffer.__new__(cls, data, persistent=persistent)


def is_lazy(param: Any) -> bool:
    """The target has no uninitialised tensors."""
    return isinstance(param, if_present(UninitializedTensorMixin))


def new_parameter(shape: Any, device: Any, dtype: Any, wanted: bool = True) -> Any:
    """A parameter for `reset_parameters` to fill, or None for one that is switched off."""
    return Parameter(empty(tuple(shape), device=device, dtype=dtype)) if wanted else None


def make_subclass(cls: Any, data: Tensor, require_grad: bool = False) -> Tensor:
    """Makes an instance of a subclass of `Parameter`."""
    if not issubclass(cls, Parameter):
        refuse("only subclasses of Parameter carry over; wrap the tensor in a class of your own")
    return Parameter.__new__(cls, data, require_grad)
