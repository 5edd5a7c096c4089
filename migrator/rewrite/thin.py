"""The thin helpers of `support/native/` that a port gets."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Set

from migrator.rewrite.definitions import SUPPORT_FOLDER, Definition, read_file


@functools.cache
def thin_definitions(target: str) -> dict[str, Definition]:
    """In an order in which they load."""
    folder = SUPPORT_FOLDER / "native"
    paths = [*sorted(folder.glob("*.py")), *sorted((folder / target).glob("*.py"))]
    return {found.name: found for path in paths for found in read_file(path).definitions}


def link_thin(target: str, wanted: Iterable[str], general: Set[str]) -> list[Definition]:
    """These helpers and all that they use, but for those that the port has a general definition of."""
    known, reached, pending = thin_definitions(target), set(), list(wanted)
    while pending:
        name = pending.pop()
        if name in known and name not in reached and name not in general:
            reached.add(name)
            pending += known[name].needs
    return [definition for name, definition in known.items() if name in reached]
