"""The top-level definitions of the support package, and what each of them uses."""

from __future__ import annotations

import ast
import builtins
import copy
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from migrator.analysis.summary import first_line
from migrator.rewrite.name_uses import NameReader, Use
from migrator.support import LAYERS
from migrator.targets import FRAMEWORKS, TARGETS

SUPPORT_FOLDER = Path(__file__).parents[1] / "support"
GENERATED = "generated"  # the file and the layer of what the bundler writes itself


class SupportFile:
    """One file's definitions, and the names that it imports."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.layer = next((layer for layer in (*LAYERS, "native") if name.startswith(f"{layer}/")), GENERATED)
        self.definitions: list[Definition] = []
        self.parsed: dict[str, tuple[ast.stmt, int]] = {}  # by source: the node, and the lines above it
        self.own: set[str] = set()  # defined here, or imported from the support package
        self.imports: dict[str, set[str]] = {}  # the other import statements, by the name that they bind
        lines = text.split("\n")
        for node in _top_level(ast.parse(text, name).body):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._read_import(node)
            elif defined := defined_name(node):
                first = first_line(node) - 1
                while first and lines[first - 1].startswith("#"):
                    first -= 1
                source = "\n".join(lines[first : node.end_lineno])
                self.definitions.append(Definition(defined, source, self))
                self.parsed[source] = node, first
                self.own.add(defined)

    def _read_import(self, node: ast.Import | ast.ImportFrom) -> None:
        start = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
        for alias in node.names:
            if getattr(node, "level", 0):
                self.own.add(alias.name)
            else:
                bound = alias.asname or alias.name.partition(".")[0]
                self.imports.setdefault(bound, set()).add(f"{start} {ast.unparse(alias)}")


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """An `if` at the top of a support file holds only imports."""
    for node in body:
        yield from _top_level(node.body + node.orelse) if isinstance(node, ast.If) else [node]


def defined_name(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


@dataclass(eq=False)
class Definition:
    name: str
    source: str  # with the comments above it
    file: SupportFile
    _edited: dict[str, Definition] = field(default_factory=dict, init=False, repr=False)

    @functools.cached_property
    def node(self) -> ast.stmt:
        """Its lines count from the start of `source`."""
        return ast.parse(self.source, self.file.name).body[0]

    def with_source(self, source: str) -> Definition:
        """An edited form. Linking makes the same edits in each of its rounds, so each is parsed once."""
        return self._edited.setdefault(source, Definition(self.name, source, self.file))

    def using(self, name: str, source: str) -> Definition:
        """An edited form that names a definition which its file does not import."""
        file = copy.copy(self.file)
        file.own = file.own | {name}
        return Definition(self.name, source, file)

    @functools.cached_property
    def located(self) -> tuple[ast.stmt, int]:
        """A node that need not be parsed again, and by how much its line numbers are too high."""
        return self.file.parsed.get(self.source) or (self.node, 0)

    @functools.cached_property
    def uses(self) -> list[Use]:
        names = NameReader(eager=True)
        names.visit(self.located[0])
        return names.read

    @functools.cached_property
    def needs(self) -> list[str]:
        """The other definitions that it names."""
        used = dict.fromkeys(use.name.id for use in self.uses)
        return [name for name in used if name in self.file.own and name != self.name]

    @property
    def is_class(self) -> bool:
        return isinstance(self.located[0], ast.ClassDef)

    def imports(self) -> set[str]:
        return {line for use in self.uses for line in self.file.imports.get(use.name.id, ())}

    def builtins(self) -> list[ast.Name]:
        names = (use.name for use in self.uses if use.name.id in vars(builtins) and not use.annotation)
        return [name for name in names if name.id not in self.file.own and name.id not in self.file.imports]


def support_paths(target: str) -> list[Path]:
    """The files of all layers, but for the other targets' back ends."""
    others = set(FRAMEWORKS) - {target}
    paths = (path for layer in LAYERS for path in sorted((SUPPORT_FOLDER / layer).rglob("*.py")))
    files = dict.fromkeys(path for path in paths if path.name != "__init__.py")
    return [path for path in files if path.parent.name not in others]


@functools.cache
def read_file(path: Path) -> SupportFile:
    return SupportFile(path.relative_to(SUPPORT_FOLDER).as_posix(), path.read_text(encoding="utf-8"))


@functools.cache
def definitions(target: str) -> dict[str, Definition]:
    return {found.name: found for path in support_paths(target) for found in read_file(path).definitions}


def generated(text: str, target: str) -> Definition:
    """A definition that the bundler writes itself. Each name in it is a support name or the target's."""
    (definition,) = SupportFile(GENERATED, text).definitions
    definition.file.imports = {TARGETS[target].alias: {TARGETS[target].import_statement}}
    definition.file.own = {use.name.id for use in definition.uses} - definition.file.imports.keys()
    return definition
