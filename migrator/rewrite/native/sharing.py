"""Follow tensors through a file's statements, to find the writes that show through another tensor.

Nothing is known here of kinds, so a list may pass for a tensor. Functions are told apart by their names.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from migrator.analysis.summary import dotted_name
from migrator.rewrite.native.following import ExpressionFollower, is_text, leaf_of
from migrator.rewrite.native.memory import (
    WATCHED,
    Effects,
    Holding,
    Sharing,
)

_REPEATED_LOOPS = 4  # Each doubles the time. A deeper one is still repeated by those around it.
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def find_sharing(
    tree: ast.Module, effects: Effects, may_be_tensor: Callable[[ast.AST], bool] = lambda _: True
) -> Sharing:
    containers = set(map(_used_as_container, ast.walk(tree))) - {None}
    follower = _Follower(
        Sharing(), effects, lambda node: dotted_name(node) not in containers and may_be_tensor(node)
    )
    follower.run(tree.body)
    return follower.found


def _used_as_container(node: ast.AST) -> str | None:
    is_keyed = isinstance(node, ast.Subscript) and is_text(node.slice)
    is_listed = isinstance(node, ast.Attribute) and node.attr in ("append", "get", "items", "keys", "pop")
    # A short name may stand for a tensor in the next function.
    name = dotted_name(node.value) if is_keyed or is_listed else None  # type: ignore[attr-defined]
    return name if name and len(name) > 4 else None


class _Follower(ExpressionFollower):
    """Runs one function's statements. Both sides of a branch count, and a loop runs twice."""

    loops = 0  # around the present statement

    def run(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node, node.name, {})
            case ast.ClassDef():
                self._class(node)
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                self._function(function, name, {})
            case ast.Assign(targets, value):
                self._assign(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign([target], value)
            case ast.AugAssign(ast.Subscript(owner, key), _, value):
                self._read_all(key, value)
                self._store_item(owner, key, None)
            case ast.AugAssign(target, _, value):
                added, held = self._read(value), self._read(target)
                self._bind(target, held.joined(added)) if held.depth else self._write(target, held)
            case ast.Return(ast.expr() as value):
                self._give(self._read(value))
            case ast.For() | ast.AsyncFor() | ast.While():
                self.loops += 1
                for _ in range(2 if self.loops <= _REPEATED_LOOPS else 1):
                    self._branches(node, node.body, [])
                self.loops -= 1
                self.run(node.orelse)
            case ast.If(test, body, orelse):
                self._read(test)
                self._branches(node, body, orelse)
            case _:
                self._read_parts(node)

    def _branches(self, node: ast.stmt, first: list[ast.stmt], second: list[ast.stmt]) -> None:
        before, outcomes = self.variables, []
        for body in (first, second):
            self.variables = dict(before)
            if body is first and isinstance(node, ast.For | ast.AsyncFor):
                self._bind(node.target, self._item(node.iter, self._read(node.iter), node))
            elif isinstance(node, ast.While):
                self._read(node.test)
            self.run(body)
            if not (body and isinstance(body[-1], ast.Return | ast.Raise)):
                outcomes.append(self.variables)
        self.variables = {}
        for outcome in outcomes:
            self._merge(outcome)

    def _merge(self, variables: dict[str, Holding]) -> None:
        for name, held in variables.items():
            self.variables[name] = self.variables.get(name, held).joined(held)

    def _function(self, node: _Function, name: str, members: dict[str, Holding]) -> dict[str, Holding]:
        """Returns what it leaves in the members of `self`."""
        parameters = [each for each in (*node.args.posonlyargs, *node.args.args) if each.arg != "self"]
        positions = {each: place for place, each in enumerate([*parameters, *node.args.kwonlyargs])}
        variables = members | {each.arg: Holding.new(each) for each in positions}
        inner = replace(
            self, name=name, outermost=self.outermost or name, positions=positions, variables=variables
        )
        inner._give(inner._read(node.body)) if isinstance(node, ast.Lambda) else inner.run(node.body)
        return {name: held for name, held in inner.variables.items() if name.startswith("self.")}

    def _class(self, node: ast.ClassDef) -> None:
        """Its methods may run in any order, so they run again if one has stored a view."""
        methods = frozenset(each.name for each in node.body if isinstance(each, ast.FunctionDef))
        members = replace(self, owner=node.name, methods=methods, variables={})
        for _ in range(2):
            for each in node.body:
                if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
                    name = f"{node.name}.{'forward' if each.name == '__call__' else each.name}"
                    self.found.effects.setdefault(name, set())
                    members._merge(members._function(each, name, members.variables))
                elif isinstance(each, ast.ClassDef):
                    self._class(each)
            if not any(trail.steps for held in members.variables.values() for trail in held.trails.values()):
                break

    def _assign(self, targets: list[ast.expr], value: ast.expr) -> None:
        match targets, value:
            case [ast.Tuple(names)], ast.Tuple(values) if len(names) == len(values):
                pairs = list(zip(names, map(self._read, values)))
            case _:
                held = self._read(value)
                pairs = [(target, held) for target in targets]
        for target, held in pairs:
            self._bind(target, held)
            if isinstance(value, ast.Call) and (layer := self._layer_effects(value)):
                self.found.effects[f"{self.owner}.{dotted_name(target)}"] |= layer
                if WATCHED in self.effects.get(f"{self.owner}.{dotted_name(target)}", ()):
                    self.found.effects[f"{leaf_of(value.func)}.forward"].add(WATCHED)

    def _bind(self, target: ast.expr, held: Holding) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for each in target.elts:
                # The results of an unknown call are tensors of their own.
                is_unknown = not held.depth and not any(trail.steps for trail in held.trails.values())
                self._bind(each, Holding.new(each) if is_unknown else held.item(each))
        elif isinstance(target, ast.Starred):
            self._bind(target.value, held.contained())
        elif isinstance(target, ast.Subscript):
            self._read(target.slice)
            self._store_item(target.value, target.slice, held)
        elif name := dotted_name(target):
            self.variables[name] = held

    def _store_item(self, owner: ast.expr, key: ast.expr, value: Holding | None) -> None:
        held = self._read(owner)
        if not (held.depth or is_text(key) or not self.may_be_tensor(owner)):
            self._write(owner, held)
        elif value is not None and (name := dotted_name(owner)):
            self.variables[name] = held.joined(value.contained())
        elif value is None and held.depth:
            self._write(owner, held.item(owner))
