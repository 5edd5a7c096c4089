"""Keep what searches for inputs gave, so that another target or a re-run pays only for the comparison.

Only inputs are kept, never a result or a verdict, and the port has no part in them.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from functools import cached_property
from pathlib import Path

from migrator.environments import cache_folder
from migrator.model import MigrateError
from migrator.project.entries import Entry, digest_of, write_atomically
from migrator.verify.sides import Side
from migrator.verify.worker.values import Built, Found, Ref, describe, dumps, loads

FORMAT = 1
REUSE = ("exact", "found", "nothing")

_MOST_BYTES = 2 * 2**30
_MOST_TREES = 500
_MOST_SEARCHES = 4  # of one subject
_LARGE_FILE = 2**20  # such data is known by its size and date

Search = tuple[Found, bool]  # and whether only the modernised original runs


class InputCache:
    def __init__(self, original: Side) -> None:
        self.original, self.reuse = original, original.settings.reuse
        if self.reuse not in REUSE:
            raise MigrateError(f"`{self.reuse}` is no value for reuse. Use one of: {', '.join(REUSE)}.")

    @cached_property
    def _folder(self) -> Path:
        side = self.original
        whole = hashlib.sha256(
            repr((FORMAT, side.name, side.python, side.device, side.settings.seed)).encode()
        )
        for path, file in side.tree.files.items():
            with contextlib.suppress(OSError):
                status = file.stat()
                is_read = file.is_file() and (path.endswith(".py") or status.st_size < _LARGE_FILE)
                content = digest_of(file.read_bytes()) if is_read else (status.st_size, status.st_mtime_ns)
                whole.update(repr((path, content)).encode())
        folder = cache_folder() / "inputs" / whole.hexdigest()[:32]
        with contextlib.suppress(OSError):  # The cache is only a shortcut.
            folder.mkdir(parents=True, exist_ok=True)
            os.utime(folder)
            _drop_oldest(folder.parent)
        return folder

    @cached_property
    def _searcher(self) -> str:
        """A digest of what decides a search besides the tree: this code, the packages and the limits."""
        here, settings = Path(__file__).parents[1], self.original.settings
        code = [here / "subjects.py", *sorted([*here.glob("finding/**/*.py"), *here.glob("worker/**/*.py")])]
        packages = self.original.worker(0).ask("installed")
        limits = float(settings.budget), float(settings.memory)
        return digest_of(repr(([digest_of(file.read_bytes()) for file in code], packages, limits)).encode())

    def prepare(self) -> None:
        """Compute the cache's keys now, while no lane is using the worker that they ask."""
        _ = self._folder, self._searcher

    def key(self, modules: list[Built], seen: bool) -> str:
        """The cache key of a search.

        It covers what earlier searches found, since this one starts from that.
        """
        known = [(module.maker.path, describe(module)) for module in modules]
        return digest_of(repr((self._searcher, known, seen)).encode())

    def get(self, ref: Ref, key: str) -> Search | None:
        searches = {} if self.reuse == "nothing" else self._read(ref)
        if key in searches or self.reuse != "found":
            return searches.get(key)
        return next((search for search in reversed(searches.values()) if search[0].cases), None)

    def put(self, ref: Ref, key: str, search: Search) -> None:
        searches = [*self._read(ref).items(), (key, search)][-_MOST_SEARCHES:]
        with contextlib.suppress(OSError, MigrateError):
            write_atomically(self._file(ref), Entry(dumps(dict(searches))))

    def _file(self, ref: Ref) -> Path:
        return self._folder / digest_of(ascii(ref).encode())[:32]

    def _read(self, ref: Ref) -> dict[str, Search]:
        try:
            return dict(loads(self._file(ref).read_bytes()))
        except Exception:  # A damaged pickle may raise anything.
            return {}


def _drop_oldest(parent: Path) -> None:
    total = 0
    for number, folder in enumerate(sorted(parent.iterdir(), key=os.path.getmtime, reverse=True)):
        total += sum(file.stat().st_size for file in folder.iterdir())
        if number and (total > _MOST_BYTES or number >= _MOST_TREES):
            shutil.rmtree(folder)
