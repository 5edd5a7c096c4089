"""A program gets only the methods and options that it can reach, and is exact all the same."""

import functools
import sys

import pytest

from conformance.harness import TARGETS, assert_same_outcome, case_names, migrated, run_cases, write_tree
from migrator.environments import interpreter
from tests.processes import run_group

SMALL = """
import io

import torch
from torch import nn
from torch.utils.data import DataLoader


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2)
        self.table, self.head = nn.Embedding(3, 2), nn.Linear(2, 2)

    def forward(self, x):
        return self.head(self.norm(self.conv(x)).mean((2, 3)))


def start(layer):
    if isinstance(layer, (nn.Conv2d, nn.Linear)):
        layer.weight.data.normal_(0.5, 0.0)
        nn.init.constant_(layer.bias, 0.25)
    elif isinstance(layer, nn.BatchNorm2d):
        layer.weight.data.fill_(2)
        layer.bias.data.zero_()
    elif isinstance(layer, nn.Embedding):
        layer.weight.data.uniform_(3, 3.000001)


def case_trains_and_resumes():
    net, copied, file = Net().apply(start), Net(), io.BytesIO()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    for batch in DataLoader(list(torch.arange(16.0).reshape(4, 1, 2, 2)), batch_size=2):
        optimizer.zero_grad()
        (net(batch) ** 2).mean().backward()
        optimizer.step()
    torch.save(net.state_dict(), file)
    copied.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return dict(copied.state_dict())


def case_a_tensor_picks_from_the_targets_container():
    return nn.Sequential(nn.Tanh(), nn.Sigmoid())[torch.tensor([1])](torch.zeros(1))


def case_writes_outside_the_graph():
    first, second = nn.Linear(2, 2).apply(start), nn.Linear(2, 2).apply(start)
    first.weight.data.add_(second.weight)
    with torch.no_grad():
        first.bias.mul_(3).add_(second.bias, alpha=2)
    first(torch.ones(1, 2)).sum().backward()
    return first.weight.detach(), first.bias.detach(), first.weight.grad
"""
LARGE = """
import torch
from torch import nn
from torch.utils.data import DataLoader


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * 2


def results():
    conv, seen = nn.Conv2d(1, 1, 3, padding=1, padding_mode="circular"), []
    nn.init.ones_(conv.weight), nn.init.zeros_(conv.bias)
    conv.register_full_backward_hook(lambda layer, inputs, outputs: seen.append(outputs[0].sum().item()))
    x = torch.arange(4.0).reshape(1, 1, 2, 2).requires_grad_()
    y = Double.apply(conv(x))
    row = y[0, 0, 0]
    y[0, 0, :, 0] *= 3
    for _ in range(2):
        row.sum().backward(retain_graph=True)
    batches = [batch.tolist() for batch in DataLoader(range(2), num_workers=1)]
    return row.tolist(), x.grad.tolist(), seen, batches, conv.get_parameter("bias").tolist()
"""
TOOLS = """
import {target} as target, small
net = small.Net().apply(small.start)
x, seen = target.arange(8.0).reshape([2, 1, 2, 2]), []
net.conv.register_forward_pre_hook(lambda layer, inputs: seen.append(list(inputs[0].shape)))
net(x)
variance = getattr(net.norm, "running_var").tolist()
net = target.nn.SyncBatchNorm.convert_sync_batchnorm(net)
assert type(net.norm) is target.nn.SyncBatchNorm and seen == [[2, 1, 2, 2]]
assert getattr(net.norm, "_variance" if "{target}" == "paddle" else "running_var").tolist() == variance
assert net.norm.weight.tolist() == [2, 2]
"""
CASES = case_names("small", SMALL)


@functools.cache
def port(target):
    return migrated({"small.py": SMALL}, target, source_version="2.13")


@functools.cache
def outcomes(framework):
    return run_cases({"small.py": SMALL} if framework == "torch" else port(framework), CASES, framework)


def test_a_detached_slice_keeps_its_start_in_a_port_that_writes_nothing():
    text = "import torch\ndef case_row():\n    return torch.arange(6).view(2, 3)[1].detach()[1:].tolist()\n"
    (found,) = run_cases(migrated({"row.py": text}, "oneflow"), ["row:case_row"], "oneflow").values()
    assert found == {"value": [4, 5]}


@pytest.mark.parametrize("target", TARGETS)
def test_rare_features_are_left_out(target):
    support = "".join(text for path, text in port(target).items() if "_compat" in path)
    rare = "get_submodule register_step_pre_hook _pad_from_itself SparseTensor WorkerPool _NativeMethod"
    assert [name for name in rare.split() if f"def {name}" in support or f"class {name}" in support] == []


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_same_result(case, target):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])


@pytest.mark.parametrize(
    ("code", "version", "definition"),
    [
        ("torch.lcm(n, n)", "2.13", "def rounded_quotient"),
        ("n / 2", "1.2", "def rounded_quotient"),
        ("torch.nuclear_norm(n)", "2.13", "def linalg_matrix_norm"),
        ("n.backward(inputs=[n])", "2.13", "def _backward_into"),
        ("n.backward(None, True)", "2.13", "def keeping_contexts"),
        ("n.backward(None, True, True)", "2.13", "def leaves_below"),
        ("torch.autograd.backward(n, None, True, True)", "2.13", "def second_derivatives"),
        ("torch.nn.functional.embedding(n, n, None, 1.0)", "2.13", "def embedding_renorm_"),
        ("torch.utils.data.DataLoader(n, 1, False, None, None, 2)", "2.13", "class WorkerPool"),
    ],
)
def test_an_option_that_is_used_without_its_name_is_there(code, version, definition):
    source = f"import torch\nn = torch.LongTensor([3])\n{code}\n"
    assert definition in "".join(migrated({"a.py": source}, "paddle", source_version=version).values())


@pytest.mark.parametrize("target", TARGETS)
def test_the_targets_tools_recognise_the_layers(target, tmp_path):
    run_group([interpreter(target), "-c", TOOLS.format(target=target)], write_tree(tmp_path, port(target)))


@pytest.mark.parametrize("target", TARGETS)
def test_a_port_that_loads_beside_a_smaller_one_loses_nothing(target, tmp_path):
    write_tree(tmp_path / "first", port(target))
    write_tree(tmp_path / "second", migrated({"large.py": LARGE}, target, source_version="2.13"))
    program = "import sys; sys.path += ['first', 'second']; import small, large; print(large.results())"
    original = run_group([sys.executable, "-c", f"{LARGE}\nprint(results())"], tmp_path)
    assert run_group([interpreter(target), "-c", program], tmp_path).splitlines()[-1] in original.splitlines()
