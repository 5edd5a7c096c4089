"""Run functions over files: in parallel when that pays, and not at all when a result is cached."""

from __future__ import annotations

import contextlib
import gc
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from migrator.cache import Cache

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_FEWEST_FILES_FOR_A_POOL = 24
_FILES_IN_A_MESSAGE = 4
_ALLOCATIONS_BETWEEN_COLLECTIONS = 2_000_000
_MOST_KEPT_CHARACTERS = 3_000_000  # in one worker; their syntax trees take about 100 MB

# The state of a worker process.
_shared: Any = None
_kept: dict[str, Any] = {}
_room = 0


class Workers:
    """The processes of one conversion. A file goes back to the one that had it, which may `keep` its tree."""

    def __init__(self, jobs: int, cache: Cache) -> None:
        self.jobs, self.cache = jobs, cache
        self._processes: list[Executor] = []
        self._homes: dict[str, int] = {}  # the index of each file's process
        self._shared: Any = None

    def map(
        self,
        function: Callable[[Any, Any], Any],
        items: Sequence[tuple[Any, ...]],
        shared: Any = None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Iterator[Any]:
        """Yield `function(item, shared)` for each item, in order. An item starts with a path and a text.

        `meanwhile` is called only if this process would otherwise wait for the others.
        """
        keys = [self.cache.key(*item) for item in items]
        known = [self.cache.read(key) for key in keys]
        missing = [item for item, result in zip(items, known) if result is None]
        if missing and (self._processes or (self.jobs > 1 and len(missing) >= _FEWEST_FILES_FOR_A_POOL)):
            self._prepare(len(missing), shared)
            fresh = self._spread(function, missing, meanwhile)
        else:
            fresh = (function(item, shared) for item in missing)
        for key, result in zip(keys, known):
            if result is None:
                self.cache.write(key, result := next(fresh))
            yield result

    def close(self) -> None:
        for process in self._processes:
            process.shutdown(cancel_futures=True)

    def _prepare(self, files: int, shared: Any) -> None:
        if not self._processes:
            self._processes = [_process() for _ in range(min(self.jobs, files))]
        if shared is not self._shared:
            self._shared, data = shared, pickle.dumps(shared)
            for process in self._processes:
                process.submit(_share, data)

    def _spread(
        self, function: Callable[[Any, Any], Any], items: list[Any], meanwhile: Callable[[], object]
    ) -> Iterator[Any]:
        """Each process takes the files that it had before, and then the last ones of the longest queue."""
        from concurrent.futures import FIRST_COMPLETED, wait

        queues: list[deque[Any]] = [deque() for _ in self._processes]
        for place, item in enumerate(items):
            queues[self._homes.get(item[0], place % len(queues))].append(item)
        running: dict[Future[dict[str, Any]], int] = {}

        def supply(home: int, messages: int) -> None:
            for _ in range(messages - list(running.values()).count(home)):
                queue = queues[home] or max(queues, key=len)
                next_item = queue.popleft if queues[home] else queue.pop
                if batch := [next_item() for _ in range(min(len(queue), _FILES_IN_A_MESSAGE))]:
                    running[self._processes[home].submit(_call, function, batch)] = home

        for home, queue in enumerate(
            queues
        ):  # Half of the work is sent at once, to last through `meanwhile`.
            supply(home, max(len(queue) // (2 * _FILES_IN_A_MESSAGE), 1))
        meanwhile()
        results: dict[str, Any] = {}
        for path, *_ in items:
            while path not in results:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    home = running.pop(future)
                    supply(home, 2)
                    results |= future.result()
                    self._homes |= dict.fromkeys(future.result(), home)
            yield results.pop(path)


def keep(path: str, value: object, characters: int) -> None:
    """Hold what was made of a file's text for a later `take`, if this is a worker that has room."""
    global _room
    if characters < _room:
        _kept[path], _room = value, _room - characters
        gc.freeze()  # so that no collection looks through it


def take(path: str) -> Any:
    """What was kept for a file, or `None`."""
    return _kept.pop(path, None)


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Make garbage collection rare. Syntax trees are many small objects in no cycle, so it finds nothing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _process() -> Executor:
    import multiprocessing  # slow to import, and a re-run has no use for it
    from concurrent.futures import ProcessPoolExecutor

    method = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    return ProcessPoolExecutor(1, method, _start, (sys.getrecursionlimit(),))


def _start(recursion_limit: int) -> None:
    global _room
    _room = _MOST_KEPT_CHARACTERS
    sys.setrecursionlimit(recursion_limit)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def _share(data: bytes) -> None:
    global _shared
    _shared = pickle.loads(data)


def _call(function: Callable[[Any, Any], Any], items: list[Any]) -> dict[str, Any]:
    return {item[0]: function(item, _shared) for item in items}
