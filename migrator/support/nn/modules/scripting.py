"""TorchScript, `torch.compile` and FX markers. Migrated code runs eagerly, which is the meaning they keep."""

from __future__ import annotations

import concurrent.futures
import types
import typing
from typing import Any, Callable

from ...backend import Tensor
from ...backend.common.sizes import sizes_of
from ...core.from_data import tensor
from ...operators.comparison import holds_everywhere
from ...unsafe.errors import refuse
from .module import Module

Final = typing.Final
ListType = typing.List  # noqa: UP006
DictType = typing.Dict  # noqa: UP006
TupleType = typing.Tuple  # noqa: UP006
OptionalType = typing.Optional
compiler_config = types.SimpleNamespace(suppress_errors=False, cache_size_limit=8, verbose=False)


def eager(target: Any = None, *args: Any, **options: Any) -> Any:
    """Returns the function, class or module as it is. Without one, it is a decorator that does."""
    for name in ("obj", "func", "mod", "model", "fn"):
        target = options.get(name, target)
    return eager if target is None or isinstance(target, (bool, str)) else target


def jit_ignore(target: Any = None, **options: Any) -> Any:
    """Nothing is scripted, so there is nothing to leave out."""
    return eager(target, **options)


def is_scripting() -> bool:
    """Migrated code always runs eagerly."""
    return False


class ScriptModule(Module):
    """An ordinary module."""

    def __init__(self, optimize: bool = True) -> None:
        super().__init__()


class QuantStub(Module):
    """Marks where a quantized model would begin or end. In a float model it passes its input on."""

    def __init__(self, qconfig: Any = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return x


class BroadcastingList:
    """Only an annotation."""

    def __class_getitem__(cls, item: Any) -> Any:
        return Any


def jit_annotate(the_type: Any, the_value: Any) -> Any:
    """Returns the value."""
    return the_value


def jit_Attribute(value: Any, type: Any) -> Any:
    """Returns the value, which is what a scripted module holds."""
    return value


def jit_unwrap_optional(x: Any) -> Any:
    """Returns a value that is not `None`."""
    if x is None:
        raise AssertionError("Unwrapping null optional")
    return x


def jit_isinstance(obj: Any, target_type: Any) -> bool:
    """`isinstance` that also looks into typed lists, tuples, dicts and unions."""
    origin, parts = typing.get_origin(target_type), typing.get_args(target_type)
    if isinstance(target_type, tuple) or origin in (typing.Union, getattr(types, "UnionType", typing.Union)):
        return any(jit_isinstance(obj, part) for part in parts or target_type)
    if not isinstance(obj, origin or target_type):
        return False
    if origin is dict:
        return all(
            jit_isinstance(key, parts[0]) and jit_isinstance(value, parts[1]) for key, value in obj.items()
        )
    if origin is tuple:
        return len(obj) == len(parts) and all(map(jit_isinstance, obj, parts))
    return origin is None or all(jit_isinstance(item, parts[0]) for item in obj)


def jit_fork(func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Runs the function at once."""
    future: Any = concurrent.futures.Future()
    future.set_result(func(*args, **kwargs))
    future.wait = future.value = future.result
    return future


def jit_wait(future: Any) -> Any:
    """Returns the result of `fork`."""
    return future.wait()


def choose_branch(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    """An `if` statement as a function."""
    return (true_fn if pred else false_fn)(*operands)


def while_loop(cond_fn: Any, body_fn: Any, carried_inputs: Any) -> Any:
    """A `while` statement as a function."""
    while cond_fn(*carried_inputs):
        carried_inputs = body_fn(*carried_inputs)
    return tuple(carried_inputs)


def sym_int(a: Any) -> int:
    """Sizes are never symbolic."""
    return int(a)


def sym_float(a: Any) -> float:
    """Sizes are never symbolic."""
    return float(a)


def dispatch_depth() -> int:
    """No mode can intercept the target's operators."""
    return 0


def assert_async(input: Tensor, assert_msg: str = "Expected a tensor with a single nonzero value") -> None:
    """Checks at once, so it waits for a GPU."""
    check_true(input, lambda: assert_msg)


def assert_true(condition: Any, message: Any = None) -> None:
    """An `assert` statement as a function."""
    if not condition:
        raise AssertionError(message)


def check_true(cond: Any, message: Callable[[], str] | None = None) -> None:
    """Raises if the condition does not hold."""
    if not cond:
        raise RuntimeError(message() if message else "Expected cond to be True, but got False.")


def shape_as_tensor(x: Tensor) -> Tensor:
    """The shape as an int64 vector."""
    return tensor(sizes_of(x), dtype=int)


def reshape_from_tensor_shape(x: Tensor, shape: Tensor) -> Tensor:
    """Reshapes by an int64 vector."""
    return x.reshape(shape.tolist())


def fx_wrap(fn_or_name: Any) -> Any:
    """Returns what it is given."""
    return fn_or_name


class FxProxy:
    """Nothing is traced, so nothing is an instance."""


class TracerWarning(Warning):
    """Never issued; it can be named in a warnings filter."""


def handle_torch_function(public_api: Any, relevant_args: Any, *args: Any, **kwargs: Any) -> Any:
    """Stands behind `has_torch_function`, which is never true."""
    refuse("the target has no __torch_function__ protocol; call the override directly")


def known_truth(condition: Any) -> bool:
    """Sizes are plain numbers in eager code, so a condition on them is always known."""
    return bool(condition)


def larger_number(a: Any, b: Any) -> Any:
    """Sizes are plain numbers in eager code."""
    return max(a, b)


def smaller_number(a: Any, b: Any) -> Any:
    """Sizes are plain numbers in eager code."""
    return min(a, b)


def check_with(error_type: Any, cond: Any, message: Any = None) -> None:
    """Raises the given error unless a condition holds."""
    if not cond:
        raise error_type(message() if message else "Expected cond to be True, but got False.")


def check_tensor_all_with(error_type: Any, cond: Tensor, message: Any = None) -> None:
    """Raises the given error unless a mask is true everywhere."""
    check_with(error_type, holds_everywhere(cond), message)


def check_tensor_all(cond: Tensor, message: Any = None) -> None:
    """Raises unless a mask is true everywhere."""
    check_tensor_all_with(RuntimeError, cond, message)
