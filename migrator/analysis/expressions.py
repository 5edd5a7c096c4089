"""Work out the value of each expression."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable
from typing import Any

from migrator.analysis import results
from migrator.analysis import values as v
from migrator.analysis.facts import Facts
from migrator.analysis.modules import Project
from migrator.analysis.scopes import Function, Scope
from migrator.analysis.values import Value

_CONSTANTS = {int: v.INT, float: v.FLOAT, bool: v.BOOL, str: v.STR, type(None): v.NONE}
_DOTTED = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)*")
_DOTTED_NODES = (ast.Name, ast.Attribute)
_IDENTITY = (ast.Is, ast.IsNot, ast.In, ast.NotIn)
# Attributes that only tensors and arrays have, so the result's kind is known for any receiver.
_TELLING_MEMBERS = {"shape": v.SHAPE, "ndim": v.INT}
_SHARED_WITH_MODULES = frozenset({"to", "cuda", "cpu", "type", "half", "double", "requires_grad_", "norm"})
# Arrays and Python's own types have none of these methods, and modules none that returns a tensor.
_TENSOR_ONLY_METHODS = frozenset(
    """
    permute unsqueeze contiguous masked_fill expand_as view_as reshape_as type_as detach new_zeros
    new_ones new_full new_tensor repeat_interleave index_select unbind chunk numel dim
    """.split()
)


class Expressions:
    """The half of the interpreter that evaluates. `Interpreter` adds statements."""

    def __init__(self, path: str, project: Project, tree: ast.Module) -> None:
        self.path, self.project, self.table = path, project, project.table
        self.facts = Facts()
        self.scope = Scope(None)
        self.parent: ast.AST = tree
        self.shared_names: set[str] = set()  # declared `global` or `nonlocal` somewhere
        self._strings_met = 0
        self._handlers: dict[type, Callable[[Any, Any], Value]] = {}  # unbound, so they make no cycle

    def assign(self, target: ast.expr, value: Value) -> None:
        raise NotImplementedError

    def define(self, node: ast.Lambda) -> Value:
        raise NotImplementedError

    def result_of(self, function: Function) -> Value:
        raise NotImplementedError

    def visit(self, node: Any) -> Value:
        kind, facts, parent = type(node), self.facts, self.parent
        facts.parents[node] = parent
        # Names and constants are more than half of all nodes, and have no children.
        if kind is ast.Name:
            facts.names.add(node.id)
            if type(node.ctx) is ast.Del:
                facts.deleted.add(node.id)
            value = self.lookup(node.id)
        elif kind is ast.Constant:
            value = _CONSTANTS.get(type(node.value), v.OTHER)
            self._strings_met += value is v.STR
        else:
            handler = self._handlers.get(kind)
            if handler is None:
                handler = self._handlers[kind] = getattr(
                    type(self), f"_{kind.__name__}", Expressions._children
                )
            self.parent = node
            value = handler(self, node) or v.UNKNOWN
            self.parent = parent
        facts.values[node] = value
        return value

    def _children(self, node: ast.AST) -> Value:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr_context):
                self.visit(child)
        return v.UNKNOWN

    def lookup(self, name: str) -> Value:
        found = self.scope.current.get(name) or self.scope.lookup(name)
        if found:
            return v.UNKNOWN if name in self.shared_names and found.kind not in ("name", "module") else found
        if found := self.project.starred(self.path, name):
            return found
        if hasattr(builtins, name):
            return Value("builtin", name)
        stars = self.project.summaries[self.path].stars
        if stars and not name.startswith("_") and all(self.table.covers(star.module) for star in stars):
            return Value("name", f"{stars[-1].module}.{name}", "star")  # nothing else can have brought it
        return v.UNKNOWN

    def _Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        self._children(node)
        return v.STR

    def _Attribute(self, node: ast.Attribute) -> Value:
        owner = self.visit(node.value)
        if owner.kind == "name":
            is_dotted = isinstance(node.value, _DOTTED_NODES)
            return self._external(owner, node.attr) if is_dotted else v.UNKNOWN
        if owner.kind == "module":
            return self.project.member(owner.detail, node.attr)
        if owner.kind == "instance":
            return owner.detail.attributes.get(node.attr, v.UNKNOWN) if owner.detail else v.UNKNOWN
        if owner.kind == "array":
            return v.sequence(v.INT) if node.attr == "shape" else v.ARRAY
        if (
            owner.kind == "object"
            and node.attr in ("weight", "bias")
            and results.of_layer(owner.detail).is_tensor
        ):
            return Value("tensor", "optional")
        rule = self.table.members.get(node.attr)
        if rule and rule.kind == "attribute" and owner.is_tensor:
            return results.of_rule(rule, owner, set())
        if rule and rule.kind == "function" and owner.may_be_tensor:
            return Value("member", node)
        return _TELLING_MEMBERS.get(node.attr, v.UNKNOWN) if owner.may_be_tensor else v.UNKNOWN

    def _external(self, owner: Value, attribute: str) -> Value:
        dotted = f"{owner.detail}.{attribute}"
        if dotted in ("math.pi", "math.e", "math.inf", "numpy.pi", "numpy.inf"):
            return v.FLOAT
        return owner if dotted == "torch.torch" else Value(owner.kind, dotted, owner.origin)

    def _Call(self, node: ast.Call) -> Value:
        callee = self.visit(node.func)
        arguments = [self.visit(argument) for argument in node.args]
        named, keywords = [], set()
        for keyword in node.keywords:
            named.append(self.visit(keyword.value))
            keywords.add(keyword.arg)
        first = arguments[0] if arguments else v.UNKNOWN
        if callee.kind == "member" and callee.detail is not node.func:
            self.facts.called_later.add(callee.detail)
        elif first.kind == "member" and callee.detail in ("map", "functools.partial"):
            self.facts.called_later.add(first.detail)
        if callee.kind == "name":
            rule = self.table.find(callee.detail)
            if rule:
                return self._of_rule(rule, first, node, keywords)
            return v.UNKNOWN if self.table.covers(callee.detail) else results.of_library(callee.detail)
        if callee.kind == "builtin":
            self.facts.computes |= callee.detail in ("float", "int", "sum", "abs") and first.may_be_tensor
            return results.of_builtin(callee.detail, arguments)
        if callee.kind == "function" and isinstance(callee.detail, str):
            if not all(
                value.kind in (*v.NUMBER_KINDS, "str", "none", "array") for value in arguments + named
            ):
                self.facts.reached.add(callee.detail)
        elif callee.kind == "function":
            return self.result_of(callee.detail)
        elif callee.kind == "class":
            return Value("instance", None if isinstance(callee.detail, str) else callee.detail)
        elif callee.kind == "object":
            return results.of_layer(callee.detail)
        elif isinstance(node.func, ast.Attribute):
            return self._of_method(node, node.func, keywords)
        return v.UNKNOWN

    def _of_method(self, call: ast.Call, method: ast.Attribute, keywords: set[str | None]) -> Value:
        receiver, rule = self.facts.value(method.value), self.table.members.get(method.attr)
        if not receiver.may_be_tensor:
            return results.of_plain_method(receiver, method.attr)
        if method.attr == "numpy":
            return v.ARRAY
        if method.attr == "item" and isinstance(self.facts.parents[call], ast.BinOp | ast.AugAssign):
            return v.NUMBER  # an array of objects has `item` too, but nobody computes with what it gives
        if method.attr == "bool":
            return v.MASK
        if method.attr == "float" and self._is_computed_with(call):
            return v.FLOAT_TENSOR
        if method.attr == "size" and not keywords:
            return v.INT if call.args else v.SHAPE
        if rule and rule.kind == "function" and (receiver.is_tensor or method.attr in _TENSOR_ONLY_METHODS):
            return self._of_rule(rule, receiver, call, keywords)
        return v.UNKNOWN

    def _is_computed_with(self, node: ast.expr) -> bool:
        """Say whether a result is used in arithmetic, which tells a tensor's `.float()` from a module's."""
        parent = self.facts.parents[node]
        if isinstance(parent, ast.Attribute):
            return parent.attr in self.table.members and parent.attr not in _SHARED_WITH_MODULES
        return isinstance(parent, ast.BinOp)

    def _of_rule(self, rule: Any, first: Value, call: ast.Call, keywords: set[str | None]) -> Value:
        result = results.of_rule(rule, first, keywords)
        if rule.leaf in ("max", "min", "median") and result == v.UNKNOWN:
            reduces_all = len(call.args) + len(keywords) == (
                0 if rule.name.startswith("torch.Tensor.") else 1
            )
            return v.TENSOR if reduces_all else result
        # `x.view(dtype)` and `x.type()` do not keep the kind that their other forms keep.
        return v.TENSOR if rule.leaf == "view" and self._passes_name(call) else result

    def _passes_name(self, call: ast.Call) -> bool:
        return any(self.facts.value(argument).kind == "name" for argument in call.args)

    def _Subscript(self, node: ast.Subscript) -> Value:
        owner, index = self.visit(node.value), self.visit(node.slice)
        self.facts.computes |= owner.may_be_tensor and index != v.STR
        if owner.is_tensor:
            return Value(owner.kind)
        if isinstance(node.slice, ast.Slice):
            return owner if owner.kind in ("sequence", "shape", "str", "array") else v.UNKNOWN
        if index.kind not in ("int", "bool") and owner.kind in ("sequence", "shape"):
            return owner.item if owner.item.is_tensor or index.may_be_tensor else v.UNKNOWN
        return v.UNKNOWN if index == v.STR else owner.item

    def _BinOp(self, node: ast.BinOp) -> Value:
        return self.operate(node.op, self.visit(node.left), self.visit(node.right))

    def operate(self, operator: ast.operator, left: Value, right: Value) -> Value:
        result = results.of_operator(operator, left, right)
        self.facts.computes |= result.may_be_tensor and (left.may_be_tensor or right.may_be_tensor)
        return result

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        operand = self.visit(node.operand)
        if isinstance(node.op, ast.Not):
            return v.BOOL
        self.facts.computes |= operand.may_be_tensor
        return (
            operand if operand.is_tensor or operand.kind in ("int", "float", "number", "array") else v.UNKNOWN
        )

    def _Compare(self, node: ast.Compare) -> Value:
        sides = [self.visit(side) for side in (node.left, *node.comparators)]
        if isinstance(node.ops[0], _IDENTITY) or v.STR in sides:
            return v.BOOL
        if any(side.is_tensor for side in sides):
            self.facts.computes = True
            return v.MASK
        if any(side.may_be_tensor for side in sides):
            self.facts.computes = True
            return v.UNKNOWN
        return v.ARRAY if v.ARRAY in sides else v.BOOL

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return v.join_all([self.visit(value) for value in node.values])

    def _IfExp(self, node: ast.IfExp) -> Value:
        self.visit(node.test)
        before = dict(self.scope.current)
        self.narrow(node.test)
        chosen = self.visit(node.body)
        self.scope.merge([before, self.scope.current])
        return v.join(chosen, self.visit(node.orelse))

    def narrow(self, test: ast.expr) -> None:
        """Refine the values of names by a condition that is true, such as `isinstance(x, Tensor)`."""
        match test:
            case ast.BoolOp(op=ast.And()):
                for part in test.values:
                    self.narrow(part)
            case ast.Call(args=[ast.Name(id=name), *types]) if name in self.scope.current:
                callee = self.facts.value(test.func).detail
                if callee == "torch.is_tensor":
                    self.scope.current[name] = v.TENSOR
                elif callee == "isinstance" and types:
                    options = types[0].elts if isinstance(types[0], ast.Tuple) else types
                    self.scope.current[name] = v.join_all(
                        results.of_type(self.facts.value(t)) for t in options
                    )

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        value, inner = self.visit(node.value), self.scope
        while self.scope.is_inline and self.scope.parent:
            self.scope = self.scope.parent
        self.assign(node.target, value)
        self.scope = inner
        return value

    def _Starred(self, node: ast.Starred) -> Value:
        return self.visit(node.value).item

    def _Tuple(self, node: ast.Tuple) -> Value:
        return v.sequence(v.join_all([self.visit(item) for item in node.elts]))

    def _List(self, node: ast.List) -> Value:
        return _mutable_sequence(v.join_all([self.visit(item) for item in node.elts]))

    def _Dict(self, node: ast.Dict | ast.Set) -> Value:
        self._children(node)
        return v.OTHER

    _Set = _Dict

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        outer, items = self.scope, self.visit(node.generators[0].iter)
        self.scope = Scope(outer, is_inline=True)
        for loop in node.generators:
            self.assign(loop.target, (items if loop is node.generators[0] else self.visit(loop.iter)).item)
            for condition in loop.ifs:
                self.visit(condition)
                self.narrow(condition)
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        item = v.join_all([self.visit(part) for part in parts])
        self.facts.names.update(self.scope.overall)
        self.scope = outer
        return _mutable_sequence(item) if isinstance(node, ast.ListComp | ast.GeneratorExp) else v.OTHER

    _SetComp = _GeneratorExp = _DictComp = _ListComp

    def _Lambda(self, node: ast.Lambda) -> Value:
        return self.define(node)

    def annotation(self, node: ast.expr | None) -> Value:
        """Visit an annotation, and give the value that it describes."""
        if node is None:
            return v.UNKNOWN
        self.facts.annotations.add(node)
        computes, strings = self.facts.computes, self._strings_met
        self.visit(node)
        self.facts.computes = computes
        for part in ast.walk(node) if self._strings_met > strings else ():
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                names = _DOTTED.findall(part.value)
                self.facts.quoted_types[part] = {name: self.lookup(name.partition(".")[0]) for name in names}
        return self._described(node)

    def _described(self, node: ast.expr) -> Value:
        if isinstance(node, ast.BinOp):
            return v.join(self._described(node.left), self._described(node.right))
        if not isinstance(node, ast.Subscript):
            return results.of_type(self.facts.value(node))
        generic = self.facts.value(node.value)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        inner = v.join_all(self._described(part) for part in parts if self.facts.value(part) != v.OTHER)
        if generic.detail in ("typing.Optional", "typing.Union"):
            return v.join(inner, v.NONE) if generic.detail == "typing.Optional" else inner
        outer = results.of_type(generic)
        return v.sequence(inner) if outer.kind == "sequence" else outer


def _mutable_sequence(item: Value) -> Value:
    """Give the value of a list. Its items may be replaced later, so only numbers and strings are trusted."""
    return v.sequence(item if item.kind in v.NUMBER_KINDS or item == v.STR else v.UNKNOWN)
