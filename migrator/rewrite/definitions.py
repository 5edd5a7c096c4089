"""The top-level definitions of the support code, and what each of them uses."""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SUPPORT_FOLDER = Path(__file__).parents[1] / "support"

_Function = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_Comprehension = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class SupportFile:
    """One file's text and the names that it binds."""

    name: str
    lines: list[str]
    own: set[str] = field(default_factory=set)  # defined here, or imported from the support code
    imports: dict[str, set[str]] = field(default_factory=dict)  # other imports, by the name they bind


@dataclass(frozen=True)
class Use:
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
        return list(_free_names(self.node, frozenset(), frozenset(), eager=True))

    def needs(self, *, eager_only: bool = False) -> list[str]:
        used = (use.name.id for use in self.uses if use.eager or not eager_only)
        return [name for name in dict.fromkeys(used) if name in self.file.own and name != self.name]

    def imports(self) -> set[str]:
        return {line for use in self.uses for line in self.file.imports.get(use.name.id, ())}

    def builtins(self) -> list[ast.Name]:
        bound = self.file.own | self.file.imports.keys()
        names = (use.name for use in self.uses if not use.annotation)
        return [name for name in names if name.id not in bound and hasattr(builtins, name.id)]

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


def _free_names(node: ast.AST, local: frozenset[str], in_class: frozenset[str], eager: bool) -> Iterator[Use]:
    if isinstance(node, ast.Name):
        if isinstance(node.ctx, ast.Load) and node.id not in local and node.id not in in_class:
            yield Use(node, eager, annotation=False)
        return
    for field_name, value in ast.iter_fields(node):
        children = [
            child for child in (value if isinstance(value, list) else [value]) if isinstance(child, ast.AST)
        ]
        if field_name in ("annotation", "returns"):
            names = (name for child in children for name in ast.walk(child) if isinstance(name, ast.Name))
            yield from (Use(name, eager=False, annotation=True) for name in names)
        elif field_name == "body" and isinstance(node, _Function):
            inner = local | _bound_names([node.args, *children])
            for child in children:
                yield from _free_names(child, inner, frozenset(), eager=False)
        elif field_name == "body" and isinstance(node, ast.ClassDef):
            members: frozenset[str] = frozenset()
            for child in children:
                yield from _free_names(child, local, members, eager)
                members |= _bound_names([child])
        else:
            targets = [loop.target for loop in node.generators] if isinstance(node, _Comprehension) else []
            for child in children:
                yield from _free_names(
                    child, local | _bound_names(targets) if targets else local, in_class, eager
                )


def _bound_names(nodes: list) -> frozenset[str]:
    bound, declared_global = set(), set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bound.add(node.name)
            continue
        if isinstance(node, ast.Lambda):
            continue
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
            continue
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.ExceptHandler) and node.name:
            bound.add(node.name)
        elif isinstance(node, ast.Global):
            declared_global.update(node.names)
        pending += ast.iter_child_nodes(node)
    return frozenset(bound - declared_global)
