"""Carry hand edits of the support code into newly generated support code.

The new code may be laid out in other files. So where a merge by lines fails, each edited definition follows
its name to the file that now holds it.
"""

from __future__ import annotations

import ast
import difflib
import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from migrator import codes
from migrator.analysis.summary import first_line
from migrator.model import Finding
from migrator.project.entries import Entry, entry_at, write_atomically
from migrator.project.merging import CONFLICT_SUFFIX, merge
from migrator.project.syntax import parse_or_none

_GENERATED_RECORD = b"# Needed by migrated files"


@dataclass(frozen=True)
class EditedFile:
    path: str
    base: bytes | None  # as it was generated; None if that is not known
    text: bytes


@dataclass
class Carried:
    files: dict[str, bytes]  # the new support code, with the edits
    unplaced: list[EditedFile] = field(default_factory=list)  # these hold edits that found no place


def carry_edits(edited: list[EditedFile], generated: dict[str, bytes]) -> Carried:
    result = Carried(dict(generated))
    for file in edited:
        if file.base is not None and file.path in generated:
            merged = merge(file.path, file.base, file.text, result.files[file.path])
            if not merged.conflict_line:
                result.files[file.path] = merged.data
                continue
        if not _carry_definitions(file, result.files):
            result.unplaced.append(file)
    return result


def save_unplaced(root: Path, carried: Carried, earlier: list[str]) -> list[str]:
    """Keep each such file beside the new code. Returns all saved files that are still there."""
    saved = [name for name in earlier if os.path.lexists(root / name)]
    for file in carried.unplaced:
        names = (
            f"{file.path}{f'.{number}' if number else ''}{CONFLICT_SUFFIX}" for number in itertools.count()
        )
        name = next(n for n in names if not (found := entry_at(root / n)) or found.read() == file.text)
        write_atomically(root / name, Entry(file.text), durable=True)
        saved += [name] * (name not in saved)
    return saved


def unplaced_finding(saved: str) -> Finding:
    message = "some of your edits have no place in the new support code; this is the file as you left it"
    return Finding(saved, 1, 1, codes.CONFLICT, message, "make them again there, then delete this file")


@dataclass(frozen=True)
class _Block:
    """A top-level statement, or a comment between two."""

    text: bytes
    node: ast.stmt | None = None

    @property
    def meaning(self) -> tuple[str, list[bytes]]:
        """The syntax tree and the comments, which formatting does not change."""
        return ast.dump(self.node) if self.node else "", re.findall(rb"#\s*(.*\S)", self.text)

    @property
    def names(self) -> list[str]:
        """The names that the statement binds."""
        match self.node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                return [name]
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                return [name]
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
        return []

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def reads(self) -> set[str]:
        return {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name)} if self.node else set()


_Blocks = dict[tuple[str, int], _Block]  # by the name or the meaning, and how many like it came before


def _blocks(data: bytes) -> _Blocks | None:
    data = data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")
    tree = parse_or_none(data)
    if tree is None:
        return None
    lines, done = (data + b"\n").splitlines(keepends=True), 0
    found = []
    for node in [*tree.body, None]:
        start = first_line(node) - 1 if node else len(lines)
        found += [
            _Block(line) for line in lines[done:start] if line.strip() and _GENERATED_RECORD not in line
        ]
        if node and start >= done:  # Statements that share a line are one block.
            done = node.end_lineno or node.lineno
            found.append(_Block(b"".join(lines[start:done]), node))
    blocks: _Blocks = {}
    seen: Counter[str] = Counter()
    for block in found:
        key = block.names[0] if block.names and not block.is_import else repr(block.meaning)
        blocks[key, seen[key]] = block
        seen[key] += 1
    return blocks


def _carry_definitions(file: EditedFile, files: dict[str, bytes]) -> bool:
    """Change `files`, and say whether every edit found its place."""
    if not (file.base and files):
        return False
    public = _with_public_names(file.base, files.values())
    base, edited = _blocks(public(file.base)), _blocks(public(file.text))
    if base is None or edited is None:
        return False
    carrier = _Carrier(file.path, base, edited, files)
    placed = [
        carrier.change(key, block, edited.get(key))
        for key, block in base.items()
        if key not in edited or edited[key].meaning != block.meaning
    ]
    placed += [carrier.add(block) for key, block in edited.items() if key not in base]
    return all(placed)


def _with_public_names(base: bytes, generated: Iterable[bytes]) -> Callable[[bytes], bytes]:
    """Give a function that renames `_name` to `name`, for each definition that the new code made public."""
    defined = re.compile(rb"(?m)^(?:def |class )?(\w+)(?=[(:]| =)")
    old, new = set(defined.findall(base)), set(defined.findall(b"\n".join(generated)))
    added = new - old
    renamed = {name: name[1:] for name in old - new if name[:1] == b"_" and name[1:] in added}
    return lambda text: re.sub(rb"(?<![\w.])_\w+", lambda found: renamed.get(found[0], found[0]), text)


def _merged(path: str, base: bytes, mine: bytes, new: bytes) -> bytes | None:
    """Merge one definition. Unlike in a merge of files, an edit may lie right beside a changed line."""
    merged = merge(path, base, mine, new)
    if not merged.conflict_line:
        return merged.data
    old, edited, lines = (text.splitlines(keepends=True) for text in (base, mine, new))
    blocks = difflib.SequenceMatcher(None, old, lines, autojunk=False).get_matching_blocks()
    moved = {block.a + step: block.b + step for block in blocks for step in range(block.size)}
    changes = difflib.SequenceMatcher(None, old, edited, autojunk=False).get_opcodes()
    for kind, start, end, low, high in reversed(changes):
        if kind == "insert":
            place = moved[start - 1] + 1 if start - 1 in moved else moved.get(start)
        else:
            is_intact = all(
                moved.get(row) == moved.get(start, -end) + row - start for row in range(start, end)
            )
            place = moved[start] if is_intact else None
        if kind != "equal":
            if place is None:
                return None
            lines[place : place + end - start] = edited[low:high]
    return b"".join(lines) if parse_or_none(b"".join(lines)) else None


class _Carrier:
    def __init__(self, path: str, base: _Blocks, edited: _Blocks, files: dict[str, bytes]) -> None:
        self.files = files
        self.parsed: dict[bytes, _Blocks] = {}
        self.bindings = {name: block for block in edited.values() for name in block.names}
        self.own = {name for key, block in edited.items() if key not in base for name in block.names}
        # New definitions go where `compat.name` finds them: to the same file, or to the package it became.
        package = path.removesuffix(".py") + "/__init__.py"
        fallback = max(files, key=lambda name: (name.endswith("/__init__.py"), len(files[name])))
        self.home = next((name for name in (path, package) if name in files), fallback)

    def _in(self, path: str) -> _Blocks:
        data = self.files[path]
        if data not in self.parsed:
            self.parsed[data] = _blocks(data) or {}
        return self.parsed[data]

    def change(self, key: tuple[str, int], old: _Block, mine: _Block | None) -> bool:
        path = next((path for path in (self.home, *self.files) if key in self._in(path)), None)
        if path is None:
            return mine is None
        new = self._in(path)[key]
        text = _merged(path, old.text, mine.text, new.text) if mine else b""
        reads = {name for block in (_blocks(text or b"") or {}).values() for name in block.reads}
        if text is None or not self._provide(path, reads - new.reads, before=new):
            return False
        head, found, tail = (b"\n" + self.files[path]).partition(b"\n" + new.text)
        if found:
            self.files[path] = (head + b"\n" + text + tail)[1:]
        return bool(found)

    def add(self, block: _Block) -> bool:
        if any(block.meaning == other.meaning for other in self._in(self.home).values()):
            return True
        if not self._provide(self.home, block.reads - set(block.names)):
            return False
        self.files[self.home] += b"\n\n" * bool(block.node) + block.text
        return True

    def _provide(self, path: str, names: set[str], before: _Block | None = None) -> bool:
        """Give `path` the imports and the user's own definitions that an edit reads."""
        for name in sorted(names & self.bindings.keys()):
            if any(name in block.names for block in self._in(path).values()):
                continue
            block = self.bindings[name]
            if block.is_import or name in self.own:
                self.own.discard(name)  # Definitions may call each other.
                is_complete = self._provide(path, block.reads - {name}, before)
                self.own.update([name] * (not block.is_import))
                if not is_complete:
                    return False
                text = block.text
            elif (source := self._module_with(name, path)) is not None:
                text = f"from .{source} import {name}\n".encode()
            else:
                return False
            anchor = b"\n" + before.text if before else b""
            data = self.files[path]
            self.files[path] = (
                data.replace(anchor, b"\n" + text + anchor, 1) if before else data + b"\n" + text
            )
        return True

    def _module_with(self, name: str, path: str) -> str | None:
        """The module that defines `name`, in the package whose `__init__.py` is `path`."""
        folder = path.removesuffix("__init__.py")
        for other in self.files if folder != path else ():
            if other.startswith(folder) and (name, 0) in self._in(other):
                return other.removeprefix(folder).removesuffix(".py").replace("/", ".")
        return None
