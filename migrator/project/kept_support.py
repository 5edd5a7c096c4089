"""What a re-run keeps of the earlier support module, though the source no longer needs it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from migrator.project.entries import Entry, entry_at
from migrator.project.manifest import Manifest, State
from migrator.project.settings import Settings
from migrator.targets import TARGETS

_CODE = (".py", ".ipynb")


class KeptSupport(NamedTuple):
    classes: frozenset[str] = frozenset()  # saved models may name them
    modules: tuple[tuple[str, str], ...] = ()  # paths and texts; hand-written code may use any part of them


def kept_support(settings: Settings, previous: Manifest | None) -> KeptSupport:
    if previous is None or previous.target != settings.target:
        return KeptSupport()
    if settings.facts and not settings.in_place:  # the patches go, so only what edits name can stay
        return KeptSupport(_names_in_edits(settings.out, previous))
    classes = frozenset(previous.support_classes)
    if settings.in_place or not any(_hand_written_code(settings.out, previous)):
        return KeptSupport(classes)
    state = State(settings.out)
    modules = [
        (path, text.decode())
        for path, record in previous.files.items()
        if TARGETS[settings.target].is_support_file(path)
        and not record.source
        and (text := state.fetch(record.output))
    ]
    return KeptSupport(classes, tuple(modules))


def _names_in_edits(out: Path, previous: Manifest) -> frozenset[str]:
    state, names = State(out), set[str]()
    for path, entry in _hand_written_code(out, previous):
        base = state.fetch(previous.files[path].output) if path in previous.files else None
        for line in set(entry.read().splitlines()) - set((base or b"").splitlines()):
            names.update(name.decode() for name in re.findall(rb"compat\.(\w+)", line))
    return frozenset(names)


def _hand_written_code(out: Path, previous: Manifest) -> Iterator[tuple[str, Entry]]:
    """Code that was edited or added. Only migrated folders are searched: others may be huge."""
    written = {path: record for path, record in previous.files.items() if path.endswith(_CODE)}
    for folder in {posixpath.dirname(path) for path in written}:
        for file in (out / folder).glob("*"):
            if file.suffix in _CODE and (entry := entry_at(file)):
                record = written.get(posixpath.join(folder, file.name))
                if record is None or entry.digest not in (record.output, record.writing):
                    yield posixpath.join(folder, file.name), entry
