"""What the analysis found in one file."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from migrator.analysis.values import UNKNOWN, Value

ImportStatement = ast.Import | ast.ImportFrom


@dataclass
class Facts:
    values: dict[ast.AST, Value] = field(default_factory=dict)
    parents: dict[ast.AST, ast.AST] = field(default_factory=dict)
    imports: dict[ImportStatement, list[Value]] = field(default_factory=dict)  # one value for each alias
    annotations: set[ast.AST] = field(default_factory=set)
    quoted_types: dict[ast.Constant, dict[str, Value]] = field(default_factory=dict)
    called_later: set[ast.AST] = field(default_factory=set)  # the `x.split` of `cut = x.split; cut(1)`
    # Names that an import binds and something else binds too, with all their values.
    rebound: dict[str, set[Value]] = field(default_factory=dict)
    reached: set[str] = field(default_factory=set)  # project modules that are handed possible tensors
    names: set[str] = field(default_factory=set)  # every name that is bound or read
    deleted: set[str] = field(default_factory=set)
    computes: bool = False  # an operator or subscript may meet a tensor

    def value(self, node: ast.AST) -> Value:
        return self.values.get(node, UNKNOWN)

    def of_type(self, *types: type) -> list[Any]:
        """The analysed nodes of these types, each after the nodes inside it."""
        if len(types) == 1:
            return self._by_type[types[0]]
        return [node for node in self.values if type(node) in types]

    @cached_property
    def _by_type(self) -> defaultdict[type, list[ast.AST]]:
        nodes = defaultdict(list)
        for node in self.values:
            nodes[type(node)].append(node)
        return nodes

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def call_of(self, node: ast.AST) -> ast.Call | None:
        """The call in which this node is the callee."""
        parent = self.parents.get(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def builtin_taking(self, node: ast.AST, position: int) -> str | None:
        """The built-in function to which this node is passed, at this position."""
        parent = self.parents.get(node)
        if isinstance(parent, ast.Call) and parent.args[position : position + 1] == [node]:
            callee = self.value(parent.func)
            return callee.detail if callee.kind == "builtin" else None
        return None

    def runs_at_import(self, node: ast.AST) -> bool:
        for parent in self.ancestors(node):
            if isinstance(parent, ast.Lambda) and node is parent.body:
                return False
            if isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef) and isinstance(node, ast.stmt):
                return False
            node = parent
        return True
