"""What the parts of the first stage share: the planned edits, and questions about the code."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable

from migrator import codes
from migrator.analysis.source_version import Version
from migrator.analysis.summary import Import
from migrator.rewrite.context import FileContext, Task

_PRIMARIES = (ast.Name, ast.Attribute, ast.Call, ast.Subscript)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Module)
LOSS = re.compile(r"torch\.nn\.(\w+Loss(2d)?|functional\.(\w+_loss|\w*cross_entropy\w*|kl_div))")
# Methods and attributes whose result has the receiver's dtype.
KEEPS_DTYPE = frozenset(
    """
    data T t cpu cuda clone detach contiguous view view_as reshape squeeze unsqueeze expand expand_as repeat
    transpose permute flatten narrow triu tril triu_ tril_ unsqueeze_ squeeze_ zero_ bernoulli_
    """.split()
)


class Stage:
    def __init__(self, context: FileContext, version: Version) -> None:
        self.context, self.facts, self.version = context, context.facts, version
        self.tasks: list[Task] = []
        self.doubts: dict[ast.AST, Task] = {}
        self.made_bool: set[ast.AST] = set()
        self.planned: set[tuple[ast.AST, str]] = set()

    def edit(self, node: ast.AST, api: str, new_text: Callable[[], str]) -> None:
        """Plan a replacement. Its text is worked out once the edits inside the node are made."""

        def replace() -> None:
            self.context.replace(node, new_text())
            self.context.site(node, api, "native", api, edited=True)

        if (node, api) not in self.planned:
            self.planned.add((node, api))
            self.tasks.append((node, replace))

    def doubt(self, node: ast.AST, message: str, hint: str) -> None:
        if node not in self.doubts and b"TODO(migrate): M104" not in self.context.edits.line_of(node):
            self.doubts[node] = node, lambda: self.context.mark(node, codes.DOUBTFUL_MEANING, message, hint)
            self.tasks.append(self.doubts[node])

    def rename(self, node: ast.Attribute, api: str, name: str) -> None:
        self.edit(node, api, lambda: self.text(node).removesuffix(node.attr) + name)

    def add_keyword(self, call: ast.Call, api: str, keyword: str) -> None:
        last = max([*call.args, *call.keywords], key=self.context.edits.span)

        def new_text() -> str:
            edits = self.context.edits
            (start, end), after = edits.span(call), edits.span(last)[1]
            rest = edits.original(after, end)
            closing = rest[: rest[:-1].partition("#")[0].rfind(")") + 1]  # of a bracketed last argument
            return f"{edits.text(start, after)}{closing}, {keyword}{rest[len(closing) :]}"

        self.edit(call, api, new_text)

    def text(self, node: ast.AST) -> str:
        return self.context.edits.text_of(node)

    def primary(self, node: ast.AST) -> str:
        """Text that a method call can follow."""
        return self.text(node) if isinstance(node, _PRIMARIES) else f"({self.text(node)})"

    def api(self, node: ast.AST) -> str:
        """The PyTorch name that a node or its callee stands for, `.name` for a member, or nothing."""
        node = node.func if isinstance(node, ast.Call) else node
        value = self.facts.value(node)
        if value.kind == "name":
            rule = self.context.table.find(value.detail)
            return rule.name if rule else value.detail
        is_member = isinstance(node, ast.Attribute) and self.facts.value(node.value).may_be_tensor
        return f".{node.attr}" if is_member and isinstance(node, ast.Attribute) else ""

    def scope(self, node: ast.AST) -> ast.AST:
        return next(parent for parent in self.facts.ancestors(node) if isinstance(parent, _SCOPES))

    def occurrences(self, name: ast.Name, context: type) -> list[ast.Name]:
        """Where a variable is read (`ast.Load`) or assigned (`ast.Store`), in and below its scope."""
        scope = self.scope(name)
        same = (node for node in self._names.get(name.id, []) if isinstance(node.ctx, context))
        return [node for node in same if scope in self.facts.ancestors(node)]

    def sources(self, node: ast.expr) -> list[tuple[ast.expr, int | None]]:
        """The expressions that a value comes from, through variables and views, with its place in a tuple."""
        found: list[tuple[ast.expr, int | None]] = []
        pending, seen = [node], set()
        while pending:
            node = pending.pop()
            member = node.func if isinstance(node, ast.Call) else node
            if (
                isinstance(member, ast.Attribute)
                and member.attr in KEEPS_DTYPE
                and self.api(member)[:1] == "."
            ):
                pending.append(member.value)
            elif not (isinstance(node, ast.Name) and (stores := self.occurrences(node, ast.Store))):
                found.append((node, None))
            elif node.id not in seen:
                seen.add(node.id)
                for store in stores:
                    match self.facts.parents[store]:
                        case ast.Assign(targets=[ast.Tuple(elts=parts)], value=value) if store in parts:
                            found.append((value, parts.index(store)))
                        case ast.Assign(value=value):
                            pending.append(value)
                        case _:
                            found.append((store, None))
        return found

    @functools.cached_property
    def has_torch(self) -> bool:
        """Say whether the name `torch` means PyTorch throughout the file."""
        bound = self.context.project.summaries[self.context.path].exports.get("torch")
        return bound == Import(0, "torch") and "torch" not in self.facts.rebound

    @functools.cached_property
    def _names(self) -> dict[str, list[ast.Name]]:
        names: dict[str, list[ast.Name]] = {}
        for node in self.facts.parents:
            if isinstance(node, ast.Name):
                names.setdefault(node.id, []).append(node)
        return names


def keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((found for found in call.keywords if found.arg == name), None)


def is_spelled_out(call: ast.Call) -> bool:
    return all(found.arg for found in call.keywords) and not any(
        isinstance(a, ast.Starred) for a in call.args
    )


def is_one_line(node: ast.expr) -> bool:
    return node.lineno == node.end_lineno


def literal(node: ast.AST) -> object:
    return node.value if isinstance(node, ast.Constant) else ...
