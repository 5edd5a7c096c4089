"""Decide the switches of the support code for one port, and cut out the branches that are not taken."""

from __future__ import annotations

import ast
import functools
import re
import textwrap
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

from migrator.analysis.summary import first_line
from migrator.rewrite.definitions import SUPPORT_FOLDER, Definition, definitions, read_file
from migrator.targets import FRAMEWORKS

_TESTS = ("uses", "reaches")
# Each is false unless the port has the function that sets it. Then it stays, for the run to decide.
_SET_AT_RUN_TIME = {"SECOND_DERIVATIVES": "second_derivatives"}
_ENDS_BLOCK = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_BINDS_LOOSELY = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.NamedExpr, ast.Yield)


@functools.cache
def _features() -> dict[str, ast.expr]:
    nodes = (
        (found.name, found.node)
        for found in read_file(SUPPORT_FOLDER / "backend/common/features.py").definitions
    )
    return {name: node.value for name, node in nodes if isinstance(node, ast.Assign)}


@functools.cache
def switch_names() -> frozenset[str]:
    return frozenset(
        {*_features(), *_TESTS, *_SET_AT_RUN_TIME, *(f"ON_{name.upper()}" for name in FRAMEWORKS)}
    )


@functools.cache
def _foldable_names() -> frozenset[str]:
    return switch_names() | {"if_present"}


@functools.cache
def _switch_pattern() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(_foldable_names())})\b")


@dataclass(frozen=True)
class Switches:
    """What is known of a port."""

    target: str
    usage: Set[str] | None  # the spellings in its code; `None` if it may have any
    reached: Set[str]  # its definitions, and the features that it asks for by name

    def value(self, node: ast.expr, *, as_test: bool = False) -> bool | None:
        """`None` for an expression that only the run decides. A test needs only the truth of its operands."""
        match node:
            case ast.Name(id=name) if name in _features():
                return name in self.reached or self.value(_features()[name], as_test=True)
            case ast.Name(id=name) if name in _SET_AT_RUN_TIME:
                return None if _SET_AT_RUN_TIME[name] in self.reached else False
            case ast.Name(id=name) if name in switch_names():
                return name == f"ON_{self.target.upper()}"
            case ast.Call(func=ast.Name(id=test), args=arguments) if test in _TESTS:
                known = self.usage if test == "uses" else self.reached
                return known is None or any(ast.literal_eval(argument) in known for argument in arguments)
            case ast.Constant(value=bool(constant)) if as_test:
                return constant
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                inner = self.value(operand, as_test=True)
                return None if inner is None else not inner
            case ast.BoolOp(op=operator, values=operands):
                decisive = isinstance(operator, ast.Or)
                values = [self.value(operand, as_test=as_test) for operand in operands]
                for value in values:
                    if value is decisive:
                        return decisive
                    if value is None and not as_test:
                        return None
                return None if None in values else not decisive
        return None

    def fold(self, definition: Definition) -> Definition:
        if not _foldable_names().isdisjoint(definition.needs):
            while (source := _source(definition.source)).switch_rows:
                edited = next(self._edits(definition.node, source), None)
                if edited is None:
                    break
                definition = definition.with_source(edited)
        return definition

    def _edits(self, node: Any, source: _Source, as_test: bool = False) -> Iterator[str]:
        """The source after each possible edit, outermost first."""
        if hasattr(node, "lineno") and not source.has_switch(node):
            return
        if isinstance(node, ast.expr):
            yield from self._expression_edits(node, source, as_test)
        for field, value in ast.iter_fields(node):
            children = value if isinstance(value, list) else [value]
            is_test = field in ("test", "ifs") or (as_test and isinstance(node, ast.BoolOp | ast.UnaryOp))
            for child in (child for child in children if isinstance(child, ast.AST)):
                if isinstance(child, ast.If) and source.has_switch(child.test):
                    taken = self.value(child.test, as_test=True)
                    if taken is not None:
                        yield source.with_branch(child, taken, children, field)
                yield from self._edits(child, source, is_test)

    def _expression_edits(self, node: ast.expr, source: _Source, as_test: bool) -> Iterator[str]:
        value = self.value(node, as_test=as_test)
        if value is not None:
            yield source.replaced(node, str(value))
        elif (text := self._optional_definition(node)) is not None:
            yield source.replaced(node, text)
        elif isinstance(node, ast.IfExp) and (taken := self.value(node.test, as_test=True)) is not None:
            yield source.replaced(node, source.operand(node.body if taken else node.orelse))
        elif isinstance(node, ast.BoolOp):
            neutral, last = isinstance(node.op, ast.And), node.values[-1]
            kept = [
                operand
                for operand in node.values
                if self.value(operand) is not neutral or (operand is last and not as_test)
            ]
            if len(kept) < len(node.values):
                yield source.replaced(node, (" and " if neutral else " or ").join(map(source.operand, kept)))

    def _optional_definition(self, node: ast.expr) -> str | None:
        """The definition itself if the port gets it. Else the call stays, and has only its name."""
        match node:
            case ast.Call(ast.Name("optional" | "if_present" as call), [ast.Name(name), *conditions]):
                is_wanted = any(self.value(condition, as_test=True) for condition in conditions)
                return name if is_wanted or name in self.reached else f'{call}("{name}")'
        return None


class _Source:
    """Edits that keep the comments and the layout of what stays."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.switch_rows = [
            text.count("\n", 0, found.start()) + 1 for found in _switch_pattern().finditer(text)
        ]

    def has_switch(self, node: Any) -> bool:
        """Ask the lines first, since few have one."""
        first = first_line(node)
        if not any(first <= row <= node.end_lineno for row in self.switch_rows):
            return False
        names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
        return isinstance(node, ast.stmt) or not _foldable_names().isdisjoint(names)

    def operand(self, node: ast.expr) -> str:
        rows = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        rows[-1] = rows[-1][: node.end_col_offset]
        text = b"\n".join(rows)[node.col_offset :].decode()
        is_split = "\n" in text and not isinstance(node, ast.Call | ast.Tuple | ast.List | ast.Dict)
        return f"({text})" if is_split or isinstance(node, _BINDS_LOOSELY) else text

    def replaced(self, node: Any, text: str) -> str:
        before = self.lines[node.lineno - 1].encode()[: node.col_offset].decode()
        after = self.lines[node.end_lineno - 1].encode()[node.end_col_offset :].decode()
        return "\n".join(
            [*self.lines[: node.lineno - 1], before + text + after, *self.lines[node.end_lineno :]]
        )

    def with_branch(self, node: Any, taken: bool, block: list[Any], field: str) -> str:
        """Put the branch that is taken in the place of an `if` or an `elif`."""
        start, end, indent = node.lineno - 1, node.end_lineno, " " * node.col_offset
        is_elif, branch = self._is_elif(node), node.body if taken else node.orelse
        if not branch:
            is_only = len(block) == 1 and not is_elif
            if is_only and field == "orelse":
                start = self._start(node) - 1
            kept = [f"{indent}pass"] if is_only and field != "orelse" else []
            start = start if kept else min(start, self._start(node))
        elif self._is_elif(branch[0]):
            kept = self.lines[branch[0].lineno - 1 : end]
            kept[0] = kept[0] if is_elif else kept[0].replace("elif", "if", 1)
        elif is_elif:
            kept = [f"{indent}else:", *self.lines[self._start(branch[0]) : branch[-1].end_lineno]]
        else:
            inner = "\n".join(self.lines[self._start(branch[0]) : branch[-1].end_lineno])
            kept = textwrap.indent(textwrap.dedent(inner), indent).split("\n")
            if isinstance(branch[-1], _ENDS_BLOCK):
                end = block[-1].end_lineno
        return "\n".join([*self.lines[:start], *kept, *self.lines[end:]])

    def _is_elif(self, node: ast.stmt) -> bool:
        return self.lines[node.lineno - 1].lstrip().startswith("elif ")

    def _start(self, node: Any) -> int:
        """The index of a statement's first line, with its decorators and the comments above it."""
        row = first_line(node) - 1
        while self.lines[row - 1].lstrip().startswith("#"):
            row -= 1
        return row


_source = functools.lru_cache(2048)(_Source)  # each round of linking folds the same texts


def asked_spellings(target: str) -> list[str]:
    """All that the support code passes to `uses`."""
    nodes = (ast.walk(found.located[0]) for found in definitions(target).values() if "uses(" in found.source)
    calls = (node for walk in nodes for node in walk if isinstance(node, ast.Call))
    tests = (call for call in calls if isinstance(call.func, ast.Name) and call.func.id == "uses")
    return sorted({ast.literal_eval(argument) for call in tests for argument in call.args})
