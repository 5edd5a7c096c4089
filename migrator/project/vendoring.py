"""`--with`: bring the reached modules of an installed package into the project, with its licence."""

from __future__ import annotations

import ast
import copy
import importlib.metadata
import importlib.util
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from migrator import codes
from migrator.model import Finding, MigrateError
from migrator.project.dependencies.replacer import needs_pytorch
from migrator.project.documents import Document, Refusal, is_code
from migrator.project.entries import Entry, link_to
from migrator.project.reach import Module, Reach, names_used
from migrator.project.settings import Settings
from migrator.project.syntax import parse_or_none
from migrator.rewrite.legacy_tokens import repair
from migrator.rewrite.marks import split_lines
from migrator.table import TORCH_ROOTS, load_table

_LICENCE = re.compile(r"(?i)(licen[cs]e|copying|notice)")
_PRUNED = "# Brought by `migrate --with`, without the imports that nothing here needs.\n"


@dataclass
class Vendored:
    entries: dict[str, Entry] = field(default_factory=dict)
    replacements: dict[str, list[str]] = field(
        default_factory=dict
    )  # what each distribution leaves to install
    findings: list[Finding] = field(default_factory=list)


def bring_packages(settings: Settings, entries: dict[str, Entry]) -> Vendored:
    if "__init__.py" in entries:
        raise MigrateError(
            "--with puts packages beside yours, and SRC is a package. Migrate its parent folder."
        )
    uses = {}
    for path, entry in entries.items():
        if is_code(path, entry):
            uses[path] = names_used(_statements(path, entry), "")
    table = load_table(settings.rule_files)

    def is_provided(name: str) -> bool:
        rule = table.longest(name)[0]
        if rule and settings.target != "torch":
            return not rule.spelling(settings.target, "unsupported")
        return table.is_namespace(name)

    has_src_layout = any(re.fullmatch(r"src/[^/]+/__init__\.py", path) for path in entries)
    home = "src/" if has_src_layout and "src/__init__.py" not in entries else ""
    own = {path.removeprefix(home).partition("/")[0].removesuffix(".py") for path in uses}
    reaches = {}
    # A package that is there already, as after a run in place, is migrated like the rest.
    for given in (given for given in settings.with_packages if Path(given).stem not in own):
        root, location = _locate(given, settings.root)
        reaches[root] = Reach(location, is_provided)

    # The packages may use each other, so this goes on until none reaches a new module.
    names, count = set().union(*uses.values()), -1
    while count != (count := sum(len(reach.reached) for reach in reaches.values())):
        for root, reach in reaches.items():
            reach.follow(root, names)
            for module in reach.reached.values():
                names |= {name for name in module.uses if _root(name) != root}

    vendored = Vendored()
    for root, reach in reaches.items():
        importers = [path for path, used in uses.items() if root in map(_root, used)]
        if not (importers or reach.reached):
            raise MigrateError(f"--with {root}: nothing in the source imports it.")
        files = _files(root, reach, vendored, home)
        name = next(iter(files), home).removeprefix(home).partition("/")[0]
        vendored.entries |= files
        # A script sees only its own folder, and a link keeps that from being a second copy.
        for folder in {PurePosixPath(path).parent for path in importers if files} - {PurePosixPath(home)}:
            if str(folder / "__init__.py") not in entries and str(folder / name) not in entries:
                vendored.entries[str(folder / name)] = link_to(
                    os.path.relpath(f"/{home}{name}", f"/{folder}")
                )
    return vendored


def _root(dotted: str) -> str:
    return dotted.partition(".")[0]


def _statements(path: str, entry: Entry) -> list[ast.stmt]:
    try:
        tree = parse_or_none(repair(Document(path, entry).code))
    except Refusal:
        return []
    return tree.body if tree else []


def _locate(given: str, project: Path) -> tuple[str, Path]:
    """The import name, and the folder that holds the package. Nothing is imported to find it."""
    if os.sep in given:
        path = Path(given).resolve()
        name, folders = path.stem, [path.parent]
    else:
        name = _root(given).replace("-", "_")
        prefixes = [os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"), project / ".venv"]
        patterns = ("lib/python*/site-packages", "Lib/site-packages")
        folders = [
            path for prefix in prefixes if prefix for each in patterns for path in Path(prefix).glob(each)
        ]
        folders += map(Path, sys.path)
    if name == "torch":
        raise MigrateError("--with is for packages that use PyTorch. The rules cover PyTorch itself.")
    for folder in folders:
        if name.isidentifier() and ((folder / name).is_dir() or (folder / f"{name}.py").is_file()):
            return name, folder
    raise MigrateError(
        f"--with {given}: no such package is installed. Give its import name with its environment "
        "active, or the path of its folder."
    )


def _files(root: str, reach: Reach, vendored: Vendored, home: str) -> dict[str, Entry]:
    files = {}
    for module in reach.reached.values():
        data = module.path.read_bytes()
        files[module.path] = Entry(_pruned(module, data))
        for path in module.path.parent.iterdir() if module.path.parent != reach.folder else ():
            if path.suffix not in (".py", ".so") and path.is_file() and os.fsencode(path.name) in data:
                files[path] = Entry(path)
    placed = {home + path.relative_to(reach.folder).as_posix(): files[path] for path in sorted(files)}
    if not placed:
        return {}

    def report(message: str, hint: str) -> None:
        vendored.findings.append(Finding(next(iter(placed)), 1, 1, codes.VENDORED, message, hint))

    for name in sorted(reach.compiled):
        report(f"`{name}` is compiled, and was not brought", "replace the code that imports it")
    is_folder = (reach.folder / root).is_dir()
    licences = [path for path in (reach.folder / root).glob("*") if _LICENCE.match(path.name)]
    if distribution := _distribution(root, reach.folder):
        own = (file for file in distribution.files or () if file.parts[0].endswith("-info"))
        licences += [Path(str(file.locate())) for file in own if _LICENCE.match(file.name)]
        if root not in TORCH_ROOTS:
            vendored.replacements[canonicalize_name(distribution.name)] = _requirements(distribution)
    else:  # A checkout keeps it beside the package.
        licences += [path for path in reach.folder.glob("*") if _LICENCE.match(path.name)]
    licences = [path for path in licences if path.is_file() and path.suffix != ".py"]
    for path in licences:
        placed[f"{home}{root}{'/' if is_folder else '.'}{path.name}"] = Entry(path)
    if not licences:
        report(f"no licence file of `{root}` was found", "add its licence before you distribute the copy")
    return placed


def _distribution(root: str, folder: Path) -> importlib.metadata.Distribution | None:
    def has_package(distribution: importlib.metadata.Distribution) -> bool:
        listing = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
        return bool(re.search(rf"(?m)^{root}(/|\.py,|$)", listing))

    return next(filter(has_package, importlib.metadata.distributions(path=[str(folder)])), None)


def _requirements(distribution: importlib.metadata.Distribution) -> list[str]:
    declared = map(Requirement, distribution.requires or ())
    return [each.name for each in declared if not each.marker and not needs_pytorch(each.name)]


def _pruned(module: Module, data: bytes) -> bytes:
    unwanted = [node for node in module.prunable() if not module.kept.issuperset(node.names)]
    if module.name in TORCH_ROOTS:
        return (_PRUNED + "".join(_kept_part(module, node) for node in module.prunable())).encode()
    if not unwanted:
        return data
    lines = split_lines(importlib.util.decode_source(data))
    for node in reversed(unwanted):
        before = lines[node.lineno - 1].encode()[: node.col_offset].decode()
        after = lines[(node.end_lineno or node.lineno) - 1].encode()[node.end_col_offset :].decode()
        kept_part = _kept_part(module, node)
        if before or after.lstrip().startswith(";"):  # Other statements share the line.
            kept_part = before + (kept_part.strip() or "pass") + after
        lines[node.lineno - 1 : node.end_lineno] = [kept_part]
    return (_PRUNED + re.sub(r"\A((?:.*\n)?)#.*coding[:=].*\n", r"\1", "".join(lines))).encode()


def _kept_part(module: Module, node: ast.Import | ast.ImportFrom) -> str:
    submodules = sorted({module.submodules[alias] for alias in node.names if alias in module.submodules})
    if submodules and module.kept.isdisjoint(node.names):
        return f"from . import {', '.join(submodules)}\n"
    node = copy.copy(node)
    node.names = [alias for alias in node.names if alias in module.kept]
    return ast.unparse(node) + "\n" if node.names else ""
