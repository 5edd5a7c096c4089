"""Migrate one installed distribution into a wheel."""

from __future__ import annotations

import mmap
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from migrator import codes
from migrator.convert import convert
from migrator.model import Finding, MigrateError, Options
from migrator.project.documents import Document, Refusal, is_code
from migrator.project.entries import Entry
from migrator.project.installed import COMPILED_SUFFIXES, Installed
from migrator.project.vendoring import torchvision_models
from migrator.targets import TARGETS, Target, dotted
from migrator.wheels.archive import PURE_TAG, stem, write_wheel
from migrator.wheels.metadata import local_version, migrated_metadata

_WRITTEN_BY_INSTALLERS = ("METADATA", "WHEEL", "RECORD", "INSTALLER", "REQUESTED", "direct_url.json")
_PYTORCH_LIBRARIES = re.compile(rb"libtorch|libc10|torch_cpu\.dll|c10\.dll")


@dataclass(frozen=True)
class Recipe:
    options: Options
    added_requirements: list[str]


def check_buildable(package: Installed, target: Target) -> None:
    if package.is_migrated:
        raise MigrateError(f"{package.name} {package.version} is migrated already. Install its original.")
    if not any(path.endswith((".py", *COMPILED_SUFFIXES)) for path in package.files) or any(
        path.startswith("__editable__") for path in package.files
    ):
        raise MigrateError(
            f"{package.name} is installed without a list of its code files, as by `pip install -e`. "
            "Install it in the ordinary way, or bring it along with --with."
        )
    pythons = SpecifierSet(package.metadata.get("Requires-Python") or "")  # type: ignore[attr-defined]
    if target.newest_python and not pythons.contains(dotted((*target.newest_python, 99))):
        raise MigrateError(
            f"{package.name} {package.version} needs Python {pythons}, and {target.title} runs on "
            f"{dotted(target.newest_python)} at most. Install an older release of it."
        )


def build_library_wheel(
    folder: Path, package: Installed, recipe: Recipe, progress: Callable[[int, int], None] | None
) -> tuple[Path, list[Finding]]:
    target = TARGETS[recipe.options.target]
    name = stem(package.name, local_version(package, target))
    files = _installed_files(package, name)
    findings = _drop_parts_built_on_pytorch(files)
    if package.name == "torchvision":
        metadata = {path: entry for path, entry in files.items() if path.startswith(name)}
        files = torchvision_models(package.folder, recipe.options) | metadata
        findings = []  # The support code has its operators.
    findings += _migrate_code(files, recipe.options, progress)
    text = migrated_metadata(package, target, recipe.added_requirements)
    files[f"{name}.dist-info/METADATA"] = Entry(text.encode())
    tags = re.findall(r"(?m)^Tag: *(\S+)", package.distribution.read_text("WHEEL") or "")
    is_pure = not any(path.endswith(COMPILED_SUFFIXES) for path in files)
    in_order = sorted(files.items(), key=lambda item: (item[0].startswith(name), item[0]))
    return write_wheel(folder, name, in_order, tags if tags and not is_pure else [PURE_TAG]), findings


def _installed_files(package: Installed, name: str) -> dict[str, Entry]:
    """By their paths in the wheel."""
    files, launchers = {}, _launchers(package)
    for path in package.files:
        source, (top, _, rest) = package.folder / path, path.partition("/")
        if not source.is_file() or posixpath.isabs(path):
            continue
        entry = Entry(source, source.stat().st_mode & 0o777)
        if top.endswith(".dist-info"):
            if rest not in _WRITTEN_BY_INSTALLERS:
                files[f"{name}.dist-info/{rest}"] = entry
        elif top != "..":
            files[path] = entry
        elif script := re.fullmatch(r"(?:\.\./)+(?:bin|Scripts)/(.*)", path):
            if script[1].removesuffix(".exe") not in launchers:
                text = re.sub(rb"\A#!.*python.*", b"#!python", entry.read())
                files[f"{name}.data/scripts/{script[1]}"] = Entry(text, entry.mode)
        else:
            files[f"{name}.data/data/{re.sub(r'^([.][.]/)+', '', path)}"] = entry
    return files


def _launchers(package: Installed) -> set[str]:
    """The scripts that an installer writes from the entry points."""
    groups = ("console_scripts", "gui_scripts")
    return {point.name for point in package.distribution.entry_points if point.group in groups}


def _drop_parts_built_on_pytorch(files: dict[str, Entry]) -> list[Finding]:
    findings = []
    for path, entry in list(files.items()):
        if re.search(r"\.(so(\.\d+)*|pyd|dll|dylib)$", path) and entry.size:
            with entry.open() as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                is_linked = _PYTORCH_LIBRARIES.search(data) is not None
            if is_linked:
                del files[path]
                message = "this compiled part needs PyTorch, and was left out"
                findings.append(Finding(path, 1, 1, codes.EXTENSION, message, "code that loads it will fail"))
    return findings


def _migrate_code(
    files: dict[str, Entry], options: Options, progress: Callable[[int, int], None] | None
) -> list[Finding]:
    findings, documents = [], {}
    for path, entry in files.items():
        if is_code(path, entry) and not path.endswith(".ipynb") and ".dist-info/" not in path:
            try:
                documents[path] = Document(path, entry)
            except Refusal as refusal:
                findings.append(refusal.finding)
    sources = {path: document.code for path, document in documents.items()}
    results = convert(sources, replace(options, installable=True), progress).files
    while results:  # Each text is freed as its bytes are made.
        path, result = results.popitem()
        findings += result.findings
        try:
            if result.text != sources.pop(path):
                files[path] = documents.pop(path).with_code(result.text)
        except Refusal as refusal:
            findings.append(refusal.finding)
    return sorted(findings, key=lambda finding: (finding.path, finding.line, finding.column))
