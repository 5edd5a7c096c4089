"""The two distributions that policies and autoencoders draw from."""

from __future__ import annotations

import math
from typing import Any

from ..backend.framework import native
from .operators import home_of, require


class Categorical:
    """A distribution over classes. The targets' own read probabilities now as such and now as logits."""

    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("Either `probs` or `logits` must be specified, but not both.")
        limits = native.finfo((probs if logits is None else logits).dtype)
        if probs is None:
            self.logits = logits - native.logsumexp(logits, -1, True)
            self.probs = native.nn.functional.softmax(logits, -1)
        else:
            self.probs = probs / probs.sum(-1, keepdim=True)
            self.logits = self.probs.clip(limits.eps, 1 - limits.eps).log()
        self._finite_logits = self.logits.clip(min=limits.min)

    def sample(self, sample_shape: Any = ()) -> Any:
        *batch, classes = self.probs.shape
        draws = native.multinomial(self.probs.detach().reshape([-1, classes]), math.prod(sample_shape), True)
        return draws.transpose(0, 1).reshape([*sample_shape, *batch]).to(native.int64)

    def log_prob(self, value: Any) -> Any:
        classes = native.arange(self.probs.shape[-1], device=home_of(self.probs))
        chosen = value.to(native.int64).unsqueeze(-1) == classes
        return (self._finite_logits * chosen.to(self.probs.dtype)).sum(-1)

    def entropy(self) -> Any:
        return -(self._finite_logits * self.probs).sum(-1)


class Normal:
    """A normal distribution. OneFlow has none, and Paddle's lacks PyTorch's names and shapes."""

    def __init__(self, loc: Any, scale: Any) -> None:
        tensors = [each for each in (loc, scale) if isinstance(each, native.Tensor)]
        require(tensors and all(each.is_floating_point() for each in tensors), "this takes float tensors")
        zeros = native.zeros_like(tensors[0]) + native.zeros_like(tensors[-1])
        self.loc = self.mean = loc + zeros
        self.scale = self.stddev = scale + zeros

    @property
    def variance(self) -> Any:
        return self.scale * self.scale

    def sample(self, sample_shape: Any = ()) -> Any:
        return self.rsample(sample_shape).detach()

    def rsample(self, sample_shape: Any = ()) -> Any:
        shape, loc = [*sample_shape, *self.loc.shape], self.loc
        return loc + native.randn(shape, dtype=loc.dtype, device=home_of(loc)) * self.scale

    def log_prob(self, value: Any) -> Any:
        distance = value - self.loc
        return -distance * distance / (2 * self.variance) - self.scale.log() - math.log(2 * math.pi) / 2

    def entropy(self) -> Any:
        return self.scale.log() + (1 + math.log(2 * math.pi)) / 2
