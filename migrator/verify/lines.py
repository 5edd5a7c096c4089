"""Which line of the port stands for which line of the original."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterable

from migrator.targets import TARGETS
from migrator.verify.results import Line, Location
from migrator.verify.subjects import module_name, readable
from migrator.verify.trees import CodeTree
from migrator.verify.worker.values import Place

_PACKAGES = "|".join(f"{target.name}|{target.alias}" for target in TARGETS.values())
_NAMESPACE = re.compile(rf"\b(?:{_PACKAGES}|nn|F|functional|compat|optim)\.|\s+|#.*")


class Lines:
    def __init__(self, source: CodeTree, port: CodeTree) -> None:
        self.source, self.port = source, port
        self._pairs: dict[str, dict[int, int]] = {}
        self._starts: dict[tuple[CodeTree, str], dict[int, int]] = {}

    def pairs(self, path: str) -> dict[int, int]:
        """For each line of the port that has one, its line in the original."""
        if path not in self._pairs:
            old, new = (
                [_NAMESPACE.sub("", line) for line in _split(tree, path)] for tree in (self.source, self.port)
            )
            pairs: dict[int, int] = {}
            for tag, start, end, low, high in difflib.SequenceMatcher(
                None, old, new, autojunk=False
            ).get_opcodes():
                if end - start == high - low:
                    pairs.update(zip(range(low + 1, high + 1), range(start + 1, end + 1)))
                elif tag == "replace":
                    for index in range(low, high):
                        near = range(max(start, start + index - low - 10), min(end, start + index - low + 10))
                        alike = [
                            (difflib.SequenceMatcher(None, old[i], new[index]).ratio(), -i) for i in near
                        ]
                        if alike and max(alike)[0] > 0.5:
                            pairs[index + 1] = 1 - max(alike)[1]
            self._pairs[path] = pairs
        return self._pairs[path]

    def statement(self, tree: CodeTree, place: Place) -> Place:
        """The first line of the statement that holds a line."""
        path, number = place
        if (tree, path) not in self._starts:
            starts = {}
            for node in ast.walk(readable(tree, path) or ast.Module([], [])) if path in tree.texts else ():
                if isinstance(node, ast.stmt):
                    body = getattr(node, "body", None)
                    last = body[0].lineno - 1 if body else node.end_lineno or node.lineno
                    starts.update(dict.fromkeys(range(node.lineno, max(last, node.lineno) + 1), node.lineno))
            self._starts[tree, path] = starts
        return path, self._starts[tree, path].get(number, number)

    def in_source(self, place: Place) -> Place | None:
        number = self.pairs(place[0]).get(place[1])
        return (place[0], number) if number else None

    def nearest_in_source(self, place: Place) -> Place | None:
        """The original's line for a line of the port, or a guess by the lines above it."""
        path, number = place
        pairs = self.pairs(path)
        above = next((n for n in range(number, 0, -1) if n in pairs), None)
        return (path, pairs[above] + number - above) if above else None

    def in_port(self, place: Place) -> Place | None:
        return next(((place[0], new) for new, old in self.pairs(place[0]).items() if old == place[1]), None)

    def location(
        self, source: Place | None, port: Place | None = None, submodule: str = "", step: int | None = None
    ) -> Location:
        source, port = (place if place and place[0] else None for place in (source, port))
        source = source or (port and self.in_source(port))
        port = port or (source and self.in_port(source))
        function = self._function(self.source, source) or self._function(self.port, port)
        return Location(_line(self.source, source), _line(self.port, port), function, submodule or None, step)

    def _function(self, tree: CodeTree, place: Place | None) -> str | None:
        if place is None or place[0] not in tree.texts:
            return None
        names = [
            node.name
            for node in ast.walk(readable(tree, place[0]) or ast.Pass())
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
            and node.lineno <= place[1] <= (node.end_lineno or 0)
        ]
        return f"{module_name(self.source, place[0])}:{'.'.join(names) or '<module>'}"

    def rewritten(self, path: str) -> set[int]:
        """The first lines of the port's statements that are not the original's, imports aside."""
        old, new = _split(self.source, path), _split(self.port, path)
        if old == new:
            return set()
        pairs = self.pairs(path)
        changed = (n for n, text in enumerate(new, 1) if n not in pairs or old[pairs[n] - 1] != text)
        runnable = {
            node.lineno
            for node in ast.walk(self.port.parsed(path) or ast.Module([], []))
            if isinstance(node, ast.stmt) and not isinstance(node, ast.Import | ast.ImportFrom)
            if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
            if not (isinstance(node, ast.AnnAssign) and node.value is None)
        }
        return {self.statement(self.port, (path, number))[1] for number in changed} & runnable

    def not_executed(self, paths: Iterable[str], executed: set[Place]) -> tuple[dict[str, list[int]], int]:
        """Rewritten lines that never ran, and how many were rewritten in all."""
        ran = {self.statement(self.port, place) for place in executed}
        rewritten = {path: sorted(self.rewritten(path)) for path in paths}
        missed = {path: [n for n in numbers if (path, n) not in ran] for path, numbers in rewritten.items()}
        return {path: numbers for path, numbers in missed.items() if numbers}, sum(
            map(len, rewritten.values())
        )


def _split(tree: CodeTree, path: str) -> list[str]:
    return tree.texts.get(path, "").split("\n")


def plain_text(tree: CodeTree, place: Place) -> str:
    """A line without its spaces, its comment and the names of frameworks."""
    return _NAMESPACE.sub("", "".join(_split(tree, place[0])[place[1] - 1 : place[1]]))


def _line(tree: CodeTree, place: Place | None) -> Line | None:
    if place is None:
        return None
    text = _split(tree, place[0])[place[1] - 1 : place[1]]
    return Line(*place, "".join(text).strip()[:300])
