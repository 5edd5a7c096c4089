"""Merge a new output with the user's edits to the last one."""

from __future__ import annotations

from dataclasses import dataclass

from merge3 import Merge3

from migrator.project.syntax import parse_or_none

CONFLICT_SUFFIX = ".migrate-conflict"
_START, _MIDDLE, _END = b"<<<<<<< your edit", b"=======", b">>>>>>> new migration"


@dataclass(frozen=True)
class Merge:
    data: bytes  # with conflict markers, if there is a conflict
    conflict_line: int | None = None  # of the first conflict, in the user's file


def merge(path: str, base: bytes, edited: bytes, new: bytes) -> Merge:
    line_end = b"\r\n" if b"\r\n" in edited else b"\n"
    if line_end == b"\r\n" and b"\r\n" not in base + new:  # An editor or a checkout changed every line end.
        base, new = base.replace(b"\n", line_end), new.replace(b"\n", line_end)
    ours, theirs = edited.splitlines(keepends=True), new.splitlines(keepends=True)
    merged: list[bytes] = []
    conflict_line = None
    for kind, *groups in Merge3(base.splitlines(keepends=True), ours, theirs).merge_groups():
        if kind != "conflict":
            merged += groups[0]
            continue
        conflict_line = conflict_line or len(merged) + 1
        merged.append(_marked(b"".join(groups[1]), b"".join(groups[2]), line_end))
    data = b"".join(merged)
    is_broken = not conflict_line and path.endswith(".py") and not parse_or_none(data)
    if is_broken and parse_or_none(edited) and parse_or_none(new):
        return Merge(_marked(edited, new, line_end), 1)
    return Merge(data, conflict_line)


def _marked(ours: bytes, theirs: bytes, line_end: bytes) -> bytes:
    parts = [_START, ours, _MIDDLE, theirs, _END]
    return b"".join(part if part.endswith(b"\n") else part + line_end for part in parts if part)


def first_conflict(data: bytes) -> str:
    """The first marked region of a conflict file."""
    start = data.find(_START)
    return "" if start < 0 else data[start : data.find(_END, start) + len(_END)].decode(errors="replace")
