"""Pruning: a mask that a hook multiplies into a parameter before each call."""

from __future__ import annotations

import math
import numbers
from typing import Any

from ...backend import Tensor, cast, native, replace_data
from ...core.creation import ones_like
from ...core.sampling import rand_like
from ...numerics.linalg_norms import linalg_vector_norm
from ...operators.gathering import masked_fill
from ...operators.joining import cat
from ...operators.sorting import argsort
from .weight_norms import weight_as_matrix


class _PruningHook:
    def __init__(self, name: str) -> None:
        self._tensor_name = name

    def __call__(self, module: Any, inputs: Any) -> None:
        free, mask = (getattr(module, self._tensor_name + suffix) for suffix in ("_orig", "_mask"))
        setattr(module, self._tensor_name, free * cast(mask, free.dtype))


def _pruning_hooks(module: Any) -> dict[str, int]:
    hooks = module._forward_pre_hooks.items()
    return {hook._tensor_name: key for key, hook in hooks if isinstance(hook, _PruningHook)}


def _mask_so_far(module: Any, name: str) -> Tensor:
    return (
        getattr(module, name + "_mask")
        if name in _pruning_hooks(module)
        else ones_like(getattr(module, name))
    )


def _drop_lowest(scores: Tensor, mask: Tensor, amount: Any) -> Tensor:
    """Clear the lowest-scoring entries of a flat mask. `amount` is a count, or a share of those set."""
    remaining = int((mask != 0).sum().item())
    is_count = isinstance(amount, numbers.Integral)
    if not 0 <= amount <= (remaining if is_count else 1):
        raise ValueError(f"amount={amount} should be a share in [0, 1], or a count of at most {remaining}")
    ranks = argsort(argsort(masked_fill(scores.detach(), mask == 0, math.inf)))
    return masked_fill(mask, ranks < int(amount if is_count else round(amount * remaining)), 0)


def prune_custom_from_mask(module: Any, name: str, mask: Tensor) -> Any:
    """Prune a parameter with a given mask. The target has no pruning hooks."""
    before = _mask_so_far(module, name)
    if tuple(mask.shape) != tuple(before.shape):
        raise AssertionError(f"The mask has shape {list(mask.shape)}, not {list(before.shape)}")
    hook = _PruningHook(name)
    if name not in _pruning_hooks(module):
        module.register_parameter(name + "_orig", module._parameters.pop(name))
        module.register_forward_pre_hook(hook)
    module.register_buffer(name + "_mask", before * cast(mask, before.dtype))
    hook(module, ())
    return module


def prune_identity(module: Any, name: str) -> Any:
    """Set up pruning with a mask of ones. The target has no pruning hooks."""
    return prune_custom_from_mask(module, name, _mask_so_far(module, name))


class L1Unstructured:
    """The method of `global_unstructured` that drops the smallest entries."""

    score = staticmethod(native.abs)


class RandomUnstructured:
    """The method of `global_unstructured` that drops entries at random."""

    score = staticmethod(rand_like)


def prune_global_unstructured(
    parameters: Any, pruning_method: Any, importance_scores: Any = None, *, amount: Any
) -> None:
    """Prune entries across several parameters at once. The target has no pruning hooks."""
    places = list(parameters)
    masks = [_mask_so_far(*place) for place in places]
    scores = [(importance_scores or {}).get(tuple(place), getattr(*place)) for place in places]
    flat_scores, flat_mask = (cat([each.reshape([-1]) for each in group]) for group in (scores, masks))
    kept, start = _drop_lowest(pruning_method.score(flat_scores), flat_mask, amount), 0
    for (module, name), mask in zip(places, masks):
        stop = start + math.prod(mask.shape)
        prune_custom_from_mask(module, name, kept[start:stop].reshape(list(mask.shape)))
        start = stop


def prune_l1_unstructured(
    module: Any, name: str, amount: Any, importance_scores: Tensor | None = None
) -> Any:
    """Prune the entries of least magnitude. The target has no pruning hooks."""
    scores = {} if importance_scores is None else {(module, name): importance_scores}
    prune_global_unstructured([(module, name)], L1Unstructured, scores, amount=amount)
    return module


def prune_random_unstructured(module: Any, name: str, amount: Any) -> Any:
    """Prune entries at random. The target has no pruning hooks."""
    prune_global_unstructured([(module, name)], RandomUnstructured, amount=amount)
    return module


def prune_ln_structured(
    module: Any, name: str, amount: Any, n: Any, dim: int, importance_scores: Tensor | None = None
) -> Any:
    """Prune the channels of least norm. The target has no pruning hooks."""
    mask = _mask_so_far(module, name)
    slices = weight_as_matrix(getattr(module, name) if importance_scores is None else importance_scores, dim)
    alive = cast(weight_as_matrix(mask, dim).sum(1) != 0, mask.dtype)
    kept = _drop_lowest(linalg_vector_norm(slices, 2 if n == "fro" else float(n), 1), alive, amount)
    shape = [-1 if axis == dim % mask.ndim else 1 for axis in range(mask.ndim)]
    return prune_custom_from_mask(module, name, mask * kept.reshape(shape))


def prune_random_structured(module: Any, name: str, amount: Any, dim: int) -> Any:
    """Prune whole channels at random. The target has no pruning hooks."""
    return prune_ln_structured(module, name, amount, 1, dim, rand_like(getattr(module, name)))


def prune_remove(module: Any, name: str) -> Any:
    """Make a pruning permanent, and remove its mask and hook."""
    if name not in _pruning_hooks(module):
        raise ValueError(
            f"Parameter '{name}' of module {module} has to be pruned before pruning can be removed"
        )
    module._forward_pre_hooks.pop(_pruning_hooks(module)[name])(module, ())
    parameter = module._parameters.pop(name + "_orig")
    replace_data(parameter, getattr(module, name))
    delattr(module, name + "_mask")
    setattr(module, name, parameter)
    return module


def prune_is_pruned(module: Any) -> bool:
    """Say whether a module or one of its parts has a pruning hook."""
    return any(_pruning_hooks(each) for each in module.modules())
