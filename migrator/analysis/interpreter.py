"""Follow a file's statements, without running them, to learn what each name may be at each place."""

from __future__ import annotations

import ast
from typing import Any

from migrator.analysis import values as v
from migrator.analysis.expressions import Expressions
from migrator.analysis.facts import Facts, ImportStatement
from migrator.analysis.modules import Project
from migrator.analysis.scopes import Class, Function, Scope
from migrator.analysis.summary import (
    assignment_targets,
    dotted_name,
    imported,
    is_tensor_class_name,
    statements,
)
from migrator.analysis.values import Value

_AnyFunction = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_DEEPEST_REPEATED_LOOP = 5  # following a loop again at every depth would take exponential time
_DEEPEST_CALL = 20


def analyse(tree: ast.Module, path: str, project: Project) -> Facts:
    return Interpreter(path, project, tree).run(tree)


class Interpreter(Expressions):
    def __init__(self, path: str, project: Project, tree: ast.Module) -> None:
        super().__init__(path, project, tree)
        self.pending: list[Function] = []
        self.owner: Class | None = None  # the class whose body is being followed
        self.loop_depth = self.call_depth = 0

    def run(self, tree: ast.Module) -> Facts:
        self.shared_names = self.project.summaries[self.path].shared_names
        self.block(tree.body)
        self._finish(self.scope)
        # Bodies wait until the scopes around them are known in full. The list grows on the way.
        for function in self.pending:
            self._follow(function)
        self._note_escapes()
        # A function and the scope that names it form a cycle, which would hold the tree until a collection.
        for function in self.pending:
            del function.outer, function.parameters
        return self.facts

    def block(self, body: list[ast.stmt]) -> None:
        for node in body:
            self.visit(node)

    def _finish(self, scope: Scope) -> None:
        scope.finished = True
        self.facts.names.update(scope.overall)
        from_imports = {name for name, value in scope.trail if value.origin in ("import", "project")}
        for name in from_imports:
            bound = {value for other, value in scope.trail if other == name}
            if len({(value.kind, value.detail) for value in bound}) > 1:
                self.facts.rebound.setdefault(name, set()).update(bound)

    def _note_escapes(self) -> None:
        """Record the other files whose classes, or functions used as values, may be handed tensors."""
        kinds = {"class", "function", "module"}
        for node, value in [item for item in self.facts.values.items() if item[1].kind in kinds]:
            if value.kind != "module" and isinstance(value.detail, str):
                if value.kind == "class" or not self.facts.call_of(node):
                    self.facts.reached.add(value.detail)
            elif value.kind == "module" and not isinstance(self.facts.parents[node], ast.Attribute):
                self.facts.reached.add(value.detail)

    # Bindings

    def assign(self, target: ast.expr, value: Value) -> None:
        if value.kind == "name":
            value = value._replace(origin="alias")
        self.facts.parents[target] = self.parent
        if isinstance(target, ast.Name):
            self.scope.bind(target.id, value)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, v.sequence(value))
        elif isinstance(target, ast.Tuple | ast.List):
            paired = value.kind == "pair" and len(value.detail) == len(target.elts)
            paired = paired and not any(isinstance(part, ast.Starred) for part in target.elts)
            for index, part in enumerate(target.elts):
                self.assign(part, value.detail[index] if paired else value.item)
        else:
            self.visit(target)
            if isinstance(target, ast.Attribute):
                self._note_attribute(self.facts.value(target.value), target.attr, value)

    def _note_attribute(self, owner: Value, name: str, value: Value) -> None:
        if owner.kind == "instance" and owner.detail and name not in owner.detail.unsteady:
            # None is a placeholder that other code fills in, and subclasses swap the things to call.
            value = v.UNKNOWN if value.kind in ("none", "member", "name", "module", "function") else value
            owner.detail.attributes[name] = v.join(owner.detail.attributes.get(name, value), value)

    def _Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        parts = node.value.elts if isinstance(node.value, ast.Tuple) else []
        paired = parts and not any(isinstance(part, ast.Starred) for part in parts)
        for target in node.targets:
            unpacks = paired and isinstance(target, ast.Tuple | ast.List)
            self.assign(target, Value("pair", tuple(map(self.facts.value, parts))) if unpacks else value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        described = self.annotation(node.annotation)
        if node.value:
            value = self.visit(node.value)
            self.assign(node.target, described if value == v.UNKNOWN else value)
        elif not isinstance(node.target, ast.Name):
            self.visit(node.target)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        self.assign(node.target, self.operate(node.op, self.visit(node.target), self.visit(node.value)))

    def _Import(self, node: ImportStatement) -> None:
        found = self.facts.imports[node] = []
        for alias in node.names:
            name, source = imported(node, alias)
            found.append(
                self.project.resolve(self.path, source._replace(name=None) if name == "*" else source)
            )
            if name != "*":
                self.scope.bind(name, found[-1])

    _ImportFrom = _Import

    def _withitem(self, node: ast.withitem) -> None:
        manager = self.visit(node.context_expr)
        if node.optional_vars:
            self.assign(node.optional_vars, v.OTHER if manager == v.OTHER else v.UNKNOWN)

    def _ExceptHandler(self, node: ast.ExceptHandler) -> None:
        if node.name:
            self.scope.bind(node.name, v.OTHER)
        self._children(node)

    def _MatchAs(self, node: Any) -> None:
        if name := getattr(node, "name", None) or getattr(node, "rest", None):
            self.scope.bind(name, v.UNKNOWN)
        self._children(node)

    _MatchStar = _MatchMapping = _MatchAs

    # Control flow

    def _If(self, node: ast.If) -> None:
        self.visit(node.test)
        before, ends = dict(self.scope.current), []
        self.narrow(node.test)
        for branch in (node.body, node.orelse):
            self.block(branch)
            if not (branch and isinstance(branch[-1], ast.Return | ast.Raise)):
                ends.append(self.scope.current)
            self.scope.current = dict(before)
        self.scope.merge(ends or [before])

    def _For(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        items = v.UNKNOWN if isinstance(node, ast.While) else self.visit(node.iter)
        self.loop_depth += 1
        too_deep = self.loop_depth > _DEEPEST_REPEATED_LOOP
        for name in ast.walk(node) if too_deep else ():
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                self.scope.bind(name.id, v.UNKNOWN)
        for attempt in range(1 if too_deep else 4):
            before, since = dict(self.scope.current), len(self.scope.trail)
            if isinstance(node, ast.While):
                self.visit(node.test)
            else:
                self.assign(node.target, items.item)
            self.block(node.body)
            if not self.scope.widen(before, since):
                break
            if attempt == 2:  # still changing, as `x = (x,)` does
                self.scope.current.update(
                    {n: v.UNKNOWN for n, old in before.items() if self.scope.current[n] != old}
                )
        self.loop_depth -= 1
        before = dict(self.scope.current)
        self.block(node.orelse)
        self.scope.merge([before, self.scope.current])

    _AsyncFor = _While = _For

    def _Try(self, node: ast.Try) -> None:
        before, since = dict(self.scope.current), len(self.scope.trail)
        self.block(node.body + node.orelse)
        self._alternatives(node.handlers, before, since)
        if node.finalbody:
            self.scope.widen(before, since)
            self.block(node.finalbody)

    _TryStar = _Try

    def _Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self._alternatives(node.cases, dict(self.scope.current), len(self.scope.trail))

    def _alternatives(self, parts: list[Any], before: dict[str, Value], since: int) -> None:
        ends = [self.scope.current]
        for part in parts:
            self.scope.widen(before, since)
            self.visit(part)
            ends.append(self.scope.current)
        self.scope.merge(ends)

    def _Return(self, node: ast.Return) -> None:
        self.scope.returned.append(self.visit(node.value) if node.value else v.NONE)

    def _Yield(self, node: ast.Yield | ast.YieldFrom) -> None:
        self.scope.returned.append(self._children(node))

    _YieldFrom = _Yield

    # Definitions

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.scope.bind(node.name, self.define(node))

    _AsyncFunctionDef = _FunctionDef

    def define(self, node: _AnyFunction) -> Value:
        signature, decorators = node.args, getattr(node, "decorator_list", [])
        for part in [*decorators, *signature.defaults, *filter(None, signature.kw_defaults)]:
            self.visit(part)
        named = signature.posonlyargs + signature.args + signature.kwonlyargs
        parameters = {parameter.arg: self.annotation(parameter.annotation) for parameter in named}
        defaults = [None] * (len(named) - len(signature.defaults) - len(signature.kwonlyargs))
        for name, default in zip(list(parameters), [*defaults, *signature.defaults, *signature.kw_defaults]):
            if default and self.facts.value(default) == v.NONE:  # `dim: int = None`
                parameters[name] = v.join(parameters[name], v.NONE)
        if signature.vararg:
            parameters[signature.vararg.arg] = v.sequence(self.annotation(signature.vararg.annotation))
        if signature.kwarg:
            self.annotation(signature.kwarg.annotation)
            parameters[signature.kwarg.arg] = v.OTHER
        is_method = self.scope.is_class and self.owner and "staticmethod" not in map(dotted_name, decorators)
        if is_method and self.owner and named:
            parameters[named[0].arg] = v.TENSOR if self.owner.makes_tensors else Value("instance", self.owner)
            if "classmethod" in map(dotted_name, decorators) or getattr(node, "name", "") == "__new__":
                parameters[named[0].arg] = v.OTHER
        function = Function(node, self.scope, parameters)
        described = self.annotation(getattr(node, "returns", None))
        if decorators or isinstance(node, ast.AsyncFunctionDef):
            function.result = v.UNKNOWN
        elif described != v.UNKNOWN:
            function.result = described
        self.pending.append(function)
        return Value("function", function)

    def result_of(self, function: Function) -> Value:
        if function.result is None and function.outer.is_known() and self.call_depth < _DEEPEST_CALL:
            self._follow(function)
        return function.result or v.UNKNOWN

    def _follow(self, function: Function) -> None:
        if function.visited:
            return
        function.visited = True
        saved = self.scope, self.parent, self.loop_depth
        self.scope, self.parent, self.loop_depth = Scope(function.outer), function.node, 0
        self.call_depth += 1
        for name, value in function.parameters.items():
            self.scope.bind(name, value)
        if isinstance(function.node, ast.Lambda):
            self.scope.returned.append(self.visit(function.node.body))
        else:
            self.block(function.node.body)
        self._finish(self.scope)
        result = v.join_all(self.scope.returned)
        function.result = function.result or (
            v.UNKNOWN if result.kind in ("name", "none", "member") else result
        )
        self.call_depth -= 1
        self.scope, self.parent, self.loop_depth = saved

    def _ClassDef(self, node: ast.ClassDef) -> None:
        for part in [*node.decorator_list, *node.bases, *(keyword.value for keyword in node.keywords)]:
            self.visit(part)
        made = Class(node, any(is_tensor_class_name(dotted_name(base) or "") for base in node.bases))
        others = [method for method in node.body if getattr(method, "name", "") != "__init__"]
        for statement in statements(others):
            for target in assignment_targets(statement):
                made.unsteady.add(getattr(target, "attr", None) or getattr(target, "id", ""))
        saved, first = (self.scope, self.owner), len(self.pending)
        self.scope, self.owner = Scope(self.scope, is_class=True, is_inline=True), made
        self.block(node.body)
        self._finish(self.scope)
        self.scope, self.owner = saved
        self.pending[first:] = sorted(
            self.pending[first:], key=lambda f: getattr(f.node, "name", "") != "__init__"
        )
        self.scope.bind(node.name, v.UNKNOWN if made.makes_tensors else Value("class", made))
