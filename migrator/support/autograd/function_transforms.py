"""`torch.func`: functions that map over an axis, or differentiate another function."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from ..backend import Tensor
from ..backend.common.grad_modes import enable_grad, is_grad_enabled, needs_grad
from ..core.trees import tree_leaves, tree_map
from ..operators.joining import select, stack
from ..unsafe.errors import refuse
from .autograd import autograd_grad
from .derivatives import jacobian, jvp


def _axis_for_each(axes: Any, tree: Any) -> Any:
    """An axis that is given for a container holds for all that is in it."""
    return tree_map(lambda axis, part: tree_map(lambda leaf: axis, part), axes, tree)


def vmap(
    func: Callable[..., Any], in_dims: Any = 0, out_dims: Any = 0, randomness: str = "error", **options: Any
) -> Any:
    """Calls the function once for each entry of the batch, which gives the same results more slowly."""
    if randomness == "same":
        refuse("vmap cannot share draws across the batch; draw before the call")

    def batched(*args: Any, **kwargs: Any) -> Any:
        axes = _axis_for_each(in_dims, args)
        sizes = {x.shape[axis] for x, axis in zip(tree_leaves(args), tree_leaves(axes)) if axis is not None}
        if len(sizes) != 1:
            raise ValueError(f"vmap: the mapped axes must have one size, but have {sorted(sizes)}")

        def entry(row: int) -> Any:
            return tree_map(lambda x, axis: x if axis is None else select(x, axis, row), args, axes)

        results = [func(*entry(row), **kwargs) for row in range(sizes.pop())]
        out_axes = _axis_for_each(out_dims, results[0])
        return tree_map(
            lambda axis, *rows: rows[0] if axis is None else stack(rows, axis), out_axes, *results
        )

    return batched


def _with_arguments(args: Any, argnums: Any, values: Any) -> list[Any]:
    replaced = dict(zip(argnums, values)) if isinstance(argnums, tuple) else {argnums: values}
    return [replaced.get(place, replaced.get(place - len(args), arg)) for place, arg in enumerate(args)]


def _chosen_arguments(args: Any, argnums: Any) -> Any:
    return tuple(args[place] for place in argnums) if isinstance(argnums, tuple) else args[argnums]


def func_grad_and_value(func: Callable[..., Any], argnums: Any = 0, has_aux: bool = False) -> Any:
    """A function that gives the gradient and the value of `func`. The target has no function transforms."""

    def differentiate(*args: Any, **kwargs: Any) -> Any:
        record = is_grad_enabled()
        with enable_grad():
            chosen = tree_map(_as_variable, _chosen_arguments(args, argnums))
            value = func(*_with_arguments(args, argnums, chosen), **kwargs)
            found = iter(
                autograd_grad(
                    value[0] if has_aux else value,
                    tree_leaves(chosen),
                    create_graph=record,
                    materialize_grads=True,
                )
            )
        return tree_map(lambda variable: next(found), chosen), value

    return differentiate


def _as_variable(input: Tensor) -> Tensor:
    return input.clone() if needs_grad(input) else input.detach().requires_grad_(True)


def func_grad(func: Callable[..., Any], argnums: Any = 0, has_aux: bool = False) -> Any:
    """A function that gives the gradient of `func`. The target has no function transforms."""

    def differentiate(*args: Any, **kwargs: Any) -> Any:
        gradient, value = func_grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiate


def func_vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> Any:
    """The result of `func`, and a function for vector-Jacobian products. The target has no such transform."""
    with enable_grad():
        variables = tree_map(_as_variable, primals)
        value = func(*variables)
    result = value[0] if has_aux else value

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        pairs = [pair for pair in zip(tree_leaves(result), tree_leaves(cotangents)) if needs_grad(pair[0])]
        slopes = autograd_grad(
            [output for output, _ in pairs],
            tree_leaves(variables),
            [seed for _, seed in pairs],
            retain_graph=retain_graph,
            create_graph=is_grad_enabled() if create_graph is None else create_graph,
            materialize_grads=True,
        )
        found = iter(slopes)
        return tree_map(lambda variable: next(found), variables)

    shown = result if is_grad_enabled() else tree_map(lambda output: output.detach(), result)
    return (shown, pull_back, value[1]) if has_aux else (shown, pull_back)


def func_jvp(
    func: Callable[..., Any], primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """The result of `func` and its derivative along the tangents. The target has no forward mode."""
    values = []

    def of_leaves(*variables: Tensor) -> tuple[Tensor, ...]:
        values.append(func(*_shaped_like(primals, variables)))
        return tuple(tree_leaves(values[0][0] if has_aux else values[0]))

    found = jvp(of_leaves, tuple(tree_leaves(primals)), tuple(tree_leaves(tangents)), is_grad_enabled())
    result, slopes = (_shaped_like(values[0][0] if has_aux else values[0], leaves) for leaves in found)
    return (result, slopes, values[0][1]) if has_aux else (result, slopes)


def _shaped_like(tree: Any, leaves: Any) -> Any:
    remaining = iter(leaves)
    return tree_map(lambda leaf: next(remaining), tree)


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: None


def unpack_dual(tensor: Tensor, *, level: Any = None) -> UnpackedDualTensor:
    """The target has no forward mode, so no tensor has a tangent."""
    return UnpackedDualTensor(tensor, None)


def func_jacrev(func: Callable[..., Any], argnums: Any = 0, *, has_aux: bool = False, **options: Any) -> Any:
    """A function that gives the Jacobian of `func`, for tensors or tuples of them, by backward passes."""

    def differentiate(*args: Any) -> Any:
        def restricted(*values: Tensor) -> Any:
            result = func(
                *_with_arguments(args, argnums, values if isinstance(argnums, tuple) else values[0])
            )
            return result[0] if has_aux else result

        blocks = jacobian(restricted, _chosen_arguments(args, argnums), is_grad_enabled())
        return (blocks, func(*args)[1]) if has_aux else blocks

    return differentiate


def func_hessian(func: Callable[..., Any], argnums: Any = 0) -> Any:
    """A function that gives the Hessian of `func`. The target has no function transforms."""
    return func_jacrev(func_jacrev(func, argnums), argnums)
