"""Spread work over lanes, each of which has a worker on every side."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

_Item = TypeVar("_Item")


class Lanes:
    def __init__(self, count: int, abandon: Callable[[], None]) -> None:
        """`abandon` ends the workers, so that no lane is left waiting after an error or an interrupt."""
        self.count, self.abandon = count, abandon
        self._lock = threading.Lock()
        self.expect(0, None)

    def expect(self, total: int, progress: Callable[[int, int], None] | None) -> None:
        self._done, self._total, self._progress = 0, total, progress

    def advance(self) -> None:
        with self._lock:
            self._done = min(self._done + 1, self._total)
            if self._progress:
                self._progress(self._done, self._total)

    def each(self, items: Sequence[_Item], work: Callable[[int, _Item], None], least: int = 8) -> None:
        """Call `work` with a lane's number on every item, in parallel.

        A worker takes seconds to start, so there is one lane for every `least` items.
        """
        pending = deque(items)

        def take() -> list[_Item]:
            with contextlib.suppress(IndexError):
                return [pending.popleft()]
            return []

        def lane(number: int) -> None:
            while taken := take():
                work(number, taken[0])

        with ThreadPoolExecutor(self.count) as pool:
            lanes = [pool.submit(lane, number) for number in range(min(self.count, -(-len(items) // least)))]
            try:
                for finished in wait(lanes, return_when=FIRST_EXCEPTION).done:
                    finished.result()
            except BaseException:
                pending.clear()
                self.abandon()
                raise
