"""Leave out the methods of support classes that neither a port's code nor its support code names."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Set

from migrator.analysis.summary import first_line
from migrator.rewrite.definitions import Definition, definitions

ANY_MEMBER = "any member"  # the use of a port that keeps them all

# Only here is each method called by its name. Elsewhere pickle, or a name that is put together, calls some.
_FOLDERS = (
    "nn/modules/", "nn/layers/", "optim/", "sparse/", "core/sampling.py", "core/tensor_stand_in.py",
    "backend/common/recorded_graph.py", "unsafe/alias_groups.py",
)  # fmt: skip
# What the target calls, and what a person is likely to add to a port first.
_ALWAYS_NAMED = frozenset(
    "forward backward extra_repr train eval state_dict load_state_dict zero_grad get_last_lr".split()
)
_WORD = re.compile(r"\w+")


def members_in(texts: Iterable[str], target: str) -> set[str]:
    """The methods that a project's text names, as uses."""
    known = {name for found in definitions(target).values() for name, _ in _optional_methods(found)}
    return {f"member {word}" for text in texts for word in known.intersection(_WORD.findall(text))}


def named_by(usage: Set[str] | None) -> set[str] | None:
    """The names that keep a method, or `None` if all stay."""
    if usage is None or ANY_MEMBER in usage:
        return None
    return {use.removeprefix("member ") for use in usage if use.startswith("member ")} | _ALWAYS_NAMED


def with_members(definition: Definition, named: Set[str]) -> Definition:
    unnamed = [method for name, method in _optional_methods(definition) if name not in named]
    if not unnamed:
        return definition
    lines, (node, above) = definition.source.split("\n"), definition.located
    for method in reversed(unnamed):
        start = first_line(method) - above - 1
        while lines[start - 1].lstrip().startswith("#") or not lines[start - 1]:
            start -= 1
        del lines[start : (method.end_lineno or 0) - above]
    is_empty = len(unnamed) == len(getattr(node, "body", ()))
    return definition.with_source(re.sub(r"\A(.*:)\n\n", r"\1\n", "\n".join(lines + ["    pass"] * is_empty)))


@functools.cache
def names_in(definition: Definition) -> frozenset[str]:
    """Its own name counts, since an operator asks an object that is no tensor for the method of that name."""
    return frozenset({definition.name, *_names(definition.located[0], definition.is_class)})


def _names(node: ast.AST, is_class: bool) -> Iterator[str]:
    match node:
        case ast.Expr(ast.Constant()):  # a docstring
            return
        case ast.Attribute(attr=name):
            yield name
        case ast.Constant(value=str(text)):
            yield from _WORD.findall(text)
        case ast.Name(id=name) if is_class:  # as in `ndimension = dim`
            yield name
    for child in ast.iter_child_nodes(node):
        yield from _names(child, is_class and not isinstance(child, ast.FunctionDef))


@functools.cache
def _optional_methods(definition: Definition) -> list[tuple[str, ast.stmt]]:
    """With their aliases. One that calls `super()` is tied to its class, so no other copy could add it."""
    if not (definition.file.name.startswith(_FOLDERS) and definition.is_class):
        return []
    methods: list[tuple[str, ast.stmt]] = []
    for node in getattr(definition.located[0], "body", ()):
        match node:
            case ast.FunctionDef(name=name) if "super" not in (
                getattr(one, "id", "") for one in ast.walk(node)
            ):
                methods.append((name, node))
            case ast.Assign([ast.Name(id=name)], ast.Name(id=method)) if method in dict(methods):
                methods.append((name, node))
    return [(name, node) for name, node in methods if not name.endswith("__")]
