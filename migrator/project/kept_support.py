"""What a re-run's support module has to serve besides the source: saved models, and hand-written code."""

from __future__ import annotations

import ast
import contextlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from migrator.project.documents import Document, Refusal
from migrator.project.entries import Entry, entry_at
from migrator.project.manifest import Manifest, Record, State
from migrator.project.settings import Settings
from migrator.project.syntax import parse_or_none
from migrator.targets import TARGETS

_CODE = (".py", ".ipynb")

Texts = tuple[tuple[str, str], ...]  # with their paths


class KeptSupport(NamedTuple):
    classes: frozenset[str] = frozenset()  # saved models may name them
    modules: Texts = ()  # hand-written code may use any part of them
    hand_written: Texts = ()  # it may also use what they lack


def kept_support(settings: Settings, sources: dict[str, Entry], previous: Manifest | None) -> KeptSupport:
    previous = previous if previous and previous.target == settings.target else None
    if settings.in_place:
        return _kept_in_place(settings, sources, previous)
    if previous is None:
        return KeptSupport()
    edited = dict(hand_written_code(settings.out, previous))
    hand_written = _code(settings, edited.items(), previous.files)
    if settings.facts:  # the patches go, so only what edits name can stay
        return KeptSupport(_names_in_edits(settings.out, edited, previous), (), hand_written)
    state = State(settings.out)
    modules = [
        (path, text.decode())
        for path, record in previous.files.items()
        if edited
        and TARGETS[settings.target].is_support_file(path)
        and not record.source
        and (text := state.fetch(record.output))
    ]
    return KeptSupport(frozenset(previous.support_classes), tuple(modules), hand_written)


def _kept_in_place(settings: Settings, sources: dict[str, Entry], previous: Manifest | None) -> KeptSupport:
    """A clone has no manifest, so there every migrated file may have been edited."""
    target, records = TARGETS[settings.target], previous.files if previous else {}
    code = {path: entry for path, entry in sources.items() if path.endswith(_CODE) and not entry.is_link}
    modules = tuple(
        (path, entry.read().decode(errors="replace"))
        for path, entry in code.items()
        if target.is_support_file(path)
    )
    edited = (
        (path, entry)
        for path, entry in code.items()
        if modules and _is_edited(entry, records.get(path)) and target.support_module.encode() in entry.read()
    )
    hand_written = _code(settings, edited, records)
    classes = frozenset(previous.support_classes if previous else ())
    return KeptSupport(classes, modules if hand_written else (), hand_written)


def _code(settings: Settings, files: Iterable[tuple[str, Entry]], records: dict[str, Record]) -> Texts:
    """The Python in these files, but for the support code and for those that were only formatted."""
    found, state = [], State(settings.out)
    for path, entry in files:
        base = state.fetch(records[path].output) if path in records and path.endswith(".py") else None
        is_formatted = base is not None and _syntax(base) == _syntax(entry.read())
        if not (is_formatted or TARGETS[settings.target].is_support_file(path)):
            with contextlib.suppress(Refusal):
                found.append((path, Document(path, entry).code))
    return tuple(sorted(found))


def _syntax(text: bytes) -> str | None:
    tree = parse_or_none(text)
    return ast.dump(tree) if tree else None


def _is_edited(entry: Entry, record: Record | None) -> bool:
    return record is None or entry.digest not in (record.output, record.next_output)


def _names_in_edits(out: Path, edited: dict[str, Entry], previous: Manifest) -> frozenset[str]:
    state, names = State(out), set[str]()
    for path, entry in edited.items():
        base = state.fetch(previous.files[path].output) if path in previous.files else None
        for line in set(entry.read().splitlines()) - set((base or b"").splitlines()):
            names.update(name.decode() for name in re.findall(rb"compat\.(\w+)", line))
    return frozenset(names)


def hand_written_code(out: Path, previous: Manifest) -> Iterator[tuple[str, Entry]]:
    """Code that was edited or added. Data folders may be huge, so the search ends where there is no code."""
    folders = {posixpath.dirname(path) for path in previous.files if path.endswith(_CODE)}
    for top in folders | {""}:
        for folder, inner, names in os.walk(out / top):
            code = [Path(folder, name) for name in names if name.endswith(_CODE)]
            place = Path(folder).relative_to(out)
            inner[:] = [
                name
                for name in inner
                if (code or not place.parts) and name[0] != "." and (place / name).as_posix() not in folders
            ]
            for file in code:
                path = file.relative_to(out).as_posix()
                if (entry := entry_at(file)) and _is_edited(entry, previous.files.get(path)):
                    yield path, entry
