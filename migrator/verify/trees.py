"""Read a tree's code, and make the scratch copies in which it runs."""

from __future__ import annotations

import ast
import os
import shutil
import tokenize
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from migrator.model import MigrateError
from migrator.project.manifest import STATE_FOLDER
from migrator.verify.worker.tree import is_support

MOST_BYTES = 10 * 2**30
_MOST_TRIAL_BYTES = 200 * 2**20
_NEVER_COPIED = {
    ".git",
    ".hg",
    ".svn",
    STATE_FOLDER,
    "__pycache__",
    "node_modules",
    ".tox",
    ".nox",
    ".mypy_cache",
}


class CodeTree:
    """A folder, or one file with the Python files beside it. Paths are relative, with forward slashes."""

    def __init__(self, given: Path, other: Path) -> None:
        self.given, self._other = given, other
        self.root = given if given.is_dir() else given.parent
        self.files: dict[str, Path] = {path.relative_to(self.root).as_posix(): path for path in self._walk()}
        self.unreadable: dict[str, str] = {}
        self.replaced: dict[str, str] = {}  # text that takes the place of a file in the copies
        self._parsed: dict[str, ast.Module | None] = {}

    def _walk(self) -> Iterator[Path]:
        if not self.given.is_dir():
            yield from dict.fromkeys([*sorted(self.root.glob("*.py")), self.given])
            return
        for folder, folders, names in os.walk(self.root):
            inner = sorted(Path(folder, name) for name in folders)
            yield from (path for path in inner if path.is_symlink())
            folders[:] = [path.name for path in inner if not self._is_foreign(path)]
            paths = (Path(folder, name) for name in sorted(names))
            yield from (path for path in paths if path.is_file())

    def _is_foreign(self, folder: Path) -> bool:
        marks = ("pyvenv.cfg", "conda-meta", STATE_FOLDER)
        return (
            folder.name in _NEVER_COPIED
            or folder == self._other
            or any(os.path.exists(folder / m) for m in marks)
        )

    @cached_property
    def texts(self) -> dict[str, str]:
        """The user's Python files, so not the support module."""
        texts = {}
        for path, file in self.files.items():
            if path.endswith(".py") and not is_support(path) and file.is_file():
                try:
                    with tokenize.open(file) as stream:
                        texts[path] = stream.read()
                except (SyntaxError, UnicodeDecodeError, OSError) as error:
                    self.unreadable[path] = str(error)
        return texts

    def parsed(self, path: str) -> ast.Module | None:
        if path not in self._parsed:
            self._parsed[path] = parse(self.texts.get(path, ""))
        return self._parsed[path]

    def copy(self, destination: Path, *, whole: bool, lend: CodeTree | None = None) -> None:
        """Trial calls get data only up to a limit. `lend` gives the data files that this tree lacks."""
        lent = {path: file for path, file in lend.files.items() if not path.endswith(".py")} if lend else {}
        files = lent | self.files
        sizes = {path: file.stat().st_size if file.is_file() else 0 for path, file in files.items()}
        if whole and sum(sizes.values()) > MOST_BYTES:
            raise MigrateError(
                f"{self.root} holds more than {MOST_BYTES >> 30} GiB, and a command runs in a copy of it. "
                "Move the data out, and link to its folder."
            )
        destination.mkdir(parents=True)
        budget = _MOST_TRIAL_BYTES
        for path in sorted(files, key=sizes.__getitem__):
            if not path.endswith(".py"):
                budget -= sizes[path] + 20_000
                if budget < 0 and not whole:
                    continue
            (destination / path).parent.mkdir(parents=True, exist_ok=True)
            if files[path].is_dir():
                (destination / path).symlink_to(self._relinked(files[path].resolve(), destination))
            elif path in self.replaced:
                (destination / path).write_bytes(_encoded(self.replaced[path]))
            elif os.access(files[path], os.R_OK):
                shutil.copy(files[path], destination / path)
        for folder in self.root.iterdir() if whole and self.given.is_dir() else ():
            if folder.is_dir() and not self._is_foreign(folder):  # scripts expect an empty `checkpoints/`
                (destination / folder.name).mkdir(exist_ok=True)

    def _relinked(self, target: Path, destination: Path) -> Path:
        return destination / target.relative_to(self.root) if target.is_relative_to(self.root) else target


def _encoded(text: str) -> bytes:
    lines = iter(text.encode().splitlines(keepends=True))
    return text.encode(tokenize.detect_encoding(lambda: next(lines, b""))[0])


def parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
