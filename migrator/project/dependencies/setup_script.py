"""setup.py, which is read and never run. The edits add no line, so findings keep their numbers."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from migrator.project.dependencies.replacer import Replacer
from migrator.project.syntax import parse_or_none
from migrator.project.text import splice
from migrator.rewrite.marks import split_lines

_ARGUMENTS = {"install_requires", "extras_require", "setup_requires", "tests_require"}


def rewrite_setup_script(text: str, replacer: Replacer) -> str:
    tree = parse_or_none(text)
    if tree is None:
        return text  # The engine reports it.
    lines = split_lines(text)
    starts = [0, *itertools.accumulate(map(len, lines))]

    def offset(line: int, column: int) -> int:
        return starts[line - 1] + len(lines[line - 1].encode()[:column].decode())

    lists = {
        item: node.elts
        for node in ast.walk(tree)
        if isinstance(node, ast.List | ast.Tuple | ast.Set)
        for item in node.elts
    }
    edits = []
    for node in _requirement_strings(tree):
        siblings = [str(item.value) for item in lists.get(node, ()) if isinstance(item, ast.Constant)]
        new = replacer.replace(str(node.value), node.lineno, siblings)
        if new is None:
            continue
        start = offset(node.lineno, node.col_offset)
        end = offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        if node not in lists and len(new) != 1:
            hint = f"put these in its place: {', '.join(new) or 'nothing'}"
            replacer.report(node.lineno, f"`{node.value!s}` is not an item of a list", hint)
            continue
        if not new and (comma := re.match(r" *, *", text[end:])):
            end += comma.end()
        spelled = (repr(item) if text[end - 1] == "'" else f'"{item}"' for item in new)
        edits.append((start, end, ", ".join(spelled)))
    return splice(text, edits)


def _requirement_strings(tree: ast.Module) -> Iterator[ast.Constant]:
    """The strings that flow into the dependency arguments, through names and list operations."""
    flows: dict[str, list[ast.expr]] = {}
    pending: list[ast.expr] = []
    for node in ast.walk(tree):
        match node:
            case ast.keyword(arg=name, value=value) if name in _ARGUMENTS:
                pending.append(value)
            case ast.Dict(keys=keys, values=values):
                pending += (v for k, v in zip(keys, values) if getattr(k, "value", None) in _ARGUMENTS)
            case ast.Assign(targets=[target, *_], value=value) | ast.AugAssign(target=target, value=value):
                flows.setdefault(_base_name(target), []).append(value)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                flows.setdefault(_base_name(target), []).append(value)
            case ast.Call(func=ast.Attribute(value=target, attr="append" | "extend" | "update" | "insert")):
                flows.setdefault(_base_name(target), []).extend(node.args)
            case ast.FunctionDef(name=name):
                results = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
                flows.setdefault(name, []).extend(filter(None, results))
    while pending:
        match item := pending.pop():
            case ast.Constant(value=str()):
                yield item
            case ast.Name(id=name):
                pending += flows.pop(name, ())
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts) | ast.Dict(values=parts):
                pending += parts
            case ast.BinOp(left=first, right=second) | ast.IfExp(body=first, orelse=second):
                pending += (first, second)
            case ast.Starred(value=inner) | ast.Subscript(value=inner):
                pending.append(inner)
            case ast.Call(func=function, args=arguments, keywords=keywords):
                containers = (each for each in arguments if not isinstance(each, ast.Constant))
                pending += (function, *containers, *(keyword.value for keyword in keywords))


def _base_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
