"""Code that catches an error of PyTorch must catch the target's, which may be of another kind."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from functools import partial

from migrator.analysis.summary import dotted_name
from migrator.rewrite.context import FileContext, Task

# The targets mix these up. Python's own code raises the last two all the time.
_KINDS = frozenset({"RuntimeError", "IndexError", "ValueError"})
_EXPECTS_ERROR = frozenset({"raises", "assertRaises", "assertRaisesRegex", "suppress"})


def exception_tasks(context: FileContext) -> Iterator[Task]:
    for test in context.facts.of_type(ast.Call):
        if getattr(test.func, "id", None) == "isinstance" and "RuntimeError" in _named(test.args[1:]):
            yield test.func, partial(_rewrite_test, context, test.func)
    for block in (*context.facts.of_type(ast.Try), *context.facts.of_type(ast.With)):
        if isinstance(block, ast.Try):
            clauses = [handler.type for handler in block.handlers if handler.type and _named([handler.type])]
            if clauses and _may_fail_in_target(context, block.body, _named(clauses)):
                yield from ((clause, partial(_rewrite_clause, context, clause)) for clause in clauses)
        elif isinstance(call := block.items[-1].context_expr, ast.Call):
            expects = (dotted_name(call.func) or "").rpartition(".")[2] in _EXPECTS_ERROR
            if expects and (kinds := _named(call.args)) and _may_fail_in_target(context, block.body, kinds):
                last = block.items[-1].optional_vars or call
                yield last, partial(_translate_errors, context, last)


def _named(clauses: list[ast.expr]) -> frozenset[str]:
    parts = (part for clause in clauses for part in getattr(clause, "elts", [clause]))
    return _KINDS & {dotted_name(part) for part in parts}


def _may_fail_in_target(context: FileContext, body: list[ast.stmt], kinds: frozenset[str]) -> bool:
    """`RuntimeError` is mostly meant for PyTorch. For the others the block must show that it has tensors."""
    facts, table = context.facts, context.table
    for node in (node for statement in body for node in ast.walk(statement)):
        value = facts.value(node)
        if isinstance(node, ast.Call):
            callee = facts.value(node.func)
            if callee.kind == "name":
                root = callee.detail.partition(".")[0]
                is_other = "RuntimeError" in kinds and root not in sys.stdlib_module_names
                if is_other or (root == "torch" and value.may_be_tensor):
                    return True
            elif callee.kind != "builtin" and "RuntimeError" in kinds:
                return True
            elif isinstance(node.func, ast.Attribute) and node.func.attr in table.members:
                receiver = facts.value(node.func.value)
                if receiver.is_tensor or (receiver.may_be_tensor and node.func.attr in _TAKES_AN_AXIS):
                    return True
        elif isinstance(node, ast.BinOp | ast.AugAssign | ast.Compare | ast.Subscript):
            operands = [facts.value(part) for part in ast.iter_child_nodes(node) if part in facts.values]
            if any(one.may_be_tensor if "RuntimeError" in kinds else one.is_tensor for one in operands):
                return True
    return False


_TAKES_AN_AXIS = frozenset({"size", "sum", "mean", "squeeze", "unsqueeze", "flatten", "view", "reshape"})


def _rewrite_clause(context: FileContext, clause: ast.expr) -> None:
    text = context.edits.text_of(clause)
    arguments = text if isinstance(clause, ast.Tuple) and text.startswith("(") else f"({text})"
    context.replace(clause, context.support(clause, "as_in_pytorch") + arguments)


def _rewrite_test(context: FileContext, function: ast.expr) -> None:
    context.replace(function, context.support(function, "is_error_of"))


def _translate_errors(context: FileContext, last: ast.expr) -> None:
    context.replace(last, f"{context.edits.text_of(last)}, {context.support(last, 'pytorch_errors')}()")
