"""Imports are rewritten where they stand, and every file finds the support module."""

import pytest

from migrator.model import MigrateError
from tests.rewrite.pairs import file, project

COMPAT = "import paddle_compat as compat\n"
CALL = "\ncompat.enable_patches()\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '"""D"""\nfrom __future__ import annotations\nimport os, torch as t  # why\nt.float32\n',
            '"""D"""\nfrom __future__ import annotations\nimport paddle\nimport os  # why\npaddle.float32\n',
        ),
        ("from torch import tanh as f\nf(x)\n", "from paddle import tanh as f\nf(x)\n"),
        (
            "from torch.nn import Linear as L\nL()\n",
            COMPAT + "from paddle_compat import Linear as L\n" + CALL + "L()\n",
        ),
        ("from torch.nn import *\nLinear()\n", COMPAT + CALL + "compat.Linear()\n"),
        ("import torch.nn as nn\nx: nn.Module\n", "import paddle.nn as nn\nx: nn.Layer\n"),
        ("import torch\nimport torch.nn  # why\ntorch.float32\n", "import paddle\n# why\npaddle.float32\n"),
        ("import torch; torch.float32\n", "import paddle; paddle.float32\n"),
        (
            "import torch\r\nimport torch.nn\r\ntorch.nn.Linear\r\n",
            (COMPAT + CALL + "compat.Linear\n").replace("\n", "\r\n"),
        ),
        (
            "def f():\n\timport torch\n\treturn torch.float32\n",
            "def f():\n\timport paddle\n\treturn paddle.float32\n",
        ),
        (
            "try:\n    import torch\nexcept ImportError:\n    torch = None\nok = torch is not None\n",
            "try:\n    import paddle\nexcept ImportError:\n    paddle = None\nok = paddle is not None\n",
        ),
        (
            "import torch\ndef f(paddle, compat):\n    return torch.float32, torch.max\n",
            "import paddle as paddle_\nimport paddle_compat as compat_\n\ncompat_.enable_patches()\n"
            "def f(paddle, compat):\n    return paddle_.float32, compat_.max\n",
        ),
        (
            "from torch import (\n    float32,  # why\n    tanh,\n)\n",
            "# why\nfrom paddle import (\n    float32,\n    tanh,\n)\n",
        ),
        (
            "from torch import nn\nlayer = eval(text)\n",
            COMPAT + "from paddle_compat import torch_nn_api as nn\n" + CALL + "layer = eval(text)\n",
        ),
    ],
)
def test_imports(before, after):
    assert file(before).text == after


def test_package_that_needs_pytorch_is_marked():
    assert [found.code for found in file("import torch\nimport timm\nimport torch_any\n").findings] == [
        "M106"
    ] * 2
    assert project({"main.py": "import torch_utils\n", "torch_utils.py": ""}).files["main.py"].findings == []


MODEL = "import torch\ntorch.nn.Linear\n"


@pytest.mark.parametrize(
    ("files", "options", "copies", "model_import"),
    [
        ({"net/__init__.py": "", "train.py": "import net.model"}, {}, [""], COMPAT),
        ({"train.py": "import net.model"}, {}, [""], COMPAT),
        ({"net/__init__.py": ""}, {}, ["net/"], "from . import paddle_compat as compat\n"),
        ({"net/__init__.py": "", "demo.py": MODEL}, {"installable": True}, ["", "net/"], "from . import"),
        ({"net/__init__.py": "", "__init__.py": "", "train.py": "import net.model"}, {}, [""], COMPAT),
        ({"net/__init__.py": "", "net/train.py": "import model"}, {}, ["net/"], COMPAT),
        (
            {"train.py": "import net.model", "tools/test.py": "import net.model"},
            {},
            ["net/", "", "tools/"],
            COMPAT,
        ),
        ({"net/train.py": "import model"}, {}, ["net/"], COMPAT),
        ({"net/__init__.py": "", "__init__.py": "from .net import model"}, {}, [""], "from .. import"),
        (
            {"net/__init__.py": "import net.model", "__init__.py": "from .net import model"},
            {"installable": True},
            ["net/"],
            "from . import",
        ),
    ],
)
def test_placement(files, options, copies, model_import):
    conversion = project({"net/model.py": MODEL, **files}, **options)
    assert {path.partition("paddle_compat")[0] for path in conversion.support_files} == set(copies)
    assert sum("def enable_patches" in text for text in conversion.support_files.values()) == 1
    assert conversion.files["net/model.py"].text.startswith(model_import)


def test_alias_avoids_a_submodule_of_the_package():
    files = project({"net/__init__.py": MODEL, "net/compat.py": ""}).files
    assert (
        files["net/__init__.py"].text
        == "from . import paddle_compat as compat_\n\ncompat_.enable_patches()\ncompat_.Linear\n"
    )


def test_migrating_the_output_again_changes_nothing():
    first = project(
        {"main.py": "import torch\nimport top\ntop.f(torch.ones(2).max(0))\n", "top.py": "f = a.max(1)\n"}
    )
    output = {path: result.text for path, result in first.files.items()} | first.support_files
    second = project(output)
    assert {path: result.text for path, result in second.files.items()} == output
    assert second.support_files == {}


def test_users_own_file_is_not_replaced_by_the_support_module():
    with pytest.raises(MigrateError, match="Rename that file"):
        project({"main.py": MODEL, "paddle_compat.py": "mine = 1\n"})


def test_package_imports_its_parts_by_its_own_name():
    files = {
        "torchthing/__init__.py": "from torchthing.core import nn\n",
        "torchthing/core.py": "from torch import nn\n",
        "main.py": "import torchthing\ntorchthing.nn.Linear\n",
    }
    converted = project(files).files
    assert not any(result.findings for result in converted.values())
    assert converted["main.py"].text.endswith("compat.Linear\n")


@pytest.mark.parametrize("line", ["import torchvision.models as models", "import torchvision.models"])
def test_import_of_a_part_of_torchvision_that_was_brought_stays(line):
    files = {"torchvision/__init__.py": "", "torchvision/models/__init__.py": MODEL, "main.py": line + "\n"}
    assert project(files).files["main.py"].text == line + "\n"


@pytest.mark.parametrize(
    ("listed", "use"), [("['f']", "compat.Linear"), ("['f']\n__all__ += more", "Linear")]
)
def test_star_import_brings_only_what_all_lists(listed, use):
    files = {
        "part.py": f"__all__ = {listed}\nfrom torch.nn import Linear\n",
        "main.py": "from torch.nn import *\nfrom part import *\nLinear\n",
    }
    assert project(files).files["main.py"].text.splitlines()[-1] == use
