"""What f-strings need before and after their expressions are rewritten."""

from __future__ import annotations

import ast
import re
import sys

from migrator.rewrite.edits import Edits
from migrator.rewrite.marks import without_placeholders

_SHOWS_ITSELF = re.compile(rb"\s*=\s*(?=[!:}])")


def correct_positions(node: ast.JoinedStr, edits: Edits) -> None:
    """Before Python 3.12, expressions in an f-string of several lines come with wrong positions."""
    if sys.version_info >= (3, 12) or node.lineno == node.end_lineno:
        return
    cursor, end = edits.span(node)
    for field in _fields(node):
        cursor = _relocate(field.value, edits, cursor, end)


def _fields(node: ast.JoinedStr) -> list[ast.FormattedValue]:
    found = []
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            found += [
                part,
                *(_fields(part.format_spec) if isinstance(part.format_spec, ast.JoinedStr) else []),
            ]
    return found


def _relocate(value: ast.expr, edits: Edits, cursor: int, end: int) -> int:
    wanted = ast.dump(value)
    for brace in re.finditer(rb"(?<!\{)(?:\{\{)*\{(?!\{)", edits.source[cursor:end]):
        start = cursor + brace.end()
        for stop in re.finditer(rb"[}!:=]", edits.source[start:end]):
            text = "(" + edits.original(start, start + stop.start()) + ")"
            try:
                parsed = ast.parse(text, mode="eval").body
            except SyntaxError:
                continue
            if ast.dump(parsed) == wanted:
                inner = Edits(text)
                for old, new in zip(ast.walk(value), ast.walk(parsed)):
                    if isinstance(old, ast.expr | ast.keyword):
                        first, last = (start - 1 + offset for offset in inner.span(new))
                        old.lineno, old.col_offset = edits.place(first)
                        old.end_lineno, old.end_col_offset = edits.place(last)
                return start + stop.start()
            if stop[0] == b"}":
                break
    return cursor


def keep_shown_text(field: ast.FormattedValue, edits: Edits) -> None:
    """`{x.max()=}` prints its own text, which must stay the original's."""
    start, end = edits.span(field.value)
    equals, new = _SHOWS_ITSELF.match(edits.source, end), edits.text(start, end)
    if equals and without_placeholders(new) != edits.original(start, end):
        brace = edits.source.rindex(b"{", 0, start)
        shown = edits.original(brace + 1, equals.end()).replace("{", "{{").replace("}", "}}")
        conversion = "!r" if edits.source[equals.end() : equals.end() + 1] == b"}" else ""
        edits.replace(brace, equals.end(), f"{shown}{{{new}{conversion}")
