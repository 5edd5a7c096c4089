"""What stands at one path, and how to replace it atomically."""

from __future__ import annotations

import hashlib
import io
import itertools
import os
import posixpath
import shutil
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

TEMPORARY_PREFIX = ".migrate-tmp-"
CODE_SUFFIXES = (".py", ".pyi", ".pyw", ".ipynb")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Entry:
    """A file or a link. A file that is only copied stays on disk, so that data need not fit in memory."""

    content: bytes | Path  # of a link: the text that it holds
    mode: int = 0o644
    is_link: bool = False

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def read(self, limit: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(limit)

    @cached_property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @cached_property
    def digest(self) -> str:
        hasher = hashlib.sha256(b"\0link\0" if self.is_link else b"")
        with self.open() as stream:
            while block := stream.read(1 << 20):
                hasher.update(block)
        return hasher.hexdigest()


def link_to(destination: str) -> Entry:
    return Entry(os.fsencode(destination), 0o777, is_link=True)


def entry_at(path: Path) -> Entry | None:
    """The file or link at `path`. Folders, pipes and devices give None."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return link_to(os.readlink(path))
    return Entry(path, stat.S_IMODE(mode)) if stat.S_ISREG(mode) else None


def obstacle(root: Path, path: str) -> str | None:
    """The link or file that stands where `path` needs a folder. A write through a link would leave `root`."""
    parents = itertools.accumulate(path.split("/")[:-1], posixpath.join)
    found = (
        parent for parent in parents if os.path.lexists(place := f"{root}/{parent}") and not _is_folder(place)
    )
    return next(found, None)


def _is_folder(path: str) -> bool:
    return stat.S_ISDIR(os.lstat(path).st_mode)


def write_atomically(path: Path, entry: Entry, *, durable: bool = False) -> None:
    """Replace a file so that a crash leaves it old or new. `durable` covers a loss of power too, slowly."""
    temporary = path.with_name(TEMPORARY_PREFIX + os.urandom(6).hex())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.is_link:
            os.symlink(os.fsdecode(entry.read()), temporary)
        else:
            with entry.open() as content, temporary.open("xb") as stream:
                temporary.chmod(entry.mode)
                shutil.copyfileobj(content, stream)
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
        os.replace(temporary, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()


def remove_temporaries(folder: Path) -> None:
    """Clear what a killed run left in `folder`."""
    for path in folder.glob(TEMPORARY_PREFIX + "*"):
        path.unlink()
