"""`--with`, and that the migrated code of each layout runs."""

import os
import subprocess

import pytest

import migrator
from migrator import MigrateError
from migrator.environments import interpreter
from tests.project.helpers import places, read_tree, write_tree

LAYER = "import torch\n\n\ndef make():\n    return torch.nn.Linear(2, 2)\n"
REGISTERED = "from .registry import register_model\n\n\n@register_model\ndef {}():\n    return 1\n"
INSTALLED = {
    "zoo/__init__.py": "import os\nfrom .models import create\nfrom . import layers\n\nVERSION = 1\n",
    "zoo/layers/__init__.py": "from .dense import make\nfrom .sparse import other\n",
    "zoo/layers/dense.py": "from ..util import NAME\n" + LAYER,
    "zoo/layers/sparse.py": "from .._native import other\n",
    "zoo/models/__init__.py": "from .small import *\nfrom .large import *\nfrom .registry import create\n",
    "zoo/models/small.py": REGISTERED.format("small"),
    "zoo/models/large.py": REGISTERED.format("large"),
    "zoo/models/registry.py": "def register_model(f):\n    return f\n\n\ndef create(name):\n    pass\n",
    "zoo/util.py": "NAME = 'names.txt'\n",
    "zoo/names.txt": "",
    "zoo/_native.abi3.so": b"\0",
    "the_zoo-1.0.dist-info/METADATA": "Name: the-zoo\nVersion: 1.0\nRequires-Dist: torch\n"
    "Requires-Dist: tqdm>4\n",
    "the_zoo-1.0.dist-info/RECORD": "zoo/__init__.py,,\nthe_zoo-1.0.dist-info/licenses/LICENSE,,\n",
    "the_zoo-1.0.dist-info/licenses/LICENSE": "Use it freely.\n",
}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    return write_tree(tmp_path / "venv/lib/python3.11/site-packages", INSTALLED)


@pytest.mark.parametrize(
    "code, modules",
    [
        ("from zoo.layers import make", "layers/__init__ layers/dense util"),
        ("import zoo\nzoo.layers.make()", "layers/__init__ layers/dense util"),
        ("from zoo.models import small", "models/__init__ models/registry models/small"),
        ("from zoo import create", "models/__init__ models/large models/registry models/small"),
        (
            "from zoo import models\nmodels.__dict__[name]",
            "models/__init__ models/large models/registry models/small",
        ),
    ],
)
def test_only_reached_modules_come_along(migrate, out, installed, code, modules):
    assert not migrate({"a.py": code}, with_packages=["zoo"]).findings
    brought = sorted(name.removesuffix(".py") for name in read_tree(out / "zoo") if name.endswith(".py"))
    assert [name for name in brought if name != "paddle_compat"] == ["__init__", *modules.split()]


def test_the_licence_data_and_requirements_come_along(migrate, out, installed):
    migrate(
        {"a.py": "from zoo.layers import make", "requirements.txt": "the_zoo==1.0\n"}, with_packages=["zoo"]
    )
    assert (out / "zoo/LICENSE").read_text() == "Use it freely.\n"
    assert (out / "zoo/names.txt").exists()
    assert (out / "requirements.txt").read_text() == "tqdm\n"
    assert read_tree(installed).keys() == INSTALLED.keys()  # Nothing was imported, so no bytecode appeared.


def test_what_cannot_come_along_is_reported(migrate, installed):
    with pytest.raises(MigrateError, match="nothing in the source imports it"):
        migrate({"a.py": "x = 1"}, with_packages=["zoo"])
    migration = migrate({"a.py": "from zoo.layers import other"}, with_packages=[str(installed / "zoo")])
    assert places(migration) == [("zoo/__init__.py", 1, "M311")]


def test_torchvision_brings_only_what_the_rules_lack(migrate, out, installed):
    files = {
        "__init__.py": "from torchvision import extension, models, ops\n\nextension.load()\n",
        "extension.py": "",
        "models/__init__.py": "from .net import *\n",
        "models/net.py": "from ..ops.boxes import box_area\n\n\ndef net(x):\n    return box_area(x)\n",
        "ops/__init__.py": "",
        "ops/boxes.py": "",
        "LICENSE": "",
    }
    write_tree(installed / "torchvision", files)
    code = "import torchvision\n\ntorchvision.models.net(torchvision.transforms.ToTensor())\n"
    assert not migrate({"a.py": code}, with_packages=["torchvision"]).findings
    assert sorted(read_tree(out / "torchvision")) == [
        "LICENSE",
        "__init__.py",
        "models/__init__.py",
        "models/net.py",
    ]
    assert "torchvision.models.net(compat.ToTensor())" in (out / "a.py").read_text()
    assert "..ops" not in (out / "torchvision/models/net.py").read_text()


def test_a_package_that_came_along_in_place_is_not_brought_again(migrate, installed):
    options = {"with_packages": ["zoo"], "in_place": True, "allow_dirty": True}
    assert "zoo/layers/dense.py" in migrate({"a.py": "from zoo.layers import make"}, **options).changed
    assert migrate(**options).changed == []


def test_the_report_suggests_with(migrate):
    (finding,) = migrate({"a.py": "from timm.layers import DropPath\n"}).findings
    assert "--with timm" in finding.hint


def script(*modules):
    checks = "".join(f"import {name}\nassert type({name}.make()) is torch.nn.Linear\n" for name in modules)
    return f"import torch\n{checks}\nif __name__ == '__main__':\n    print('shared')\n"


PROJECT = '[project]\nname = "app"\nversion = "1"\n'
LAYOUTS = {  # the files, the script to run, and the folder that an installation would put on the path
    "package": (
        {"run.py": script("app.net", "zoo.layers"), "app/__init__.py": "", "app/net.py": LAYER},
        "run.py",
        None,
    ),
    "namespace": ({"run.py": script("app.deep.net", "zoo.layers"), "app/deep/net.py": LAYER}, "run.py", None),
    "installed_namespace": (
        {
            "elsewhere/run.py": "import runpy\n\nrunpy.run_module('app.main', run_name='__main__')\n",
            "app/main.py": script("app.net", "zoo.layers"),
            "app/net.py": LAYER,
        },
        "elsewhere/run.py",
        ".",
    ),
    "nested": (
        {"one/two/run.py": script("net", "zoo.layers"), "one/two/net.py": LAYER},
        "one/two/run.py",
        None,
    ),
    "src": (
        {
            "tools/run.py": script("app.net", "zoo.layers"),
            "src/app/__init__.py": "",
            "src/app/net.py": LAYER,
            "pyproject.toml": PROJECT,
        },
        "tools/run.py",
        "src",
    ),
}
RUN_EACH = """
import os, runpy, sys
import {target}
sys.modules["torch"] = sys.modules["migrator"] = None
for script, installed in {runs}:
    modules, path = dict(sys.modules), sys.path[:]
    sys.path[:0] = [os.path.dirname(script), *installed]
    runpy.run_path(script, run_name="__main__")
    for name in set(sys.modules) - set(modules):
        if name.partition(".")[0] in ("app", "zoo", "net", "{target}_compat") or name.startswith("_migrate"):
            del sys.modules[name]
    sys.path[:] = path
"""


@pytest.mark.parametrize("target", ["paddle", "oneflow"])
def test_a_script_a_package_and_a_dependency_share_the_support_classes(tmp_path, installed, target):
    runs = []
    for name, (files, entry, on_path) in LAYOUTS.items():
        migrator.migrate(write_tree(tmp_path / name, files), target, with_packages=["zoo"])
        moved = (tmp_path / f"{name}_{target}").rename(tmp_path / f"moved_{name}")
        runs.append((str(moved / entry), [str(moved / on_path)] if on_path else []))
    # One process serves all layouts, because importing the target takes most of the time.
    command = [interpreter(target), "-c", RUN_EACH.format(target=target, runs=runs)]
    run = subprocess.run(command, cwd=os.sep, capture_output=True, text=True, timeout=300)
    assert run.stdout.count("shared") == len(LAYOUTS), run.stderr


@pytest.mark.parametrize("cut", ["sys.path = sys.path[1:]", "sys.path.pop(0)", "del sys.path[0]"])
def test_the_support_code_is_imported_before_a_script_takes_its_folder_off_the_path(tmp_path, cut):
    script = f"import sys\n\n{cut}\n\nimport torch\n\nprint(torch.ones(2).max(0))\n"
    migrator.migrate(write_tree(tmp_path / "src", {"run.py": script}), "paddle", out=tmp_path / "out")
    text = (tmp_path / "out/run.py").read_text()
    assert text.startswith(f"import sys\n\nimport paddle_compat as compat\n{cut}\n")
    assert text.count("import paddle_compat") == 1
