"""By default a program's modules derive from the target's own class, and still answer as PyTorch's do."""

import functools

import pytest

from conformance.harness import TARGETS, assert_same_outcome, case_names, migrated, run_cases

PROGRAM = """
import copy

import torch
import torch.nn as nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(4, 3), nn.GELU(), nn.Dropout(0.0))
        self.heads = nn.ModuleList([nn.Linear(3, 2), nn.Identity()])
        self.register_buffer("count", torch.tensor([3]))
        self.register_buffer("scale", torch.ones(2), persistent=False)
        self.last, self.writes = torch.ones(1), 0
        for parameter in self.parameters():
            nn.init.constant_(parameter, 0.25)

    @property
    def mode(self):
        return self.writes

    @mode.setter
    def mode(self, value):
        self.writes += 1

    def forward(self, x):
        return self.heads[-1](self.heads[0](self.body(x))) * self.scale


def case_parameters_are_an_iterator():
    return next(Net().parameters()).detach()


def case_a_state_dict_is_detached_and_strict():
    net = Net()
    state = net.state_dict()
    try:
        net.load_state_dict({**state, "more": torch.ones(1)})
    except RuntimeError:
        missing = net.load_state_dict({}, strict=False).missing_keys
        return list(state), [each.requires_grad for each in state.values()], missing


def case_tensor_attributes_are_no_buffers():
    net = Net().to("cpu")
    net.last = 5
    net.mode = "once"
    return net.last, net.writes


def case_conversions_leave_integers_alone():
    net = Net().to(torch.ones(1).dtype).float()
    return net.count, net.scale, net.cpu() is net


def case_a_tensor_chooses_a_child():
    net = Net()
    return [(net.heads[i] is net.heads[1], net.body[i] is net.body[1]) for i in torch.tensor([[1], [-1]])]


def case_zero_grad_drops_gradients():
    net = copy.deepcopy(Net())
    net(torch.ones(2, 2, 2)).sum().backward()
    before = [each.grad.clone() for each in net.parameters()]
    net.zero_grad()
    return before, [each.grad is None for each in net.parameters()]
"""
CASES = case_names("program", PROGRAM)
OWN_BASES = {"paddle": "class Net(nn.Layer)", "oneflow": "class Net(nn.Module)"}


@functools.cache
def outcomes(framework):
    sources = {"program.py": PROGRAM}
    return run_cases(sources if framework == "torch" else migrated(sources, framework), CASES, framework)


@pytest.mark.parametrize("target", TARGETS)
def test_a_program_gets_the_targets_own_classes(target):
    text = migrated({"program.py": PROGRAM}, target)["program.py"]
    assert OWN_BASES[target] in text
    assert "nn.Sequential(nn.Flatten(), compat.Linear(4, 3), nn.GELU(), nn.Dropout(0.0))" in text


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_own_classes_answer_as_pytorch(target, case):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])


@pytest.mark.parametrize(
    ("elsewhere", "general"),
    [
        ("net.register_full_backward_hook(print)", "compat.Module"),
        ("torch.save(net, 'whole.pt')", "compat.Module"),
        ("print(model)", "compat.Module"),
        ("net.body[-1] = other", "compat.Sequential"),
        ("isinstance(layer, torch.nn.Sequential)", "compat.Sequential"),
        ("torch.nn.Dropout(0.1, inplace=True)", "compat.Dropout(0.0)"),
        ("net.double()", "compat.GELU"),
    ],
)
def test_what_another_file_does_brings_the_general_class_back(elsewhere, general):
    sources = {"program.py": PROGRAM, "other.py": f"import torch\n{elsewhere}\n"}
    assert general in migrated(sources, "paddle")["program.py"]


def test_a_library_keeps_the_general_classes():
    assert "compat.Module" in migrated({"program.py": PROGRAM}, "paddle", installable=True)["program.py"]
