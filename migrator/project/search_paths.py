"""Find absolute entries of `sys.path`. Through one, a port may import the original's modules."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path

from migrator import codes
from migrator.model import Finding
from migrator.project.syntax import parse_or_none
from migrator.project.text import position, skipped_lines

_MAY_SET = re.compile(r"sys\s*\.\s*path|addsitedir|from sys import|import sys as|PYTHONPATH")
_WORDS = ("sys", "addsitedir", "PYTHONPATH")  # much quicker to look for than the pattern
_ABSOLUTE = re.compile(r"/.|~|[A-Za-z]:[/\\]")
_IN_A_SCRIPT = re.compile(r"(?m)^[^#\n]*?\bPYTHONPATH *[:+]?= *(?P<value>[^\s;]+)")


def in_code(path: str, text: str, root: Path) -> list[Finding]:
    tree = parse_or_none(text) if any(word in text for word in _WORDS) and _MAY_SET.search(text) else None
    if tree is None:
        return []
    assigned: dict[str, list[ast.expr]] = {}
    lists = {"sys.path"}
    for node in ast.walk(tree):
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.For(target=ast.Name(id=name), iter=value)
            ):
                assigned.setdefault(name, []).append(value)
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                assigned.setdefault(name, []).append(value)
            case ast.Import(names=aliases):
                lists |= {f"{alias.asname}.path" for alias in aliases if alias.name == "sys"}
            case ast.ImportFrom(module="sys", names=aliases):
                lists |= {alias.asname or "path" for alias in aliases if alias.name == "path"}
    skipped = skipped_lines(text)
    return [
        _finding(path, value.lineno, value.col_offset + 1, start, root)
        for value in _added_values(tree, lists)
        if value.lineno not in skipped
        for start in _starts(value, dict(assigned))
        if _ABSOLUTE.match(start)
    ]


def in_script(path: str, text: str, root: Path) -> list[Finding]:
    return [
        _finding(path, *position(text, found.start("value")), entry, root)
        for found in _IN_A_SCRIPT.finditer(text)
        for entry in re.sub("[\"']", "", found["value"]).split(":")
        if _ABSOLUTE.match(entry)
    ]


def _added_values(tree: ast.Module, lists: set[str]) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(
                func=ast.Attribute(value=owner, attr="insert" | "append" | "extend"), args=[*_, value]
            ):
                if ast.unparse(owner).removeprefix("os.") in lists:
                    yield value
            case ast.Call(
                func=ast.Attribute(attr="addsitedir") | ast.Name(id="addsitedir"), args=[value, *_]
            ):
                yield value
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
                name = ast.unparse(target)
                if name.partition("[")[0] in lists or name.endswith("environ['PYTHONPATH']"):
                    yield value


def _starts(node: ast.expr, assigned: dict[str, list[ast.expr]]) -> Iterator[str]:
    """The literal texts that the paths in an expression may begin with."""
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value=str() as text):
            yield text
        case ast.Name(id=name):
            parts = assigned.pop(name, [])
        case ast.List(elts=items) | ast.Tuple(elts=items):
            parts = items
        case ast.BinOp(left=left, right=ast.List() as right):
            parts = [left, right]
        case ast.BinOp(left=first) | ast.JoinedStr(values=[first, *_]) | ast.FormattedValue(value=first):
            parts = [first]
        case ast.Attribute(value=first) | ast.Starred(value=first):
            parts = [first]
        case ast.Call(func=ast.Attribute(attr="home")):
            yield "~"
        case ast.Call(func=ast.Attribute(attr="get" | "getenv"), args=[_, default]):
            parts = [default]
        case ast.Call(func=function, args=arguments):
            is_text_method = isinstance(function, ast.Attribute) and function.attr in (
                "format",
                "replace",
                "joinpath",
            )
            parts = arguments[:1] if arguments and not is_text_method else [function]
    for part in parts:
        yield from _starts(part, assigned)


def _finding(path: str, line: int, column: int, entry: str, root: Path) -> Finding:
    place = Path(os.path.realpath(os.path.expanduser(entry)))
    if place.is_relative_to(root):
        inside = "" if place == root else f"`{place.relative_to(root).as_posix()}` in "
        message = (
            f"this absolute path leads to {inside}the original, so the port would import unmigrated code"
        )
        hint = "build the path from the location of this file"
    else:
        message = "modules are imported from an absolute path, where nothing was migrated"
        hint = "build the path from the location of this file, or migrate that code too and name the result"
    return Finding(path, line, column, codes.ABSOLUTE_IMPORT_PATH, message, hint)
