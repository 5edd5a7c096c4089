"""What a function's own text shows about one of its parameters."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import re
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Usage:
    attributes: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    strings: list[str] = field(default_factory=list)  # that it is compared with
    bounds: list[float] = field(default_factory=list)  # numbers that it is compared with
    called: bool = False
    called_to_build: bool = False  # called in a constructor, so a class or a factory
    iterated: bool = False
    length: int = 0  # that unpacking or indexing needs
    counts: bool = False  # passed to `range`
    tested: bool = False  # used as a condition
    axes: list[str] = field(default_factory=list)  # names for its axes, from a docstring or an unpacking


@functools.lru_cache(maxsize=None)
def _functions(filename: str) -> dict[int, tuple[ast.AST, ast.AST]]:
    """Each function of a file with its parent, by first line."""
    try:
        whole = ast.parse("".join(linecache.getlines(filename)))
    except SyntaxError:
        return {}
    found = {}
    for parent in ast.walk(whole):
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef):
                found[min([node.lineno, *(part.lineno for part in node.decorator_list)])] = node, parent
    return found  # type: ignore[return-value]


def definition(function: Any) -> tuple[Any, Any]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return _functions(code.co_filename).get(code.co_firstlineno, (None, None)) if code else (None, None)


def _literal(node: Any) -> Any:
    node = node.value if type(node).__name__ == "Index" else node  # before Python 3.9
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


@functools.lru_cache(maxsize=None)
def _mentions(scope: ast.AST) -> dict[str, list[tuple[ast.AST, Any]]]:
    """Each name, attribute and string key, with the node that uses it."""
    found: dict[str, list[tuple[ast.AST, Any]]] = {}
    for parent in ast.walk(scope):
        for child in ast.iter_child_nodes(parent):
            key = _literal(child.slice) if isinstance(child, ast.Subscript) else None
            name = getattr(child, "id", None) or getattr(child, "attr", None) or key
            if isinstance(name, str):
                found.setdefault(name, []).append((parent, child))
    return found


@functools.lru_cache(maxsize=None)
def usage_of(function: Any, name: str) -> Usage:
    usage = Usage()
    node, owner = definition(function)
    if node is None:
        return usage

    stored = [name] * (node.name == "__init__")
    for parent, child in _mentions(node).get(name, ()):
        if isinstance(child, ast.Name):
            _note(usage, parent, child)
            stored += [getattr(target, "attr", "") for target in getattr(parent, "targets", ())]
    usage.called_to_build = usage.called and node.name == "__init__"
    for attribute in dict.fromkeys(filter(None, stored)):
        for parent, child in _mentions(owner).get(attribute, ()):
            if isinstance(child, ast.Attribute) and getattr(child.value, "id", "") == "self":
                _note(usage, parent, child)
    code = inspect.unwrap(function).__code__
    lines = linecache.getlines(code.co_filename)[
        node.lineno - 1 : getattr(node, "end_lineno", node.lineno + 40)
    ]
    usage.axes = _axes(name, "".join(lines))
    return usage


def _note(usage: Usage, parent: Any, child: ast.AST) -> None:
    if isinstance(parent, ast.Attribute):
        usage.attributes.add(parent.attr)
    elif isinstance(parent, ast.Call):
        callee = getattr(parent.func, "id", "") or getattr(parent.func, "attr", "")
        usage.called |= parent.func is child
        usage.counts |= callee == "range"
        sequence_takers = (
            "len",
            "zip",
            "enumerate",
            "cat",
            "stack",
            "list",
            "tuple",
            "reversed",
            "ModuleList",
        )
        usage.iterated |= callee in sequence_takers and parent.func is not child and child in parent.args[:2]
    elif isinstance(parent, (ast.For, ast.comprehension, ast.Starred)):
        usage.iterated |= getattr(parent, "target", None) is not child
    elif isinstance(parent, ast.Subscript) and parent.value is child:
        index = _literal(parent.slice)
        if isinstance(index, str):
            usage.keys.add(index)
        elif isinstance(index, int):
            usage.length = max(usage.length, index + 1, -index)
        elif isinstance(parent.slice, (ast.Name, ast.BinOp)):
            usage.iterated = True
    elif (
        isinstance(parent, ast.Assign) and parent.value is child and isinstance(parent.targets[0], ast.Tuple)
    ):
        usage.length = len(parent.targets[0].elts)
    elif isinstance(parent, ast.Compare):
        for value in map(_literal, [parent.left, *parent.comparators]):
            usage.bounds += [float(value)] if type(value) in (int, float) else []
            options = sorted(value, key=repr) if isinstance(value, set) else value
            options = options if isinstance(options, (list, tuple)) else [options]
            usage.strings += [text for text in options if isinstance(text, str) and text not in usage.strings]
    elif isinstance(parent, (ast.If, ast.IfExp)):
        usage.tested |= parent.test is child


def _axes(name: str, text: str) -> list[str]:
    names = r"(\w+(?: *, *\w+)+)"
    for pattern in (
        rf"^\s*\(?{names}\)? *= *{name}\.(?:shape|size\(\))\s*(?:#|$)",
        rf"(?:#|^\s*(?::param)?) *{name}\b(?: \(.*?\))? *[:-].*?[\[(]{names}[\])]",
        rf"(?:rearrange|repeat|reduce)\( *{name}, *['\"]([\w ()]+?) *->",
        rf"\b{name}\.permute\({names}\)",
    ):
        found = re.search(pattern, text, re.MULTILINE)
        if found:
            return re.findall(r"\([\w ]+\)|\w+", found.group(1))
    return []


@functools.lru_cache(maxsize=None)
def attribute_usage(function: Any, name: str) -> Usage:
    """Find how a configuration's option is used, anywhere in the function's class."""
    usage = Usage()
    node, owner = definition(function)
    mentions = _mentions(owner if isinstance(owner, ast.ClassDef) else node) if node else {}
    for parent, child in mentions.get(name, ()):
        if not isinstance(child, ast.Name) and getattr(child.value, "id", "") != "self":
            _note(usage, parent, child)
    return usage
