"""`torch.autograd.functional`, and the numerical check of gradients."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..backend import Tensor, native, place_of, to_numpy
from ..backend.common.grad_modes import enable_grad
from ..core.creation import ones_like, zeros_like
from ..core.from_data import tensor
from ..core.ranges import eye
from ..core.sampling import randn_like
from .autograd import autograd_grad


def _several(values: Any) -> tuple[Any, ...]:
    return values if isinstance(values, tuple) else (values,)


def _as_given(values: Any, given: Any) -> Any:
    return tuple(values) if isinstance(given, tuple) else values[0]


def _variables(inputs: Any, create_graph: bool) -> tuple[Tensor, ...]:
    return tuple(
        input.clone() if create_graph and input.requires_grad else input.detach().requires_grad_(True)
        for input in _several(inputs)
    )


def _pulled_back(outputs: Any, inputs: Any, seeds: Any, create_graph: bool) -> tuple[Tensor, ...]:
    """The product of seeds and a Jacobian, with zeros where nothing depends on an input."""
    pairs = [(output, seed) for output, seed in zip(outputs, seeds) if output.requires_grad]
    if not pairs:
        return tuple(map(zeros_like, inputs))
    live, live_seeds = zip(*pairs)
    return autograd_grad(live, inputs, live_seeds, True, create_graph, materialize_grads=True)


def _results(result: Any, products: Any, like: Any, create_graph: bool) -> tuple[Any, Any]:
    values = _several(result) if create_graph else [value.detach() for value in _several(result)]
    return _as_given(values, result), _as_given(products, like)


@enable_grad()
def vjp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """The result of a function, and the product of a vector with its Jacobian."""
    variables = _variables(inputs, create_graph)
    result = func(*variables)
    seeds = [ones_like(result)] if v is None else _several(v)
    return _results(
        result, _pulled_back(_several(result), variables, seeds, create_graph), inputs, create_graph
    )


@enable_grad()
def jvp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """A Jacobian-vector product: the backward pass is linear in its seeds, so its own gradient gives it."""
    variables = _variables(inputs, create_graph)
    result = func(*variables)
    seeds = [zeros_like(output, requires_grad=True) for output in _several(result)]
    pulled = _pulled_back(_several(result), variables, seeds, True)
    directions = [ones_like(inputs)] if v is None else _several(v)
    return _results(result, _pulled_back(pulled, seeds, directions, create_graph), result, create_graph)


@enable_grad()
def jacobian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *flags: Any, **options: Any
) -> Any:
    """Takes a function, and gives blocks of the shape of an output followed by that of an input."""
    variables = _variables(inputs, create_graph)
    result = func(*variables)
    blocks = []
    for output in _several(result):
        units = eye(math.prod(output.shape), dtype=output.dtype, device=place_of(output))
        rows = [
            _pulled_back([output], variables, [unit.reshape(output.shape)], create_graph) for unit in units
        ]
        columns = zip(zip(*rows), variables)
        blocks.append(
            _as_given([native.stack(list(c)).reshape([*output.shape, *x.shape]) for c, x in columns], inputs)
        )
    return _as_given(blocks, result)


def _gradient_of(func: Callable[..., Any], inputs: Any) -> Callable[..., Any]:
    def gradient(*variables: Tensor) -> Any:
        value = func(*variables)
        return _as_given(_pulled_back([value], variables, [ones_like(value)], True), inputs)

    return gradient


def hessian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *flags: Any, **options: Any
) -> Any:
    """Takes a function, and gives blocks of the shapes of two inputs."""
    return jacobian(_gradient_of(func, inputs), inputs, create_graph)


def hvp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """A Hessian-vector product. The Hessian is symmetric, so this is `vhp` too."""
    value = func(*_several(inputs))
    return value if create_graph else value.detach(), vjp(
        _gradient_of(func, inputs), inputs, v, create_graph
    )[1]


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    **options: Any,
) -> bool:
    """Compare the gradients of a function with finite differences."""
    arguments = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    for place, argument in enumerate(arguments):
        if not (isinstance(argument, Tensor) and argument.requires_grad):
            continue

        def flat(value: Tensor, place: int = place) -> Tensor:
            outputs = _several(func(*arguments[:place], value, *arguments[place + 1 :]))
            return native.cat([output.reshape([-1]) for output in outputs if output.is_floating_point()])

        point = to_numpy(argument)
        steps = eps * np.eye(point.size, dtype=point.dtype).reshape(-1, *point.shape)
        sides = [
            [to_numpy(flat(tensor(point + sign * step, device=place_of(argument)))) for step in steps]
            for sign in (1, -1)
        ]
        numerical = np.subtract(sides[0], sides[1]).T / (2 * eps)
        if not np.allclose(
            to_numpy(jacobian(flat, argument)).reshape(numerical.shape), numerical, rtol, atol
        ):
            if raise_exception:
                raise RuntimeError(f"Jacobian mismatch with respect to input {place}")
            return False
    return True


def gradgradcheck(func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any) -> bool:
    """Compare the second derivatives of a function with finite differences of its gradients."""
    arguments = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    places = [at for at, each in enumerate(arguments) if isinstance(each, Tensor) and each.requires_grad]

    def floating_outputs(*values: Any) -> list[Tensor]:
        return [output for output in _several(func(*values)) if output.is_floating_point()]

    @enable_grad()
    def gradients(*values: Any) -> tuple[Tensor, ...]:
        given = list(values[: len(arguments)])
        for at in places:
            (given[at],) = _variables(given[at], True)
        return _pulled_back(
            floating_outputs(*given), [given[at] for at in places], values[len(given) :], True
        )

    if grad_outputs is None:
        grad_outputs = [randn_like(output, requires_grad=True) for output in floating_outputs(*arguments)]
    seeds = [grad_outputs] if isinstance(grad_outputs, Tensor) else grad_outputs
    return gradcheck(gradients, [*arguments, *seeds], **options)
