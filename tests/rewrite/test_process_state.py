"""Edits for second derivatives, the root logger, caught errors and the order of elements in memory."""

import logging
import subprocess

import pytest

from conformance.harness import PRELUDE, TARGETS, assert_same_outcome, migrated, run_cases, write_tree
from migrator.environments import interpreter
from tests.rewrite.pairs import code, file, project

SLOPE = "import torch\n\ndef slope(y, x):\n    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]\n"
PENALTY = """
import torch

def penalty(critic, real):
    mixed = (real * 0.5).requires_grad_()
    return torch.autograd.grad(critic(mixed).sum(), mixed, create_graph=True)[0].square().sum()
"""


def test_only_files_that_can_take_a_second_derivative_ask_for_it():
    files = {
        "physics.py": SLOPE,
        "penalties.py": PENALTY,
        "late.py": "import torch\n\ndef run(x):\n    y = x.tanh()\n    from physics import slope\n",
        "plain.py": "import torch\nimport penalties\n# create_graph=True\nprint(torch.ones(1) + 1)\n",
    }
    texts = {path: result.text for path, result in project(files).files.items()}
    assert {path for path in texts if "allow_second_derivatives()" in texts[path]} == {
        "physics.py",
        "late.py",
    }
    assert "@compat.second_derivatives()\ndef penalty(" in texts["penalties.py"]


@pytest.mark.parametrize("inputs", ["x.requires_grad_()", "x", "x + others", "x.view(-1)"])
def test_inputs_that_may_be_older_than_the_call_need_the_whole_process(inputs):
    text = f"def f(y, x, others):\n    z = {inputs}\n    return torch.autograd.grad(y, z, None, True, True)\n"
    assert "allow_second_derivatives()" in code(text)


PROGRAM = """
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from penalties import penalty
from prelude import filled, sample

def case_penalty():
    layers = [nn.Conv2d(1, 2, 3), nn.GroupNorm(1, 2), nn.GELU(), nn.MaxPool2d(2)]
    layers += [nn.Softmax(1), nn.Conv2d(2, 1, 1)]
    critic, real = filled(nn.Sequential(*layers)), sample(2, 1, 6, 6)
    loss = checkpoint(critic, real, use_reentrant=False).sum()
    (loss + penalty(critic, critic[0].weight.mean() + real)).backward()
    return [parameter.grad for parameter in critic.parameters()]
"""


def test_second_derivatives_inside_one_function():
    files = {"program.py": PROGRAM, "penalties.py": PENALTY, "prelude.py": PRELUDE}
    (wanted,) = run_cases(files, ["program:case_penalty"], "torch").values()
    for target in TARGETS:
        assert_same_outcome(
            wanted, *run_cases(migrated(files, target), ["program:case_penalty"], target).values()
        )


def test_a_lone_script_forces_its_logging_configuration():
    text = "import logging\nlogging.basicConfig(filename=name)\n"
    assert code(text).endswith('basicConfig(filename=name, level="WARNING", force=True)\n')
    assert code(text, "oneflow").endswith("basicConfig(filename=name)\n")


def test_logging_that_another_file_configures(tmp_path):
    files = {
        "logs.py": """import logging, sys
def start(form):
    logging.basicConfig(stream=sys.stdout, format=form)
""",
        "main.py": """import logging
import torch
import logs
logs.start("%(message)s")
logs.start("again")
logging.info("hidden")
logging.warning(torch.is_grad_enabled())
print(logging.root.level)
""",
    }
    write_tree(tmp_path, migrated(files, "paddle"))
    run = subprocess.run([interpreter("paddle"), "main.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.split() == ["True", str(logging.WARNING)], run.stderr


@pytest.mark.parametrize(
    ("body", "kind", "is_edited"),
    [
        ("step(batch)", "RuntimeError", True),
        ("x.size(3)", "(KeyError, IndexError)", True),
        ("int(text)", "ValueError", False),
        ("rows[3]", "IndexError", False),
        ("parse(text)", "ValueError", False),
        ("print(1)", "RuntimeError", False),
        ("step(batch)", "Exception", False),
    ],
)
def test_handlers_are_edited_where_the_target_may_raise(body, kind, is_edited):
    text = code(f"try:\n    {body}\nexcept {kind} as error:\n    pass\n")
    assert (f"except compat.as_in_pytorch({kind.strip('()')}) as error:" in text) == is_edited


@pytest.mark.parametrize(
    ("lines", "is_marked"),
    [
        ("y = x.permute(2, 0, 1) * 2; flat = y.reshape(-1); flat.zero_(); print(y)", True),
        ("y = x.t().clone(); y.t().view(-1)[::5] = 0; print(y)", True),
        ("y = x.t().exp(); z = y.contiguous(); y += 1; print(z)", True),
        ("y = x.t() * 2; flat = y.reshape(-1); flat.zero_(); print(flat)", False),
        ("y = x.t() * 2; y = y.reshape(-1); y += 1; print(y)", False),
        ("y = x.t().contiguous() * 2; y.view(-1)[0] = 1; print(y)", False),
        ("y = x.t() * 2; y[0] = 1; print(y)", False),
    ],
)
def test_a_write_that_depends_on_the_order_in_memory_is_marked(lines, is_marked):
    assert [found.code for found in file(f"import torch\n{lines}\n").findings] == ["M103"] * is_marked


@pytest.mark.parametrize(
    ("lines", "is_marked"),
    [
        ("x = queue.get(); x.add_(1)", True),
        ("x = queue.get(); x[:, 0] = 1", True),
        ("x = queue.get(); x = x.clone(); x += 1", False),
        ("x = queue.get(); x['done'] = True", False),
        ("x = options.get('x'); x += 1", False),
    ],
)
def test_a_write_to_a_tensor_from_another_process_is_marked(lines, is_marked):
    text = f"import torch.multiprocessing\n\ndef work(queue, options):\n    {lines}\n"
    assert [found.code for found in file(text).findings] == ["M103"] * is_marked
