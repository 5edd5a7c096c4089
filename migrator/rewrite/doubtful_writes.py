"""Mark writes that reach another tensor in PyTorch and not on the targets, or the reverse.

In PyTorch `x.t() * 2` keeps the transposed order, so `reshape` copies it. The targets give row-major results,
and `reshape` gives a view. Only a write to one of the two, and a later read of the other, can tell.

PyTorch also shares a tensor that is sent to another process, where the targets copy it.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from migrator import codes
from migrator.analysis.summary import dotted_name, statements
from migrator.rewrite.context import FileContext, Task

_PERMUTES = frozenset({"t", "T", "mT", "permute", "transpose", "swapaxes", "swapdims", "movedim", "moveaxis"})
_RESHAPES = frozenset({"view", "view_as", "reshape", "reshape_as", "flatten", "ravel", "contiguous"})
_KEEPS_ORDER = frozenset(
    """
    abs add clamp clone cos div double empty_like exp float full_like gelu half log long masked_fill mul neg
    ones_like pow rand_like randn_like relu sigmoid sin sqrt square sub tanh to zeros_like
    """.split()
)


class _Order(NamedTuple):
    """`permuted` on both sides, `kept` by PyTorch alone, or `reshaped` from a tensor of that kind."""

    kind: str
    base: str | None = None  # the variable that holds the `kept` tensor


def doubtful_write_tasks(context: FileContext) -> Iterator[Task]:
    if b"multiprocessing" in context.edits.source:
        yield from ((node, partial(_mark_received, context, node)) for node in _writes_to_received(context))
    permutations = (node for node in context.facts.of_type(ast.Attribute) if node.attr in _PERMUTES)
    scopes = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Module)
    found = (
        next(up for up in context.facts.ancestors(node) if isinstance(up, scopes)) for node in permutations
    )
    for scope in dict.fromkeys(found):
        for written in _writes_by_order(scope):
            yield written, partial(_mark, context, written)


def _writes_by_order(scope: ast.FunctionDef | ast.AsyncFunctionDef | ast.Module) -> Iterator[ast.expr]:
    known: dict[str, _Order] = {}
    for statement in statements(scope.body, enter_scopes=False):
        written = _written(statement)
        order = written and _order(written, known)
        if written and order and order.base and order.kind != "permuted":
            twins = {name for name, other in known.items() if other == _Order("reshaped", order.base)}
            if _is_read_after(statement, {order.base} if order.kind == "reshaped" else twins, scope):
                yield written
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                order = _order(value, known)
                known = {key: old for key, old in known.items() if name not in (key, old.base)}
                if order and order.kind == "kept":
                    known[name] = _Order("kept", order.base or name)
                elif order and order.base != name:
                    known[name] = order


def _written(statement: ast.stmt) -> ast.expr | None:
    match statement:
        case (
            ast.Assign(targets=[ast.Subscript(value=target)])
            | ast.AugAssign(target=ast.Subscript(value=target))
        ):
            return target
        case ast.AugAssign(target=target):
            return target
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr=method))) if method.endswith("_"):
            return None if method in ("requires_grad_", "detach_") else target
    return None


def _order(node: ast.expr, known: dict[str, _Order]) -> _Order | None:
    match node:
        case ast.Name(id=name):
            return known.get(name)
        case ast.Subscript(value=source) | ast.Attribute(value=source, attr="data"):
            return _order(source, known)
        case ast.BinOp(left=left, op=operator, right=right) if not isinstance(operator, ast.MatMult):
            return _of_result([left, right], known)
        case ast.UnaryOp(operand=operand):
            return _of_result([operand], known)
        case ast.Call(func=ast.Attribute(value=source, attr=name), args=arguments) if name in _KEEPS_ORDER:
            is_told = any(keyword.arg == "memory_format" for keyword in node.keywords)
            return None if is_told else _of_result([source, *arguments[:1]], known)
        case ast.Call(func=ast.Attribute(value=source, attr=name)) | ast.Attribute(value=source, attr=name):
            order = _order(source, known) if name in _PERMUTES or name in _RESHAPES else None
            if name in _PERMUTES:
                return order or _Order("permuted")
            return _Order("reshaped", order.base) if order and order.kind != "permuted" else None
    return None


def _of_result(operands: list[ast.expr], known: dict[str, _Order]) -> _Order | None:
    orders = (_order(operand, known) for operand in operands)
    return _Order("kept") if any(order and order.kind != "reshaped" for order in orders) else None


def _is_read_after(statement: ast.stmt, names: set[str], scope: ast.AST) -> bool:
    end = (statement.end_lineno or 0, statement.end_col_offset or 0)
    return bool(names) and any(
        isinstance(node, ast.Name)
        and node.id in names
        and isinstance(node.ctx, ast.Load)
        and (node.lineno, node.col_offset) > end
        for node in ast.walk(scope)
    )


def _mark(context: FileContext, written: ast.expr) -> None:
    if context.facts.value(written).may_be_tensor or isinstance(written, ast.Name):
        message = "whether this write reaches the other tensor depends on the order of elements in memory"
        hint = f"{context.title}'s results are row-major; add contiguous() or clone() to say what is shared"
        context.mark(written, codes.KNOWN_DIFFERENCE, message, hint)


def _writes_to_received(context: FileContext) -> Iterator[ast.expr]:
    """Writes to what came through a queue, or as an argument of a process that was not forked."""
    facts, is_spawned = context.facts, re.search(rb"""['"](spawn|forkserver)['"]""", context.edits.source)
    keywords = (keyword for call in facts.of_type(ast.Call) for keyword in call.keywords)
    targets = {dotted_name(keyword.value) for keyword in keywords if keyword.arg == "target" and is_spawned}
    for function in facts.of_type(ast.FunctionDef):
        received = {argument.arg for argument in function.args.args if function.name in targets}
        for statement in statements(function.body, enter_scopes=False):
            match statement:
                case ast.Assign(
                    targets=[ast.Name(id=name)], value=ast.Call(ast.Attribute(attr="get" | "recv"), [])
                ):
                    received.add(name)
                case ast.Assign(targets=[ast.Name(id=name)]):
                    received.discard(name)
                case (
                    ast.Assign(targets=[ast.Subscript(slice=ast.Slice() | ast.Tuple())])
                    | ast.AugAssign(target=ast.Subscript(slice=ast.Slice() | ast.Tuple()))
                    | ast.AugAssign(target=ast.Name())
                    | ast.Expr()
                ) if (written := _written(statement)) and dotted_name(written) in received:
                    yield written


def _mark_received(context: FileContext, written: ast.expr) -> None:
    message = "a tensor from another process is a copy, so the sender does not see this write"
    context.mark(written, codes.KNOWN_DIFFERENCE, message, "send the result back through a queue")
