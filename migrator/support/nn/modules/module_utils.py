"""Functions over the parameters of modules: clipping, flattening, fusing and stateless calls."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Iterator, Mapping
from typing import Any, Union

from ...backend import Tensor, native, replace_data, scale_in_place, sum_of_squares
from ...backend.common.features import HALF_PRECISION
from ...backend.common.grad_modes import no_grad
from ...backend.common.long_sums import is_half_on_host
from ...core.conversion import to
from ...core.from_data import tensor
from ...core.writes import assign
from ...numerics.linalg_norms import linalg_vector_norm
from ...operators.joining import cat, stack
from ...operators.rounding import clamp
from .parameter import Parameter

size_or_sizes = Union[float, tuple, None]


def _listed_tensors(tensors: Any) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients_of(parameters: Any) -> list[Tensor]:
    gradients = (parameter.grad for parameter in _listed_tensors(parameters))
    return [gradient for gradient in gradients if gradient is not None]


def get_total_norm(
    tensors: Any, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of tensors taken together."""
    tensors, order = _listed_tensors(tensors), float(norm_type)
    if not tensors:
        return tensor(0.0)
    with no_grad():
        if order == 2 and all(each.dtype == native.float32 for each in tensors):
            total = native.sqrt(native.stack([sum_of_squares(each) for each in tensors]).sum())
        else:
            total = linalg_vector_norm(stack([linalg_vector_norm(each, order) for each in tensors]), order)
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(
            f"The total norm of order {order} for gradients is non-finite, so it cannot be clipped"
        )
    return total


def _clip_to_norm(gradients: list[Tensor], max_norm: float, total_norm: Tensor) -> None:
    with no_grad():
        factor = clamp(float(max_norm) / (total_norm + 1e-6), max=1.0)
        for gradient in gradients:
            has_kernel = not (HALF_PRECISION and is_half_on_host(gradient))
            if gradient.dtype == factor.dtype and gradient.is_contiguous() and has_kernel:
                scale_in_place(gradient, factor)
            else:
                assign(gradient, gradient * to(factor, gradient))


def clip_grads_with_norm_(
    parameters: Any, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale gradients whose norm is already known."""
    _clip_to_norm(_gradients_of(parameters), max_norm, total_norm)


def clip_grad_norm_(
    parameters: Any,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Takes any order of norm, and parameters that have no gradient."""
    gradients = _gradients_of(parameters)
    total = get_total_norm(gradients, norm_type, error_if_nonfinite)
    _clip_to_norm(gradients, max_norm, total)
    return total


def clip_grad_value_(parameters: Any, clip_value: float, foreach: bool | None = None) -> None:
    """Takes parameters that have no gradient."""
    with no_grad():
        for gradient in _gradients_of(parameters):
            assign(gradient, clamp(gradient, -float(clip_value), float(clip_value)))


def parameters_to_vector(parameters: Any) -> Tensor:
    """The result is part of the graph."""
    return cat([parameter.reshape([-1]) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Any) -> None:
    """The parameters keep their identity, and become views of the vector."""
    start = 0
    for parameter in parameters:
        stop = start + math.prod(parameter.shape)
        replace_data(parameter, vec.detach()[start:stop].reshape(list(parameter.shape)))
        start = stop


def skip_init(module_cls: Any, *args: Any, **kwargs: Any) -> Any:
    """The target has no tensors without memory, so the module is built as usual."""
    return module_cls(*args, **kwargs)


def keep_memory_format(module: Any, memory_format: Any) -> Any:
    """A memory format changes no value, so the module stays as it is."""
    return module


def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """Fold fixed batch statistics into a weight and a bias."""
    scale = native.rsqrt(bn_rv + bn_eps) * (1 if bn_w is None else bn_w)
    shape = [-1 if axis == transpose else 1 for axis in range(conv_w.ndim)]
    bias = (-bn_rm if conv_b is None else conv_b - bn_rm) * scale + (0 if bn_b is None else bn_b)
    trains_bias = conv_b is not None and conv_b.requires_grad
    return Parameter(conv_w * scale.reshape(shape), conv_w.requires_grad), Parameter(bias, trains_bias)


def fuse_linear_bn_weights(linear_w: Tensor, linear_b: Tensor | None, *args: Any, **kwargs: Any) -> Any:
    """Fold fixed batch statistics into a weight and a bias."""
    return fuse_conv_bn_weights(linear_w, linear_b, *args, **kwargs)


def fuse_conv_bn_eval(conv: Any, bn: Any, transpose: bool = False) -> Any:
    """One layer that computes a layer and the batch normalisation after it."""
    if conv.training or bn.training:
        raise AssertionError("Fusion only for eval!")
    fused = copy.deepcopy(conv)
    statistics = (bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias)
    fused.weight, fused.bias = fuse_conv_bn_weights(fused.weight, fused.bias, *statistics, transpose)
    return fused


def fuse_linear_bn_eval(linear: Any, bn: Any) -> Any:
    """One layer that computes a layer and the batch normalisation after it."""
    return fuse_conv_bn_eval(linear, bn)


def _replacements(
    module: Any, given: Mapping[str, Tensor], tie_weights: bool, strict: bool
) -> dict[str, Tensor]:
    own = dict(
        [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]
    )
    found = dict(given)
    if tie_weights:
        by_tensor: dict[int, Tensor] = {}
        for name in own.keys() & given.keys():
            if by_tensor.setdefault(id(own[name]), given[name]) is not given[name]:
                raise ValueError(f"functional_call got multiple values for the tied key {name!r}")
        found.update({name: by_tensor[id(held)] for name, held in own.items() if id(held) in by_tensor})
    if strict and found.keys() != own.keys():
        raise RuntimeError(f"Missing or unexpected key(s): {sorted(found.keys() ^ own.keys())}")
    return found


def functional_call(
    module: Any,
    parameter_and_buffer_dicts: Any,
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with other tensors in place of its own."""
    parts = (
        [parameter_and_buffer_dicts]
        if isinstance(parameter_and_buffer_dicts, Mapping)
        else parameter_and_buffer_dicts
    )
    given = {name: value for part in parts for name, value in part.items()}
    if len(given) < sum(map(len, parts)):
        raise ValueError("A key appears in more than one of the dictionaries")
    is_single = isinstance(parameter_and_buffer_dicts, Mapping)
    with reparametrize_module(module, parts[0] if is_single else given, tie_weights, strict):
        return module(*(args if isinstance(args, tuple) else () if args is None else (args,)), **kwargs or {})


@contextlib.contextmanager
def reparametrize_module(
    module: Any, parameters_and_buffers: Any, tie_weights: bool = False, strict: bool = False
) -> Iterator[None]:
    """Give a module other tensors in place of its own, for the length of a block."""
    given, undo = parameters_and_buffers, []
    try:
        for key, value in _replacements(module, given, tie_weights, strict).items():
            path, _, name = key.rpartition(".")
            owner = module.get_submodule(path)
            home = next((held for held in (owner._parameters, owner._buffers) if name in held), vars(owner))
            undo.append((key, home, name, {name: home[name]} if name in home else {}))
            home[name] = value
        yield
    finally:
        for key, home, name, before in reversed(undo):
            if key in given and home[name] is not given[key]:
                given[key] = home[name]  # the block bound the name to another tensor
            if not before:
                del home[name]
            home.update(before)
