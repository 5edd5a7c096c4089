"""The libraries that a project imports: which of them need PyTorch, and which have wheels for the target."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from migrator.analysis.dependents import TORCHVISION_MODELS, needs_pytorch
from migrator.model import Libraries, MigrateError
from migrator.project.settings import Settings
from migrator.project.syntax import parse_or_none
from migrator.table import TORCH_ROOTS
from migrator.targets import TARGETS

_ANY_IMPORT = re.compile(r"\n[ \t]*(?:from +(\w[\w.]*) +import +(.*)|import +(.*))")
_TOP_IMPORT = re.compile(r"\n(?:from +([\w.]+) +import +(\([^)]*|.*)|import +(.*))")
_NEVER_FOLLOWED = frozenset(
    {*sys.stdlib_module_names, "numpy", *TARGETS, *(root.partition(".")[0] for root in TORCH_ROOTS)}
)
_MODELS = re.compile(r"torchvision\.models|from +torchvision +import +(\([^)]*|.*)\bmodels\b")

Wheels = dict[str, tuple[str, set[str]]]


def uses_models(text: str) -> bool:
    return "torchvision" in text and _MODELS.search(text) is not None


def wheels_in(folder: Path, target: str) -> Wheels:
    """The version and the import names of each library that has a wheel for the target."""
    found = {}
    for path in sorted(folder.glob("*.whl")):
        try:
            name, version, *_ = parse_wheel_filename(path.name)
            if version.local == target:
                with zipfile.ZipFile(path) as archive:
                    tops = {re.split(r"[/.]", member)[0] for member in archive.namelist()}
                found[str(name)] = str(version), set(filter(str.isidentifier, tops))
        except (InvalidWheelFilename, zipfile.BadZipFile) as error:
            raise MigrateError(f"{path} is not a valid wheel: {error}") from error
    if not found:
        raise MigrateError(
            f"{folder} has no wheel for {TARGETS[target].title}. "
            f"Run: migrate wheel PACKAGE --target {target} --out {folder}"
        )
    return found


def find_libraries(settings: Settings, code: dict[str, str], wheels: Wheels) -> Libraries:
    own = {part.removesuffix(".py") for path in code for part in path.split("/")[:1]}
    imported = {name for text in code.values() for name in _imports(_ANY_IMPORT, text, "")}
    unknown = [
        name
        for name in sorted(imported)
        if (root := _root(name)) not in own and root not in _NEVER_FOLLOWED and not needs_pytorch(root)
    ]
    found = {_root(name) for name in imported if needs_pytorch(_root(name))} - own
    found.update(
        [TORCHVISION_MODELS] if "torchvision" not in own and any(map(uses_models, code.values())) else []
    )
    if unknown:
        from migrator.project.installed import search_folders

        given = [Path(each).resolve().parent for each in settings.with_packages if "/" in each]
        graph = _ImportGraph([*given, *search_folders(settings.root)])
        found |= {_root(name) for name in unknown if graph.loads_pytorch(name)}
    migrated = {name for _, names in wheels.values() for name in names}
    return Libraries(migrated=tuple(sorted(migrated)), needing_pytorch=tuple(sorted(found)))


def _root(dotted: str) -> str:
    return dotted.partition(".")[0]


def _imports(pattern: re.Pattern[str], text: str, package: str) -> Iterator[str]:
    """Patterns are many times faster than parsing, and a wrong guess names no module."""
    for module, names, plain in pattern.findall("\n" + text):  # quicker to look for than `^`
        listed = re.findall(r"(?:^|[,(])\s*([\w.]+)", re.sub(r"#.*", "", names or plain))
        try:
            start = importlib.util.resolve_name(module, package) + "." if module else ""
        except ImportError:
            continue
        yield from (start + name for name in listed or ["*"])


class _ImportGraph:
    """The imports that installed modules run unconditionally. Nothing is imported to follow them."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self.without_pytorch: set[str] = set()
        self.homes: dict[str, Path | None] = {}

    def loads_pytorch(self, dotted: str) -> bool:
        seen, pending = set(), [dotted]
        while pending:
            name = pending.pop()
            if name in seen or name in self.without_pytorch or _root(name) in _NEVER_FOLLOWED:
                continue
            seen.add(name)
            pending += filter(None, [name.rpartition(".")[0]])
            if path := self._file(name):
                text = path.read_text("utf-8", "replace")
                package = name if path.name == "__init__.py" else name.rpartition(".")[0]
                imported = list(_imports(_TOP_IMPORT, text, package))
                if any(map(_is_pytorch, imported)) and _really_imports_pytorch(text):
                    return True
                pending += imported
        self.without_pytorch |= seen
        return False

    def _file(self, name: str) -> Path | None:
        if (root := _root(name)) not in self.homes:
            homes = (
                each for each in self.folders if (each / root).is_dir() or (each / f"{root}.py").is_file()
            )
            self.homes[root] = next(homes, None) if root.isidentifier() else None
        if (home := self.homes[root]) is None:
            return None
        base = f"{home}/{name.replace('.', '/')}"
        return next(map(Path, filter(os.path.isfile, (f"{base}/__init__.py", f"{base}.py"))), None)


def _is_pytorch(dotted: str) -> bool:
    return _root(dotted) in ("torch", "torchvision")


def _really_imports_pytorch(text: str) -> bool:
    """The line may have been an example in a docstring."""
    tree = parse_or_none(text)
    statements = (
        node for node in (tree.body if tree else ()) if isinstance(node, ast.Import | ast.ImportFrom)
    )
    return any(any(map(_is_pytorch, _imports(_TOP_IMPORT, ast.unparse(node), ""))) for node in statements)
