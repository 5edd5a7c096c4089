"""Installed distributions, read from their files. Nothing is imported."""

from __future__ import annotations

import csv
import importlib.metadata
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from migrator.analysis import dependents
from migrator.model import MigrateError
from migrator.targets import FRAMEWORKS, TARGETS

COMPILED_SUFFIXES = (".so", ".pyd", ".dll", ".dylib")
_IMPORTS_TORCH = re.compile(rb"(?m)^[ \t]*(?:import|from) +torch(?:vision)?\b")
_UNGUARDED_IMPORT = re.compile(rb"(?m)^(?:import|from) +(\w+)")
_TESTS = re.compile(r"(^|/)(tests?|testing|examples?)/|(^|/)(test_[^/]*|conftest\.py)$")
# The rule table stands for the parts of these that use PyTorch.
_COVERED_BY_RULES = frozenset({"torch", "torch-npu", "einops", "einx", "safetensors", "tensorboardx"})
# These import no PyTorch, but are asked whether it is installed, and in which version.
_ASKED_ABOUT_PYTORCH = frozenset({"lightning-utilities"})


def search_folders(project: Path, python: str | None = None) -> list[Path]:
    """The import path of `python`; else the active environment, the project's `.venv`, and our own."""
    if python:
        command = [python, "-I", "-c", "import json, sys; print(json.dumps(sys.path))"]
        try:
            return [Path(each) for each in json.loads(subprocess.check_output(command).splitlines()[-1])]
        except (OSError, subprocess.CalledProcessError, ValueError, IndexError) as error:
            raise MigrateError(f"{python} is not a Python interpreter that runs: {error}") from error
    prefixes = [os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"), project / ".venv"]
    patterns = ("lib/python*/site-packages", "Lib/site-packages")
    folders = [path for prefix in prefixes if prefix for each in patterns for path in Path(prefix).glob(each)]
    return [*folders, *map(Path, sys.path)]


class Installed:
    """One distribution."""

    def __init__(self, distribution: importlib.metadata.Distribution, folder: Path) -> None:
        self.distribution, self.folder = distribution, folder
        self.metadata = distribution.metadata
        self.name = canonicalize_name(self.metadata["Name"] or "")
        self.version = self.metadata["Version"]

    @cached_property
    def record(self) -> str:
        return self.distribution.read_text("RECORD") or ""

    @cached_property
    def files(self) -> list[str]:
        """Relative to `folder`, without bytecode."""
        paths = (row[0] for row in csv.reader(self.record.splitlines()) if row)
        return [path for path in paths if "__pycache__" not in path]

    @cached_property
    def import_names(self) -> set[str]:
        code = (path for path in self.files if path.endswith((".py", *COMPILED_SUFFIXES)))
        names = {re.split(r"[/.]", path)[0] for path in code}
        names.update((self.distribution.read_text("top_level.txt") or "").split() if not names else ())
        return set(filter(str.isidentifier, names))

    @cached_property
    def requirements(self) -> list[Requirement]:
        found = []
        for text in self.distribution.requires or ():
            try:
                found.append(Requirement(text))
            except InvalidRequirement as error:
                raise MigrateError(f"{self.name} declares an invalid requirement: {error}") from error
        return found

    def required(self, extras: Iterable[str] = ()) -> list[Requirement]:
        """What it needs on any platform, with these extras."""
        wanted = set(map(canonicalize_name, extras))
        return [each for each in self.requirements if not extras_of(each) or extras_of(each) & wanted]

    @property
    def is_migrated(self) -> bool:
        return self.version.partition("+")[2].rpartition(".")[2] in FRAMEWORKS or any(
            TARGETS[name].support_module in self.import_names for name in FRAMEWORKS
        )

    def sources(self) -> Iterator[bytes]:
        for path in self.files:
            if path.endswith(".py") and not _TESTS.search(path) and (self.folder / path).is_file():
                yield (self.folder / path).read_bytes()

    @cached_property
    def unguarded_imports(self) -> set[str]:
        names = {name for source in self.sources() for name in _UNGUARDED_IMPORT.findall(source)}
        return {name.decode() for name in names} - self.import_names

    @cached_property
    def uses_pytorch(self) -> bool:
        """A compiled package such as SciPy, which merely accepts tensors, does not count."""
        if self.name in _COVERED_BY_RULES or self.is_migrated:
            return False
        if self.name in _ASKED_ABOUT_PYTORCH or any(each.name == "torch" for each in self.required()):
            return True
        if any(path.endswith(COMPILED_SUFFIXES) for path in self.files):
            return any(map(dependents.needs_pytorch, self.import_names))
        return any(b"torch" in source and _IMPORTS_TORCH.search(source) for source in self.sources())


Wanted = tuple[Installed, frozenset[str]]  # a distribution, and the extras that are asked of it


def extras_of(requirement: Requirement) -> set[str]:
    return set(map(canonicalize_name, re.findall(r'extra == "([^"]*)"', str(requirement.marker))))


class Environment:
    """The distributions on an import path. An earlier folder hides a later one."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.folders = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
        self._named: dict[str, Installed | None] = {}

    def named(self, name: str) -> Installed | None:
        name = canonicalize_name(name)
        if name not in self._named:
            self._named[name] = next(self._search(name=name), None)
        return self._named[name]

    def providing(self, import_name: str) -> Installed | None:
        guess = self.named(import_name)
        if guess and import_name in guess.import_names:
            return guess
        homes = [each for each in self.folders if any(each.glob(f"{import_name}*"))]
        listed = re.compile(rf"(?m)^{re.escape(import_name)}[/.]")
        found = (each for each in self._search(homes) if listed.search(each.record))
        return next((self.named(each.name) for each in found if import_name in each.import_names), None)

    def _search(self, folders: list[Path] | None = None, **query: Any) -> Iterator[Installed]:
        for folder in self.folders if folders is None else folders:
            for distribution in importlib.metadata.distributions(path=[str(folder)], **query):
                if distribution.read_text("METADATA") or distribution.read_text("PKG-INFO"):
                    yield Installed(distribution, folder)

    def dependencies(self, package: Installed, extras: Iterable[str] = ()) -> list[Wanted]:
        """Those that are installed. Some are imported, and not declared."""
        declared = [(self.named(each.name), frozenset(each.extras)) for each in package.required(extras)]
        found = [(each, wanted) for each, wanted in declared if each]
        if package.uses_pytorch:
            mentioned = {canonicalize_name(each.name) for each in package.requirements}
            imported = map(self.providing, sorted(package.unguarded_imports - sys.stdlib_module_names))
            found += [(each, frozenset()) for each in imported if each and each.name not in mentioned]
        return found

    def needing_pytorch(self, packages: Iterable[Wanted]) -> list[Installed]:
        """Of these and of their dependencies at any remove, those that use PyTorch."""
        seen: set[Wanted] = set()
        pending = list(packages)
        while pending:
            package, extras = pending.pop()
            if package.name not in _COVERED_BY_RULES and (package, extras) not in seen:
                seen.add((package, extras))
                pending += self.dependencies(package, extras)
        return sorted({each for each, _ in seen if each.uses_pytorch}, key=lambda each: each.name)
