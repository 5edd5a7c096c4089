"""Which views a write reaches, where a tensor has so many that asking each would be slow."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backend import Tensor, native_detach, native_getitem, storage_layout
from ..backend.common.aliases import VIEWS
from ..backend.common.tensor_notes import notes_on

_MANY_VIEWS = 8
_SEVERAL = -1


class _Chart:
    """For each element of a contiguous root, the `id` of the view that has it."""

    def __init__(self, root: Tensor, views: list[Tensor]) -> None:
        self.owners, self.start = np.zeros(math.prod(root.shape), np.int64), storage_layout(root)[1]
        self.fresh = list(map(id, views))  # not yet entered

    def cells(self, view: Tensor) -> np.ndarray:
        strides, offset = storage_layout(view)
        steps = [8 * stride for stride in strides]
        return np.ndarray(tuple(view.shape), np.int64, self.owners, 8 * (offset - self.start), steps)

    def views_in(self, region: Tensor, root: Tensor) -> list[Tensor]:
        written = self.cells(region)
        keys: Any = np.unique(written[written != 0]).tolist()
        keys = list(VIEWS.by_member[id(root)]) if _SEVERAL in keys else keys
        fresh, found = set(self.fresh), []
        for view in VIEWS.live([*keys, *fresh], root):
            if 0 not in view.shape:
                cells = self.cells(view)
                if np.shares_memory(cells, written):
                    found.append(view)
                elif id(view) in fresh:
                    cells[...] = np.where(cells == 0, id(view), _SEVERAL)
        # A view that is written to is mostly a temporary, and would only blot the chart.
        self.fresh = [key for key in map(id, found) if key in fresh]
        return found


def chart_if_crowded(family: list[Tensor]) -> None:
    root, *views = family
    if len(views) > _MANY_VIEWS and root.is_contiguous() and id(root) not in VIEWS.charts:
        VIEWS.charts[id(root)] = _Chart(root, views)


def charted_family(target: Tensor, key: Any) -> list[Tensor] | None:
    """The root, and only those views that `target[key]` shares an element with, if the root has a chart."""
    root = next(iter(VIEWS.by_member.get(id(target), {0: target}).values()))
    chart = VIEWS.charts.get(id(root))
    if chart is None or "retained" in notes_on(root):
        return None
    notes_on(root)["left views behind"] = True
    region = target if key is None else native_getitem(native_detach(target), key)
    return [root, *chart.views_in(region, root)]
