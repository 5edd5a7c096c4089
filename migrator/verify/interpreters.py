"""Choose each side's interpreter. Pythons that hash strings differently order a set of them differently."""

from __future__ import annotations

import ast
import functools
import json
import os
import shutil
import subprocess

from migrator.environments import interpreter
from migrator.model import MigrateError
from migrator.verify.settings import Settings
from migrator.verify.trees import CodeTree

_PROBE = """
import importlib.util, json, sys
found = [name for name in sys.argv[1:] if importlib.util.find_spec(name)]
print(json.dumps([sys.hash_info.algorithm, "%d.%d" % sys.version_info[:2], found]))
"""


@functools.cache
def _probe(python: str, packages: tuple[str, ...] = ()) -> tuple[str, str, list[str]]:
    """An interpreter's string hash, its version, and those of the packages that it has."""
    try:
        done = subprocess.run([python, "-I", "-c", _PROBE, *packages], capture_output=True, check=True)
        algorithm, version, found = json.loads(done.stdout)
    except (OSError, ValueError, subprocess.CalledProcessError):  # its worker will say what is wrong
        return "", "", []
    return algorithm, version, found


def version_of(python: str) -> str:
    return _probe(python)[1]


def order_sets_alike(first: str, second: str) -> bool:
    return first == second or _probe(first)[0] == _probe(second)[0]


def find_interpreter(given: str | None, framework: str) -> str:
    found = shutil.which(given) if given else interpreter(framework)
    if not found:
        raise MigrateError(f"{given} is not a program that can be run.")
    return os.path.abspath(found)


def choose_interpreters(settings: Settings, source: CodeTree, port: CodeTree, target: str) -> tuple[str, str]:
    """The original's and the port's. A side that the user left open joins the other, if it can and must."""
    ours = find_interpreter(settings.source_python, "torch")
    theirs = find_interpreter(settings.target_python, target)
    if not order_sets_alike(ours, theirs):
        if not settings.source_python and _serves_as_well(theirs, ours, source, "torch"):
            return theirs, theirs
        if not settings.target_python and _serves_as_well(ours, theirs, port, target):
            return ours, ours
    return ours, theirs


def _serves_as_well(candidate: str, usual: str, tree: CodeTree, framework: str) -> bool:
    if not _probe(candidate, (framework,))[2]:
        return False
    imported: set[str] = set()
    for node in (node for path in tree.texts for node in ast.walk(tree.parsed(path) or ast.Pass())):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imported.add(node.module)
    packages = tuple(sorted({name.partition(".")[0] for name in imported} - {"__main__"}))
    return set(_probe(candidate, packages)[2]) >= set(_probe(usual, packages)[2])


def uses_sets(tree: CodeTree) -> bool:
    nodes = (node for path in tree.texts for node in ast.walk(tree.parsed(path) or ast.Pass()))
    return any(
        isinstance(node, ast.Set | ast.SetComp) or getattr(node, "id", "") in ("set", "frozenset")
        for node in nodes
    )
