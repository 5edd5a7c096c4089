"""Writes in place. Both targets leave a write through a view out of the gradient of the view's base."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Literal

from migrator import codes
from migrator.rewrite.native import aliasing
from migrator.rewrite.native.knowledge import Knowledge
from migrator.rewrite.native.spelling import Speller

Hazard = Literal["safe", "guarded", "marked"]

THROUGH_VIEW = "a write to memory that a view in the graph shares"  # the one mark that a fall-back may mend


def hazard(known: Knowledge, written: ast.expr, values: Sequence[ast.expr]) -> Hazard:
    """`guarded`: only a run can tell, so the port checks. `marked`: a run has shown such a write."""
    if aliasing.is_outside_graph(known, written) or aliasing.is_fresh(known, written):
        return "safe"
    in_graph = any(known.ever(node, "grad") for node in (written, *values))
    if aliasing.has_live_view(known, written):
        # Where it ran, the check tells whether the view overlaps the write.
        is_unseen = not known.ran(written) and known.is_kind(written, "tensor")
        if is_unseen or (in_graph and known.fell_back(written)):
            return "marked"
    if known.ran(written):
        return "marked" if in_graph and known.ever(written, "aliased") else "safe"
    return "guarded" if aliasing.looks_like_view(known, written) else "safe"


def asks_in_place(call: ast.Call) -> bool:
    return any(each.arg == "inplace" and getattr(each.value, "value", None) is True for each in call.keywords)


def guard(speller: Speller, site: ast.AST, written: Sequence[ast.expr], values: Sequence[ast.expr]) -> Hazard:
    """Wrap or mark the tensor that a call or an augmented assignment writes to."""
    context, known = speller.context, speller.known
    is_initialiser = isinstance(site, ast.Call) and ".init." in str(context.facts.value(site.func).detail)
    if not (written and context.is_native) or is_initialiser:
        return "safe"
    found = hazard(known, written[0], values)
    has_one_value = len(values) == 1 and not isinstance(values[0], ast.Starred)
    if found == "marked":
        mark(speller, written[0])
    elif found == "guarded" and has_one_value and aliasing.is_simple(written[0]):
        check_operand(speller, written[0], values[0])
    elif found == "guarded":
        may_need_gradient = any(map(known.may_be_tensor, values))
        helper = context.thin_helper(written[0], "writable")
        context.replace(
            written[0],
            f"{helper}({context.edits.text_of(written[0])}{', ...' * may_need_gradient}, view=True)",
        )
    return found


def check_operand(speller: Speller, view: ast.expr, value: ast.expr) -> None:
    """Raise at run time if the view or the value is in the graph."""
    context = speller.context
    helper = context.thin_helper(value, "checked_operand")
    context.replace(value, f"{helper}({context.edits.text_of(view)}, {context.edits.text_of(value)})")


def mark(speller: Speller, node: ast.AST) -> None:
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
