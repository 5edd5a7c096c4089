"""A port holds one copy of what it can reach, and every file finds it however it is started."""

import subprocess
import sys

import pytest

from conformance.harness import TARGETS, migrated, write_tree
from migrator.environments import interpreter
from tests.processes import run_group

ALIASED = "import torch\nz = torch.zeros(3); w = z; w += 1\nprint('result', z.tolist())\n"
TRAINS = "import torch\nprint('result', list(torch.nn.Linear(2, 3)(torch.ones(2)).shape))\n"


def support_lines(files):
    return sum(text.count("\n") for path, text in files.items() if "_compat" in path)


def results(command, folder, target="paddle"):
    lines = run_group([interpreter(target), *command], folder).splitlines()
    return [line.removeprefix("result ") for line in lines if line.startswith("result")]


@pytest.mark.parametrize("target", TARGETS)
def test_a_two_line_program_brings_little(target, tmp_path):
    files = migrated({"a.py": "import torch\nprint('result', torch.ones(2) + 1)\n"}, target)
    assert support_lines(files) <= 300
    assert results(["a.py"], write_tree(tmp_path, files), target) == ["tensor([2., 2.])"]


def test_scripts_in_other_folders_reach_one_copy(tmp_path):
    one = migrated({"a/run.py": TRAINS}, "paddle")
    five = migrated({f"{folder}/run.py": TRAINS for folder in ("a", "b", "c/d", "é f", "g")}, "paddle")
    assert support_lines(five) - support_lines(one) <= 100
    assert results(["é f/run.py"], write_tree(tmp_path, five)) == ["[3]"]


@pytest.mark.parametrize(
    ("code", "present", "absent"),
    [
        ("x @ y", '"matmul"', '"floordiv"'),
        ("x * y", '"mul"', '"floordiv"'),
        ("sum(parts)", '"add"', '"matmul"'),
        ("import operator\nreduce(operator.floordiv, parts)", '"floordiv"', None),
        ("sorted(parts + x)", '"lt"', 'arithmetic("matmul"'),
        ("x[mask]", "patch_reading_subscripts", "patch_writing_subscripts"),
        ("x[0] = y", "track_views", None),
        ("torch.nn.ReLU(flag)", "track_views", None),
        ("torch.nn.ReLU()", None, "track_views"),
        ("torch.add(x, y, **{'out': z})", "fill_out", None),
        ("out = torch.add(x, y)", None, "fill_out"),
        ("with torch.no_grad():\n    x.add_(y)", None, "track_views"),
        ("with torch.no_grad(), torch.enable_grad():\n    x.add_(y)", "track_views", None),
        ("with torch.no_grad():\n    later = lambda: x.add_(y)", "track_views", None),
        ("x.weight.data.add_(y).mul_(2)", "track_views", None),
        ("x.data[0] = y", "track_views", None),
        ("torch.nn.Conv2d(1, 1, 1)", None, "def pad("),
        ("torch.nn.Conv2d(1, 1, 1, **parts)", "def pad(", None),
        ("make = torch.nn.Conv2d", "def pad(", None),
        ("torch.norm(x, 2)", None, "def linalg_svd("),
        ("torch.norm(x, y)", "def linalg_svd(", None),
    ],
)
def test_a_patch_comes_only_with_code_that_can_meet_it(code, present, absent):
    files = migrated({"a.py": f"import torch\nx, y, parts = read(torch.ones(2))\n{code}\n"}, "paddle")
    support = "".join(text for path, text in files.items() if "_compat" in path)
    assert present is None or present in support
    assert absent is None or absent not in support


def test_linters_and_formatters_change_no_result(tmp_path):
    write_tree(tmp_path, migrated({"a.py": ALIASED + "import b\n", "b.py": TRAINS}, "paddle"))
    run = {"cwd": tmp_path, "check": True, "capture_output": True}
    unused = ["ruff", "check", "--isolated", "--select", "F401", "b.py"]
    subprocess.run([sys.executable, "-m", *unused], **run)
    fixes = [
        "ruff",
        "check",
        "--isolated",
        "--fix",
        "--exit-zero",
        "--select",
        "E,F,I,UP",
        "--ignore",
        "E402",
    ]
    (tmp_path / "a.py").write_text((tmp_path / "a.py").read_text().replace("import b", "import b  # noqa"))
    for tool in (fixes, ["isort"], ["black", "--fast"]):
        subprocess.run([sys.executable, "-m", *tool, "."], **run)
    assert results(["a.py"], tmp_path) == ["[1.0, 1.0, 1.0]", "[3]"]


@pytest.mark.parametrize("installable", [False, True])
def test_a_script_inside_a_package_starts_in_both_ways(tmp_path, installable):
    sources = {
        "kit/__init__.py": "",
        "kit/fit.py": "from torch import cumsum\n" + ALIASED + "if __name__ == '__main__':\n    pass\n",
        "kit/other.py": "from . import fit\n",
        "kit/unguarded.py": ALIASED,
    }
    write_tree(tmp_path, migrated(sources, "paddle", installable=installable))
    both = "import runpy, sys; import kit.other; sys.path[0] = 'kit'; del sys.modules['kit']\n"
    both += "for name in ('fit', 'unguarded'): runpy.run_path(f'kit/{name}.py', run_name='__main__')"
    assert results(["-c", both], tmp_path) == ["[1.0, 1.0, 1.0]"] * 3


@pytest.mark.parametrize("target", TARGETS)
def test_two_ports_on_one_path_each_get_their_own_copy(tmp_path, target):
    second = "import torch\nfrom torch import hstack\n"
    second += "print('result', (hstack([torch.tensor([-7])]) // 2).tolist())\n"
    write_tree(tmp_path / "first", migrated({"one.py": ALIASED}, target))
    write_tree(tmp_path / "second", migrated({"two.py": second + TRAINS}, target))
    both = "import sys; sys.path += ['first', 'second']; import one, two"
    assert results(["-c", both], tmp_path, target) == ["[1.0, 1.0, 1.0]", "[-4]", "[3]"]
