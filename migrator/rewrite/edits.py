"""Splice new text into a file by byte range, so that everything else stays as it is."""

from __future__ import annotations

import ast
import bisect
import functools
import itertools
import keyword
import re
from collections.abc import Iterator
from typing import Any

Span = tuple[int, int]

_WORD_END = re.compile(r"\w$")


class Edits:
    """A file with replacements. Inner ranges are replaced first, and an outer one takes their text along."""

    def __init__(self, text: str) -> None:
        self.source = text.encode()
        lines = self.source.splitlines(keepends=True)
        self.line_starts = [0, *itertools.accumulate(map(len, lines))]
        first_end = re.search(r"\r\n|\r|\n", text)
        self.newline = first_end[0] if first_end else "\n"
        self._edits: list[tuple[int, int, str]] = []

    def span(self, node: Any) -> Span:
        starts = self.line_starts
        return starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset

    def place(self, offset: int) -> tuple[int, int]:
        """The line, counted from 1, and the byte column, from 0, as `ast` gives them."""
        line = bisect.bisect_right(self.line_starts, offset, hi=len(self.line_starts) - 1)
        return line, offset - self.line_starts[line - 1]

    def column(self, line: int, byte_column: int) -> int:
        """The column in characters, counted from 1."""
        start = self.line_starts[line - 1]
        return len(self.source[start : start + byte_column].decode(errors="ignore")) + 1

    def line_of(self, node: Any) -> bytes:
        return self.source[self.line_starts[node.lineno - 1] : self.line_starts[node.end_lineno]]

    def original(self, start: int, end: int) -> str:
        return self.source[start:end].decode()

    def text(self, start: int, end: int) -> str:
        first, last = self._within(start, end)
        if first == last:
            return self.source[start:end].decode()
        parts = []
        for edit_start, edit_end, new in self._edits[first:last]:
            parts += [self.original(start, edit_start), new]
            start = edit_end
        return "".join(parts) + self.original(start, end)

    def text_of(self, node: ast.AST) -> str:
        return self.text(*self.span(node))

    def replace(self, start: int, end: int, new: str) -> None:
        if (
            start
            and self.source[start : start + 1] in b"([{'\"-"
            and _WORD_END.match(chr(self.source[start - 1]))
        ):
            new = " " + new if _WORD_END.match(new.lstrip("\0")[:1]) else new  # `return(x).max()`
        first, last = self._within(start, end)
        self._edits[first:last] = [(start, end, new)]

    def insert_line(self, line: int, text: str) -> None:
        """Add a line above another. This is done last, after the replacements."""
        start = self.line_starts[line - 1]
        unended = start == len(self.source) and start and not self.source.endswith((b"\n", b"\r"))
        bisect.insort(self._edits, (start, start, self.newline + text if unended else text + self.newline))

    def result(self) -> str:
        return self.text(0, len(self.source))

    def edited_parts(self, tree: ast.Module) -> str:
        """The result, with `pass` for each statement whose syntax no edit changes. It is quicker to parse."""
        changed = [
            (start, end)
            for start, end, new in self._edits
            if not (_is_dotted_name(new) and _is_dotted_name(self.original(start, end)))
        ]
        parts, done = [], 0
        for start, end in self._untouched(tree.body, changed):
            parts += [self.text(done, start), "pass"]
            done = end
        return "".join(parts) + self.text(done, len(self.source))

    def _untouched(self, block: list[Any], changed: list[Span]) -> Iterator[Span]:
        """The statements that none of these ranges overlaps, or borders on."""
        for node in block:
            start, end = self.span(node)
            if getattr(node, "decorator_list", None):
                start = self.source.rindex(b"@", 0, self.span(node.decorator_list[0])[0])
            after = bisect.bisect_left(changed, (end + 1,))
            if after > 0 and changed[after - 1][1] >= start:
                yield from self._untouched(getattr(node, "body", []), changed)
            elif getattr(node, "module", None) != "__future__":  # which must stay first
                yield start, end

    def _within(self, start: int, end: int) -> tuple[int, int]:
        first = last = bisect.bisect_left(self._edits, (start,))
        while last < len(self._edits) and self._edits[last][1] <= end:
            last += 1
        return first, last


@functools.lru_cache(1024)
def _is_dotted_name(text: str) -> bool:
    """One of these can stand wherever another does."""
    return "." in text and all(
        part.isidentifier() and not keyword.iskeyword(part) for part in text.split(".")
    )
