"""Tell a port that was written directly in the target's API from one that `migrate` wrote."""

from __future__ import annotations

import re
from collections.abc import Iterable

from migrator.project.manifest import State
from migrator.targets import TARGETS
from migrator.verify.trees import CodeTree
from migrator.verify.worker.values import Ref

_NUMPY_SAMPLER = re.compile(r"\b(?:np|numpy)\.random\.(\w+)")


def is_direct(port: CodeTree) -> bool:
    """Such a port is free to name, split and store its tensors in its own way."""
    supports = "|".join(target.support_module for target in TARGETS.values())
    importing = re.compile(rf"(?m)^\s*(?:from|import)\b.*\b(?:{supports})\b")
    return State(port.root).read_manifest() is None and not any(map(importing.search, port.texts.values()))


class Overwritten:
    """The default weights of each class that a command replaced before any use, as `apply(init)` does."""

    def __init__(self, records: Iterable[tuple[Ref, list[str]]] = ()) -> None:
        self._kept: dict[Ref, set[str]] = {}
        for owner, names in records:
            self._kept.setdefault(owner, set()).update(map(_unnumbered, names))

    def includes(self, owner: Ref, name: str) -> bool:
        return owner in self._kept and _unnumbered(name) not in self._kept[owner]


def _unnumbered(name: str) -> str:
    """A trial may build a class with more layers than the command did."""
    return re.sub(r"\b\d+\b", "", name)


def numpy_stand_ins(original: CodeTree, port: CodeTree) -> list[str]:
    """NumPy's global samplers that only the port calls."""
    ours, theirs = (set(_NUMPY_SAMPLER.findall("\n".join(tree.texts.values()))) for tree in (original, port))
    return sorted(theirs - ours)
