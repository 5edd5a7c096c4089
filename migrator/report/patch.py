"""The migration as a patch that `git apply` takes.

The headers are the plain ones: git reads those relative to the current folder, and its own relative to
the top of the work tree, so that in a subfolder it would skip every file.
"""

from __future__ import annotations

import difflib
import io
import os
from collections.abc import Container, Iterator

from migrator.project.planning import Plan

_NO_FINAL_NEWLINE = b"\n\\ No newline at end of file\n"


def patch_lines(plan: Plan, *, without: Container[str] = ()) -> Iterator[bytes]:
    for path in (path for path in plan.migration.changed if path not in without):
        old, new = plan.sources.get(path), plan.entries[path]
        old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
        if old and old.is_link:
            continue  # It was only made relative for a copy, and is right where it stands.
        if old is None and (new.is_link or not new.size):  # Plain headers cannot express these.
            yield b"diff --git %s %s\n" % (old_name, new_name)
            yield b"new file mode %s\n" % (b"120000" if new.is_link else b"100644")
        before, after = io.BytesIO(old.read() if old else b"").readlines(), io.BytesIO(new.read()).readlines()
        for line in difflib.diff_bytes(
            difflib.unified_diff, before, after, old_name if old else b"/dev/null", new_name
        ):
            yield line if line.endswith(b"\n") else line + _NO_FINAL_NEWLINE


def _quoted(name: str) -> bytes:
    raw = os.fsencode(name)
    is_plain = [32 < byte < 127 and byte not in b'"\\' for byte in raw]
    if all(is_plain):
        return raw
    return b'"%s"' % b"".join(
        bytes([byte]) if plain or byte == 32 else b"\\%03o" % byte for byte, plain in zip(raw, is_plain)
    )
