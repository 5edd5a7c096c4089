"""The top-level definitions of the support code, and what each of them uses."""

from __future__ import annotations

import ast
import builtins
import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

SUPPORT_FOLDER = Path(__file__).parents[1] / "support"

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class SupportFile:
    """One file's text and the names that it binds."""

    name: str
    lines: list[str]
    own: set[str] = field(default_factory=set)  # defined here, or imported from the support code
    imports: dict[str, set[str]] = field(default_factory=dict)  # other imports, by the name they bind


class Use(NamedTuple):
    name: ast.Name
    eager: bool  # evaluated when the module loads
    annotation: bool


@dataclass(eq=False)
class Definition:
    name: str
    node: ast.stmt
    file: SupportFile

    @functools.cached_property
    def uses(self) -> list[Use]:
        names = _Names(eager=True)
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
        return any(isinstance(node, ast.Name) and node.id == "on_import" for node in self.decorators)

    def text(self, shadowed: set[str]) -> str:
        """The source with the comments above it, and with `builtins.` before each shadowed built-in."""
        start = (self.decorators[0] if self.decorators else self.node).lineno - 1
        first = start
        while first and self.file.lines[first - 1].startswith("#"):
            first -= 1
        lines = [line.encode() for line in self.file.lines[first : self.node.end_lineno]]
        places = [
            (name.lineno - 1 - first, name.col_offset) for name in self.builtins() if name.id in shadowed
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
    name = path.relative_to(SUPPORT_FOLDER).as_posix()
    return parse_definitions(name, path.read_text(encoding="utf-8"))


def generated(text: str) -> Definition:
    """A definition that the bundler writes itself. Each name in it is a support name or the target's."""
    (definition,) = parse_definitions("generated", text)
    definition.file.imports = {"paddle": {"import paddle"}, "flow": {"import oneflow as flow"}}
    definition.file.own = {use.name.id for use in definition.uses} - definition.file.imports.keys()
    return definition


def parse_definitions(name: str, text: str) -> list[Definition]:
    file = SupportFile(name, text.split("\n"))
    found = []
    for node in ast.parse(text, name).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            file.own.update(alias.asname or alias.name for alias in node.names)
            found += [generated(f"{alias.asname} = {alias.name}") for alias in node.names if alias.asname]
        elif isinstance(node, ast.ImportFrom | ast.Import):
            start = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
            for alias in node.names:
                bound = alias.asname or alias.name.partition(".")[0]
                file.imports.setdefault(bound, set()).add(f"{start} {ast.unparse(alias)}")
        elif defined := defined_name(node):
            file.own.add(defined)
            found.append(Definition(defined, node, file))
    return found


def defined_name(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


class _Names:
    """The names that one scope reads and binds."""

    def __init__(self, *, eager: bool) -> None:
        self.eager = eager
        self.read: list[Use] = []
        self.bound: set[str] = set()
        self.declared_global: set[str] = set()

    def free(self) -> list[Use]:
        local = self.bound - self.declared_global
        return [use for use in self.read if use.name.id not in local]

    def visit(self, node: Any) -> None:
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self.read.append(Use(node, self.eager, False))
            else:
                self.bound.add(node.id)
        elif kind is ast.Attribute:
            self.visit(node.value)
        elif kind is list:
            for item in node:
                self.visit(item)
        elif kind in _FUNCTIONS:
            self._function(node)
        elif kind in _COMPREHENSIONS:
            inner = _Names(eager=self.eager)
            inner._fields(node)
            self.read += inner.free()
        elif kind is ast.ClassDef:
            self._class(node)
        elif kind is ast.Global:
            self.declared_global.update(node.names)
        elif kind is ast.alias:
            self.bound.add(node.asname or node.name.partition(".")[0])
        elif kind is not ast.Constant and isinstance(node, ast.AST):
            if isinstance(node, ast.ExceptHandler) and node.name:
                self.bound.add(node.name)
            self._fields(node)

    def _fields(self, node: ast.AST) -> None:
        for name in node._fields:
            (self._annotation if name == "annotation" else self.visit)(getattr(node, name))

    def _annotation(self, node: ast.expr | None) -> None:
        inner = _Names(eager=False)
        inner.visit(node)
        self.read += [use._replace(annotation=True) for use in inner.read]

    def _function(self, node: Any) -> None:
        signature, inner = node.args, _Names(eager=False)
        self.visit([signature.defaults, signature.kw_defaults, getattr(node, "decorator_list", None)])
        named = signature.posonlyargs + signature.args + signature.kwonlyargs
        for parameter in filter(None, [*named, signature.vararg, signature.kwarg]):
            inner.bound.add(parameter.arg)
            self._annotation(parameter.annotation)
        if not isinstance(node, ast.Lambda):
            self.bound.add(node.name)
            self._annotation(node.returns)
        inner.visit(node.body)
        self.read += inner.free()

    def _class(self, node: ast.ClassDef) -> None:
        self.bound.add(node.name)
        self.visit([node.decorator_list, node.bases, node.keywords])
        members: set[str] = set()
        for statement in node.body:
            # The class body sees its earlier members; the bodies of its methods do not.
            inner = _Names(eager=True)
            inner.visit(statement)
            outside = [use for use in inner.read if not (use.eager and use.name.id in members)]
            self.read += [use._replace(eager=use.eager and self.eager) for use in outside]
            members |= inner.bound
