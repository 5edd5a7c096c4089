"""Drop the sites that only spoke to TorchScript: its decorators, and the tests for it in a condition."""

from __future__ import annotations

import ast
import re

from migrator.analysis.uses import is_condition
from migrator.rewrite.context import FileContext
from migrator.table import Rule

_OPERATOR = re.compile(r"[\s\\]+(?:and|or)[\s\\]+")


def drop(context: FileContext, node: ast.expr, rule: Rule) -> bool:
    """Remove a site if its rule and its place allow that, and say whether it is gone."""
    spelling = rule.spelling(context.target, "marker", "false")
    remove = _drop_decorator if spelling and spelling.role == "marker" else _drop_operand
    if spelling and remove(context, node):
        context.record(node, rule, "native", "dropped", edited=True)
        return True
    return False


def _drop_decorator(context: FileContext, node: ast.expr) -> bool:
    facts, edits = context.facts, context.edits
    decorator = facts.call_of(node) or node
    if decorator not in getattr(facts.parents[decorator], "decorator_list", ()):
        return False
    if isinstance(decorator, ast.Call):
        arguments = [*decorator.args, *(keyword.value for keyword in decorator.keywords)]
        if not all(isinstance(argument, ast.Constant) for argument in arguments):
            return False
    line_start, line_end = edits.line_starts[decorator.lineno - 1 : decorator.lineno + 1]
    start, end = edits.span(decorator)
    indent, _, gap = edits.original(line_start, start).partition("@")
    if gap or indent.strip() or not edits.original(line_start, start).endswith("@") or end > line_end:
        return False
    comment = edits.original(end, line_end).lstrip(" \t")
    if comment.strip() and not comment.startswith("#"):
        return False
    edits.replace(line_start, line_end, indent + comment if comment.strip() else "")
    return True


def _drop_operand(context: FileContext, node: ast.expr) -> bool:
    """`a and not is_scripting()` is `a`, and `is_scripting() or a` is `a`."""
    facts, edits = context.facts, context.edits
    call = facts.call_of(node)
    if call is None or call.args or call.keywords:
        return False
    outer = facts.parents[call]
    is_negated = isinstance(outer, ast.UnaryOp) and isinstance(outer.op, ast.Not)
    operand = outer if isinstance(outer, ast.expr) and is_negated else call
    chain = facts.parents[operand]
    if not isinstance(chain, ast.BoolOp) or isinstance(chain.op, ast.And) != is_negated:
        return False
    if chain in context.shortened or any(isinstance(above, ast.JoinedStr) for above in facts.ancestors(node)):
        return False
    place, (start, end) = chain.values.index(operand), edits.span(operand)
    if place + 1 < len(chain.values):
        gap = end, edits.span(chain.values[place + 1])[0]
    elif is_condition(chain, facts):  # elsewhere the last operand may be the value
        gap = edits.span(chain.values[place - 1])[1], start
    else:
        return False
    start, end = min(start, gap[0]), max(end, gap[1])
    if not _OPERATOR.fullmatch(edits.original(*gap)) or "#" in edits.original(start, end):
        return False
    context.shortened.add(chain)
    edits.replace(start, end, "")
    return True
