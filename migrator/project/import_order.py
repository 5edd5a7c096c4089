"""Keep a package's import cycles working, though imports of its `__init__.py` files are dropped.

A cycle works only if it is entered at the right module, and an import whose name nobody needs may be what
enters it. So the loading of the original and of the pruned copy are both played through, and compared.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import ast

    from migrator.project.reach import Module

Load = Callable[[str], "Module | None"]


class Step(NamedTuple):
    """An import that is being run."""

    module: Module
    position: int
    alias: ast.alias
    dotted: str


class Loading:
    def __init__(self, load: Load, entries: Iterable[str], *, pruned: bool) -> None:
        self.load, self.pruned = load, pruned
        self.stack: list[Step] = []
        self.loaded_by: dict[str, list[Step]] = {}
        # For an import of a module that is still loading: how many of its imports that one has run.
        self.progress: dict[tuple[str, int, str], int] = {}
        for dotted in entries:
            self._import(dotted)

    def _import(self, dotted: str) -> None:
        parts = dotted.split(".")
        for count in range(1, len(parts) + 1):
            name = ".".join(parts[:count])
            if name not in self.loaded_by and (module := self.load(name)):
                self.loaded_by[name] = list(self.stack)
                self._run(module)

    def _run(self, module: Module) -> None:
        for position, (alias, dotted) in enumerate(module.eager_imports):
            if self.pruned and module.is_dropped(alias):
                if alias not in module.submodules:
                    continue
                dotted = f"{module.name}.{module.submodules[alias]}"
            self.stack.append(Step(module, position, alias, dotted))
            self._import(dotted)
            self.stack.pop()
            source = dotted if self.load(dotted) else dotted.rpartition(".")[0]
            for step in self.stack:
                if step.module.name == source:
                    self.progress[module.name, position, source] = step.position


def imports_to_restore(load: Load, entries: list[str]) -> list[Step]:
    """The dropped imports through which the original enters a cycle that the copy enters elsewhere."""
    copy = Loading(load, entries, pruned=True)
    if not copy.progress:
        return []
    original = Loading(load, entries, pruned=False)
    for (importer, _, source), progress in copy.progress.items():
        if progress < original.progress.get((importer, _, source), math.inf):
            steps = [*original.loaded_by.get(importer, ()), *original.loaded_by.get(source, ())]
            if dropped := [step for step in steps if step.module.is_dropped(step.alias)]:
                return dropped
    return []
