"""`migrate env`, with a tiny wheel in the place of a framework, so that nothing is downloaded."""

import subprocess
import zipfile
from dataclasses import replace

import pytest

from migrator import environments
from migrator.model import MigrateError
from migrator.targets import PADDLE, TARGETS


def wheel(folder, name, code=""):
    path, info = folder / f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}.py", code)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return str(path)


def test_build_is_found_is_idempotent_and_survives_a_failed_rebuild(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    framework = wheel(tmp_path, "paddle", "class ones(list):\n    def numpy(self): pass\n")
    monkeypatch.setitem(TARGETS, "paddle", replace(PADDLE, requirements=(framework,), environment_extras=()))
    monkeypatch.setattr(environments, "_COMPANIONS", [])
    python = environments.build("paddle", packages=[wheel(tmp_path, "extra")])
    assert environments.interpreter("paddle") == str(python)
    said = []
    assert environments.build("paddle", say=said.append) == python
    assert said == ["The paddle environment is up to date."]
    with pytest.raises(MigrateError, match="could not be built"):
        environments.build("paddle", packages=[str(tmp_path / "missing.whl")])
    subprocess.run([python, "-c", "import paddle, extra"], check=True)
    assert len(list((tmp_path / "cache/migrate/envs/.paddle").iterdir())) == 1


def test_oneflow_says_why_it_cannot_be_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(MigrateError, match="only for Linux on x86_64, and this is .* on aarch64"):
        environments.build("oneflow")
