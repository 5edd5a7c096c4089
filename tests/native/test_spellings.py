"""Native spellings and thin helpers give PyTorch's results, with the facts of a real run and no fall-back."""

import functools
import tempfile
from pathlib import Path

import pytest

from conformance.harness import (
    PRELUDE,
    TARGETS,
    assert_same_outcome,
    case_names,
    migrated,
    run_cases,
    write_tree,
)
from migrator.analysis.evidence import Evidence
from migrator.native.recording import record
from migrator.verify import Settings

PROGRAM = """
import types

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from prelude import gradients, sample

ByteTensor = torch.cuda.ByteTensor if torch.cuda.is_available() else torch.ByteTensor


def scores(q, k):
    return q @ k.transpose(-2, -1)


def total(x):
    return x.sum(0)


def case_best_entries():
    x = sample(3, 4)
    return x.max(1)[1], x.detach().min(dim=0).values, float(x[:1].detach().max(1)[0])


def case_product_with_a_transpose():
    return gradients(scores, sample(2, 3, 4), sample(2, 5, 4, seed=1))


def case_cast_of_an_array():
    image = np.arange(24, dtype="uint8").reshape(2, 4, 3)
    return torch.from_numpy(image).permute(2, 0, 1).float(), torch.from_numpy(image).float()


def case_sizes_as_a_whole():
    x = sample(2, 6)
    shape = x.size()[:-1] + (2, 3)
    return x.view(*shape), torch.ones(*x.shape[:1]), torch.tensor(x.shape)


def case_byte_mask():
    x = torch.zeros(3)
    kept = ByteTensor([1, 0, 1])
    x[kept] = torch.tensor([2.0, 3.0])
    return x


def case_sum_of_floats():
    return total(sample(3, 2))


def case_unseen_sum_of_bytes():
    return total(torch.full((3,), 200, dtype=torch.uint8))


def opposites(x):
    return -x, (-x).abs(), x.neg(), x.square(), x.sign()


def case_opposites_of_floats():
    return opposites(sample(3))


def case_unseen_opposites_of_integers():
    return opposites(torch.tensor([3, -2]))


def case_logits_of_zero():
    logits, target = torch.tensor([0.0, 0.0, 30.0, -200.0]), torch.tensor([1.0, 0.0, 0.25, 1.0])
    by_function = gradients(lambda x: F.binary_cross_entropy_with_logits(x, target), logits)
    return by_function, gradients(lambda x: nn.BCEWithLogitsLoss(reduction="none")(x, target), logits)


def case_smoothed_labels():
    criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
    return gradients(lambda x: criterion(x, torch.tensor([0, 3, 1])), sample(3, 4))


def case_running_variance_of_a_layer_called_twice():
    norm = nn.BatchNorm1d(2)
    found = gradients(lambda x: norm(x) * norm(x[:2] + 1).sum(), sample(3, 2))
    return found[0], norm.running_var, norm.running_mean


def case_rmsprop_with_small_gradients():
    weight = nn.Parameter(sample(4))
    optimizer = torch.optim.RMSprop([weight], lr=0.1)
    for step in range(3):
        optimizer.zero_grad()
        (weight * sample(4, seed=step) * 1e-7).sum().backward()
        optimizer.step()
    return weight.detach()


class Records(torch.utils.data.Dataset):
    asked = 0

    def __len__(self):
        return 6

    def __getitem__(self, index):
        self.asked += 1
        return {"image": torch.ones(2), "pair": (np.zeros(1), 3), "name": "a"}


def case_a_loader_without_workers_reads_nothing_ahead():
    records = Records()
    return next(iter(torch.utils.data.DataLoader(records, 2, shuffle=True))), records.asked


def case_unseen_attribute_of_another_object():
    def read(value):
        return value.layout, value.nbytes, value.is_sparse

    return read(types.SimpleNamespace(layout="wide", nbytes=3, is_sparse=True))


def case_unseen_new_data_keeps_the_gradient():
    weight = nn.Parameter(sample(3))
    (weight * weight).sum().backward()
    weight.data = sample(3, seed=1)
    return weight.grad, weight.detach()


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        return x * scale

    @staticmethod
    def backward(ctx, gradient):
        return gradient, None


def case_unseen_gradient_that_a_function_withholds():
    x, scale = sample(2).requires_grad_(), sample(2).requires_grad_()
    Scaled.apply(x, scale).sum().backward()
    return x.grad, scale.grad is None


def case_unseen_logarithm_of_a_small_probability():
    return F.softmax(torch.tensor([[0.0, -70.0]]), 1).log()


def case_unseen_narrow_from_the_end():
    return sample(3, 4).narrow(1, -2, 2)


def case_unseen_retained_gradient():
    x = sample(3).requires_grad_()
    hidden = 2 * x
    torch.Tensor.retain_grad(hidden)
    (hidden * hidden).sum().backward()
    return hidden.grad
"""
SOURCES = {"program.py": PROGRAM, "prelude.py": PRELUDE}
CASES = case_names("program", PROGRAM)


@functools.cache
def evidence():
    calls = "".join(f"{case.replace(':', '.')}()\n" for case in CASES if "unseen" not in case)
    found = Evidence()
    with tempfile.TemporaryDirectory() as folder:
        source = write_tree(Path(folder, "source"), SOURCES | {"run.py": f"import program\n{calls}"})
        other = write_tree(Path(folder, "port"), SOURCES)
        record(source, other, SOURCES, Settings(("run.py",), target="paddle", device="cpu"), found)
    return found


@functools.cache
def port(target):
    return migrated(SOURCES, target, evidence=evidence())


@functools.cache
def outcomes(framework):
    return run_cases(SOURCES if framework == "torch" else port(framework), CASES, framework)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", CASES)
def test_case(case, target):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])


@pytest.mark.parametrize(
    "spelling",
    [
        "paddle.matmul(q, k, transpose_y=True)",
        "x.argmax(axis=1), x.detach().min(axis=0), float(x[:1].detach().max(axis=1).item())",
        'paddle.to_tensor(image.transpose(2, 0, 1).astype("float32", "C"), place="cpu")',
        "x.view(shape)",
        "x[kept.bool()] =",
        "compat.wide_sum(x, 0)",
    ],
)
def test_paddle_reads_as_its_own(spelling):
    assert spelling in port("paddle")["program.py"]
