"""Gradients of gradients are PyTorch's, for each expression in `higher_derivatives.txt`.

Gradient penalties and meta-learning need the second order. Physics-informed networks need the third.
"""

import re
from pathlib import Path

import pytest

from conformance.harness import TARGETS, assert_same_outcome
from migrator.model import MARK
from tests.differential import Runs, parameter

EXPRESSIONS = (Path(__file__).parent / "higher_derivatives.txt").read_text().splitlines()
# The targets' kernels take other paths when an operand, or the gradient that arrives, is a constant.
WAYS = {
    "second": "",
    "third": "order=3",
    "of_a_constant_seed": "squared=False",
}
WAYS_OF_PAIRS = {
    "constant_input": "constant=(0, 2)",
    "constant_weight": "constant=(1,)",
    "by_input": "asked=(0, 2)",
    "by_weight": "asked=(1,)",
    "by_input_of_a_constant_seed": "asked=(0, 2), squared=False",
    "by_weight_of_a_constant_seed": "asked=(1,), squared=False",
}

HEAD = """
import torch
import torch.nn.functional as F
from prelude import filled, sample


def written(base, places, value):
    result = base.clone()
    result[places] = value
    return result


def weighted(value, squared):
    return ((value * value + value if squared else value) * sample(*value.shape, seed=3)).sum()


def derivatives(function, order=2, constant=(), asked=(0, 1, 2), squared=True):
    shapes = enumerate([(3, 4), (3, 4), (2, 2, 4, 4)])
    leaves = [sample(*shape, seed=at).requires_grad_(at not in constant) for at, shape in shapes]
    value = function(*leaves, torch.tensor([2, 2, 0]))
    inputs = [leaves[at] for at in asked if at not in constant]
    for _ in range(order - 1):
        if not value.requires_grad:
            return []
        slopes = torch.autograd.grad(weighted(value, squared), inputs, create_graph=True, allow_unused=True)
        terms = [weighted(slope, not squared) for slope in slopes if slope is not None]
        value = sum(terms, inputs[0].sum() * 0)
    value.backward()
    return [torch.zeros_like(leaf) + (0 if leaf.grad is None else leaf.grad) for leaf in leaves]
"""
CASE = """
def {name}():
    def function(x: torch.Tensor, y: torch.Tensor, image: torch.Tensor, index: torch.Tensor):
        positive, unit, square = x * x + 0.5, x * 0.4, x @ x.T + torch.eye(3)
        return {expression}

    return derivatives(function, {options})
"""
# PyTorch's own third derivative of a norm fails `gradgradcheck`, so it is no reference.
NO_REFERENCE = re.compile(r"third-F.(layer_norm|instance_norm|batch_norm\(image)")
REFUSED = {
    "paddle": re.compile(r".*prod\(|third-F.(avg_pool2d|adaptive_avg_pool2d\(image, 1|pad\(x)"),
    "oneflow": re.compile(r".*cumprod\(|third-written\(x, index"),
}
CASES = {
    f"{way}-{expression}": {"name": f"case_{number}_{way}", "expression": expression, "options": options}
    for number, expression in enumerate(EXPRESSIONS)
    for way, options in (WAYS | WAYS_OF_PAIRS if re.search(r"\by\b", expression) else WAYS).items()
    if not NO_REFERENCE.match(f"{way}-{expression}")
}
RUNS = Runs({"orders": HEAD + "".join(map(CASE.format_map, CASES.values()))})


@pytest.mark.parametrize(
    ("case", "target"),
    [
        parameter(
            f"orders:{case['name']}",
            target,
            title,
            REFUSED[target].match(title) and "the target's gradient kernel has no gradient",
        )
        for target in TARGETS
        for title, case in CASES.items()
    ],
)
def test_derivatives(request, case, target):
    got = RUNS.outcome(request, case, target)
    if request.node.get_closest_marker("xfail") and MARK not in got.get("error", ""):
        return  # passing a strict expected failure fails the test: a known difference must be announced
    assert_same_outcome(RUNS.outcome(request, case, "torch"), got)
