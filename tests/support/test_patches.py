"""The patches leave other code alone, and what migrated code does where PyTorch cannot be asked."""

import pytest

from conformance.harness import TARGETS, assert_same_outcome, case_names, migrated, run_cases

# Imports no support module, so it must not notice one. `{load}` may bring one into the process.
NATIVE = """
import numpy as np
{load}
{imports}


def case_training():
    model = make_model()
    optimiser = make_optimiser(model.parameters())
    rng = np.random.RandomState(0)
    for parameter in model.parameters():
        set_value(parameter, rng.uniform(-0.2, 0.2, tuple(parameter.shape)).astype("float32"))
    losses = []
    for _ in range(3):
        images = make(rng.randn(2, 1, 28, 28).astype("float32"))
        hidden = lib.nn.functional.relu(model(images))
        hidden += images.reshape([2, -1])[:, :10]
        loss = (hidden * hidden).mean()
        loss.backward()
        lib.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    return losses, [parameter.detach() for parameter in model.parameters()]


def outcome(function):
    try:
        return function()
    except Exception as error:
        return type(error).__name__


def case_differences_from_pytorch():
    n, x = make(np.array([-7, 3])), make(np.array([[1.0, 2.0], [3.0, 4.0]], dtype="float32"))
    alias = updated = n.clone()
    updated //= 2
    probes = [
        lambda: (n // 2, n % 4, alias),
        lambda: n & n,
        lambda: x * n,
        lambda: 1 - (n > 0),
        lambda: x[:, [0]],
        lambda: type(np.float64(2) * x).__name__,
        lambda: (isinstance(x.shape, tuple), type(x.size).__name__, type(x.numel()).__name__),
        lambda: (str(n), str(x.device), str(x.dtype), x.device.index),
        lambda: float(x[:1, :1]),
    ]
    return [outcome(probe) for probe in probes]
"""
NATIVE_IMPORTS = {
    "paddle": """
import paddle as lib
make, make_model = lib.to_tensor, lib.vision.models.LeNet
make_optimiser = lambda parameters: lib.optimizer.Momentum(
    0.1, parameters=parameters, grad_clip=lib.nn.ClipGradByGlobalNorm(0.05)
)
set_value = lambda parameter, values: parameter.set_value(values)
""",
    "oneflow": """
import oneflow as lib
from flowvision.models.resnet import BasicBlock
make = lib.tensor
make_model = lambda: lib.nn.Sequential(
    lib.nn.Conv2d(1, 2, 4, 4), BasicBlock(2, 2), lib.nn.Flatten(), lib.nn.Linear(98, 10)
)
make_optimiser = lambda parameters: lib.optim.SGD(parameters, 0.1, momentum=0.9)
set_value = lambda parameter, values: parameter.data.copy_(lib.tensor(values))
""",
}
USES_EVERY_PATCH = """
import torch


def use(x):
    x.data, x.grad, x.shape, x.size(), x.numel(), x.to(x).long().type(), x.numpy(), x.backward(), x.grad_fn
    return torch.autograd.grad(x, x, create_graph=True)
"""
VIEWS = """
import torch


def row(z):
    return z[0]


def write(row, value):
    row[1] = value
    return torch.arange(-1, 1) % 4, row.shape == [2], row.{method}()
"""
ONLY_IN = {
    "first": """
import numpy as np


def patched(x):
    wide = x.expand(2, 4)
    x += 1
    return wide.tolist(), x.reshape(-1, np.prod([2, 1])).tolist(), x[0].flatten().tolist()
""",
    "second": "\n\ndef slope(y, x):\n    return torch.autograd.grad(y, x, create_graph=True)\n",
}
BOTH_PACKAGES = """
import first.views, second.views
from first.views import {alias} as lib


def case_two_support_modules():
    value, z = lib.ones([1]), lib.zeros([2, 2])
    value.requires_grad = True
    one = second.views.write(first.views.row(z), value[0] * 2)
    two = first.views.write(second.views.row(z.t()), value[0] * 3)
    z.sum().backward()
    return z.tolist(), value.grad.tolist(), one[0].tolist(), two[0].tolist(), one[1], two[1]


def case_patches_of_the_first_outlast_the_second():
    return first.views.patched(lib.zeros([4]))
"""
WITHOUT_A_GPU = """
import warnings

import torch


def case_cuda_falls_back_with_one_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x = torch.ones(2).cuda(0, non_blocking=True)
        layer = torch.nn.Linear(2, 1).cuda()
        made = torch.cuda.LongTensor([1]), x.cuda(*[None]), x.pin_memory(), x.type(torch.cuda.DoubleTensor)
    said = [str(warning.message) for warning in caught if "GPU" in str(warning.message)]
    return len(said), [tensor.is_cuda for tensor in (*made, layer(x))]


def case_streams_and_events():
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    stream = torch.cuda.Stream()
    start.record()
    with torch.cuda.stream(stream):
        x = torch.ones(2).cuda() * 2
    torch.cuda.current_stream().wait_stream(stream)
    x.record_stream(stream)
    end.record()
    torch.cuda.synchronize()
    return x.tolist(), start.elapsed_time(end) > 0


def case_old_masks():
    x, mask = torch.ones(2), torch.tensor([1, 0], dtype=torch.uint8)
    x[mask] = 5
    return x.tolist(), (1 - (x > 1)).tolist()


def case_dead_views_are_released():
    kept = [torch.zeros(2)[0] for _ in range(500)]
    for _ in range(5000):
        torch.zeros(2)[:1]
    return len(kept), len(compat.VIEWS.by_member) < 1100
"""
EXPORTED = """
import torch


class Net(torch.nn.Module):
    def forward(self, x):
        keep = x > 0
        y = (x * keep + torch.arange(3))[:, None, [2, 0]]
        y += x.size(1) // 2
        return y.view(x.size(0), -1).to(x.device).float() % 2
"""
EXPORT = """
import paddle
from net import Net


def case_export():
    spec = [paddle.static.InputSpec([None, 3], "float32")]
    x = paddle.to_tensor([[1.5, -2.0, 0.25], [-1.0, 3.0, -4.0]])
    return Net()(x).tolist(), paddle.jit.to_static(Net(), spec, full_graph=True)(x).tolist()
"""


def values(files, module, target):
    outcomes = run_cases(files, case_names(module, files[f"{module}.py"]), target)
    return [outcome.get("value", outcome) for outcome in outcomes.values()]


@pytest.mark.parametrize("target", TARGETS)
def test_native_code_does_not_notice_the_support_module(target):
    files = migrated({"user.py": USES_EVERY_PATCH}, target)
    runs = []
    for load in ("", "import user"):
        text = NATIVE.format(load=load, imports=NATIVE_IMPORTS[target])
        runs.append(run_cases(files | {"own.py": text}, case_names("own", text), target))
    for case, without in runs[0].items():
        assert_same_outcome(without, runs[1][case])
        assert runs[1][case] == without


@pytest.mark.parametrize("target", TARGETS)
def test_two_different_support_modules_in_one_process(target):
    files = {"both.py": BOTH_PACKAGES.format(alias="paddle" if target == "paddle" else "flow")}
    for package, method in (("first", "numel"), ("second", "is_signed")):
        views = VIEWS.format(method=method) + "\n\nSINGLE = torch.float32\n" + ONLY_IN[package]
        files |= migrated(
            {f"{package}/__init__.py": "", f"{package}/views.py": views}, target, installable=True
        )
    assert (
        len({text for path, text in files.items() if path.endswith(("_compat.py", "_compat/__init__.py"))})
        == 2
    )
    assert values(files, "both", target) == [
        [[[0, 2], [3, 0]], [5], [3, 0], [3, 0], False, False],
        [[[1] * 4] * 2, [[1, 1]] * 2, [1]],
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_what_pytorch_cannot_run_here(target):
    files = migrated({"old.py": WITHOUT_A_GPU.replace("compat.", "SUPPORT.")}, target)
    files["old.py"] = files["old.py"].replace("SUPPORT.", "compat.")
    assert values(files, "old", target) == [
        [1, [False] * 5],
        [[2, 2], True],
        [[5, 1], [False, True]],
        [500, True],
    ]


def test_patches_hold_in_a_paddle_export():
    files = migrated({"net.py": EXPORTED}, "paddle") | {"export.py": EXPORT}
    assert values(files, "export", "paddle") == [[[[1.25, 0.5], [1, 1]]] * 2]
