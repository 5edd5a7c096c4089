"""`x.unsqueeze_(1)` and the like, where a new tensor can stand for the changed one.

OneFlow cannot change the shape of a result in the graph. The code shows whether the receiver's name could see
the difference; the support function checks at run time that nothing else holds the tensor.
"""

from __future__ import annotations

import ast

from migrator.rewrite.context import FileContext
from migrator.targets import TARGETS

_METHODS = frozenset({"squeeze_", "unsqueeze_", "transpose_", "t_", "swapaxes_", "swapdims_", "as_strided_"})
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.Module, ast.ClassDef, ast.Lambda, *_FUNCTIONS, *_COMPREHENSIONS)


def call_opening(context: FileContext, node: ast.Attribute, call: ast.Call, function: str) -> str:
    """The text of a support call up to its receiver."""
    if TARGETS[context.target].reshapes_in_graph or node.attr not in _METHODS:
        return f"{function}("
    receiver, statement = node.value, context.facts.parents[call]
    if isinstance(receiver, ast.Call | ast.BinOp | ast.UnaryOp | ast.Subscript):
        return f"{context.support(node, 'on_temporary')}({function}, "
    if isinstance(receiver, ast.Name) and _is_own_name(context, receiver):
        span = context.edits.span
        rebinds = isinstance(statement, ast.Expr) and span(statement) == span(call)
        if rebinds or _is_last_read(context, receiver):
            return f"{receiver.id} = " * rebinds + f"{context.support(node, 'on_unshared')}({function}, "
    return f"{function}("


def _scope(context: FileContext, node: ast.AST) -> ast.AST:
    return next(
        (outer for outer in context.facts.ancestors(node) if isinstance(outer, _SCOPES)), context.tree
    )


def _mentions(root: ast.AST, name: str) -> list[ast.Name]:
    return [node for node in ast.walk(root) if isinstance(node, ast.Name) and node.id == name]


def _is_own_name(context: FileContext, name: ast.Name) -> bool:
    """Say whether an assignment to the name, at this place, would change the variable that is read."""
    scope = _scope(context, name)
    if not isinstance(scope, _FUNCTIONS):
        return isinstance(scope, ast.Module)
    return any(isinstance(node, ast.arg) and node.arg == name.id for node in ast.walk(scope.args)) or any(
        isinstance(node.ctx, ast.Store) and _scope(context, node) is scope
        for node in _mentions(scope, name.id)
    )


def _is_last_read(context: FileContext, name: ast.Name) -> bool:
    scope, around = _scope(context, name), list(context.facts.ancestors(name))
    statement = next(outer for outer in around if isinstance(outer, ast.stmt))
    is_plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Return | ast.Expr)
    reads = [node for node in _mentions(statement, name.id) if isinstance(node.ctx, ast.Load)]
    if not is_plain or reads != [name]:
        return False
    if isinstance(statement, ast.Assign) and any(getattr(t, "id", "") == name.id for t in statement.targets):
        return True
    mentions = _mentions(scope, name.id)
    if (
        isinstance(scope, ast.Module)
        or any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(scope))
        or any(isinstance(outer, ast.Try) for outer in around)
        or any(_scope(context, node) is not scope for node in mentions)
    ):
        return False
    repeats = any(isinstance(outer, ast.For | ast.AsyncFor | ast.While) for outer in around)
    is_last = name is max(mentions, key=context.edits.span)
    return isinstance(statement, ast.Return) or (is_last and not repeats)
