"""`migrate wheel`, on small libraries that do what the large ones do."""

import base64
import csv
import hashlib
import json
import os
import subprocess
import sys
import zipfile

import pytest

from migrator.environments import interpreter
from migrator.wheels import building
from tests.project.helpers import places, write_tree

LIBRARY = '''\
import abc
import importlib.metadata
import sys

import torch
import zoo_kernels
from torch import nn
from torch.distributed.tensor import Replicate
from torch.utils import _pytree


def release(name):
    return importlib.metadata.version(name)


class Plan:
    def __init__(self):
        self.placement = Replicate()


class Sharded(abc.ABC, Replicate):
    pass


class Output(dict):
    pass


PLAN, LARGEST = Plan(), torch.finfo(torch.float8_e4m3fn).max
_pytree.register_pytree_node(Output, lambda o: (list(o.values()), list(o)), lambda v, k: Output(zip(k, v)))


def load(kind, state):
    """Built without weights. Initialising afterwards must leave the loaded ones alone."""
    with torch.device("meta"):
        model = kind()
    model.load_state_dict(state, assign=True)
    for name in ("torch.nn.init", "torch.nn.no_such_module"):
        if name in sys.modules:
            home = sys.modules[name]
            saved = {each: getattr(home, each) for each in ("kaiming_uniform_", "uniform_", "zeros_")}
            for each in saved:
                setattr(home, each, lambda tensor, *args, **options: tensor)
            model.initialise()
            for each, function in saved.items():
                setattr(home, each, function)
    return model


def run(model, x):
    layers = [module for module in model.modules() if isinstance(module, nn.Linear)]
    return Output(value=zoo_kernels.twice(model(x)), layers=len(layers))
'''
KERNELS = """\
import torch


@torch.library.custom_op("zoo::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2
"""
PROGRAM = """\
import torch
import zoo
from torch import nn
from torch.utils._pytree import tree_leaves


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 1)

    def initialise(self):
        self.layer.reset_parameters()
        nn.init.zeros_(self.layer.bias)

    def forward(self, x):
        return self.layer(x)


model = zoo.load(Net, {"layer.weight": torch.tensor([[1.0, 2.0]]), "layer.bias": torch.tensor([0.5])})
value, layers = tree_leaves(zoo.run(model, torch.ones(1, 2)))
model.initialise()
releases = zoo.release("the-zoo"), zoo.release("torch")[:4]
print(value.item(), layers, model.layer.bias.item(), zoo.LARGEST, *releases)
"""


def distribution(name, requires, files, fields=""):
    info = f"{name.replace('-', '_')}-1.0.dist-info"
    required = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {path.replace("INFO", info): text for path, text in files.items()}
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{fields}{required}\nAbout.\n"
    )
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nTag: py3-none-any\n"
    return files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])}


INSTALLED = {
    **distribution(
        "the-zoo",
        ["torch>=2", "plain", 'torchvision; extra == "vision"'],
        {
            "zoo/__init__.py": LIBRARY,
            "zoo/names.txt": "a\r\n",
            "INFO/licenses/LICENSE": "Use it freely.\n",
            "INFO/entry_points.txt": "[console_scripts]\nzoo = zoo:release\n",
            "../../../bin/zoo": "#!/old/python\n",
            "../../../bin/zoo-tool": "#!/old/python\nimport torch\nprint(torch.float32)\n",
            "../../../share/zoo/notes.txt": "",
        },
    ),
    **distribution("zoo-kernels", [], {"zoo_kernels.py": KERNELS}),  # imported, and not declared
    **distribution("plain", ["deep"], {"plain/__init__.py": ""}),
    **distribution("deep", ["torch"], {"deep/__init__.py": "", "deep/_C.so": b"\0libtorch_cpu.so\0"}),
    **distribution(
        "through", [], {"through/__init__.py": "from . import part", "through/part.py": "import zoo"}
    ),
    **distribution("modern", ["torch"], {"modern.py": ""}, "Requires-Python: >=3.11\n"),
}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    return write_tree(tmp_path / "venv/lib/python3.11/site-packages", INSTALLED)


def test_a_wheel_is_the_package_with_the_target_in_place_of_pytorch(command, installed, tmp_path):
    run = command("wheel", "zoo", "--target", "paddle", "--out", "wheels", "--report", "report.json")
    assert run.status == 1 and "deep/_C.so:1:1 M304" in run.out
    report = {each["name"]: each for each in json.loads((tmp_path / "report.json").read_text())["wheels"]}
    assert list(report) == ["migrate-paddle-compat", "deep", "the-zoo", "zoo-kernels"]
    assert report["the-zoo"]["file"] == "the_zoo-1.0+paddle-py3-none-any.whl"
    with zipfile.ZipFile(tmp_path / "wheels" / report["the-zoo"]["file"]) as archive:
        files = {name.replace("the_zoo-1.0+paddle", ""): archive.read(name) for name in archive.namelist()}
        for name, digest, _ in list(csv.reader(files[".dist-info/RECORD"].decode().splitlines()))[:-1]:
            expected = base64.urlsafe_b64encode(hashlib.sha256(archive.read(name)).digest()).rstrip(b"=")
            assert digest == f"sha256={expected.decode()}"
    assert files["zoo/names.txt"] == b"a\r\n" and files[".dist-info/licenses/LICENSE"] == b"Use it freely.\n"
    assert {".dist-info/entry_points.txt", ".data/data/share/zoo/notes.txt"} < files.keys()
    assert ".data/scripts/zoo" not in files
    assert files[".data/scripts/zoo-tool"].startswith(b"#!python\nimport paddle")
    fields = files[".dist-info/METADATA"].decode()
    assert "torch" not in fields and fields.endswith('pillow; extra == "vision"\n\nAbout.\n')
    assert "Requires-Dist: paddlepaddle" in fields and "Requires-Dist: migrate-paddle-compat==" in fields
    assert not list(installed.rglob("__pycache__"))


def test_builds_are_cached_until_the_package_changes(command, installed, monkeypatch):
    arguments = "wheel", "zoo-kernels", "--target", "paddle"
    assert command(*arguments).status == 0
    with monkeypatch.context() as patch:
        patch.setattr(building, "build_library_wheel", None)
        assert command(*arguments).out.count("cached") == 2
    (installed / "zoo_kernels.py").write_text(KERNELS + "# edited\n")
    assert command(*arguments).out.count("cached") == 1


@pytest.mark.parametrize(
    "package, target, problem",
    [
        ("absent", "paddle", "absent is not installed"),
        ("the-zoo==2", "paddle", "version 1.0 is installed"),
        ("a b", "paddle", "not the name of a package"),
        ("torch", "paddle", "The rules cover PyTorch itself"),
        ("modern", "oneflow", "Install an older release"),
    ],
)
def test_what_cannot_be_built_is_refused(command, installed, tmp_path, package, target, problem):
    run = command("wheel", package, "--target", target)
    assert run.status == 2 and problem in run.err and not (tmp_path / "wheels").exists()


def test_a_package_that_loads_pytorch_through_another_is_noticed(migrate, installed, out):
    migration = migrate({"a.py": "import plain\nimport through\n", "requirements.txt": "timm\n"})
    assert places(migration) == [("a.py", 2, "M106"), ("requirements.txt", 1, "M106")]
    assert migration.findings[0].hint.startswith("run `migrate wheel through --target paddle")
    assert "migrate wheel timm --target paddle --out wheels" in (out / "requirements.txt").read_text()


def test_findings_of_a_copied_package_are_summed_up_apart(command, installed, source):
    write_tree(source, {"a.py": "import zoo\n"})
    printed = command(source, "--target", "paddle", "--with", "zoo").out
    assert "zoo: 2 findings (2 M101)" in printed and "Replicate" not in printed
    assert "M106 zoo_kernels needs PyTorch" in printed


@pytest.mark.parametrize("target", ["paddle", "oneflow"])
def test_a_port_runs_on_the_wheels_without_pytorch(command, migrate, installed, out, tmp_path, target):
    command("wheel", "the-zoo", "--target", target)
    files = {"main.py": PROGRAM, "requirements.txt": "the-zoo>=1\n"}
    assert not migrate(files, target, wheels=tmp_path / "wheels").findings
    lines = (out / "requirements.txt").read_text().splitlines()
    assert (lines[0], lines[-1]) == (f"the-zoo==1.0+{target}", "--find-links ../wheels")

    site, wheels = tmp_path / "site", (tmp_path / "wheels").glob("*.whl")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--no-index"]
    subprocess.run([*install, "--target", site, *wheels], check=True, capture_output=True)
    write_tree(site, {"torch.py": "raise SystemExit('PyTorch was imported')"})
    run = subprocess.run(
        [interpreter(target), out / "main.py"],
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert run.stdout.splitlines()[-1:] == ["7.0 1 0.0 448.0 1.0 2.13"], run.stderr
    assert "TODO" not in run.stderr
