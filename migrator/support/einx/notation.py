"""Read an einx description, and find the length of each axis from the shapes."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from ..unsafe.errors import refuse


class EinxAxis(NamedTuple):
    name: str
    size: int
    marked: bool  # it stands in brackets
    grouped: bool  # it stands in parentheses


class _EinxNode(NamedTuple):
    kind: str  # `name`, `(`, `[` or `...`
    content: Any  # a name, or the nodes inside


def einx_refuse(description: str, problem: str) -> NoReturn:
    refuse(f"the einx description {description!r} {problem}; write this operation with tensor methods")


def _einx_parse(tokens: list[str], closing: str, fresh: Iterator[int]) -> list[_EinxNode]:
    """A number becomes a name of its own, such as `2#0`, since two equal numbers are different axes."""
    nodes: list[_EinxNode] = []
    follows_node = False
    while (token := tokens.pop(0)) != closing:
        if token == "...":
            nodes.append(_EinxNode("...", [nodes.pop() if follows_node else _EinxNode("name", "...")]))
        elif token in ("(", "["):
            nodes.append(_EinxNode(token, _einx_parse(tokens, ")" if token == "(" else "]", fresh)))
        elif token.isdigit() or token.isidentifier():
            nodes.append(_EinxNode("name", f"{token}#{next(fresh)}" if token.isdigit() else token))
        elif not token.isspace():
            raise ValueError(token)
        follows_node = not token.isspace()
    return nodes


def _einx_walk(nodes: list[_EinxNode]) -> Iterator[_EinxNode]:
    for node in nodes:
        yield node
        if node.kind != "name":
            yield from _einx_walk(node.content)


def _einx_names(nodes: list[_EinxNode]) -> list[str]:
    return [node.content for node in _einx_walk(nodes) if node.kind == "name"]


def _einx_expand(nodes: list[_EinxNode], repeats: dict[str, int], suffix: str, marked: bool) -> list[Any]:
    """For each dimension, the axes that it holds, without their sizes."""
    dimensions: list[Any] = []
    for kind, content in nodes:
        if kind == "name":
            dimensions.append([(content + suffix, marked, False)])
        elif kind == "...":
            for place in range(repeats[_einx_names(content)[0]]):
                dimensions += _einx_expand(content, repeats, f"{suffix}.{place}", marked)
        else:
            inner = _einx_expand(content, repeats, suffix, marked or kind == "[")
            dimensions += (
                inner if kind == "[" else [[(*axis[:2], not marked) for axis in itertools.chain(*inner)]]
            )
    return dimensions


def _einx_repeats(expressions: list[Any], shapes: Any, given: dict[str, Any]) -> dict[str, int]:
    """How often each name under an ellipsis is repeated. An unknown count shows as a `KeyError` later."""
    repeats = {name: len(value) for name, value in given.items() if isinstance(value, tuple)}
    groups = [
        _einx_names([node]) for nodes in expressions for node in _einx_walk(nodes) if node.kind == "..."
    ]
    for _ in range(len(groups) + 1):
        for group, name in itertools.product(groups, list(repeats)):
            if name in group:
                repeats.update(dict.fromkeys(group, repeats[name]))
        for nodes, shape in zip(expressions, shapes):
            own = {name for name in _einx_names(nodes) if name not in repeats}
            zero = dict.fromkeys(own, 0) | repeats
            least = len(_einx_expand(nodes, zero, "", False))
            steps = {name: len(_einx_expand(nodes, zero | {name: 1}, "", False)) - least for name in own}
            unknown = [name for name, step in steps.items() if step]
            if len(unknown) == 1:
                repeats[unknown[0]] = (len(shape) - least) // steps[unknown[0]]
                break
    return repeats


def _einx_sizes(expressions: list[Any], shapes: Any, given: dict[str, Any]) -> dict[str, int]:
    """Raises `ValueError` where the shapes contradict the description."""
    sizes = {}
    for name, *_ in (axis for dimensions in expressions for axes in dimensions for axis in axes):
        stem, _, place = name.partition(".")
        value = int(stem.partition("#")[0]) if "#" in stem else given.get(stem)
        if value is not None:
            sizes[name] = value[int(place)] if isinstance(value, tuple) else value
    equations = [
        ([name for name, *_ in axes], length)
        for dimensions, shape in zip(expressions, shapes)
        for axes, length in zip(dimensions, shape)
    ]
    for names, length in equations * len(equations):
        unknown = [name for name in names if name not in sizes]
        if len(unknown) == 1:
            sizes[unknown[0]] = length // (math.prod(sizes.get(name, 1) for name in names) or 1)
    ranks_agree = all(len(dimensions) == len(shape) for dimensions, shape in zip(expressions, shapes))
    if not ranks_agree or any(
        math.prod(sizes[name] for name in names) != total for names, total in equations
    ):
        raise ValueError
    return sizes


@functools.lru_cache(maxsize=1024)
def einx_solve(description: str, shapes: Any, parameters: Any) -> Any:
    """The inputs and the outputs. Each is a list of dimensions, and each dimension a list of axes."""
    fresh, given = itertools.count(), dict(parameters)
    try:
        left, *right = (
            [_einx_parse([*re.findall(r"\.\.\.|\w+|\s+|.", text), ""], "", fresh) for text in side.split(",")]
            for side in description.split("->")
        )
    except ValueError:
        einx_refuse(description, "uses `+`, or `,` or `->` inside brackets, or is not well formed")
    if len(left) != len(shapes) or len(right) > 1:
        einx_refuse(description, f"does not have one expression for each of {len(shapes)} tensors")
    expressions = left + (right[0] if right else [])
    try:
        repeats = _einx_repeats(expressions, shapes, given)
        expanded = [_einx_expand(nodes, repeats, "", False) for nodes in expressions]
        sizes = _einx_sizes(expanded, shapes, given)
        solved = [
            [[EinxAxis(name, sizes[name], *flags) for name, *flags in axes] for axes in dimensions]
            for dimensions in expanded
        ]
    except KeyError as unknown:
        einx_refuse(description, f"leaves the size of {unknown} open, as far as can be seen axis by axis")
    except ValueError:
        raise ValueError(f"The shapes {shapes} do not fit the einx description {description!r}.") from None
    return solved[: len(left)], solved[len(left) :]
