"""The tool, installed away from this checkout. pip fetches the build backend from its index."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.project.helpers import ROOT, SUPPORT, commit_all, write_tree


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_migrates(tmp_path, source, origin):
    copy, site = tmp_path / "copy", tmp_path / "site"
    for name in ("migrator", "rules"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore", *(path.name for path in ROOT.glob("LICEN*"))):
        shutil.copy(ROOT / name, copy)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if origin == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy], check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        commit_all(copy)
        package = f"git+{copy.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", "--target", site, package], check=True)
    shutil.rmtree(copy)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "migrator"}

    write_tree(source, {"a.py": SUPPORT})
    for target in ("paddle", "oneflow"):
        command = [site / "bin/migrate", "repo/", "--target", target, "--report", f"{target}.html"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
        assert "def max(" in (tmp_path / f"repo_{target}/{target}_compat.py").read_text()
        assert (tmp_path / f"{target}.html").exists()
