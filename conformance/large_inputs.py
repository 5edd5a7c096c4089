"""Reductions, norms, losses and pooling on large inputs, where float32 totals drift.

python -m conformance.large_inputs [--elements N] [-t TARGET] [PATTERN...]
"""

import sys
from typing import Any

import click
import numpy as np

from conformance.expressions import Outcomes, chosen, faults, listed, outcomes, report, target_option

_HEADER = '''
import functools

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


@functools.cache
def page(seed):
    """Mostly like terms, whose rounding errors all have one sign."""
    values = np.full(ELEMENTS, 0.9 - 0.6 * seed, "float32")
    values[seed::11] = np.random.RandomState(seed).uniform(0.05, 0.95, len(values[seed::11]))
    return values.astype(DTYPE)


def thinned(tensor):
    flat = tensor.detach().reshape(-1)
    return torch.cat([flat[:: len(flat) // 50 * 2 + 1], flat[-1:]])


def measure(function, *shape):
    """Parts of the result and of the gradients. `w` has a value for each entry of axis 1."""
    x, y = (torch.tensor(page(seed).reshape(shape)) for seed in (0, 1))
    w = torch.full(x.shape[1:2], 0.7, dtype=x.dtype)
    result = function(x.requires_grad_(), y, w.requires_grad_())
    if result.requires_grad:
        result.backward(y if result.shape == y.shape else torch.ones_like(result))
    return [thinned(part) for part in (result, x.grad, w.grad) if part is not None]


def classes(y):
    return (y[:, 0] * y.shape[1]).long()


def running(norm, x):
    mean, variance = torch.zeros(2, x.shape[1], dtype=x.dtype)
    norm(x.detach(), mean, variance, None, None, True, 1.0)
    return torch.stack([mean, variance])
'''

# The shape of the inputs, and the axes that a reduction takes.
_LAYOUTS = {"-1,": "0", "-1, 2": "0", "2, -1": "1", "-1, 4, 10, 10": "(0, 2, 3)"}
_OVER_AXES = """
x.sum(DIM); torch.sum(x * 1.0, dim=DIM); x.mean(DIM); torch.mean(x, dim=DIM); x.var(DIM); x.std(DIM)
x.nansum(DIM); x.nanmean(DIM); x.logsumexp(DIM); x.norm(2, DIM); x.norm(1, DIM); x.amax(DIM)
torch.linalg.vector_norm(x, 3, DIM); F.normalize(x, dim=DIM)
"""
_ALONG_AN_AXIS = """
x.cumsum(DIM); torch.cumsum(x.sigmoid(), DIM); x.softmax(DIM); x.log_softmax(DIM); torch.trapezoid(x, dim=DIM)
F.cosine_similarity(x, y, DIM); torch.linalg.vecdot(x, y, dim=DIM)
"""
_BY_SHAPE = {
    "-1,": """
        x.sum(); x.mean(); torch.mean(x); x.var(); x.std(); x.norm(); torch.dist(x, y); x.dot(y); x @ y
        (y > 0.2).float().mean(); torch.histc(y, 4); torch.bincount((y * 3).long(), y)
        F.mse_loss(x, y); F.mse_loss(x, y, reduction="sum"); F.l1_loss(x, y); F.smooth_l1_loss(x, y)
        F.huber_loss(x, y); F.binary_cross_entropy(x, y); F.binary_cross_entropy_with_logits(x, y)
        F.kl_div(x, y); F.poisson_nll_loss(x, y); F.gaussian_nll_loss(x, y, y); F.soft_margin_loss(x, y)
        F.margin_ranking_loss(y, x, torch.ones_like(y)); F.hinge_embedding_loss(x, torch.ones_like(y))
    """,
    "-1, 2": """
        F.cross_entropy(x, classes(y)); F.cross_entropy(x, classes(y), w.detach()); F.cross_entropy(x, y)
        F.cross_entropy(x, classes(y), ignore_index=1, label_smoothing=0.1); F.nll_loss(x, classes(y))
        F.nll_loss(x, classes(y), w.detach(), reduction="sum"); F.multi_margin_loss(x, classes(y))
        F.multilabel_soft_margin_loss(x, y); F.triplet_margin_loss(x, y, y * 2)
        F.cosine_embedding_loss(x, y.flip(1) - 0.5, torch.ones_like(y[:, 0])); torch.cov(x.t())
        F.batch_norm(x, None, None, w, w, True); running(F.batch_norm, x); x.sum_to_size(1, 2)
        torch.einsum("ij->j", x); torch.linalg.matrix_norm(x); torch.linalg.matrix_norm(x, 1)
    """,
    "2, -1": """
        F.layer_norm(x, x.shape[1:], w, w); F.rms_norm(x, x.shape[1:], w); F.pairwise_distance(x, y)
        F.cross_entropy(x, classes(y)); F.cross_entropy(x, y); torch.cdist(x, y, 1); x.renorm(2, 0, 1.0)
        F.adaptive_avg_pool1d(x, 1); F.adaptive_avg_pool1d(x, 3); F.avg_pool1d(x, x.shape[1] // 2)
    """,
    "-1, 4, 10, 10": """
        F.batch_norm(x, None, None, w, w, True); running(F.batch_norm, x); F.group_norm(x, 2, w, w)
        F.cross_entropy(x, classes(y)); x.mean(0); x.std(0)
    """,
    "1, 2, 100, -1": """
        F.batch_norm(x, None, None, w, w, True); F.instance_norm(x, None, None, w, w)
        F.group_norm(x, 1, w, w); F.group_norm(x, 2); F.local_response_norm(x, 2)
        running(F.instance_norm, x); F.layer_norm(x, x.shape[2:]); x.mean((2, 3)); F.adaptive_avg_pool2d(x, 1)
        F.adaptive_avg_pool2d(x, (2, 3)); F.avg_pool2d(x, x.shape[2:]); F.lp_pool2d(x, 2, x.shape[2:])
        F.adaptive_avg_pool3d(x, 1); F.interpolate(x, (2, 2), mode="area"); F.adaptive_max_pool2d(x, 1)
    """,
}


def _calls() -> dict[str, str]:
    pairs = [(shape, expression) for shape, text in _BY_SHAPE.items() for expression in listed(text)]
    for shape, axes in _LAYOUTS.items():
        expressions = listed(_OVER_AXES) + (listed(_ALONG_AN_AXIS) if axes.isdigit() else [])
        pairs += [(shape, expression.replace("DIM", axes)) for expression in expressions]
    return {f"{code} of ({shape})": f"measure(lambda x, y, w: {code}, {shape})" for shape, code in pairs}


CALLS = _calls()


def _header(elements: int, dtype: str) -> str:
    return _HEADER.replace("ELEMENTS", str(elements // 400 * 400)).replace("DTYPE", repr(dtype))


def reference(calls: dict[str, str], elements: int) -> Outcomes:
    """PyTorch's results as pairs, in float32 and in float64."""
    single, double = (outcomes(_header(elements, dtype), calls, "torch") for dtype in ("float32", "float64"))
    return {
        label: found if "error" in found else {"value": list(zip(found["value"], double[label]["value"]))}
        for label, found in single.items()
    }


def _check(want: Any, got: Any) -> None:
    """Within 1e-4 of the largest entry, plus twice PyTorch's own distance from its float64 result."""
    assert len(got) == len(want), f"there are {len(got) - 1} gradients, not {len(want) - 1}"
    for name, pair, part in zip(("result", "gradient of x", "gradient of w"), want, got):
        assert part[1] == pair[0][1], f"{name} is {part[1]}, not {pair[0][1]}"
        single, double, ours = (np.frombuffer(each[2][2], each[2][0]) for each in (*pair, part))
        scale, own, distance = (np.abs(values).max() for values in (double, single - double, ours - double))
        assert distance <= 1e-4 * scale + 2 * own, (
            f"{name} is off by {distance:.2g} of {scale:.2g}, and PyTorch's by {own:.2g}"
        )


def drifts(want: Outcomes, calls: dict[str, str], elements: int, target: str) -> dict[str, str]:
    return faults(want, outcomes(_header(elements, "float32"), calls, target), _check)


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--elements", default=10_000_000, show_default=True)
@target_option
def main(patterns: tuple[str, ...], elements: int, targets: tuple[str, ...]) -> None:
    calls = chosen(CALLS, patterns)
    want = reference(calls, elements)
    sys.exit(max(report(target, len(calls), drifts(want, calls, elements, target)) for target in targets))


if __name__ == "__main__":
    main()
