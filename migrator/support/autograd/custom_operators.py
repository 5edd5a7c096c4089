"""`torch.library` and `torch.ops`: an operator that is written in Python is an ordinary function here."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from ..backend import TARGET_NAME, Tensor
from ..backend.common.grad_modes import needs_grad
from ..core.devices import device_of
from ..core.trees import tree_flatten, tree_leaves
from ..unsafe.errors import refuse
from .function import Function

_FOR_EVERY_DEVICE = ("default", "", "CompositeExplicitAutograd", "CompositeImplicitAutograd")


class MissingOperator(AttributeError, NotImplementedError):
    """`hasattr` says no, as it does in PyTorch."""


def _decorating(register: Callable[[Any], None], function: Any) -> Any:
    """Registration takes the function as an argument, or as a decorator."""

    def decorate(given: Any) -> Any:
        register(given)
        return given

    return decorate if function is None else decorate(function)


def register_for_compiler(op: Any = None, func: Any = None, *args: Any, **options: Any) -> Any:
    """Only a compiler or an exporter would call what this registers."""
    return _decorating(lambda _: None, func if callable(func) else None)


class CustomOpDef:
    """An operator's kernels by device type, and its formula for the gradient."""

    by_name: dict[str, CustomOpDef] = {}

    def __init__(self, name: str) -> None:
        self._qualname = name
        self.kernels: dict[str, Any] = {}
        self.backward = self.setup_context = None
        CustomOpDef.by_name[name] = self

    default = _opoverload = property(lambda self: self)

    def register_kernel(self, device_types: Any, fn: Any = None) -> Any:
        kinds = [device_types or "default"] if isinstance(device_types, (str, type(None))) else device_types
        keys = [kind if kind in _FOR_EVERY_DEVICE else kind.lower() for kind in kinds]
        return _decorating(lambda kernel: self.kernels.update(dict.fromkeys(keys, kernel)), fn)

    def register_autograd(self, backward: Any, *, setup_context: Any = None) -> None:
        self.backward, self.setup_context = backward, setup_context

    def register_fake(self, fn: Any = None) -> Any:
        return self.register_kernel("meta", fn)

    def register_vmap(self, func: Any = None) -> Any:
        """`vmap` calls the operator for each row."""
        return register_for_compiler(self, func)

    def _kernel_for(self, arguments: list[Any]) -> Any:
        kinds = [device_of(each).type for each in arguments if isinstance(each, Tensor)]
        kind = next((each for each in kinds if each != "cpu"), "cpu")
        for key in ("autograd", f"autograd{kind}", kind, *_FOR_EVERY_DEVICE):
            if key in self.kernels:
                return self.kernels[key]
        raise NotImplementedError(f"{self._qualname} has no kernel in Python for the device type {kind}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel = self._kernel_for(tree_leaves((args, kwargs)))
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        if not needs_grad(*tensors) or (self.backward is None and not hasattr(self, "__wrapped__")):
            return kernel(*args, **kwargs)
        bound = inspect.signature(getattr(self, "__wrapped__", kernel)).bind(*args, **kwargs)
        bound.apply_defaults()
        return _differentiable(self, kernel, bound.args, bound.kwargs)


def _differentiable(operator: CustomOpDef, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Arguments may be lists of tensors, and a `Function` sees only those at the top."""
    leaves, structure = tree_flatten(args)

    class Call(Function):
        @staticmethod
        def forward(ctx: Any, *flat: Any) -> Any:
            output = kernel(*args, **kwargs)
            if operator.setup_context is not None:
                extra = {"keyword_only_inputs": kwargs} if kwargs else {}
                operator.setup_context(ctx=ctx, inputs=args, output=output, **extra)
            results, ctx.result_structure = tree_flatten(output)
            results_structures.append(ctx.result_structure)
            return tuple(results)

        @staticmethod
        def backward(ctx: Any, *grads: Any) -> Any:
            if operator.backward is None:
                raise RuntimeError(f"Trying to backward through {operator._qualname}, which has no formula")
            given, flat_needs = ctx.result_structure.unflatten(grads), ctx.needs_input_grad
            ctx.needs_input_grad = structure.unflatten(flat_needs)
            try:
                found = operator.backward(ctx, *(given if isinstance(given, tuple) else (given,)))
            finally:
                ctx.needs_input_grad = flat_needs
            rows = zip(structure.children(), found if isinstance(found, tuple) else (found,))
            parts = ([None] * spec.num_leaves if each is None else tree_leaves(each) for spec, each in rows)
            flat = [grad for part in parts for grad in part]
            return (*flat, *[None] * (len(leaves) - len(flat)))

    results_structures: list[Any] = []
    results = Call.apply(*leaves)
    return results_structures[0].unflatten(results)


def _operator_named(op: Any) -> CustomOpDef:
    if isinstance(op, CustomOpDef):
        return op
    name = op.partition("(")[0].removesuffix(".default")
    return CustomOpDef.by_name.get(name) or CustomOpDef(name)


def custom_op(name: str, fn: Any = None, *, device_types: Any = None, **options: Any) -> Any:
    """The function runs as it is written, with the gradient that `register_autograd` gives it."""

    def define(function: Any) -> CustomOpDef:
        operator = CustomOpDef(name)
        operator.register_kernel(device_types, function)
        return functools.update_wrapper(operator, function, updated=())  # type: ignore[return-value]

    return define if fn is None else define(fn)


def library_define(qualname: str, schema: str = "", **options: Any) -> None:
    """Declares an operator, whose kernels are Python functions."""
    _operator_named(qualname)


def library_register_kernel(op: Any, device_types: Any, func: Any = None, **options: Any) -> Any:
    """Gives an operator a Python function as its kernel."""
    if isinstance(op, Library):
        return _decorating(lambda kernel: op.impl(device_types, kernel, func or ""), None)
    return _operator_named(op).register_kernel(device_types, func)


def library_register_fake(op: Any, func: Any = None, **options: Any) -> Any:
    """The function is used for tensors on the meta device."""
    return _operator_named(op).register_fake(func)


def library_register_autograd(op: Any, backward: Any, *, setup_context: Any = None, **options: Any) -> None:
    """Gives an operator the formula of its gradient."""
    _operator_named(op).register_autograd(backward, setup_context=setup_context)


class Library:
    """Declares operators whose kernels are Python functions."""

    def __init__(self, ns: str, kind: str = "DEF", dispatch_key: str = "") -> None:
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key

    def define(self, schema: str, *args: Any, **options: Any) -> str:
        library_define(f"{self.ns}::{schema}")
        return schema.partition("(")[0]

    def impl(self, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> None:
        key = dispatch_key or self.dispatch_key
        if self.ns == "aten" and key != "Meta":
            refuse(f"PyTorch's own operators cannot be replaced on {TARGET_NAME}; call your function by name")
        is_short = isinstance(op_name, str) and "::" not in op_name
        _operator_named(f"{self.ns}::{op_name}" if is_short else op_name).register_kernel(key, fn)


class OperatorNamespace:
    """`torch.ops`, or a namespace of it. It holds the operators that were declared in Python."""

    def __init__(self, name: str = "") -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if not self._name:
            return OperatorNamespace(name)
        if (found := CustomOpDef.by_name.get(f"{self._name}::{name}")) is None:
            raise MissingOperator(
                f"TODO(migrate): M101 torch.ops.{self._name}.{name} is not written in Python, "
                f"so it has no equivalent on {TARGET_NAME}; write it with tensor calls"
            )
        return found


registered_operators = OperatorNamespace()
