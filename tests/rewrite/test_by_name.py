"""Sites that depend on what another file does, or on what the port's environment has."""

import subprocess
import sys

import pytest

from conformance.harness import TARGETS, assert_same_outcome, migrated, run_cases, write_tree
from migrator.convert import convert
from migrator.model import Options

HELPER = """import importlib.util

def has(name, text):
    return importlib.util.find_spec(name), text.split(1) + 1
"""


def result(files, target="paddle"):
    return convert(files, Options(target)).files["a.py"]


def test_a_helper_is_rewritten_only_where_it_may_be_handed_the_name():
    assert result({"a.py": HELPER, "b.py": "from a import has\nhas('json', '')\n"}).text == HELPER
    text = result({"a.py": HELPER, "b.py": "from a import has\nhas('torch', '')\n"}).text
    assert text.endswith("return compat.look_up(importlib.util.find_spec, name), text.split(1) + 1\n")


def test_another_packages_helper_is_answered_for_or_marked():
    text = "from lightning_utilities.core.imports import RequirementCache as R\nnew = R('torch>=2.1')\n"
    assert result({"a.py": text}).text.endswith("compat.look_up(R, 'torch>=2.1')\n")
    assert [each.code for each in result({"a.py": "import z\nz.is_installed('torch')\n"}).findings] == [
        "M103"
    ]


@pytest.mark.parametrize(
    ("line", "is_marked"),
    [
        ("eval('x.max(1)')", True),
        ("t = f'x.std({n})'; eval(t)", True),
        ("eval('nn.ReLU()')", False),
        ("eval(n)", False),
    ],
)
def test_tensor_code_in_a_string_is_marked(line, is_marked):
    assert bool(result({"a.py": f"import torch\n{line}\n"}).findings) == is_marked


def test_numpy_2_is_renamed_or_marked_in_a_file_without_tensors():
    text = "import numpy as np\nx = np.long(y.max(1) + 1)\nnp.vecdot(x, x)\nnp.clip(x, min=0)\n"
    found = result({"a.py": text}, "oneflow")
    assert found.text.startswith("import numpy as np\nx = np.int_(y.max(1) + 1)\n")
    assert [(each.line, each.code) for each in found.findings] == [(3, "M101"), (4, "M101")]
    assert result({"a.py": text}).text == text


@pytest.mark.parametrize(
    ("code", "informs"),
    [
        ("torch.manual_seed(0)\nrandom_split(d, [8, 2])", True),
        ("random_split(d, [8, 2], torch.manual_seed(0))", True),
        ("torch.manual_seed(0)\nd = d[torch.randperm(9)]\na, b = d[:7], d[7:]", True),
        ("torch.manual_seed(0)\np = torch.randperm(9)\nbatch = p[i : i + 2]", False),
        ("random_split(d, [8, 2], generator=torch.Generator().manual_seed(0))", False),
        ("random_split(d, [8, 2])", False),
    ],
)
def test_a_split_by_the_global_seed_gets_a_note_and_no_mark(code, informs):
    found = result({"a.py": f"import torch\nfrom torch.utils.data import random_split\n{code}\n"})
    assert [each.code for each in found.findings] == ["M107"] * informs
    assert "TODO" not in found.text


MIXED = {
    "old.py": "from torch.autograd import Variable\nf = lambda x: Variable(x, volatile=True)\n",
    "new.py": """import io
import torch

def case_resize():
    with torch.inference_mode():
        x = torch.arange(16.0).reshape(1, 1, 4, 4)
        return torch.linalg.norm(torch.nn.Upsample(scale_factor=2, mode="bilinear")(x))

def case_whole_model():
    file, layer = io.BytesIO(), torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.ones_(layer.weight)
    torch.save(layer, file)
    file.seek(0)
    return torch.load(file).eval()(torch.ones(2))
""",
}


def test_a_project_of_mixed_ages_gives_pytorchs_values():
    cases = ["new:case_resize", "new:case_whole_model"]
    as_before_2_6 = MIXED["new.py"].replace("load(file)", "load(file, weights_only=False)")
    wanted = run_cases({"new.py": as_before_2_6}, cases, "torch")
    for target in TARGETS:
        for case, outcome in run_cases(migrated(MIXED, target), cases, target).items():
            assert_same_outcome(wanted[case], outcome)


def test_an_older_paddle_is_named_before_anything_fails_on_it(tmp_path):
    files = migrated({"a.py": "import torch\nlayer = torch.nn.Linear(2, 2)\n"}, "paddle")
    write_tree(tmp_path, files | {"paddle.py": "__version__ = '3.3.0'\nclass Tensor: pass\n"})
    run = subprocess.run([sys.executable, "a.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.stderr.endswith("ImportError: This code needs Paddle 3.3.1, and 3.3.0 is installed.\n")


@pytest.mark.parametrize(
    ("probe", "informs"),
    [
        ("hasattr(torch, 'no_such_name')", True),
        ("getattr(torch, 'no_such_name', None)", True),
        ("hasattr(torch, 'tanh')", False),
        ("hasattr(torch, 'nn')", False),
        ("hasattr(torch, name)", False),
    ],
)
def test_a_probe_that_the_port_answers_with_no_is_noted(probe, informs):
    found = convert({"a.py": f"import torch\nanswer = {probe}\n"}, Options("paddle")).files["a.py"]
    assert [each.code for each in found.findings] == ["M108"] * informs
    assert "TODO" not in found.text
