"""Take the absolute paths out of a verification, since a report is shared beyond this machine."""

from __future__ import annotations

import dataclasses
import os
import re
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from migrator.verify.results import Verification

_Value = TypeVar("_Value")

_PATH = re.compile(r"""(?<![\w./~<*)\]])(?<!:(?=//))/(?:[\w.@+~%-]+/)+[\w.@+~%-]*""")
_QUOTED_PATH = re.compile(r"""(?<=["'])/(?:[^"'\n/]+/)+[^"'\n/]*(?=["'])""")
_INSTALLED = re.compile(r".*/((?:site|dist)-packages/.*)|.*/lib/(python[\d.]+/.*)")
_SCRATCH_COPY = re.compile(r".*/migrate-verify-[^/]+/\w+/(?:trials|[^/]+/tree)/[^/]+/(.+)")


def portable_path(path: str) -> str:
    """A path near the working directory becomes relative. Of any other, only the end is kept."""
    if found := _INSTALLED.fullmatch(path) or _SCRATCH_COPY.fullmatch(path):
        return found[found.lastindex or 0]
    here = os.getcwd()
    is_near = os.path.commonpath([here, path]).count(os.sep) > 1 or path.startswith(here + os.sep)
    relative = os.path.relpath(path, here)
    if path == here or (is_near and not relative.startswith("../../")):
        return relative
    return "/".join(["...", *path.rstrip("/").split("/")[-1:]])


def portable(verification: Verification) -> Verification:
    """A copy with portable paths in all its text."""
    sides = verification.source, verification.port
    return _portable(verification, tuple(path for side in sides for path in (side.root, side.python)))


def _portable(value: _Value, roots: tuple[str, ...]) -> _Value:
    """The `roots` are recognised even if they hold spaces."""
    changed: Any = value
    if isinstance(value, str):
        for root in sorted(filter(os.path.isabs, roots), key=len, reverse=True):
            pattern = rf"(?<![\w./]){re.escape(root)}(?![\w.-])"
            changed = re.sub(pattern, lambda found: portable_path(found[0]), changed)
        for pattern_of_paths in (_QUOTED_PATH, _PATH):
            changed = pattern_of_paths.sub(lambda found: portable_path(found[0]), changed)
    elif isinstance(value, list):
        changed = [_portable(item, roots) for item in value]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        changed = dataclasses.replace(
            value, **{name: _portable(item, roots) for name, item in vars(value).items()}
        )
    return changed
