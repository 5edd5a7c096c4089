"""Methods are rewritten on what may be a tensor, and only there."""

import pytest

from tests.rewrite.pairs import code, file, project


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = x.max(1)", "y = compat.max(x, 1)"),
        ("y = (a + b).max()", "y = compat.max(a + b)"),
        ("y = x.max(1)[0].split(2)", "y = compat.split(compat.max(x, 1)[0], 2)"),
        ("y = x.max(*a, **k)", "y = compat.max(x, *a, **k)"),
        ("y = x.max(i for i in a)", "y = compat.max(x, (i for i in a))"),
        ("y = (x  # why\n  .max(1))", "y = (compat.max(x,  # why\n  1))"),
        ("y = x.max(\n  1,\n)", "y = compat.max(x,\n  1,\n)"),
        ("def f(x):\n  return(x).max()", "def f(x):\n  return compat.max(x)"),
        ("y = x.is_sparse", "y = compat.is_sparse(x)"),
        ("y = x.cumsum(dim=1)", "y = compat.cumsum(x, dim=1)"),
        ("y = torch.tanh(x).cumsum(dim=1)", "y = paddle.tanh(x).cumsum(axis=1)"),
        ("cut = x.split\ncut(1)", "cut = compat.bound(compat.split, x)\ncut(1)"),
        ("y = {x.shape: 1}", "y = {compat.as_size(x.shape): 1}"),
        ("y = x.cuda()", "y = x.to(compat.cuda_device_or_cpu())"),
        ("y = x.cuda(1, async=True)", "y = x.to(compat.cuda_device_or_cpu(1), non_blocking=True)"),
        ("y = x.cuda(async=True)", "y = x.to(compat.cuda_device_or_cpu(), non_blocking=True)"),
        ("y = x.cuda(device=i)", "y = x.to(compat.cuda_device_or_cpu(i))"),
        (
            "s = 'a'\nfor _ in r:\n  y = s.split(2)\n  s = x",
            "s = 'a'\nfor _ in r:\n  y = compat.split(s, 2)\n  s = x",
        ),
        ("s = 'a'\ntry:\n  s = x\n  s = 'b'\nfinally:\n  y = s.split(2)", None),
        ("s = 'a'\ndef f():\n  global s\n  s = x\ndef g():\n  y = s.split(2)", None),
        ("def f(s: str):\n  if isinstance(s, torch.Tensor):\n    y = s.split(2)", None),
    ],
)
def test_rewritten(before, after):
    result = code(before)
    assert result == after if after else result.endswith("y = compat.split(s, 2)")


@pytest.mark.parametrize(
    "text",
    [
        "y = x.tanh()",
        "y = x.cumsum(1)",
        "y = x.new_zeros(2)",
        "y = x.shape[0]",
        "y = text.split(',')",
        "y = text.split()",
        "items.sort()",
        "y = config.max",
        "def f(text: str, mark):\n  return text.strip().split(mark)",
        "import numpy as np\na = np.zeros(3) * 2\ny = a[0].max(1), np.max(a)",
        "import os\ny = os.path.split(path)",
        "class A:\n  def f(self, x):\n    return self.max(x), super().max(x)",
        "class A:\n  def f(self):\n    return self.s.split(mark)\n  def __init__(self):\n    self.s = 'a'",
        "class Box: pass\ny = Box().max(1)",
        "def name():\n  return 'a'\ndef f():\n  return name().split(mark)",
    ],
)
def test_left_alone(text):
    assert code(text) == text


def test_method_that_the_target_lacks_is_patched_in():
    support = project({"main.py": "import torch\ny = x.new_zeros(2)\n"}).support_files["paddle_compat.py"]
    assert 'patch_method("new_zeros", new_zeros)' in support


def test_file_without_torch_is_migrated_only_if_tensors_can_reach_it():
    helper = "def top(x):\n    return x.max(1)\n"
    main = "import torch\nimport given, plain\ngiven.top(torch.tanh(x))\nplain.top(3)\n"
    files = project({"main.py": main, "given.py": helper, "plain.py": helper, "apart.py": helper}).files
    assert (
        files["given.py"].text == "import paddle_compat as compat\n\ncompat.enable_patches()\n\n"
        "def top(x):\n    return compat.max(x, 1)\n"
    )
    assert files["plain.py"].text == files["apart.py"].text == helper


def test_file_that_imports_a_tensor_file_is_migrated():
    files = {
        "model.py": "import torch\ndef make(): pass\n",
        "run.py": "import model\ny = model.make().max(1)\n",
    }
    assert project(files).files["run.py"].text.endswith("y = compat.max(model.make(), 1)\n")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x.t_(); return x", "x = compat.on_unshared(compat.t_, x)"),
        ("return x.t_()", "return compat.on_unshared(compat.t_, x)"),
        ("x = x.t_(); return x", "x = compat.on_unshared(compat.t_, x)"),
        ("y = x.t_(); return y", "y = compat.on_unshared(compat.t_, x)"),
        ("return (x * 2).t_()", "return compat.on_temporary(compat.t_, x * 2)"),
        ("y = x.t_(); return x, y", "y = compat.t_(x)"),
        ("return x if x.t_().ndim else 0", "if compat.t_(x).ndim"),
        ("g = lambda: x; return g, x.t_()", "return g, compat.t_(x)"),
        ("for i in range(2): y = x.t_()", "y = compat.t_(x)"),
        ("outer.t_()", "    compat.t_(outer)"),
    ],
)
def test_shape_change_on_oneflow_gives_up_only_a_name_that_cannot_tell(body, expected):
    assert expected in code(f"def f(x):\n    {body}\n", "oneflow")


@pytest.mark.parametrize("comment", ["# max(dim)", "# one. two", "# (a). b)"])
def test_comment_before_the_dot_may_hold_brackets_and_dots(comment):
    result = file(f"import torch\ny = (\n    x.max(1)  {comment}\n    .max(2)\n)\n")
    assert not result.findings
    assert f"compat.max(compat.max(x, 1),  {comment}\n    2)" in result.text
