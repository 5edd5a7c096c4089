"""A softmax over many classes, with smaller projections for the rare ones."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

from ...backend import Tensor, cast, native
from ...operators.gathering import gather, nonzero
from ...operators.joining import cat
from ...operators.reductions import argmax
from ..functional.activations import log_softmax
from ..functional.losses import mean_of_all
from ..modules.containers import ModuleList, Sequential
from ..modules.module import Module
from .linear import Linear

_ASMoutput = namedtuple("_ASMoutput", "output loss")


def _score_of_each(logits: Tensor, classes: Tensor) -> Tensor:
    return gather(log_softmax(logits, 1), 1, classes.unsqueeze(1)).squeeze(1)


class AdaptiveLogSoftmaxWithLoss(Module):
    """A softmax over clusters of rare classes, with the keys and weight layouts of PyTorch."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Any,
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        cutoffs = list(cutoffs)
        if (
            not cutoffs
            or cutoffs != sorted(set(map(int, cutoffs)))
            or cutoffs[0] <= 0
            or cutoffs[-1] >= n_classes
        ):
            raise ValueError("cutoffs should be increasing integers between 1 and n_classes - 1")
        self.in_features = in_features
        self.n_classes = n_classes
        self.cutoffs = [*cutoffs, n_classes]
        self.div_value = div_value
        self.head_bias = head_bias
        self.shortlist_size = cutoffs[0]
        self.n_clusters = len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for cluster, (start, stop) in enumerate(zip(cutoffs, self.cutoffs[1:]), 1):
            width = int(in_features // div_value**cluster)
            sizes = ((in_features, width), (width, stop - start))
            self.tail.append(
                Sequential(*(Linear(inputs, outputs, False, device, dtype) for inputs, outputs in sizes))
            )

    def reset_parameters(self) -> None:
        for layer in (self.head, *(layer for pair in self.tail for layer in pair)):
            layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> Any:
        if target_.ndim > 1 or tuple(input_.shape)[:-1] != tuple(target_.shape):
            raise RuntimeError("Input and target should have the same size in the batch dimension.")
        input, target = input_.reshape([-1, self.in_features]), target_.reshape([-1])
        if bool(native.logical_or(target < 0, target >= self.n_classes).any()):
            raise RuntimeError(f"Target values should be in [0, {self.n_classes - 1}]")
        head_class, scores = target, []
        for cluster, (start, stop) in enumerate(zip(self.cutoffs, self.cutoffs[1:])):
            inside = native.logical_and(target >= start, target < stop)
            rows = nonzero(inside).reshape([-1])
            if rows.shape[0]:
                member = cast(inside, target.dtype)
                head_class = head_class + member * (self.shortlist_size + cluster - target)
                found = _score_of_each(self.tail[cluster](input[rows]), target[rows] - start)
                # Each row reads its own score, and a row of another cluster the zero before them.
                scores.append(cat([native.zeros_like(found[:1]), found])[native.cumsum(member, 0) * member])
        output = sum(scores, _score_of_each(self.head(input), head_class))
        return _ASMoutput(output.reshape(list(target_.shape)), -mean_of_all(output))

    def log_prob(self, input: Tensor) -> Tensor:
        head, size = log_softmax(self.head(input), 1), self.shortlist_size
        tails = [
            log_softmax(tail(input), 1) + head[:, at : at + 1] for at, tail in enumerate(self.tail, size)
        ]
        return cat([head[:, :size], *tails], 1)

    def predict(self, input: Tensor) -> Tensor:
        return argmax(self.log_prob(input), 1)
