"""PyTorch's names are resolved, wherever and however they are used."""

import ast

import pytest

from migrator.analysis.second_derivatives import find_second_derivatives
from tests.rewrite.pairs import code, file, project


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("torch.tanh(x)", "paddle.tanh(x)"),
        ("f = torch.tanh", "f = paddle.tanh"),
        ("f = torch.cumsum", "f = compat.cumsum"),
        ("torch.cumsum(x, 1)", "paddle.cumsum(x, 1)"),
        ("torch.cumsum(input=x, dim = -1)", "paddle.cumsum(x=x, axis = -1)"),
        ("torch.cumsum(x, dim)", "compat.cumsum(x, dim)"),
        ("torch.cumsum(x, 1, dtype=d)", "compat.cumsum(x, 1, dtype=d)"),
        ("torch.cumsum(*args)", "compat.cumsum(*args)"),
        ("torch.cumsum(x, **how)", "compat.cumsum(x, **how)"),
        ("(torch.cumsum)(x, 1)", "(compat.cumsum)(x, 1)"),
        ("torch.roll(x, a(), b())", 'paddle.roll(x, shifts=a(), axis=b(), name="r")'),
        ("torch.ones(2, 3)", "paddle.ones([2, 3])"),
        ("torch.ones((2, 3))", "paddle.ones((2, 3))"),
        ("torch.ones(*size, 1)", "paddle.ones([*size, 1])"),
        ("torch.ones(size)", "compat.ones(size)"),
        ("torch.ones(\n  2,  # rows\n  3,\n)", "paddle.ones(\n  [2,  # rows\n  3],\n)"),
        ("torch.cumsum(torch.tanh((x)), dim=0)  # é", "paddle.cumsum(paddle.tanh((x)), axis=0)  # é"),
        ("'é' + torch.tanh(x)", "'é' + paddle.tanh(x)"),
        ("class A(torch.nn.Module): pass", "class A(compat.Module): pass"),
        ("torch.nn.modules.linear.Linear.forward", "compat.Linear.forward"),
        ("isinstance(m, (torch.nn.Module, int))", "isinstance(m, (paddle.nn.Layer, int))"),
        ("def f(x: list[torch.Tensor]): pass", "def f(x: list[paddle.Tensor]): pass"),
        ("def f(x: 'torch.Tensor'): pass", "def f(x: 'paddle.Tensor'): pass"),
        ("kind is torch.Tensor", "kind == paddle.Tensor"),
        ("(torch.Tensor) is  not (kind)", "(paddle.Tensor) != (kind)"),
        ("issubclass(kind, torch.Tensor)", "issubclass(kind, compat.FloatTensor)"),
        ("issubclass(type(x), torch.Tensor)", "issubclass(type(x), paddle.Tensor)"),
        ("type(x) is torch.Tensor", "type(x) is paddle.Tensor"),
        (
            "class A:\n  def __init__(s):\n    s.f = torch.tanh\n    s.f(1)",
            "class A:\n  def __init__(s):\n    s.f = paddle.tanh\n    s.f(1)",
        ),
        ("torch.Tensor(2)", "compat.FloatTensor(2)"),
        ("torch.Tensor.max(x, 1)", "compat.max(x, 1)"),
        ("getattr(torch.nn, name)", "getattr(compat.torch_nn_api, name)"),
        ("f'{torch.roll(x, 1)}'", "f'{paddle.roll(x, shifts=1, name=\"r\")}'"),
        ('f"{torch.roll(x, 1)}"', "f\"{paddle.roll(x, shifts=1, name='r')}\""),
        ('f"{torch.tanh(x)=}"', 'f"torch.tanh(x)={paddle.tanh(x)!r}"'),
        (
            'f"""a\n  {b} {torch.tanh(x)}\n{torch.max(y)}"""',
            'f"""a\n  {b} {paddle.tanh(x)}\n{compat.max(y)}"""',
        ),
        ("torch.tanh = f\ntorch.tanh(x)", "compat.torch_api.tanh = f\ncompat.torch_api.tanh(x)"),
    ],
)
def test_rewritten(before, after):
    assert code(before) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("'torch.nn' not in sys.modules", "'paddle' not in sys.modules"),
        ("importlib.util.find_spec('torch')", "importlib.util.find_spec('paddle')"),
        ("importlib.util.find_spec('torchaudio')", "importlib.util.find_spec('torchaudio')"),
        ("importlib.metadata.version('torch')", "compat.torch_version"),
        ("importlib.import_module('torch.nn')", "compat.torch_nn_api"),
        ("sys.modules['torch']", "compat.torch_api"),
        ("sys.modules.get('torch')", "compat.torch_api"),
    ],
)
def test_pytorch_is_looked_up_by_name_in_a_file_that_does_not_import_it(before, after):
    result = file(f"import importlib.metadata, importlib.util, sys\nfound = {before}\n").text
    assert result.endswith(f"found = {after}\n")


def test_import_through_a_helper_is_marked():
    (finding,) = file("from .tools import optional_import\nfft = optional_import('torch.fft')\n").findings
    assert (finding.code, finding.message) == ("M102", "torch.fft is imported by name")


@pytest.mark.parametrize(
    "text",
    [
        "'torch.tanh(x)'  # torch.tanh(x)",
        "def f(torch):\n    return torch.ones(2)",
        "[torch.ones for torch in things]",
        "def f():\n    torch = load()\n    return lambda: torch.ones(2)",
        "other.torch.ones(2)",
        "torch.ones(2)  # migrate: skip",
    ],
)
def test_left_alone(text):
    assert code(text) == text


def test_oneflow_is_named_flow():
    assert (
        file("import torch\nx = torch.float32\n", "oneflow").text
        == "import oneflow as flow\nx = flow.float32\n"
    )


def test_local_module_called_torch_hides_pytorch():
    files = {"torch.py": "def ones(n): pass\n", "main.py": "import torch\ntorch.ones(2)\n"}
    assert project(files).files["main.py"].text == files["main.py"]


def test_names_arrive_through_other_files():
    files = {
        "common.py": "import torch\nfrom torch import nn\n",
        "a.py": "from common import *\nnn.Linear(1, 2)\n",
        "b.py": "from common import nn\nnn.Linear(1, 2)\n",
        "c.py": "import common\ncommon.torch.nn.Linear(1, 2)\n",
    }
    result = project(files).files
    for path in ("a.py", "b.py", "c.py"):
        assert result[path].text.endswith(
            "import paddle_compat as compat\n\ncompat.enable_patches()\ncompat.Linear(1, 2)\n"
        )


def test_unsupported_name_is_marked_and_listed():
    result = file("import torch\ndef f(x):\n    return 'é', torch.lu(x)  # why\n")
    assert result.text.endswith(
        """compat.unsupported("torch.lu")(x)  # why"""
        "  # TODO(migrate): M101 torch.lu has no equivalent on Paddle; use linalg\n"
    )
    assert [(found.line, found.column, found.code) for found in result.findings] == [(3, 17, "M101")]


def test_known_difference_is_migrated_and_marked():
    assert code("torch.histc(x)").startswith("compat.histc(x)  # TODO(migrate): M103")


@pytest.mark.parametrize("rest", [" + \\\n    1", ' + """a\nb"""'])
def test_mark_goes_where_a_comment_can_stand(rest):
    assert code(f"torch.histc(x){rest}\n").startswith(f"compat.histc(x){rest}  # TODO(migrate)")


@pytest.mark.parametrize(
    ("line", "is_marked"),
    [
        ("x.dtype in (torch.uint16, torch.float32)", False),
        ("x.dtype == torch.uint16", False),
        ("def f(a: torch.Unheard | None): pass", False),
        ("x.to(torch.uint16)", True),
        ("isinstance(x, torch.Unheard)", True),
    ],
)
def test_missing_name_is_marked_only_where_it_can_matter(line, is_marked):
    assert bool(file(f"import torch\n{line}\n").findings) == is_marked


def test_torch_holds_itself():
    assert code("torch.torch.float32\n") == code("torch.float32\n")


@pytest.mark.parametrize(
    ("text", "is_on"),
    [("loss.backward(create_graph=flag)", True), ("torch.autograd.grad(loss, x, create_graph=False)", False)],
)
def test_fused_kernels_are_given_up_only_for_a_second_derivative(text, is_on):
    assert find_second_derivatives(text, ast.parse(text)).elsewhere == is_on


def test_override_hook_is_marked():
    result = file("import torch\nclass A:\n    def __torch_function__(cls, func, *rest):\n        pass\n")
    assert "*rest):  # TODO(migrate): M103 __torch_function__ has no effect" in result.text
