"""What the code does with an expression's value. A difference that no use can see needs no support."""

from __future__ import annotations

import ast
from collections.abc import Callable

from migrator.analysis import values as v
from migrator.analysis.facts import Facts

_READS_ITEMS = frozenset({"len", "list", "tuple", "zip", "enumerate", "reversed"})


def is_discarded(node: ast.AST, facts: Facts) -> bool:
    return isinstance(facts.parents[node], ast.Expr)


def is_entered(node: ast.AST, facts: Facts) -> bool:
    return isinstance(facts.parents[node], ast.withitem)


def is_tested_for_none(node: ast.AST, facts: Facts) -> bool:
    match facts.parents[node]:
        case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant(value=None)]):
            return True
    return False


def is_unpacked(node: ast.AST, facts: Facts) -> bool:
    """Say whether only a sequence's items are read, so that a list serves as well as a tuple."""
    parent = facts.parents[node]
    match parent:
        case ast.Assign(targets=targets, value=value):
            return value is node and all(isinstance(target, ast.Tuple | ast.List) for target in targets)
        case ast.Starred():
            return True
        case ast.For(iter=items):
            return items is node
        case ast.Subscript(value=value, slice=ast.Slice(), ctx=ast.Load()):
            return value is node and is_unpacked(parent, facts)
        case ast.Subscript(value=value, slice=index, ctx=ast.Load()):
            return value is node and facts.value(index) == v.INT
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            other = right if left is node else left
            both_shapes = facts.value(node) == facts.value(other) == v.SHAPE
            return both_shapes and isinstance(left, ast.Attribute) and isinstance(right, ast.Attribute)
    return facts.builtin_taking(node, 0) in _READS_ITEMS


def is_condition(node: ast.AST, facts: Facts) -> bool:
    """Say whether only the value's truth is read."""
    parent = facts.parents[node]
    match parent:
        case ast.If(test=test) | ast.While(test=test) | ast.IfExp(test=test) | ast.Assert(test=test):
            return test is node
        case ast.UnaryOp(op=ast.Not()):
            return True
    return isinstance(parent, ast.BoolOp) and is_condition(parent, facts)


USES: dict[str, Callable[[ast.AST, Facts], bool]] = {
    "discarded": is_discarded,
    "entered": is_entered,
    "tested_for_none": is_tested_for_none,
    "unpacked": is_unpacked,
}
