"""OneFlow's side of creating, moving and writing tensors."""

from __future__ import annotations

import re
import threading
import weakref
from typing import Any, Callable

import numpy as np
import oneflow as flow

from ..common.aliases import ON_ARRAYS
from ..common.features import META
from ..common.grad_modes import needs_grad, no_grad
from ..common.meta import Meta, meta_tensor
from ..common.recorded_graph import BackwardPass
from ..common.registry import original
from ..framework import Tensor, cast
from .places import HOST

native_getitem = original(Tensor, "__getitem__")
native_setitem = original(Tensor, "__setitem__")
_own_detach = original(Tensor, "detach")
_own_as_strided = original(flow, "as_strided")


def native_detach(tensor: Tensor) -> Tensor:
    """OneFlow's `detach` forgets the storage offset, so that views of its result read other elements."""
    alias, offset = _own_detach(tensor), tensor.storage_offset() if tensor.is_eager else 0
    if not offset or not tensor.numel():
        return alias
    return _own_as_strided(alias, tensor.shape, tensor.stride(), offset)


def unpatched_detach(value: Any) -> Any:
    """What the bundler writes for the support code's `detach()` in a port without patches."""
    return native_detach(value) if isinstance(value, Tensor) else value.detach()


def without_offset(tensor: Tensor) -> Tensor:
    """What a parameter or `data` can be given: both forget the storage offset, as `detach` does."""
    return native_detach(tensor).clone() if tensor.storage_offset() else tensor


def finish_pending_work() -> None:
    """OneFlow runs operators later than they are called, on the CPU too."""
    flow._oneflow_internal.eager.Sync()


def native_full(sizes: list[Any], value: Any, dtype: Any, device: Any) -> Tensor:
    if META and device is not None and device is Meta.device:
        return meta_tensor(sizes, dtype)
    if dtype in (flow.float16, flow.bfloat16):
        return cast(native_full(sizes, value, flow.float32, device), dtype)
    return flow._C.constant(sizes, value, dtype=dtype, device=HOST if device is None else device)


def native_arange(start: int, end: int, step: int, device: Any) -> Tensor:
    if META and device is not None and device is Meta.device:
        return meta_tensor([len(range(start, end, step))], flow.int64)
    if max(abs(start), abs(end)) > 2**53:  # the kernel counts in float64
        return flow.tensor(list(range(start, end, step)), device=device)
    return flow.arange(start, end, step, dtype=flow.int64, device=device)


def copy_of_array(array: np.ndarray) -> Tensor:
    return flow.tensor(array, dtype=getattr(flow, array.dtype.name))


def share_array(array: np.ndarray) -> Tensor:
    # OneFlow copies an array that is not contiguous, so it is given the memory in order.
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    dense = array.transpose(order)
    if array.ndim == 0 or not dense.flags.c_contiguous:
        return copy_of_array(np.array(array, order="C"))
    tensor = flow.from_numpy(dense)
    if not array.flags.c_contiguous:
        tensor = tensor.permute(np.argsort(order).tolist())
    ON_ARRAYS.add(tensor, dense)
    return tensor


def settle(*tensors: Any) -> None:
    """Finish pending work if it reads or writes an array's memory, which the caller may touch next."""
    for tensor in tensors:
        if id(tensor) in ON_ARRAYS.by_member:
            finish_pending_work()
            return


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A copy of the values, from any device. bfloat16 becomes float32."""
    return np.array(original(Tensor, "numpy")(tensor.detach()), order="C")


def storage_layout(tensor: Tensor) -> tuple[tuple[int, ...], int]:
    """The strides and the offset, in elements."""
    return tuple(tensor.stride()), tensor.storage_offset()


def _unrecorded(target: Tensor) -> Tensor:
    """A write while gradients are off would make a result in the graph a leaf."""
    return target if target.is_leaf or flow.is_grad_enabled() else native_detach(target)


def overwrite(target: Tensor, value: Tensor) -> None:
    """Copy a value of the same shape and dtype into the memory of `target`."""
    native_setitem(_unrecorded(target), ..., value)


def replace_history(target: Tensor, value: Tensor) -> bool:
    """OneFlow cannot point a tensor in the graph at other memory."""
    return False


def update_in_place(name: str, target: Tensor, other: Any) -> bool:
    """Try `+=`, `-=` or `*=` on float32 operands outside the graph, without a temporary."""
    if not (isinstance(other, Tensor) and target.shape == other.shape and target.is_contiguous()):
        return False
    getattr(_unrecorded(target), f"{name}_")(other.contiguous())
    settle(target, other)
    return True


def native_select(tensor: Tensor, axis: int, index: Tensor) -> Tensor:
    """Pick entries along an axis by a vector of valid indices, for any dtype."""
    if tensor.dtype in (flow.float16, flow.bfloat16, flow.uint8, flow.int8):
        return cast(native_select(cast(tensor, flow.float32), axis, index), tensor.dtype)
    if not needs_grad(tensor):
        return flow._C.gather(tensor, index, axis=axis)
    shape = list(tensor.shape)

    def backward(grad: Tensor) -> list[Tensor]:  # the native gradient has no gradient itself
        places = index.reshape([-1] + [1] * (len(shape) - axis - 1)).expand(*grad.shape).contiguous()
        return [flow.scatter_add(native_full(shape, 0, grad.dtype, grad.device), axis, places, grad)]

    return attach_backward([tensor], [native_select(native_detach(tensor), axis, index)], backward)[0]


def shares_memory(view: Tensor, source: Tensor, may_copy: bool) -> bool:
    """Say whether an operator that can make a view of `source` has made one."""
    # A copy is contiguous, and a reshaped view of scattered memory is not.
    return isinstance(view, Tensor) and (not may_copy or source.is_contiguous() or not view.is_contiguous())


# Operators whose gradient reads their result.
_READS_RESULT = re.compile(
    "div|pow|sqrt|exp(?!and)|sigmoid|tanh|reciprocal|relu|elu|softmax|max|min|prod|pool|norm|hard|shrink"
)
_undone = threading.local()


def prepare_write(family: list[Tensor], is_whole: bool = True) -> None:
    """OneFlow misses writes to a saved result, so the backward pass is lent the old one."""
    target = family[0]
    if target.is_leaf or not _READS_RESULT.search(target.grad_fn.name()):
        return
    memory = native_detach(target)
    old = memory.clone()

    def undo(grad: Tensor) -> None:
        vars(_undone).setdefault("writes", []).append((memory, memory.clone()))
        with no_grad():
            overwrite(memory, old)

    original(Tensor, "register_hook")(target, undo)


def finish_backward() -> None:
    """Put back the values that `prepare_write` took out."""
    for memory, values in reversed(vars(_undone).pop("writes", ())):
        overwrite(memory, values)


class _Bridge(flow.autograd.Function):
    pending = threading.local()  # `apply` takes tensors only
    # Reading an attribute of OneFlow's context frees its value, so the context only keeps the function alive.
    by_context: Any = weakref.WeakValueDictionary()

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Any:
        outputs, backward = vars(_Bridge.pending).pop("call")
        forms = [(list(input.shape), 0, input.dtype, input.device) for input in inputs]

        def complete(*grads: Any) -> Any:
            return tuple(
                native_full(*form) if grad is None else grad for grad, form in zip(backward(*grads), forms)
            )

        ctx.function = _Bridge.by_context[id(ctx)] = complete
        return tuple(native_detach(output) for output in outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return BackwardPass.call_back(_Bridge.by_context[id(ctx)], *grads)


def attach_backward(inputs: list[Tensor], outputs: list[Tensor], backward: Callable[..., Any]) -> Any:
    """Put finished outputs into the graph. `backward` maps their gradients to those of the inputs."""
    _Bridge.pending.call = outputs, backward
    results = _Bridge.apply(*inputs)
    return (results,) if isinstance(results, Tensor) else tuple(results)
