"""Sites that are native because of how their result is used agree with PyTorch, with no patch in place."""

import functools

import pytest

from conformance.harness import TARGETS, assert_same_outcome, case_names, migrated, run_cases
from migrator.convert import convert
from migrator.model import Options

SOURCE = """\
import torch
from torch import nn


class Holder:
    def __init__(self):
        self.weight = torch.ones(2, 3, requires_grad=True)
        self.bias = torch.zeros(3, dtype=torch.long)


def case_shapes():
    x = torch.ones(2, 3, 4)
    b, *rest = x.shape
    (w,) = x.shape[2:]
    return b, rest, w, x.shape[-1], len(x.shape), [0, *x.shape[1:]], x.shape == x.shape, x.shape != x.shape


def case_views_share_memory():
    x = torch.zeros(2, 6)
    viewed = x.view(3, -1)
    viewed[2, 3] = 1
    return x, x.view(-1), x[:0].view(0, 5), x[0, 0].view(1, 1), x[:, ::2].view(2, 1, 3)


def case_unbind():
    first, second = torch.ones(3, 2).unbind(-1)
    only, = torch.ones(1).unbind()
    left, right = torch.zeros(0, 2).unbind(dim=1)
    return first, second, only, left, right


def case_modes():
    with torch.no_grad():
        with torch.enable_grad():
            inner = torch.is_grad_enabled()
        outer = torch.is_grad_enabled()
    try:
        with torch.no_grad():
            raise KeyError
    except KeyError:
        return inner, outer, torch.is_grad_enabled()


def case_constants():
    first, second = Holder(), Holder()
    nn.init.zeros_(first.weight)
    nn.init.ones_(first.bias)
    nn.init.constant_(second.weight, 0.1)
    nn.init.constant_(second.bias, val=-2.5)
    weight = first.weight
    return weight, first.bias, second.weight, second.bias, weight.is_leaf, weight.grad is None


@torch.jit.ignore
def case_scripting():
    x = 3
    chosen = 1 if x and not torch.jit.is_scripting() else 2
    return torch.jit.is_scripting() or x, not torch.jit.is_tracing() and x, chosen
"""
FILES = {"idioms.py": SOURCE}
CASES = case_names("idioms", SOURCE)


@functools.cache
def outcomes(framework):
    return run_cases(FILES if framework == "torch" else migrated(FILES, framework), CASES, framework)


@pytest.mark.parametrize("target", TARGETS)
def test_every_site_is_native(target):
    conversion = convert(FILES, Options(target))
    assert [site for site in conversion.files["idioms.py"].sites if site.kind != "native"] == []
    assert "_install_patches" not in conversion.support_files[f"{target}_compat.py"]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_same_result(case, target):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])
