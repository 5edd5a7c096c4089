"""The layers of einops, as modules with PyTorch's interface."""

from __future__ import annotations

import math
import re
import string
from typing import Any

from ...backend import TENSOR_TYPES, Tensor
from ...core.creation import empty
from ...operators.einsum import einsum
from ...operators.reductions import amax, amin, mean, prod, sum
from ..functional.init import init_uniform_
from ..modules.module import Module
from ..modules.parameter import Parameter


class Rearrange(Module):
    """`einops.rearrange` as a layer. The target's own einops layer lacks PyTorch's module interface."""

    def __init__(self, pattern: str, **axes_lengths: int) -> None:
        super().__init__()
        self.pattern, self.axes_lengths = pattern, axes_lengths

    def forward(self, input: Tensor) -> Tensor:
        import einops

        return einops.rearrange(input, self.pattern, **self.axes_lengths)

    def extra_repr(self) -> str:
        return ", ".join(
            [repr(self.pattern), *(f"{name}={size}" for name, size in self.axes_lengths.items())]
        )


def einops_reduce(tensor: Any, pattern: str, reduction: Any, **axes_lengths: int) -> Any:
    """`einops.reduce`, whose back ends drift in long sums, and give other gradients at ties and at zeros."""
    import einops

    if isinstance(tensor[0] if isinstance(tensor, list) and tensor else tensor, TENSOR_TYPES):
        exact = {"max": amax, "min": amin, "prod": _product_of_axes, "sum": sum, "mean": mean}
        reduction = exact.get(reduction, reduction)
    return einops.reduce(tensor, pattern, reduction, **axes_lengths)


def einops_einsum(*tensors_and_pattern: Any) -> Any:
    """`einops.einsum`, whose back ends do not broadcast an axis of length one as PyTorch does."""
    import einops

    *tensors, pattern = tensors_and_pattern
    is_plain = isinstance(pattern, str) and re.fullmatch(r"[\w ,.]*->[\w .]*", pattern)
    if not is_plain or not tensors or not isinstance(tensors[0], TENSOR_TYPES):
        return einops.einsum(*tensors_and_pattern)
    return einsum(_with_letters(pattern), *tensors)


def _with_letters(pattern: str) -> str:
    """An equation over named axes, with one letter for each name."""
    letters = dict(zip(dict.fromkeys(re.findall(r"\w+", pattern)), string.ascii_letters))
    return re.sub(r"\w+", lambda name: letters[name[0]], pattern).replace(" ", "")


def _product_of_axes(input: Tensor, axes: tuple[int, ...]) -> Tensor:
    for axis in sorted(axes, reverse=True):
        input = prod(input, axis)
    return input


class Reduce(Module):
    """`einops.reduce` as a layer. The target's own einops layer lacks PyTorch's module interface."""

    def __init__(self, pattern: str, reduction: str, **axes_lengths: int) -> None:
        super().__init__()
        self.pattern, self.reduction, self.axes_lengths = pattern, reduction, axes_lengths

    def forward(self, input: Tensor) -> Tensor:
        return einops_reduce(input, self.pattern, self.reduction, **self.axes_lengths)


def _axis_names(side: str) -> list[str]:
    return re.findall(r"\.\.\.|\w+", side)


class EinMix(Module):
    """A linear layer over named axes, with the parameters and initial values that it has on PyTorch."""

    def __init__(self, pattern: str, weight_shape: str, bias_shape: str | None = None, **axes_lengths: int):
        super().__init__()
        self.pattern, self.weight_shape, self.bias_shape = pattern, weight_shape, bias_shape
        self.axes_lengths = axes_lengths
        mixed, biased = _axis_names(weight_shape), _axis_names(bias_shape or "")
        outputs = _axis_names(pattern.partition("->")[2])
        unknown = sorted({*mixed, *biased} - set(axes_lengths))
        if unknown:
            import einops

            raise einops.EinopsError(f"The lengths of the axes {unknown} must be given.")
        fan_in = math.prod(axes_lengths[name] for name in mixed if name not in outputs)
        self.weight = self._uniform([axes_lengths[name] for name in mixed], math.sqrt(3 / fan_in))
        if bias_shape is None:
            self.register_parameter("bias", None)
        else:
            shape = [axes_lengths[name] if name in biased else 1 for name in outputs if name != "..."]
            self.bias = self._uniform(shape, math.sqrt(1 / fan_in))

    @staticmethod
    def _uniform(shape: list[int], bound: float) -> Any:
        return Parameter(init_uniform_(empty(shape), -bound, bound))

    def _regrouped(self, value: Tensor, source: str, target: str) -> Tensor:
        import einops

        lengths = {name: size for name, size in self.axes_lengths.items() if name in _axis_names(source)}
        return einops.rearrange(value, f"{source} -> {target}", **lengths)

    def forward(self, input: Tensor) -> Tensor:
        left, _, right = self.pattern.partition("->")
        sides = [_axis_names(side) for side in (left, self.weight_shape, right)]
        equation = _with_letters("{},{}->{}".format(*map(" ".join, sides)))
        result = einsum(equation, self._regrouped(input, left, " ".join(sides[0])), self.weight)
        return self._regrouped(result if self.bias is None else result + self.bias, " ".join(sides[2]), right)
