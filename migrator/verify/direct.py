"""Tell a port that was written directly in the target's API from one that `migrate` wrote."""

from __future__ import annotations

import re

from migrator.project.manifest import State
from migrator.targets import TARGETS
from migrator.verify.trees import CodeTree

_NUMPY_SAMPLER = re.compile(r"\b(?:np|numpy)\.random\.(\w+)")


def is_direct(port: CodeTree) -> bool:
    """Such a port is free to name, split and store its tensors in its own way."""
    supports = "|".join(target.support_module for target in TARGETS.values())
    importing = re.compile(rf"(?m)^\s*(?:from|import)\b.*\b(?:{supports})\b")
    return State(port.root).read_manifest() is None and not any(map(importing.search, port.texts.values()))


def numpy_stand_ins(original: CodeTree, port: CodeTree) -> list[str]:
    """NumPy's global samplers that only the port calls."""
    ours, theirs = (set(_NUMPY_SAMPLER.findall("\n".join(tree.texts.values()))) for tree in (original, port))
    return sorted(theirs - ours)
