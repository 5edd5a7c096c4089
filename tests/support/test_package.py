"""The support code is an ordinary package: it imports as it stands, in layers, over a declared interface."""

import ast
import graphlib
import os
import re
import subprocess
import sys

import pytest

from conformance.harness import TARGETS
from migrator.environments import interpreter
from migrator.rewrite.definitions import SUPPORT_FOLDER, defined_name, definitions
from migrator.support import LAYERS
from migrator.table import load_table

FILES = {
    path.relative_to(SUPPORT_FOLDER).with_suffix("").as_posix(): path.read_text()
    for path in sorted(SUPPORT_FOLDER.rglob("*.py"))
}
IMPORT_ALL = """
import importlib, sys
target = importlib.import_module(sys.argv[1])
before = dict(vars(target.Tensor))
sys.modules["torch"] = None
for name in sys.argv[2:]:
    importlib.import_module("migrator.support." + name)
assert before == dict(vars(target.Tensor)), "an import has patched the target"
from migrator.support.nn.layers.linear import Linear
from migrator.support.patches.catalogue import install_patches
install_patches()
assert list(Linear(2, 3)(target.ones([4, 2])).shape) == [4, 3]
"""


def imports(name):
    """Each support file that a file imports from, with the names that it takes."""
    for node in ast.walk(ast.parse(FILES[name])):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = "/".join([*name.split("/")[: -node.level], *(node.module or "").split(".")]).strip("/")
            yield module if module in FILES else f"{module}/__init__", [alias.name for alias in node.names]


IMPORTS = {name: list(imports(name)) for name in FILES}


def height(name):
    return next((place for place, layer in enumerate(LAYERS) if name.startswith(f"{layer}/")), len(LAYERS))


@pytest.mark.parametrize("target", TARGETS)
def test_every_module_imports_as_it_stands(target):
    others = set(TARGETS) - {target}
    names = [name.removesuffix("__init__").strip("/") for name in FILES if others.isdisjoint(name.split("/"))]
    command = [
        interpreter(target),
        "-c",
        IMPORT_ALL,
        target,
        *(name.replace("/", ".") for name in names if name),
    ]
    run = subprocess.run(command, cwd=SUPPORT_FOLDER.parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3000:]


def test_imports_only_look_down():
    upward = [(name, other) for name in FILES for other, _ in IMPORTS[name] if height(other) > height(name)]
    assert upward == []


def test_no_files_form_a_cycle():
    graph = {name: {other for other, _ in IMPORTS[name]} for name in FILES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(FILES)


def test_private_names_stay_in_their_files():
    """But for those that are PyTorch's own spelling, such as `_ConvNd`."""
    public = {rule.support for rule in load_table().rules.values()}
    taken = {
        (name, one) for name in FILES for _, names in IMPORTS[name] for one in names if one.startswith("_")
    }
    assert sorted((name, one) for name, one in taken if one not in public) == []


@pytest.mark.parametrize("target", TARGETS)
def test_each_back_end_implements_the_interface(target):
    def shape(node):
        if not isinstance(node, ast.FunctionDef):
            return None
        return len(node.args.args), len(node.args.defaults), bool(node.args.vararg)

    found, offered = definitions(target), {other for other, _ in IMPORTS["backend/__init__"]}
    wrong = []
    for declared in ast.parse((SUPPORT_FOLDER / "backend/interface.pyi").read_text()).body:
        if name := defined_name(declared):
            own = found.get(name)
            if own is None or own.file.name.removesuffix(".py") not in offered:
                wrong.append(name)
            elif (
                shape(own.node)
                and shape(declared) not in (None, shape(own.node))
                and not own.node.args.vararg
            ):
                wrong.append(f"{name}{shape(own.node)}")
    assert wrong == []


def test_unsafe_code_has_one_home():
    pattern = re.compile(r"\bimport ctypes|getrefcount")
    assert [
        name for name, text in FILES.items() if pattern.search(text) and not name.startswith("unsafe/")
    ] == []


def test_mypy_finds_planted_errors(tmp_path):
    planted = {
        "no_such_import(input)": "name-defined",
        "self.no_such_method()": "attr-defined",
        "input.no_such_method()": "attr-defined",
        "linear(1, 2, 3, 4, 5, nonsense='x')": "call-arg",
    }
    path, shadow = "migrator/support/nn/layers/linear.py", tmp_path / "linear.py"
    text = (
        FILES["nn/layers/linear"] + "class Planted(Linear):\n    def forward(self, input: Tensor) -> Any:\n"
    )
    shadow.write_text(text + "".join(f"        {line}\n" for line in planted))
    command = [sys.executable, "-m", "mypy", "--cache-dir", os.devnull, "--shadow-file", path, shadow, path]
    report = subprocess.run(command, cwd=SUPPORT_FOLDER.parents[1], capture_output=True, text=True).stdout
    for line, code in enumerate(planted.values(), text.count("\n") + 1):
        assert re.search(rf"linear.py:{line}: error: .*\[{code}\]", report), report
