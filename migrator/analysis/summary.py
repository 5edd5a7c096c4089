"""What other files need to know of a file, read from its statements alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# Calls of these are edited on any receiver, unless the project has a method of that name.
_WATCHED_METHODS = ("cuda", "view")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Each starts with plain text, which is quick to search for, and then looks back for the word's start.
_ROOT_LOGGER = (
    re.compile(r"basicConfig(?<!\wbasicConfig)\("),
    re.compile(r"""getLogger(?<!\wgetLogger)\((?:""|''|None)?\)"""),
    re.compile(r"logging(?<!\wlogging)\.root\b"),
    re.compile(r"\.addHandler\("),
)


class Import(NamedTuple):
    """`from <level dots><module> import <name>`, or `import <module>` when there is no name."""

    level: int
    module: str
    name: str | None = None


@dataclass
class Summary:
    exports: dict[str, Import | str] = field(default_factory=dict)  # or `class`, `function` or `unknown`
    stars: list[Import] = field(default_factory=list)
    public: frozenset[str] | None = None  # `__all__`, if it is one list of names
    imports: set[Import] = field(default_factory=set)
    assigned: set[tuple[Import, str]] = field(default_factory=set)  # `module.attribute = ...`
    shared_names: set[str] = field(default_factory=set)  # declared `global` or `nonlocal` somewhere
    has_main_guard: bool = False
    does_work: bool = False  # its top level has a call or a loop, as a script has
    starts_with_relative_import: bool = False  # so it cannot be run as a script
    own_methods: set[str] = field(default_factory=set)  # those of `_WATCHED_METHODS` that it defines
    takes_second_derivatives: bool = False  # of a forward pass that may be in another file
    root_logger_uses: list[str] = field(default_factory=list)  # each `once` or `other`


def statements(body: list[ast.stmt], *, enter_scopes: bool = True) -> Iterator[ast.stmt]:
    """Every statement of a block and of the blocks in it, in source order."""
    for node in body:
        yield node
        if hasattr(node, "cases") or (
            hasattr(node, "body") and (enter_scopes or not isinstance(node, _SCOPES))
        ):
            for block in _BLOCKS:
                yield from statements(getattr(node, block, []), enter_scopes=enter_scopes)


def imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, Import]:
    """The name that one part of an import statement binds, and what it binds it to."""
    if isinstance(node, ast.ImportFrom):
        return alias.asname or alias.name, Import(node.level, node.module or "", alias.name)
    root = alias.name.partition(".")[0]
    return alias.asname or root, Import(0, alias.name if alias.asname else root)


def dotted_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def first_line(node: ast.stmt | ast.expr) -> int:
    """A definition starts at its first decorator, where `lineno` is the line of `def` or `class`."""
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def assignment_targets(node: ast.stmt) -> Iterator[ast.expr]:
    pending = list(getattr(node, "targets", [])) or ([node.target] if hasattr(node, "target") else [])
    while pending:
        target = pending.pop()
        if isinstance(target, ast.Tuple | ast.List):
            pending += target.elts
        else:
            yield target


def is_tensor_class_name(name: str) -> bool:
    return name.endswith(("Tensor", "Parameter", "Variable"))


def summarise(tree: ast.Module) -> Summary:
    summary, bound = Summary(), {}
    for node in statements(tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name, source = imported(node, alias)
                bound[name] = source
                summary.imports.add(source if isinstance(node, ast.ImportFrom) else Import(0, alias.name))
        elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.Constant):
            for target in assignment_targets(node):
                root, _, rest = (dotted_name(target) or "").partition(".")
                if rest and root in bound:
                    summary.assigned.add((bound[root], rest))
        elif isinstance(node, ast.FunctionDef) and node.name in _WATCHED_METHODS:
            summary.own_methods.add(node.name)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            summary.shared_names.update(node.names)
    for node in statements(tree.body, enter_scopes=False):
        for name, meaning in _bindings(node):
            if name == "*" and isinstance(meaning, Import):
                summary.stars.append(meaning)
            elif summary.exports.setdefault(name, meaning) != meaning:
                summary.exports[name] = "unknown"
        if isinstance(node, ast.If) and isinstance(node.test, ast.Compare):
            summary.has_main_guard |= dotted_name(node.test.left) == "__name__"
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        summary.does_work |= is_call or isinstance(node, ast.For | ast.While | ast.With)
    summary.public = _public_names(tree) if "__all__" in summary.exports else None
    summary.starts_with_relative_import = any(getattr(node, "level", 0) for node in tree.body)
    return summary


def _public_names(tree: ast.Module) -> frozenset[str] | None:
    values = []
    for node in statements(tree.body, enter_scopes=False):
        called = getattr(getattr(node, "value", None), "func", None)
        if "__all__" in map(dotted_name, [*assignment_targets(node), getattr(called, "value", node)]):
            values.append(getattr(node, "value", None))
    match values:
        case [ast.List(elts=names) | ast.Tuple(elts=names)]:
            texts = [str(name.value) for name in names if isinstance(name, ast.Constant)]
            return frozenset(texts) if len(texts) == len(names) else None
    return None


def root_logger_uses(text: str, tree: ast.Module) -> list[str]:
    """`once` stands for a plain `basicConfig` that a script runs at its start."""
    count = sum(len(pattern.findall(text)) for pattern in _ROOT_LOGGER) if "logging" in text else 0
    if not count:
        return []
    mains = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "main"]
    guards = [node for node in tree.body if isinstance(node, ast.If)]
    blocks = [tree.body, *(main.body for main in mains), *(guard.body for guard in guards)]
    calls = [getattr(node, "value", None) for block in blocks for node in block]
    once = sum(
        isinstance(call, ast.Call)
        and dotted_name(call.func) == "logging.basicConfig"
        and all(keyword.arg for keyword in call.keywords)
        for call in calls
    )
    return ["once"] * once + ["other"] * (count - once)


def _bindings(node: ast.stmt) -> Iterator[tuple[str, Import | str]]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from (imported(node, alias) for alias in node.names)
    elif isinstance(node, ast.ClassDef):
        makes_tensors = any(is_tensor_class_name(dotted_name(base) or "") for base in node.bases)
        yield node.name, "function" if makes_tensors else "class"
    elif isinstance(node, _SCOPES):
        yield node.name, "function"
    else:
        yield from (
            (target.id, "unknown") for target in assignment_targets(node) if isinstance(target, ast.Name)
        )
