"""The two things that only git knows: what is tracked, and what is not committed."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path


def _listing(folder: Path, *arguments: str) -> list[str] | None:
    # A repository's configuration can name a monitor program, and converting runs none of the user's code.
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments]
    try:
        run = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
    return [os.fsdecode(item) for item in run.stdout.split(b"\0") if item]


def tracked_files(folder: Path) -> list[str]:
    """Relative to `folder`. Empty outside a work tree."""
    return _listing(folder, "ls-files", "-z", "--recurse-submodules") or []


def uncommitted_files(folder: Path) -> list[str] | None:
    """The changed and untracked files below `folder`, relative to it. None outside a work tree."""
    prefix = _listing(folder, "rev-parse", "--show-prefix")
    status = _listing(folder, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", ".")
    if prefix is None or status is None:
        return None
    return [line[3:].removeprefix(prefix[0].removesuffix("\n")) for line in status]
