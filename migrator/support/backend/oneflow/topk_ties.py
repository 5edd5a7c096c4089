"""Which of several equal elements `topk` picks.

PyTorch specifies no order, but masked scores tie all the time, and on the CPU its choice is repeatable: it
selects by heap or by partition, as C++ on Linux does. Paddle's choice is the same. Rows that have a tie are
selected again here in that way. The functions work on places, of which the lowest rank comes first.
"""

from __future__ import annotations

import heapq

import numpy as np
import oneflow as flow

from ..framework import Tensor
from .host_values import is_readable
from .primitives import to_numpy

_MOST_TIED_ELEMENTS = 2**17  # beyond that, selecting in Python would slow a training step


class _Contender:
    """A heap of these has the worst on top, and never tells equal ranks apart."""

    def __init__(self, place: int, rank: int) -> None:
        self.place, self.rank = place, rank

    def __lt__(self, other: _Contender) -> bool:
        return self.rank > other.rank


def _heap_of_best(places: list[int], ranks: list[int], count: int) -> list[_Contender]:
    heap = [_Contender(place, ranks[place]) for place in places[:count]]
    heapq.heapify(heap)
    for place in places[count:]:
        if ranks[place] < heap[0].rank:
            heapq.heapreplace(heap, _Contender(place, ranks[place]))
    return heap


def _best_by_heap(places: list[int], ranks: list[int], count: int) -> list[int]:
    heap = _heap_of_best(places, ranks, count)
    return [heapq.heappop(heap).place for _ in range(count)][::-1]


def _split_at_pivot(places: list[int], ranks: list[int], start: int, stop: int) -> int:
    """Partition a stretch around the median of three, and say where its second part starts."""
    spots = start + 1, (start + stop) // 2, stop - 1
    a, b, c = (ranks[places[spot]] for spot in spots)
    median = spots[(1 if b < c else 2 if a < c else 0) if a < b else (0 if a < c else 2 if b < c else 1)]
    places[start], places[median] = places[median], places[start]
    pivot, low, high = ranks[places[start]], start + 1, stop - 1
    while True:
        while ranks[places[low]] < pivot:
            low += 1
        while pivot < ranks[places[high]]:
            high -= 1
        if low >= high:
            return low
        places[low], places[high] = places[high], places[low]
        low, high = low + 1, high - 1


def _splits_allowed(length: int) -> int:
    return 2 * (length.bit_length() - 1)


def _sorted_by_partition(places: list[int], ranks: list[int], splits: int) -> list[int]:
    if len(places) <= 16:
        return sorted(places, key=ranks.__getitem__)
    if not splits:
        return _best_by_heap(places, ranks, len(places))
    cut = _split_at_pivot(places, ranks, 0, len(places))
    parts = places[:cut], places[cut:]
    return [place for part in parts for place in _sorted_by_partition(part, ranks, splits - 1)]


def _best_by_partition(places: list[int], ranks: list[int], count: int) -> list[int]:
    start, stop, last = 0, len(places), count - 1
    for _ in range(_splits_allowed(stop)):
        if stop - start > 3:
            cut = _split_at_pivot(places, ranks, start, stop)
            start, stop = (cut, stop) if cut <= last else (start, cut)
    if stop - start > 3:
        places[start:count] = [each.place for each in _heap_of_best(places[start:stop], ranks, count - start)]
        places[start], places[last] = places[last], places[start]
    else:
        places[start:stop] = sorted(places[start:stop], key=ranks.__getitem__)
    return [*_sorted_by_partition(places[:last], ranks, _splits_allowed(last)), places[last]]


def with_ties_settled(tensor: Tensor, index: Tensor, axis: int, largest: bool) -> Tensor:
    length, count = tensor.shape[axis], index.shape[axis]
    if not is_readable(tensor) or length > _MOST_TIED_ELEMENTS:
        return index
    rows, picks = np.moveaxis(to_numpy(tensor), axis, -1), np.moveaxis(to_numpy(index), axis, -1)
    best = np.take_along_axis(rows, picks, -1)
    like_last = (rows == best[..., -1:]) | np.isnan(rows)
    tied = (best[..., 1:] == best[..., :-1]).any(-1) | (np.count_nonzero(like_last, axis=-1) > 1)
    if not 0 < tied.sum() * length <= _MOST_TIED_ELEMENTS:
        return index
    ranks = np.unique(rows[tied], return_inverse=True)[1].reshape(-1, length) * (-1 if largest else 1)
    choose = _best_by_heap if count * 64 <= length else _best_by_partition
    picks[tied] = [choose(list(range(length)), row, count) for row in ranks.tolist()]
    return flow.tensor(np.ascontiguousarray(np.moveaxis(picks, -1, axis)), dtype=flow.int64)
