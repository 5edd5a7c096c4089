"""What only git knows: which files are tracked, ignored or not committed, and their earlier versions."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path


def _output(folder: Path, *arguments: str) -> bytes | None:
    # A repository's configuration can name a monitor program, and converting runs none of the user's code.
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None


def _listing(folder: Path, *arguments: str) -> list[str] | None:
    output = _output(folder, *arguments)
    return None if output is None else [os.fsdecode(item) for item in output.split(b"\0") if item]


def ignored_paths(folder: Path) -> list[str] | None:
    """List what git ignores, relative to `folder`. A folder ends with a slash.

    None outside a work tree, and in a folder that is ignored itself: whoever names that means its files.
    """
    if (
        not (folder / ".git").exists()
        and _output(folder, "check-ignore", "-q", "--no-index", ".") is not None
    ):
        return None
    listed = _listing(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return None if listed is None else [path for path in listed if path != "./"]


def versions(folder: Path, path: str) -> Iterator[bytes]:
    """The committed contents of a file, the newest first."""
    for commit in (
        _listing(folder, "log", "-z", "--no-show-signature", "--format=%H", "-100", "--", path) or ()
    ):
        if (content := _output(folder, "cat-file", "blob", f"{commit}:./{path}")) is not None:
            yield content


def tracked_files(folder: Path) -> list[str]:
    """List the tracked files, relative to `folder`. There are none outside a work tree."""
    return _listing(folder, "ls-files", "-z", "--recurse-submodules") or []


def uncommitted_files(folder: Path) -> list[str] | None:
    """The changed and untracked files below `folder`, relative to it. None outside a work tree."""
    prefix = _listing(folder, "rev-parse", "--show-prefix")
    status = _listing(folder, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", ".")
    if prefix is None or status is None:
        return None
    return [line[3:].removeprefix(prefix[0].removesuffix("\n")) for line in status]
