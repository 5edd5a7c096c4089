"""The libcst transformer that edits argument lists.

It sees a call's shape: its commas, comments and line breaks, with a placeholder for each argument. Real code
has few shapes, so each is transformed once, and libcst never meets syntax that it handles badly.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import libcst as cst


class ArgumentEdits(NamedTuple):
    keywords: tuple[str | None, ...]  # for each argument, in source order; None: positional
    packed: range = range(0)  # arguments that become one list
    constants: tuple[tuple[str, str], ...] = ()


_TIGHT_EQUALS = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


class _EditArguments(cst.CSTTransformer):
    def __init__(self, edits: ArgumentEdits) -> None:
        super().__init__()
        self.edits = edits

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        arguments = [_with_keyword(*pair) for pair in zip(updated_node.args, self.edits.keywords)]
        if packed := self.edits.packed:
            arguments[packed.start : packed.stop] = [_as_list(arguments[packed.start : packed.stop])]
        for keyword, value in self.edits.constants:
            added = _with_keyword(cst.Arg(cst.parse_expression(value)), keyword)
            if arguments:  # the new last argument takes over what stood before the closing bracket
                last = arguments[-1]
                added = added.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
                arguments[-1] = cst.Arg(last.value, last.keyword, last.equal, star=last.star)
            arguments.append(added)
        return updated_node.with_changes(args=arguments)


def _with_keyword(argument: cst.Arg, keyword: str | None) -> cst.Arg:
    if keyword is None:
        return argument.with_changes(keyword=None, equal=cst.MaybeSentinel.DEFAULT)
    equal = argument.equal if argument.keyword else _TIGHT_EQUALS
    return argument.with_changes(keyword=cst.Name(keyword), equal=equal)


def _as_list(arguments: list[cst.Arg]) -> cst.Arg:
    elements: list[cst.BaseElement] = []
    for argument in arguments:
        comma = cst.MaybeSentinel.DEFAULT if argument is arguments[-1] else argument.comma
        elements.append((cst.StarredElement if argument.star else cst.Element)(argument.value, comma))
    return arguments[-1].with_changes(value=cst.List(elements), star="")


@functools.cache
def transform(shape: str, edits: ArgumentEdits) -> str:
    """`shape` and the result are argument lists, with their brackets."""
    call = cst.parse_module("f" + shape).visit(_EditArguments(edits))
    return call.code.removeprefix("f")
