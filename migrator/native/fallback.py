"""Give the sites behind a failed check their exact spellings: first its line, then more around it."""

from __future__ import annotations

import ast
import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from migrator.analysis.evidence import Evidence, UnitEvidence, units
from migrator.analysis.summary import first_line
from migrator.model import MARK
from migrator.project.outcome import Migration
from migrator.rewrite.native.writes import THROUGH_VIEW
from migrator.table import load_table
from migrator.verify.results import Check

Statement = tuple[str, str, int]  # a path, a unit's key, and the statement's position in the unit
Step = Statement | str  # or the name of a family

_ABOUT_OPTIMISERS = re.compile(r"update|parameter group|\blr\b|[oO]ptimi[sz]er|[sS]chedul")
_THIN_REFUSAL = "with a command that reaches this line"  # the exact spelling has no such limit
_NO_SPELLING_HELPS = re.compile(r"fails on the original|ModuleNotFoundError|lacks it")


class Fallbacks:
    """`originals` and `texts` are the source's files as they are, and in current PyTorch."""

    def __init__(self, evidence: Evidence, originals: dict[str, str], texts: dict[str, str]) -> None:
        self.evidence, self.originals, self.texts = evidence, originals, texts
        self.trees = {path: ast.parse(text) for path, text in texts.items()}
        self.addresses: dict[ast.AST, Statement] = {
            node: (path, key, index)
            for path, tree in self.trees.items()
            for key, nodes in units(tree)
            for index, node in enumerate(nodes)
            if isinstance(node, ast.stmt)
        }
        # An operator or a subscript that stays as it is counts as no site, but has an exact spelling too.
        self.unedited_lines = {
            (path, node.lineno)
            for path, tree in self.trees.items()
            for node in ast.walk(tree)
            if isinstance(node, ast.BinOp | ast.AugAssign | ast.Subscript)
        }
        self.taken: dict[str, list[Step]] = defaultdict(list)  # for each check's present fault
        self.layers = {name.rpartition(".")[2] for name in load_table().rules if name.startswith("torch.nn.")}
        self.ported: dict[str, str] = {}  # the files of the last conversion
        self.faults: dict[str, object] = {}
        self.hopeless: set[str] = set()
        self.untried: set[Step] = set()  # taken since the last verification
        self.marks: dict[str, Statement] = {}  # of the hopeless checks

    def learn(self, checks: Iterable[Check]) -> None:
        """Take in a verification. A mark goes if another check's fall-back has mended its fault."""
        self.untried.clear()
        mended = [
            self.marks.pop(each.name) for each in checks if each.status == "match" and each.name in self.marks
        ]
        for path, key, index in set(mended) - set(self.marks.values()):
            self._unit(path, key).faults.pop(index, None)

    def widen(self, check: Check, migration: Migration) -> bool:
        """Fall back one step further for this check, and say whether there was a step left."""
        place = check.location.port if check.location else None
        if (
            check.name in self.hopeless
            or _NO_SPELLING_HELPS.search(check.reason)
            or (place and MARK in place.text and THROUGH_VIEW not in place.text)
            or f"Error: {MARK}" in check.details
            and check.kind == "script"  # it stopped at a mark
            and _THIN_REFUSAL not in check.details
        ):
            return False
        where = check.location and (check.location.source or (place and place.path), check.location.step)
        fault = check.status, where
        if self.faults.setdefault(check.name, fault) != fault:
            self.faults[check.name], self.taken[check.name] = fault, []  # those steps mended an earlier fault
        self.ported = {change.path: change.after for change in migration.changes}
        busy = {(change.path, site.line) for change in migration.changes for site in change.sites}
        for steps in self._ladder(check, busy | self.unedited_lines):
            # Checks often share a fault, so a step that another has just taken is this one's next too.
            if new := [
                step for step in dict.fromkeys(steps) if step in self.untried or not self._is_taken(step)
            ]:
                for step in new:
                    self._table(step).setdefault(_key(step), _reason(check))
                self.untried.update(new)
                self.taken[check.name] += new
                return True
        return self.give_up(check)

    def give_up(self, check: Check) -> bool:
        """Take back what did not help, and mark the place."""
        self.hopeless.add(check.name)
        for step in self.taken.pop(check.name, []):
            if not any(step in steps for steps in self.taken.values()):
                self._table(step).pop(_key(step), None)
        inside = [
            node for owner in self._owners(check)[:1] for node in ast.walk(owner) if node in self.addresses
        ]
        located = self._located(check)
        simple = (node for node in inside if not hasattr(node, "body") and not _is_docstring(node))
        place = located if located in inside or check.kind == "script" else next(simple, None)
        if place is not None:
            path, key, index = self.marks[check.name] = self.addresses[place]
            self._unit(path, key).faults[index] = f"{_reason(check)}, which no spelling mended"
        return True

    def _ladder(self, check: Check, busy: set[tuple[str, int]]) -> Iterator[Iterable[Step]]:
        def with_sites(owners: Iterable[ast.AST]) -> Iterator[Statement]:
            for node in (node for owner in owners for node in ast.walk(owner) if node in self.addresses):
                if any((self.addresses[node][0], line) in busy for line in _own_lines(node)):
                    yield self.addresses[node]

        located = self._located(check)
        submodule = check.location.submodule if check.location else None
        yield (each.kind for each in check.layers if each.name == submodule and each.kind in self.layers)
        if located is not None:
            yield (step for step in with_sites([located]) if step == self.addresses[located])
        if _ABOUT_OPTIMISERS.search(check.reason + check.details[-600:]):
            yield ["optim"]
        owners = self._owners(check)
        yield with_sites(owners[-1:])
        yield with_sites(self._with_callees(owners))
        if check.kind == "script":
            yield [*with_sites(self.trees.values()), "module", "optim"]

    def _located(self, check: Check) -> ast.AST | None:
        source, port = (check.location.source, check.location.port) if check.location else (None, None)
        line = source or port  # A file that `--with` brought is not in the original.
        text = line and (self.originals if source else self.ported).get(line.path)
        if not line or not text or line.path not in self.trees:
            return None
        number = _line_in(self.texts[line.path], text, line.number)
        nodes = ast.walk(self.trees[line.path])
        return next((node for node in nodes if node in self.addresses and number in _own_lines(node)), None)

    def _owners(self, check: Check) -> list[ast.AST]:
        """The checked class or function, and the one that holds the located line."""
        module, _, name = check.name.partition(":")
        stems = {
            path: "." + path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            for path in self.trees
        }
        paths = [
            path for path, stem in stems.items() if stem.endswith(f".{module}") or f".{module}".endswith(stem)
        ]
        definitions = (node for path in paths for node in ast.walk(self.trees[path]))
        found = [
            node
            for node in definitions
            if getattr(node, "name", None) == name.rpartition(".")[2] and hasattr(node, "body")
        ]
        if (located := self._located(check)) is not None:
            tops = self.trees[self.addresses[located][0]].body
            found = [*found[:1], *(top for top in tops if located in ast.walk(top))]
        return found

    def _with_callees(self, owners: list[ast.AST]) -> list[ast.AST]:
        by_name = defaultdict(list)
        for node in (node for tree in self.trees.values() for node in tree.body):
            by_name[getattr(node, "name", None)].append(node)
        found = list(owners)
        for owner in found:
            named = (
                each for node in ast.walk(owner) if isinstance(node, ast.Name) for each in by_name[node.id]
            )
            found += [each for each in dict.fromkeys(named) if each not in found]
        return found

    def _unit(self, path: str, key: str) -> UnitEvidence:
        return self.evidence.files.setdefault(path, {}).setdefault(key, UnitEvidence())

    def _table(self, step: Step) -> dict[Any, str]:
        return self.evidence.exact_families if isinstance(step, str) else self._unit(*step[:2]).fallbacks

    def _is_taken(self, step: Step) -> bool:
        return _key(step) in self._table(step)


def _line_in(text: str, other: str, number: int) -> int:
    """The line of a text that stands for a line of another version of it."""
    matcher = difflib.SequenceMatcher(None, other.splitlines(), text.splitlines(), autojunk=False)
    for _, start, end, low, high in matcher.get_opcodes():
        if start < number <= end:
            return min(low + number - start, high)
    return number


def _key(step: Step) -> str | int:
    return step if isinstance(step, str) else step[2]


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _own_lines(statement: Any) -> range:
    """Its lines, without those of the block below it."""
    first = first_line(statement)
    body = getattr(statement, "body", None)
    return range(first, max(body[0].lineno, first + 1) if body else statement.end_lineno + 1)


def _reason(check: Check) -> str:
    """This is stored, so it holds neither the command's words nor a value."""
    name = "the command" if check.kind == "script" else check.name
    if check.status == "error":
        raised = re.search(r"\b\w*(?:Error|Exception|Crash|Timeout)\b", check.reason)
        return f"{name} failed" + (f" with {raised[0]}" if raised else "")
    kinds = (word for word in ("gradient", "update", "initial", "buffer", "loss") if word in check.reason)
    return (
        f"{name} gave another {next(kinds, 'result').replace('initial', 'initial state')} than the original"
    )
