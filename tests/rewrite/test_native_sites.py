"""Sites that are native because of how their result is used agree with PyTorch."""

import functools

import pytest

from conformance.harness import TARGETS, assert_same_outcome, case_names, migrated, run_cases
from migrator.convert import convert
from migrator.environments import interpreter
from migrator.model import Options
from tests.processes import run_group

SOURCE = """\
import torch
from torch import nn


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


@torch.jit.ignore
def case_scripting():
    x = 3
    chosen = 1 if x and not torch.jit.is_scripting() else 2
    return torch.jit.is_scripting() or x, not torch.jit.is_tracing() and x, chosen
"""
# A project of its own, since `torch.jit` asks for the general layers.
CONSTANTS = """\
import torch
from torch import nn


class Holder:
    def __init__(self):
        self.weight = torch.ones(2, 3, requires_grad=True)
        self.bias = torch.zeros(3, dtype=torch.long)


def case_constants():
    first, second = Holder(), Holder()
    nn.init.zeros_(first.weight)
    nn.init.ones_(first.bias)
    nn.init.constant_(second.weight, 0.1)
    nn.init.constant_(second.bias, val=-2.5)
    weight = first.weight
    return weight, first.bias, second.weight, second.bias, weight.is_leaf, weight.grad is None
"""
PROJECTS = {"idioms": SOURCE, "constants": CONSTANTS}
CASES = [case for name, text in PROJECTS.items() for case in case_names(name, text)]


@functools.cache
def outcomes(framework, name):
    files = {f"{name}.py": PROJECTS[name]}
    cases = case_names(name, PROJECTS[name])
    return run_cases(files if framework == "torch" else migrated(files, framework), cases, framework)


@pytest.mark.parametrize("name", PROJECTS)
@pytest.mark.parametrize("target", TARGETS)
def test_every_site_is_native(target, name):
    conversion = convert({"idioms.py": PROJECTS[name]}, Options(target))
    assert [site for site in conversion.files["idioms.py"].sites if site.kind != "native"] == []


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_same_result(case, target):
    name = case.partition(":")[0]
    assert_same_outcome(outcomes("torch", name)[case], outcomes(target, name)[case])


@pytest.mark.parametrize("target", TARGETS)
def test_a_child_may_have_the_name_of_any_method_of_the_targets_layer(target):
    def methods(framework):
        base = "nn.Layer" if framework == "paddle" else "nn.Module"
        program = f"import {framework}; print(*dir({framework}.{base}))"
        return set(run_group([interpreter(framework), "-c", program], ".").splitlines()[-1].split())

    for name in (name for name in methods(target) - methods("torch") if not name.startswith("_")):
        source = f"from torch import nn\nclass A(nn.Module):\n    def f(self):\n        self.{name} = B()\n"
        assert "compat.Module" in migrated({"a.py": source}, target)["a.py"], name
