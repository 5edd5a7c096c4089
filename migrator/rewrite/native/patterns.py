"""Expressions of several sites that the target writes as one, such as `x.max(1)[1]`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from migrator.analysis.facts import Facts
from migrator.rewrite.context import Task
from migrator.rewrite.native.spelling import Speller
from migrator.rewrite.native.templates import Binding, bind
from migrator.table.native import NativeRule


@dataclass
class _Match:
    """A pattern's parameters stand for any expression. `covered` gets the nodes around them."""

    facts: Facts
    site: Binding
    covered: set[ast.AST] = field(default_factory=set)

    def holds(self, pattern: ast.expr, node: ast.expr) -> bool:
        if isinstance(pattern, ast.Name) and pattern.id in self.site.defaults:
            self.site.passed[pattern.id] = [node]
            return not isinstance(node, ast.Starred)
        self.covered.add(node)
        match pattern, node:
            case ast.Attribute(ast.Name("torch")), _:
                value = self.facts.value(node)
                return isinstance(node, ast.Attribute) and (value.kind, value.detail) == (
                    "name",
                    ast.unparse(pattern),
                )
            case ast.Name(name), ast.Name(found_name):
                return name == found_name and self.facts.value(node).kind == "builtin"
            case ast.Attribute(owner, name), ast.Attribute(found_owner, found_name, ast.Load()):
                return name == found_name and self.holds(owner, found_owner)
            case ast.Subscript(owner, key), ast.Subscript(found_owner, found_key, ast.Load()):
                return self.holds(owner, found_owner) and self.holds(key, found_key)
            case ast.BinOp(left, op, right), ast.BinOp(found_left, found_op, found_right):
                return (
                    type(op) is type(found_op)
                    and self.holds(left, found_left)
                    and self.holds(right, found_right)
                )
            case ast.List(items), ast.List(found_items) | ast.Tuple(found_items):
                return len(items) == len(found_items) and all(map(self.holds, items, found_items))
            case ast.Call() as call, ast.Call() as found:
                return self.holds(call.func, found.func) and self._takes(call.args, found)
        return isinstance(pattern, ast.Constant | ast.UnaryOp) and ast.dump(pattern) == ast.dump(node)

    def _takes(self, wanted: list[ast.expr], call: ast.Call) -> bool:
        """An argument may come by its parameter's name."""
        if wanted and isinstance(wanted[0], ast.Starred):
            self.site.passed[self.site.variadic or ""] = call.args
            return bool(call.args) and not call.keywords
        names = [getattr(each, "id", "") for each in wanted[len(call.args) :]]
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        is_complete = len(given) == len(wanted) and names == [keyword.arg for keyword in call.keywords]
        return is_complete and all(map(self.holds, wanted, given))


def with_patterns(speller: Speller, tasks: Iterable[Task]) -> Iterator[Task]:
    """The tasks of a pattern's parts wait, and run only if the pattern's spelling cannot be written."""
    waiting: dict[ast.AST, list[Task]] = {}
    for rule, match in _matches(speller):
        if waiting.keys().isdisjoint(match.covered):
            parts: list[Task] = []
            waiting |= dict.fromkeys(match.covered, parts)
            yield match.site.node, partial(_write, speller, rule, match.site, parts)
    for task in tasks:
        if task[0] in waiting:
            waiting[task[0]].append(task)
        else:
            yield task


def _matches(speller: Speller) -> Iterator[tuple[NativeRule, _Match]]:
    context, facts = speller.context, speller.context.facts
    rules = (
        () if speller.scope.overridden else speller.table.rules.values()
    )  # a user's rule may be for a part
    for rule, pattern in ((one, each) for one in rules if one.spellings for each in one.patterns):
        for node in facts.of_type(type(pattern)):
            if node.lineno != node.end_lineno or speller.known.fell_back(node) or context.is_skipped(node):
                continue
            match = _Match(facts, bind(ast.Constant(None), rule.parameters))
            match.site.node = node
            if match.holds(pattern, node) and any(speller.fitting(rule, match.site, "call")):
                yield rule, match


def _write(speller: Speller, rule: NativeRule, site: Binding, parts: list[Task]) -> None:
    if not speller.write(rule.api, site, speller.fitting(rule, site, "call")):
        speller.context.run_inner_first(parts)
