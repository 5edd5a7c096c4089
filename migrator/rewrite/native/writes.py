"""Writes in place. Both targets leave a write through a view out of the gradient of the view's base."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Literal

from migrator import codes
from migrator.analysis.summary import dotted_name
from migrator.rewrite.native import aliasing
from migrator.rewrite.native.following import asks_in_place
from migrator.rewrite.native.knowledge import FLOAT_DTYPES, Knowledge
from migrator.rewrite.native.spelling import Speller

Hazard = Literal["safe", "guarded", "marked"]

THROUGH_VIEW = "a write to memory that a view in the graph shares"  # the one mark that a fall-back may mend


def hazard(known: Knowledge, written: ast.expr, values: Sequence[ast.expr]) -> Hazard:
    """`guarded`: only a run can tell, so the port checks. `marked`: a run has shown such a write."""
    if aliasing.is_outside_graph(known, written):
        return "safe"
    if known.ran(written) and any(known.ever(node, "grad") for node in (written, *values)):
        # For a view of the written tensor, only the check tells whether it overlaps the write.
        is_outlived = known.fell_back(written) and written in known.sharing.outlived
        is_aliased = known.ever(written, "aliased") and not aliasing.is_fresh(known, written)
        return "marked" if is_outlived or is_aliased else "safe"
    # A line that ran outside the graph may be inside it in another run.
    is_whole = known.ran(written) and not known.ever(written, *FLOAT_DTYPES)
    if is_whole or written not in known.sharing.crossing:
        return "safe"
    return "marked" if known.fell_back(written) else "guarded"


def guard(speller: Speller, site: ast.AST, written: Sequence[ast.expr], values: Sequence[ast.expr]) -> bool:
    """Wrap or mark the tensor that a call writes to. Say whether it may be strided, unseen by any run."""
    context, known = speller.context, speller.known
    is_initialiser = isinstance(site, ast.Call) and ".init." in str(context.facts.value(site.func).detail)
    if not (written and context.is_native) or is_initialiser:
        return False
    found = hazard(known, written[0], values)
    has_one_value = len(values) == 1 and not isinstance(values[0], ast.Starred)
    if found == "marked":
        mark(speller, written[0])
    elif found == "guarded" and has_one_value and aliasing.is_simple(written[0]):
        check_operand(speller, written[0], values[0])
    elif found == "guarded":
        check_written(speller, written[0], values)
    return not known.ran(site) and (found == "guarded" or aliasing.looks_like_view(known, written[0]))


def guard_argument(speller: Speller, argument: ast.expr, call: ast.Call) -> None:
    """The callee writes to this argument, and cannot know of the other tensors on its memory."""
    known = speller.known
    if (
        argument in known.sharing.crossing
        and known.may_be_tensor(argument)
        and type(argument) is not ast.Starred
    ):
        given = [*call.args, *(each.value for each in call.keywords)]
        others = [each for each in given if each is not argument]
        if hazard(known, argument, others) == "guarded":
            check_written(speller, argument, others)


def check_written(speller: Speller, view: ast.expr, values: Sequence[ast.expr]) -> None:
    """Raise at run time if the view or a value is in the graph."""
    context = speller.context
    texts = (text for value in values for text in _variables_behind(speller.known, value))
    arguments = ", ".join([context.edits.text_of(view), *dict.fromkeys(texts)])
    context.replace(view, f"{context.thin_helper(view, 'writable')}({arguments}, view=True)")


def _variables_behind(known: Knowledge, value: ast.expr) -> Iterator[str]:
    """Those from which a value may have a gradient. `...` stands for a part that cannot be read twice."""
    if not known.may_be_tensor(value) or aliasing.is_outside_graph(known, value):
        return
    if name := dotted_name(value):
        yield name
    elif isinstance(value, ast.BinOp | ast.UnaryOp):
        for part in ast.iter_child_nodes(value):
            yield from _variables_behind(known, part) if isinstance(part, ast.expr) else ()
    elif isinstance(value, ast.Subscript) and known.is_kind(value.value, "tensor"):
        yield from _variables_behind(known, value.value)
    elif not (isinstance(value, ast.Compare) or _is_constant(known, value)):
        yield "..."


def _is_constant(known: Knowledge, value: ast.expr) -> bool:
    """One of PyTorch's functions makes it from literals."""
    if not isinstance(value, ast.Call) or any(each.arg == "requires_grad" for each in value.keywords):
        return False
    parts = (part for argument in (*value.args, *value.keywords) for part in ast.walk(argument))
    is_literal = not any(isinstance(part, ast.Name) and known.may_be_tensor(part) for part in parts)
    return is_literal and known.facts.value(value.func).kind == "name" and known.is_kind(value, "tensor")


def check_operand(speller: Speller, view: ast.expr, value: ast.expr) -> None:
    """Raise at run time if the view or the value is in the graph."""
    context = speller.context
    helper = context.thin_helper(value, "checked_operand")
    context.replace(value, f"{helper}({context.edits.text_of(view)}, {context.edits.text_of(value)})")


def _is_followed(known: Knowledge, written: ast.AST) -> bool:
    """Only subscripts that have fallen back stand between this tensor and the others on its memory."""
    steps = known.sharing.crossing.get(written, ())
    return bool(steps) and all(
        isinstance(step, ast.Subscript) and known.fell_back(step) and not known.ever(step.value, "view")
        for step in steps
    )


def mark(speller: Speller, written: ast.AST, place: ast.AST | None = None) -> None:
    if speller.known.fell_back(written) and _is_followed(speller.known, written):
        return
    node = place or written
    hint = "the gradient of what shares this memory misses the write"
    hint += ", unless `followed` made the view" * speller.known.fell_back(node)
    speller.context.mark(node, codes.KNOWN_DIFFERENCE, THROUGH_VIEW, f"{hint}; write to a copy")
    speller.context.site(node, "torch.Tensor.__setitem__", "marked", "", edited=False)


def stored_values(known: Knowledge, target: ast.Subscript) -> list[ast.expr]:
    """The right side of its assignment. The target of a loop has none."""
    value = getattr(known.statement(target), "value", None)
    return [value] if value else []


def writes_through_view(known: Knowledge, node: ast.AST) -> bool:
    match node:
        case ast.Subscript(written, ctx=ast.Store()):
            return hazard(known, written, stored_values(known, node)) == "marked"
        case ast.Call(args=[written, *_]) if asks_in_place(node):
            return hazard(known, written, []) == "marked"
        case ast.Call(ast.Attribute(written, name), values) if name.endswith("_") and name[0] != "_":
            return hazard(known, written, values) == "marked"
    return False


def follows_views(known: Knowledge) -> bool:
    """A write through a view has fallen back in this file, so the other fall-backs note their views."""
    if follows_views not in known.answers:
        parts = (part for statement in known.fallbacks for part in ast.walk(statement))
        known.answers[follows_views] = any(writes_through_view(known, part) for part in parts)
    return known.answers[follows_views]
