"""`--with`: bring the reached modules of an installed package into the project, with its licence."""

from __future__ import annotations

import ast
import copy
import importlib.util
import os
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from migrator import codes
from migrator.model import Finding, MigrateError, Options
from migrator.project.dependencies.replacer import needs_pytorch
from migrator.project.documents import Document, Refusal, is_code
from migrator.project.entries import Entry, link_to
from migrator.project.installed import Environment, search_folders
from migrator.project.reach import Module, Reach, names_used
from migrator.project.settings import Settings
from migrator.project.syntax import parse_or_none
from migrator.rewrite.legacy_tokens import repair
from migrator.rewrite.marks import split_lines
from migrator.table import TORCH_ROOTS, Table, load_table

_LICENCE = re.compile(r"(?i)(licen[cs]e|copying|notice)")
_PRUNED = "# Brought by `migrate --with`, without the imports that nothing here needs.\n"


@dataclass
class Vendored:
    entries: dict[str, Entry] = field(default_factory=dict)
    replacements: dict[str, list[str]] = field(
        default_factory=dict
    )  # what each distribution leaves to install
    findings: list[Finding] = field(default_factory=list)
    homes: list[str] = field(default_factory=list)  # the folder or module of each package


def bring_packages(settings: Settings, entries: dict[str, Entry]) -> Vendored:
    if "__init__.py" in entries:
        raise MigrateError(
            "--with puts packages beside yours, and SRC is a package. Migrate its parent folder."
        )
    uses = {}
    for path, entry in entries.items():
        if is_code(path, entry):
            uses[path] = names_used(_statements(path, entry), "")
    is_provided = partial(_is_provided, load_table(settings.rule_files), settings.target)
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
        vendored.homes += [home + name] if files else []
        # A script sees only its own folder, and a link keeps that from being a second copy.
        for folder in {PurePosixPath(path).parent for path in importers if files} - {PurePosixPath(home)}:
            if str(folder / "__init__.py") not in entries and str(folder / name) not in entries:
                vendored.entries[str(folder / name)] = link_to(
                    os.path.relpath(f"/{home}{name}", f"/{folder}")
                )
    return vendored


def torchvision_models(folder: Path, options: Options) -> dict[str, Entry]:
    """All of `torchvision.models`, and what it needs of the rest of torchvision that the rules lack."""
    reach = Reach(folder, partial(_is_provided, load_table(options.rule_files), options.target))
    parts = (
        path.relative_to(folder).with_suffix("").parts for path in folder.glob("torchvision/models/**/*.py")
    )
    reach.follow("torchvision", (".".join(each).removesuffix(".__init__") + ".*" for each in parts))
    return {
        path: entry
        for path, entry in _files("torchvision", reach, Vendored(), "").items()
        if ".dist-info" not in path
    }


def _is_provided(table: Table, target: str, name: str) -> bool:
    rule = table.longest(name)[0]
    if rule and target != "torch":
        return not rule.spelling(target, "unsupported")
    return table.is_namespace(name)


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
        name, folders = _root(given).replace("-", "_"), search_folders(project)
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
        data = reach.source(module.name, module.path)
        files[module.path] = Entry(_pruned(module, data, reach))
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
    if package := Environment([reach.folder]).providing(root):
        own = (reach.folder / file for file in package.files if "-info/" in file)
        licences += [path for path in own if _LICENCE.match(path.name)]
        if root not in TORCH_ROOTS:
            unconditional = (each.name for each in package.requirements if not each.marker)
            vendored.replacements[package.name] = [name for name in unconditional if not needs_pytorch(name)]
        # Code asks `importlib.metadata` whether a package is there, and in which version.
        fields = f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {package.version}\n"
        info = f"{home}{package.name.replace('-', '_')}-{package.version}.dist-info"
        placed[f"{info}/METADATA"] = Entry(fields.encode())
        placed[f"{info}/top_level.txt"] = Entry(f"{root}\n".encode())
    else:  # A checkout keeps it beside the package.
        licences += [path for path in reach.folder.glob("*") if _LICENCE.match(path.name)]
    licences = [path for path in licences if path.is_file() and path.suffix != ".py"]
    for path in licences:
        placed[f"{home}{root}{'/' if is_folder else '.'}{path.name}"] = Entry(path)
    if not licences:
        report(f"no licence file of `{root}` was found", "add its licence before you distribute the copy")
    return placed


def _pruned(module: Module, data: bytes, reach: Reach) -> bytes:
    unwanted = [node for node in module.prunable if not module.kept.issuperset(node.names)]
    if module.name in TORCH_ROOTS:
        return (_PRUNED + "".join(_kept_part(module, node) for node in module.prunable)).encode()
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
    if b"__all__" in data and "__all__" in module.bound_names:
        # `import *` fails on a listed name that is gone, and loads a listed submodule by itself.
        listed = module.exported or {name.rpartition(".")[2] for name in reach.reached}
        unbound = sorted(str(name) for name in listed if f"{module.name}.{name}" in reach.reached)
        test = f"name in globals() or name in {unbound}" if unbound else "name in globals()"
        lines.append(f"\n__all__ = [name for name in __all__ if {test}]\n")
    return (_PRUNED + re.sub(r"\A((?:.*\n)?)#.*coding[:=].*\n", r"\1", "".join(lines))).encode()


def _kept_part(module: Module, node: ast.Import | ast.ImportFrom) -> str:
    submodules = sorted({module.submodules[alias] for alias in node.names if alias in module.submodules})
    if submodules and module.kept.isdisjoint(node.names):
        return f"from . import {', '.join(submodules)}\n"
    node = copy.copy(node)
    node.names = [alias for alias in node.names if alias in module.kept]
    return ast.unparse(node) + "\n" if node.names else ""
