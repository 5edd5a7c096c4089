"""The names that a piece of support code reads from the module around it."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NAMELESS_FIELDS = frozenset({"ctx", "op", "ops", "arg", "type_comment"})


class Use(NamedTuple):
    name: ast.Name
    eager: bool  # evaluated when the module loads
    annotation: bool


class NameReader:
    """The names that one scope reads and binds."""

    def __init__(self, *, eager: bool) -> None:
        self.eager = eager
        self.read: list[Use] = []
        self.bound: set[str] = set()
        self.declared_global: set[str] = set()

    def free(self) -> list[Use]:
        local = self.bound - self.declared_global
        return [use for use in self.read if use.name.id not in local]

    def visit(self, node: Any) -> None:
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self.read.append(Use(node, self.eager, False))
            else:
                self.bound.add(node.id)
        elif kind is ast.Attribute:
            self.visit(node.value)
        elif kind is list:
            for item in node:
                self.visit(item)
        elif kind is ast.Call:  # only a shortcut, for the commonest node
            for part in (node.func, *node.args):
                self.visit(part)
            for keyword in node.keywords:
                self.visit(keyword.value)
        elif kind in _FUNCTIONS:
            self._function(node)
        elif kind in _COMPREHENSIONS:
            inner = NameReader(eager=self.eager)
            inner._fields(node)
            self.read += inner.free()
        elif kind is ast.ClassDef:
            self._class(node)
        elif kind is ast.Global:
            self.declared_global.update(node.names)
        elif kind is ast.alias:
            self.bound.add(node.asname or node.name.partition(".")[0])
        elif kind is not ast.Constant and isinstance(node, ast.AST):
            if isinstance(node, ast.ExceptHandler) and node.name:
                self.bound.add(node.name)
            self._fields(node)

    def _fields(self, node: ast.AST) -> None:
        for name in node._fields:
            if name not in _NAMELESS_FIELDS and (value := getattr(node, name)):
                (self._annotation if name == "annotation" else self.visit)(value)

    def _annotation(self, node: ast.expr | None) -> None:
        if type(node) is ast.Name:
            self.read.append(Use(node, False, True))
        elif node is not None:
            inner = NameReader(eager=False)
            inner.visit(node)
            self.read += [Use(use.name, use.eager, True) for use in inner.read]

    def _function(self, node: Any) -> None:
        signature, inner = node.args, NameReader(eager=False)
        self.visit([signature.defaults, signature.kw_defaults, getattr(node, "decorator_list", None)])
        named = signature.posonlyargs + signature.args + signature.kwonlyargs
        for parameter in filter(None, [*named, signature.vararg, signature.kwarg]):
            inner.bound.add(parameter.arg)
            self._annotation(parameter.annotation)
        if not isinstance(node, ast.Lambda):
            self.bound.add(node.name)
            self._annotation(node.returns)
        inner.visit(node.body)
        self.read += inner.free()

    def _class(self, node: ast.ClassDef) -> None:
        self.bound.add(node.name)
        self.visit([node.decorator_list, node.bases, node.keywords])
        members: set[str] = set()
        for statement in node.body:
            # The class body sees its earlier members; the bodies of its methods do not.
            inner = NameReader(eager=True)
            inner.visit(statement)
            outside = [use for use in inner.read if not (use.eager and use.name.id in members)]
            self.read += [Use(use.name, use.eager and self.eager, use.annotation) for use in outside]
            members |= inner.bound
