"""The top-level definitions of the support code, and what each of them uses."""

from __future__ import annotations

import ast
import builtins
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from migrator.rewrite.name_uses import NameReader, Use

SUPPORT_FOLDER = Path(__file__).parents[1] / "support"

# The support code is formatted, so a top-level statement goes on in indented lines and closing brackets.
_STATEMENT = re.compile(
    r'''\A""".*?"""|^(?:@[^\n]*\n(?:[ )][^\n]*\n)*)*'''
    r"(?:(?P<imports>import|from) |(?:def|class) (?P<defines>\w+)|(?P<assigns>\w+)(?::| =))"
    r"""[^\n]*\n(?:(?:[ )\]}"][^\n]*)?\n)*""",
    re.MULTILINE | re.DOTALL,
)


class SupportFile:
    """One file's text and the names that it binds. Only what a bundle takes from it is parsed."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.lines = name, text.split("\n")
        self.definitions: list[Definition] = []
        self._import_texts: list[str] = []
        line, counted = 1, 0
        for found in _STATEMENT.finditer(text):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            if found["imports"]:
                self._import_texts.append(found[0])
            elif defined := found["defines"] or found["assigns"]:
                self.definitions.append(Definition(defined, found[0], line, self))

    @functools.cached_property
    def own(self) -> set[str]:
        """The names that are defined here, or imported from the support code."""
        taken = {alias.asname or alias.name for alias in self._support_imports("")}
        return taken | {definition.name for definition in self.definitions}

    @functools.cached_property
    def imports(self) -> dict[str, set[str]]:
        """The other import statements, by the name that they bind."""
        found: dict[str, set[str]] = {}
        for node in self._parsed(text for text in self._import_texts if not text.startswith("from .")):
            start = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
            for alias in node.names:
                bound = alias.asname or alias.name.partition(".")[0]
                found.setdefault(bound, set()).add(f"{start} {ast.unparse(alias)}")
        return found

    def renamings(self) -> list[Definition]:
        aliases = self._support_imports(" as ")
        return [generated(f"{alias.asname} = {alias.name}") for alias in aliases if alias.asname]

    def _support_imports(self, containing: str) -> list[ast.alias]:
        texts = (text for text in self._import_texts if text.startswith("from .") and containing in text)
        return [alias for node in self._parsed(texts) for alias in node.names]

    @staticmethod
    def _parsed(texts: Iterable[str]) -> list[Any]:
        return ast.parse("".join(texts)).body


@dataclass(eq=False)
class Definition:
    name: str
    source: str
    line: int
    file: SupportFile

    @functools.cached_property
    def node(self) -> ast.stmt:
        """Its lines count from the start of `source`."""
        return ast.parse(self.source, self.file.name).body[0]

    @functools.cached_property
    def uses(self) -> list[Use]:
        names = NameReader(eager=True)
        names.visit(self.node)
        return names.read

    @functools.cached_property
    def needs(self) -> list[str]:
        return self._own_names(self.uses)

    @functools.cached_property
    def eager_needs(self) -> list[str]:
        return self._own_names([use for use in self.uses if use.eager])

    def _own_names(self, uses: list[Use]) -> list[str]:
        used = dict.fromkeys(use.name.id for use in uses)
        return [name for name in used if name in self.file.own and name != self.name]

    def imports(self) -> set[str]:
        return {line for use in self.uses for line in self.file.imports.get(use.name.id, ())}

    def builtins(self) -> list[ast.Name]:
        names = (use.name for use in self.uses if use.name.id in vars(builtins) and not use.annotation)
        return [name for name in names if name.id not in self.file.own and name.id not in self.file.imports]

    @property
    def decorators(self) -> list[ast.expr]:
        return getattr(self.node, "decorator_list", [])

    @property
    def runs_on_import(self) -> bool:
        return self.source.startswith("@on_import\n")

    def text(self, shadowed: set[str]) -> str:
        """The source with the comments above it, and with `builtins.` before each shadowed built-in."""
        first = start = self.line - 1
        while first and self.file.lines[first - 1].startswith("#"):
            first -= 1
        lines = [line.encode() for line in self.file.lines[first : start + (self.node.end_lineno or 0)]]
        places = [
            (start - first + name.lineno - 1, name.col_offset)
            for name in self.builtins()
            if name.id in shadowed
        ]
        for row, column in sorted(places, reverse=True):
            lines[row] = lines[row][:column] + b"builtins." + lines[row][column:]
        if isinstance(self.node, ast.ClassDef):
            lines.insert(start - first, b"@shared")
        return b"\n".join(lines).decode()


def support_paths(target: str) -> list[Path]:
    return [path for folder in ("common", target) for path in sorted((SUPPORT_FOLDER / folder).rglob("*.py"))]


@functools.cache
def definitions(target: str) -> dict[str, Definition]:
    """Every definition for a target; the target's own come last, so they replace the common ones."""
    return {found.name: found for path in support_paths(target) for found in read_definitions(path)}


def read_definitions(path: Path) -> list[Definition]:
    file = SupportFile(path.relative_to(SUPPORT_FOLDER).as_posix(), path.read_text(encoding="utf-8"))
    return file.renamings() + file.definitions


def generated(text: str) -> Definition:
    """A definition that the bundler writes itself. Each name in it is a support name or the target's."""
    (definition,) = SupportFile("generated", text + "\n").definitions
    definition.file.imports = {"paddle": {"import paddle"}, "flow": {"import oneflow as flow"}}
    definition.file.own = {use.name.id for use in definition.uses} - definition.file.imports.keys()
    return definition
