"""Find the interpreter that has a framework, and build one in the user's cache."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from migrator.model import MigrateError
from migrator.targets import TARGETS, dotted

RECORD_VERSION = 1


_RECORD = "migrate-env.json"
_WHEELS = "migrate-wheels"
_COMPANIONS = [
    "einops",
    "pillow",
    "safetensors",
    "tensorboardX",
]  # what migrated code imports beside the target


def cache_folder() -> Path:
    return platformdirs.user_cache_path("migrate", appauthor=False).absolute()


def _home(framework: str) -> Path:
    return cache_folder() / "envs" / framework


def _python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def interpreter(framework: str) -> str:
    """The one that `migrate env` built, which has the user's packages; else this one, if it will do."""
    built = _python_in(_home(framework))
    if built.exists():
        return str(built)
    if importlib.util.find_spec(framework):
        return sys.executable
    raise MigrateError(f"No interpreter has {framework}. Run: migrate env --target {framework}")


def build(
    framework: str,
    *,
    gpu: bool = False,
    packages: Sequence[str] = (),
    wheels: Sequence[Path] = (),
    python: str | None = None,
    say: Callable[[str], None] = lambda message: None,
) -> Path:
    """Return the environment's interpreter. A build that fails leaves the earlier environment in use.

    What an earlier call asked for, a GPU build, extra packages or wheels, stays. `wheels` are folders.
    """
    from filelock import FileLock  # slow to import, and converting has no use for it

    _check_platform(framework, gpu)
    for package in packages:
        if package.startswith("-"):
            raise MigrateError(f"`{package}` is an installer option, and only packages can be added.")
    home = _home(framework)
    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.parent / f".{framework}.lock"):
        earlier = _read_record(home)
        wanted = {
            "version": RECORD_VERSION,
            "base": [*TARGETS[framework].requirements, *TARGETS[framework].environment_extras, *_COMPANIONS],
            "gpu": gpu or earlier.get("gpu", False),
            "packages": list(dict.fromkeys([*earlier.get("packages", []), *packages])),
        }
        files = _wheel_files(home, wheels, framework)
        if files:
            wanted["wheels"] = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
        is_current = wanted == (earlier or wanted | {"gpu": False, "packages": []}) and python is None
        if is_current and _python_in(home).exists() and not _import_problem(home, framework):
            say(f"The {framework} environment is up to date.")
        else:
            _replace(home, framework, wanted, files, python or _base_python(framework), say)
    if gpu and not sees_gpu(_python_in(home), framework):
        say(f"Warning: {framework} sees no GPU on this machine.")
    return _python_in(home)


def sees_gpu(python: str | Path, framework: str) -> bool:
    return not _run([python, "-c", f"import {framework}; assert {TARGETS[framework].gpu_test}"]).returncode


def read_requirements(requirements: Path) -> tuple[list[str], list[Path]]:
    """The packages that a file lists, and the folders of wheels that it names with `--find-links`."""
    packages, folders = [], []
    for line in requirements.read_text("utf-8-sig", "replace").splitlines():
        item = re.sub(r"(^|\s)#.*", "", line).strip()
        folder = requirements.parent / item.removeprefix("--find-links ").strip("'")
        if item.startswith("--find-links ") and folder.is_dir():
            folders.append(folder)
        elif item:
            packages.append(item)
    return packages, folders


def _wheel_files(home: Path, folders: Sequence[Path], framework: str) -> list[Path]:
    """A new wheel takes the place of an earlier one. With new support code, the earlier ones cannot stay."""
    given: dict[str, Path] = {}
    for folder in folders:
        if not any(folder.glob(f"*+{framework}-*.whl")):
            raise MigrateError(f"{folder} has no wheel for {framework}. Build some with `migrate wheel`.")
        given |= {path.name.partition("-")[0]: path.resolve() for path in folder.glob("*.whl")}
    earlier = {path.name.partition("-")[0]: path.resolve() for path in (home / _WHEELS).glob("*.whl")}
    support = TARGETS[framework].support_distribution.replace("-", "_")
    if support in given and support in earlier and given[support].name != earlier[support].name:
        earlier = {}
    return [path for _, path in sorted((earlier | given).items())]


def _read_record(home: Path) -> dict[str, Any]:
    try:
        record = json.loads((home / _RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("version") == RECORD_VERSION else {}


def _replace(
    home: Path,
    framework: str,
    wanted: dict[str, Any],
    wheels: list[Path],
    python: str,
    say: Callable[[str], None],
) -> None:
    """Build a new environment in a folder of its own and switch a link to it, as one cannot be moved."""
    if home.exists() and not home.is_symlink():
        raise MigrateError(f"{home} was not built by this command. Move it away first.")
    builds = home.parent / f".{framework}"
    builds.mkdir(exist_ok=True)
    try:
        folder = Path(tempfile.mkdtemp(dir=builds))
        say(f"Building a {framework} environment from {python}. This takes a few minutes and up to 6 GB.")
        for command in _commands(framework, folder, python, wanted, wheels):
            result = _run(command)
            if result.returncode:
                raise MigrateError(f"The {framework} environment could not be built:\n{_tail(result)}")
        if problem := _import_problem(folder, framework):
            raise MigrateError(f"{framework} was installed, but does not run on this machine:\n{problem}")
        (folder / _WHEELS).mkdir()
        for path in wheels:  # A later build needs them, and their folder may be gone by then.
            shutil.copy(path, folder / _WHEELS)
        (folder / _RECORD).write_text(json.dumps(wanted), "utf-8")
        (folder / "link").symlink_to(folder.relative_to(home.parent))
        (folder / "link").replace(home)
    finally:
        for each in builds.iterdir():
            if each.resolve() != home.resolve():
                shutil.rmtree(each, ignore_errors=True)


def _commands(
    framework: str, folder: Path, python: str, wanted: dict[str, Any], wheels: list[Path]
) -> Iterator[list[str | Path]]:
    own = _python_in(folder)
    install: list[str | Path]
    if uv := shutil.which("uv"):
        yield [uv, "venv", "--quiet", "--seed", "--python", python, folder]
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", own]
    else:
        yield [python, "-m", "venv", folder]
        install = [own, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    packages = [*wanted["base"], *wanted["packages"], *wheels]
    target = TARGETS[framework]
    if wanted["gpu"] and target.gpu_index:
        yield [*install, "--index-url", target.gpu_index, target.gpu_requirement]
        packages.remove(target.requirements[0])
    yield [*install, *packages]


def _run(command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")


def _tail(result: subprocess.CompletedProcess[str]) -> str:
    return (
        "\n".join((result.stdout + result.stderr).strip().splitlines()[-12:])
        or f"exit status {result.returncode}"
    )


def _import_problem(folder: Path, framework: str) -> str:
    result = _run([_python_in(folder), "-I", "-c", f"import {framework}; {framework}.ones([2]).numpy()"])
    return _tail(result) if result.returncode else ""


def _check_platform(framework: str, gpu: bool) -> None:
    machine = f"{platform.system()} on {platform.machine()}"
    target = TARGETS[framework]
    if target.only_platform not in (None, machine):
        raise MigrateError(
            f"{target.title} has builds only for {target.only_platform}, and this is {machine}."
        )
    if gpu and platform.system() != "Linux":
        raise MigrateError(f"--gpu needs Linux, and this is {machine}.")


def _base_python(framework: str) -> str:
    target = TARGETS[framework]
    if not target.newest_python or sys.version_info[:2] <= target.newest_python:
        return sys.executable
    import findpython  # slow to import, and converting has no use for it

    version = dotted(target.newest_python)
    if found := findpython.find(*target.newest_python):
        return str(found.executable)
    if shutil.which("uv"):
        return version  # uv finds or downloads it
    raise MigrateError(
        f"{target.title} needs Python {version}, and none was found. "
        f"Install uv, or run `pyenv install {version}`, or name one with --python."
    )
