"""Run a function over files: in parallel when that pays, and not at all when its result is cached."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from migrator.cache import Cache

_FEWEST_FILES_FOR_A_POOL = 24
_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000

_work: tuple[Callable[[Any, Any], Any], Any]


def map_files(
    function: Callable[[Any, Any], Any],
    items: Sequence[tuple[Any, ...]],
    shared: Any,
    jobs: int,
    cache: Cache,
) -> Iterator[Any]:
    """Yield `function(item, shared)` for each item, in order."""
    keys = [cache.key(*item) for item in items]
    known = [cache.read(key) for key in keys]
    missing = [item for item, result in zip(items, known) if result is None]
    with _runner(function, shared, jobs if len(missing) >= _FEWEST_FILES_FOR_A_POOL else 1) as run:
        fresh = run(missing)
        for key, result in zip(keys, known):
            if result is None:
                cache.write(key, result := next(fresh))
            yield result


@contextlib.contextmanager
def _runner(
    function: Callable[[Any, Any], Any], shared: Any, jobs: int
) -> Iterator[Callable[[list[Any]], Iterator[Any]]]:
    if jobs == 1:
        yield lambda items: (function(item, shared) for item in items)
        return
    import multiprocessing  # slow to import, and a re-run has no use for it
    from concurrent.futures import ProcessPoolExecutor

    method = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(jobs, method, _start, (function, shared, sys.getrecursionlimit())) as pool:
        yield lambda items: pool.map(_call, items, chunksize=4)


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Make garbage collection rare. Syntax trees are many small objects in no cycle, so it finds nothing."""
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
