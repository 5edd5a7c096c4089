"""`torch.func`: functions that map over an axis, or differentiate another function."""

from __future__ import annotations

from typing import Any, Callable

from ...linked import (
    Tensor,
    autograd_grad,
    enable_grad,
    is_grad_enabled,
    jacobian,
    needs_grad,
    refuse,
    select,
    stack,
)


def _mapped(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to the leaves of nested tuples, lists and dicts that have one structure."""
    if isinstance(first, dict):
        return {key: _mapped(function, first[key], *(other[key] for other in others)) for key in first}
    if isinstance(first, (tuple, list)):
        parts = [_mapped(function, *row) for row in zip(first, *others)]
        return type(first)(*parts) if hasattr(first, "_fields") else type(first)(parts)
    return function(first, *others)


def _leaves_of(tree: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, tree)
    return found


def _axis_for_each(axes: Any, tree: Any) -> Any:
    """An axis that is given for a container holds for all that is in it."""
    return _mapped(lambda axis, part: _mapped(lambda leaf: axis, part), axes, tree)


def vmap(
    func: Callable[..., Any], in_dims: Any = 0, out_dims: Any = 0, randomness: str = "error", **options: Any
) -> Any:
    """Calls the function once for each entry of the batch, which gives the same results more slowly."""
    if randomness == "same":
        refuse("vmap cannot share draws across the batch; draw before the call")

    def batched(*args: Any, **kwargs: Any) -> Any:
        axes = _axis_for_each(in_dims, args)
        sizes = {x.shape[axis] for x, axis in zip(_leaves_of(args), _leaves_of(axes)) if axis is not None}
        if len(sizes) != 1:
            raise ValueError(f"vmap: the mapped axes must have one size, but have {sorted(sizes)}")

        def entry(row: int) -> Any:
            return _mapped(lambda x, axis: x if axis is None else select(x, axis, row), args, axes)

        results = [func(*entry(row), **kwargs) for row in range(sizes.pop())]
        out_axes = _axis_for_each(out_dims, results[0])
        return _mapped(lambda axis, *rows: rows[0] if axis is None else stack(rows, axis), out_axes, *results)

    return batched


def _with_arguments(args: Any, argnums: Any, values: Any) -> list[Any]:
    replaced = dict(zip(argnums, values)) if isinstance(argnums, tuple) else {argnums: values}
    return [replaced.get(place, replaced.get(place - len(args), arg)) for place, arg in enumerate(args)]


def _chosen_arguments(args: Any, argnums: Any) -> Any:
    return tuple(args[place] for place in argnums) if isinstance(argnums, tuple) else args[argnums]


def func_grad_and_value(func: Callable[..., Any], argnums: Any = 0, has_aux: bool = False) -> Any:
    """The target lacks it."""

    def differentiate(*args: Any, **kwargs: Any) -> Any:
        record = is_grad_enabled()
        with enable_grad():
            chosen = _mapped(_as_variable, _chosen_arguments(args, argnums))
            value = func(*_with_arguments(args, argnums, chosen), **kwargs)
            found = iter(
                autograd_grad(
                    value[0] if has_aux else value,
                    _leaves_of(chosen),
                    create_graph=record,
                    materialize_grads=True,
                )
            )
        return _mapped(lambda variable: next(found), chosen), value

    return differentiate


def _as_variable(input: Tensor) -> Tensor:
    return input.clone() if needs_grad(input) else input.detach().requires_grad_(True)


def func_grad(func: Callable[..., Any], argnums: Any = 0, has_aux: bool = False) -> Any:
    """The target lacks it."""

    def differentiate(*args: Any, **kwargs: Any) -> Any:
        gradient, value = func_grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiate


def func_jacrev(func: Callable[..., Any], argnums: Any = 0, *, has_aux: bool = False, **options: Any) -> Any:
    """The target lacks it. Arguments and results are tensors or tuples of them."""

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
    """The target lacks it."""
    return func_jacrev(func_jacrev(func, argnums), argnums)
