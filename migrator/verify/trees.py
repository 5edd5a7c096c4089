"""Read a tree's code, and make the scratch copies in which it runs."""

from __future__ import annotations

import ast
import os
import re
import shutil
import tokenize
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from migrator.model import MigrateError
from migrator.project.manifest import STATE_FOLDER
from migrator.verify.worker.tree import is_support

MOST_BYTES = 10 * 2**30
_MOST_TRIAL_BYTES = 200 * 2**20
_LARGE_FILE = 16 * 2**20
_CONFIGURATION = (".py", ".sh", ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".gin", ".env")
_LARGEST_CONFIGURATION = 2**18
_NEIGHBOUR = re.compile(r"""\.\.(?:(?<![\w./]..)|(?<=\./..)(?<![\w./]....))(?:/|["'], *["'])(\w[\w.-]*)""")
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
        self._folders: list[Path] = []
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
            self._folders.append(Path(folder))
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
        """The text of the user's Python files, by path. Support code is left out."""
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

    @cached_property
    def configuration(self) -> str:
        """The text of all small files in which a path may be written."""
        return "\n".join(map(configuration_text, self.files.values()))

    def neighbours(self, command: Sequence[str]) -> list[Path]:
        """What lies beside the tree and is named as `../name` in its files or in the command."""
        names = _NEIGHBOUR.findall("\n".join([self.configuration, *command]))
        paths = (self.root.parent / name for name in dict.fromkeys(names))
        return [path for path in paths if os.path.exists(path) and path != self.root]

    def copy(self, destination: Path, *, whole: bool, may_link: Callable[[Path], bool]) -> None:
        """Make a scratch copy. Unless `whole`, it gets data only up to a limit.

        A large file is linked instead, if `may_link` says that no write can reach it.
        """
        sizes = {path: file.stat().st_size if file.is_file() else 0 for path, file in self.files.items()}
        linked = {path for path in sizes if sizes[path] > _LARGE_FILE and may_link(self.files[path])}
        sizes |= dict.fromkeys(linked, 0)
        if whole and sum(sizes.values()) > MOST_BYTES:
            raise MigrateError(
                f"{self.root} holds more than {MOST_BYTES >> 30} GiB, and a command runs in a copy of it. "
                "Move the data out, and link to its folder."
            )
        destination.mkdir(parents=True)
        budget = _MOST_TRIAL_BYTES
        for path in sorted(self.files, key=sizes.__getitem__):
            file, copied = self.files[path], destination / path
            if not path.endswith(".py"):
                budget -= sizes[path] + 20_000
                if budget < 0 and not whole:
                    continue
            copied.parent.mkdir(parents=True, exist_ok=True)
            if file.is_dir():
                copied.symlink_to(self._relinked(file.resolve(), destination))
            elif path in self.replaced:
                copied.write_bytes(_encoded(self.replaced[path]))
            elif path in linked:
                copied.symlink_to(file.resolve())
            elif os.access(file, os.R_OK):
                shutil.copy2(file, copied)
        for folder in self._folders if whole else ():  # scripts expect an empty `checkpoints/`
            (destination / folder.relative_to(self.root)).mkdir(parents=True, exist_ok=True)

    def _relinked(self, target: Path, destination: Path) -> Path:
        return destination / target.relative_to(self.root) if target.is_relative_to(self.root) else target


def configuration_text(file: Path) -> str:
    """The text of a script or a configuration file; empty for any other."""
    try:
        is_small = file.name.endswith(_CONFIGURATION) and file.stat().st_size <= _LARGEST_CONFIGURATION
        return os.fsdecode(file.read_bytes()) if is_small else ""
    except OSError:
        return ""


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
