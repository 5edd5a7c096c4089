"""The names of one scope, while its statements are followed."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from migrator.analysis.values import Value, join


@dataclass(eq=False)
class Scope:
    parent: Scope | None
    is_class: bool = False
    is_inline: bool = False  # runs at once, as a class body or comprehension does
    current: dict[str, Value] = field(default_factory=dict)  # at the statement being followed
    overall: dict[str, Value] = field(default_factory=dict)  # at any time, as inner functions see it
    trail: list[tuple[str, Value]] = field(default_factory=list)
    finished: bool = False
    returned: list[Value] = field(default_factory=list)

    def bind(self, name: str, value: Value) -> None:
        self.current[name] = value
        self.overall[name] = join(self.overall[name], value) if name in self.overall else value
        self.trail.append((name, value))

    def lookup(self, name: str) -> Value | None:
        scope: Scope | None = self
        at_once = True
        while scope:
            if scope is self or not scope.is_class:
                found = (scope.current.get(name) if at_once else None) or scope.overall.get(name)
                if found:
                    return found
            at_once = at_once and scope.is_inline
            scope = scope.parent
        return None

    def is_known(self) -> bool:
        """Say whether this scope and those around it have been followed to their ends."""
        return self.finished and (self.parent is None or self.parent.is_known())

    def widen(self, before: dict[str, Value], since: int) -> bool:
        """Join each name's values, for a block that may stop anywhere. Say whether an older one changed."""
        self.current = dict(before)
        for name, value in self.trail[since:]:
            self.current[name] = join(self.current[name], value) if name in self.current else value
        return any(self.current[name] != value for name, value in before.items())

    def merge(self, branches: list[dict[str, Value]]) -> None:
        merged = dict(branches[0])
        for branch in branches[1:]:
            for name, value in branch.items():
                if (known := merged.setdefault(name, value)) is not value:
                    merged[name] = join(known, value)
        self.current = merged


@dataclass(eq=False)
class Class:
    """A class of this file, and what `__init__` shows of the attributes that no other method assigns."""

    node: ast.ClassDef
    makes_tensors: bool
    unsteady: set[str] = field(default_factory=set)
    attributes: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    outer: Scope
    parameters: dict[str, Value]
    result: Value | None = None
    visited: bool = False
