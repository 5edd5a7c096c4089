"""What a run of the original showed about each expression, and how that is tied to the code.

Evidence is kept by unit: a function, a method, or the rest of a class body or file. A unit's key is a
digest of its code, so moving or commenting it keeps its evidence, and changing it drops the evidence.
"""

from __future__ import annotations

import ast
import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple


class Seen(NamedTuple):
    """One description of a value, such as `tensor float32 rank2 grad`. It never holds the value itself."""

    kind: str
    traits: frozenset[str]


@functools.cache
def parse_seen(text: str) -> Seen:
    kind, *traits = text.split()
    return Seen(kind, frozenset(traits))


@dataclass
class UnitEvidence:
    """The tables are keyed by a node's position in `units`."""

    seen: dict[int, list[str]] = field(default_factory=dict)
    fallbacks: dict[int, str] = field(default_factory=dict)  # statements that broke a verdict, and how
    faults: dict[int, str] = field(default_factory=dict)  # those that break it in any spelling


FileEvidence = dict[str, UnitEvidence]


@dataclass
class Evidence:
    """All that `--native` knows about a project."""

    files: dict[str, FileEvidence] = field(default_factory=dict)
    exact_families: dict[str, str] = field(default_factory=dict)  # those that broke a verdict, and how

    def files_with_tensors(self) -> set[str]:
        """A file may be handed tensors though it imports no PyTorch."""
        return {
            path
            for path, found in self.files.items()
            if any(
                text.startswith("tensor")
                for unit in found.values()
                for seen in unit.seen.values()
                for text in seen
            )
        }


def units(tree: ast.Module) -> Iterator[tuple[str, list[ast.AST]]]:
    """Each unit's key, with its statements and expressions in a fixed order."""
    pending: list[tuple[str, list[ast.stmt]]] = [("", tree.body)]
    while pending:
        scope, body = pending.pop()
        rest = []
        for statement in body:
            if isinstance(statement, ast.ClassDef):
                pending.append((f"{scope}.{statement.name}", statement.body))
            elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                yield _unit(scope, [statement])
            elif not isinstance(statement, ast.Import | ast.ImportFrom):
                rest.append(statement)
        if rest:
            yield _unit(scope, rest)


def _unit(scope: str, body: list[ast.stmt]) -> tuple[str, list[ast.AST]]:
    text = "\n".join([scope, *map(ast.unparse, body)])
    nodes = [node for part in body for node in ast.walk(part) if isinstance(node, ast.expr | ast.stmt)]
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16], list(nodes)


class Attached(NamedTuple):
    """A file's evidence, by node."""

    seen: dict[ast.AST, frozenset[Seen]]
    fallbacks: dict[ast.AST, str]
    faults: dict[ast.AST, str]


def attach(tree: ast.Module, evidence: FileEvidence) -> Attached:
    found = Attached({}, {}, {})
    for key, nodes in units(tree) if evidence else ():
        known = evidence.get(key, UnitEvidence())
        for index, node in enumerate(nodes):
            if index in known.seen:
                found.seen[node] = frozenset(map(parse_seen, known.seen[index]))
            for ours, stored in ((found.fallbacks, known.fallbacks), (found.faults, known.faults)):
                if index in stored:
                    ours[node] = stored[index]
    return found
