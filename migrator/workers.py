"""Run a function over files: in parallel when that pays, and not at all when its result is cached."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import itertools
import multiprocessing
import os
import pickle
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from migrator.model import Options
from migrator.rewrite.table import rule_paths

_FEWEST_FILES_FOR_A_POOL = 24
_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000
_ONLY_WORDS = bytes(
    byte if chr(byte).isalnum() or byte > 127 or byte == ord("_") else 32 for byte in range(256)
)

_work: tuple[Callable[[Any, Any], Any], Any]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()


class Cache:
    """Results of the last run with the same options. It is only a shortcut: any fault in it is a miss."""

    def __init__(self, options: Options) -> None:
        self.used: dict[str, Any] = {}
        self.stored: dict[str, Any] = {}
        self.path = options.cache and options.cache / f"engine-{options.target}.pickle"
        self.context = ""
        if self.path:
            own_files = [*Path(__file__).parent.rglob("*.py"), *rule_paths(), *options.rule_files]
            stamps = sorted((str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in own_files)
            self.context = _digest([sys.version, stamps, replace(options, jobs=1, keep_support=frozenset())])
            with contextlib.suppress(Exception):
                self.stored = pickle.loads(self.path.read_bytes())

    def depend_on(self, summaries: dict[str, Any], sources: dict[str, str]) -> None:
        """From here on, results also depend on what the files show each other.

        A name that no other file spells cannot matter to one, so adding it keeps the others' results.
        """
        if not self.path:
            return
        words = (
            set(text.encode(errors="replace").translate(_ONLY_WORDS).split()) for text in sources.values()
        )
        files_with = Counter(itertools.chain.from_iterable(words))

        def without_private_names(summary: Any) -> Any:
            is_shown = (
                name for name in summary.exports if files_with[name.encode()] != 1 or not name.isascii()
            )
            return replace(summary, exports={name: summary.exports[name] for name in is_shown})

        summaries = {path: without_private_names(summary) for path, summary in summaries.items()}
        shown = [
            (path, [sorted(map(repr, v)) if isinstance(v, set) else v for v in vars(summary).values()])
            for path, summary in sorted(summaries.items())
        ]
        self.context = _digest([self.context, shown])

    def key(self, value: object) -> str:
        return _digest((self.context, value)) if self.path else ""

    def get(self, value: object, compute: Callable[[], Any]) -> Any:
        key = self.key(value)
        self.used[key] = self.stored[key] if key in self.stored else compute()
        return self.used[key]

    def save(self) -> None:
        if self.path and self.used.keys() != self.stored.keys():
            with contextlib.suppress(OSError):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self.path.parent, delete=False) as file:
                    pickle.dump(self.used, file)
                os.replace(file.name, self.path)


def map_files(
    function: Callable[[Any, Any], Any], items: list[Any], shared: Any, jobs: int, cache: Cache
) -> Iterator[Any]:
    """Yield `function(item, shared)` for each item, in order."""
    keys = [cache.key(item) for item in items]
    missing = [item for item, key in zip(items, keys) if key not in cache.stored]
    with _runner(function, shared, jobs if len(missing) >= _FEWEST_FILES_FOR_A_POOL else 1) as run:
        fresh = run(missing)
        for key in keys:
            cache.used[key] = cache.stored[key] if key in cache.stored else next(fresh)
            yield cache.used[key]


@contextlib.contextmanager
def _runner(
    function: Callable[[Any, Any], Any], shared: Any, jobs: int
) -> Iterator[Callable[[list[Any]], Iterator[Any]]]:
    if jobs == 1:
        yield lambda items: (function(item, shared) for item in items)
        return
    method = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(jobs, method, _start, (function, shared, sys.getrecursionlimit())) as pool:
        yield lambda items: pool.map(_call, items, chunksize=4)


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Syntax trees are many small objects in no cycle, so looking for garbage among them is wasted."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _start(function: Callable[[Any, Any], Any], shared: Any, recursion_limit: int) -> None:
    global _work
    _work = function, shared
    sys.setrecursionlimit(recursion_limit)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def _call(item: Any) -> Any:
    function, shared = _work
    return function(item, shared)
