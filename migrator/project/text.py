"""Lines and positions in text, counted as Python counts them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from migrator.rewrite.marks import split_lines

_LINE_END = re.compile(r"\r\n?|\n")


def position(text: str, offset: int) -> tuple[int, int]:
    """The line and column of `offset`, from 1."""
    lines = _LINE_END.split(text[:offset])
    return len(lines), len(lines[-1]) + 1


def skipped_lines(text: str) -> set[int]:
    return {position(text, found.start())[0] for found in re.finditer(r"# *migrate: *skip\b", text)}


def splice(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace ranges of `text` that do not overlap."""
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def with_line_feeds(text: str) -> str:
    return _LINE_END.sub("\n", text)


def restore_line_ends(original: str, edited: str) -> str:
    """Undo `with_line_feeds` after an edit. Kept lines get their own ends back, and new ones the first."""
    if "\r" not in original:
        return edited
    old, new = split_lines(original), split_lines(edited)
    first_end = _LINE_END.findall(old[0])[0]
    matcher = difflib.SequenceMatcher(None, [with_line_feeds(line) for line in old], new)
    return "".join(
        "".join(old[start:end]) if tag == "equal" else "".join(new[low:high]).replace("\n", first_end)
        for tag, start, end, low, high in matcher.get_opcodes()
    )
