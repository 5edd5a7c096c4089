"""Subscripts and writes. Both targets leave a write through a view out of the gradient of the view's base."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Literal

from migrator import codes
from migrator.rewrite.native import aliasing
from migrator.rewrite.native.knowledge import Knowledge
from migrator.rewrite.native.spelling import Speller
from migrator.rewrite.native.templates import Binding

Hazard = Literal["safe", "guarded", "marked"]

THROUGH_VIEW = "a write to memory that a view in the graph shares"  # the one mark that a fall-back may mend


def hazard(known: Knowledge, written: ast.expr, values: Sequence[ast.expr]) -> Hazard:
    """`guarded`: only a run can tell, so the port checks. `marked`: a run has shown such a write."""
    if aliasing.is_outside_graph(known, written) or aliasing.is_fresh(known, written):
        return "safe"
    if aliasing.has_live_view(known, written):
        # Where it ran, the check tells whether the view overlaps the write.
        in_graph = any(known.ever(node, "grad") for node in (written, *values))
        is_unseen = not known.ran(written) and known.is_kind(written, "tensor")
        if is_unseen or (in_graph and known.fell_back(written)):
            return "marked"
    if known.ran(written):
        in_graph = any(known.ever(node, "grad") for node in (written, *values))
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
        context.needs.thin.add("writable")
        helper = context.support(written[0], "writable", defined=False)
        context.replace(
            written[0],
            f"{helper}({context.edits.text_of(written[0])}{', ...' * may_need_gradient}, view=True)",
        )
    return found


def check_operand(speller: Speller, view: ast.expr, value: ast.expr) -> None:
    """Raise at run time if the view or the value is in the graph."""
    context = speller.context
    context.needs.thin.add("checked_operand")
    helper = context.support(value, "checked_operand", defined=False)
    context.replace(value, f"{helper}({context.edits.text_of(view)}, {context.edits.text_of(value)})")


def mark(speller: Speller, node: ast.AST) -> None:
    hint = "the gradient of what shares this memory misses the write"
    hint += ", unless `followed` made the view" * speller.known.fell_back(node)
    speller.context.mark(node, codes.KNOWN_DIFFERENCE, THROUGH_VIEW, f"{hint}; write to a copy")
    speller.context.site(node, "torch.Tensor.__setitem__", "marked", "", edited=False)


def rewrite_subscript(speller: Speller, node: ast.Subscript) -> None:
    context, known, owner = speller.context, speller.known, node.value
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if known.is_kind(owner, "module", "list", "tuple") and known.is_kind(node.slice, "tensor"):
        return as_number(speller, node.slice, even_without_axes=known.is_kind(owner, "module"))
    if not known.may_be_tensor(owner) or any(known.is_kind(part, "str") for part in parts):
        return
    if known.fell_back(node) and _follows_views(known):
        return _follow(speller, node)
    advanced = [part for part in parts if not _is_basic(known, part)]
    is_store = isinstance(node.ctx, ast.Store)
    values = [value] if is_store and (value := getattr(known.statement(node), "value", None)) else []
    found = hazard(known, owner, values) if is_store else "safe"
    if known.fell_back(node) and (advanced or is_store) and found == "safe":
        return _follow(speller, node)
    masks = [part for part in advanced if _is_byte_mask(known, part)]
    for part in masks:
        context.replace(part, f"{context.edits.text_of(part)}.bool()")
    needs_helper = any(
        (known.ever(part, "uint8") and part not in masks)
        or known.always(part, "list")
        and not known.ever(part, "int", "bool", "nested")
        for part in advanced
    )
    needs_helper |= bool(advanced) and any(known.is_kind(part, "none") for part in parts)
    is_view = found == "guarded"
    if found != "safe" and _join_subscripts(speller, node):
        return
    if found == "marked":
        mark(speller, owner)
    if is_store and advanced:
        is_strided = known.ever(owner, "strided") or (
            known.ran(owner) and aliasing.looks_like_view(known, owner)
        )
        is_mixed = len(advanced) < len(parts) or known.ever(node.slice, "slice")
        needs_helper |= is_strided or _may_lose_gradient(speller, node, values, is_mixed)
    needs_helper |= is_view
    if needs_helper:
        context.needs.thin.add("indexed")
        helper = context.support(node, "indexed", defined=False)
        context.replace(owner, f"{helper}({context.edits.text_of(owner)}{', view=True' * is_view})")
        context.site(node, "torch.Tensor.__getitem__", "support", "compat.indexed", edited=True)


def _may_lose_gradient(speller: Speller, node: ast.Subscript, values: list[ast.expr], mixed: bool) -> bool:
    """Ask the table about a write by index tensors. A `mixed` key also has slices or numbers."""
    passed = {"input": [node.value], "value": values or [node], "mixed": [ast.Constant(mixed)]}
    site = Binding(node, passed, dict.fromkeys(passed))
    return not any(speller.fitting(speller.table.rules["idioms.indexed_write"], site, "call"))


def as_number(speller: Speller, node: ast.expr, *, even_without_axes: bool = False) -> None:
    """Paddle converts only tensors without axes, and its containers of layers convert none."""
    known, context = speller.known, speller.context
    if known.is_kind(node, "tensor") and (even_without_axes or not known.always(node, "rank0")):
        text = context.edits.text_of(node)
        is_primary = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        context.replace(node, f"{text}.item()" if is_primary else f"({text}).item()")
        context.site(node, "torch.Tensor.__float__", "native", ".item", edited=True)


def _writes_through_view(known: Knowledge, node: ast.AST) -> bool:
    match node:
        case ast.Subscript(written, ctx=ast.Store()):
            value = getattr(known.statement(node), "value", None)
            return hazard(known, written, [value] if value else []) == "marked"
        case ast.Call(args=[written, *_]) if asks_in_place(node):
            return hazard(known, written, []) == "marked"
        case ast.Call(ast.Attribute(written, name), values) if name.endswith("_") and name[0] != "_":
            return hazard(known, written, values) == "marked"
    return False


def _follows_views(known: Knowledge) -> bool:
    """A write through a view has fallen back in this file, so the other fall-backs note their views."""
    if _follows_views not in known.answers:
        parts = (part for statement in known.fallbacks for part in ast.walk(statement))
        known.answers[_follows_views] = any(_writes_through_view(known, part) for part in parts)
    return known.answers[_follows_views]


def _follow(speller: Speller, node: ast.Subscript) -> None:
    context, owner = speller.context, node.value
    context.replace(owner, f"{context.support(node, 'followed')}({context.edits.text_of(owner)})")
    context.site(node, "torch.Tensor.__getitem__", "support", "compat.followed", edited=True)
    if _writes_through_view(speller.known, node):
        mark(speller, owner)


def _is_byte_mask(known: Knowledge, part: ast.expr) -> bool:
    """A variable that the code itself makes a byte tensor, so that it never holds positions."""
    made = aliasing.sources(known, part) if isinstance(part, ast.Name) else [None]
    return known.always(part, "uint8") and all(
        isinstance(each, ast.Call) and ast.unparse(each.func).endswith(("ByteTensor", ".byte"))
        for each in made
    )


def _is_basic(known: Knowledge, part: ast.expr) -> bool:
    return known.is_kind(part, "int", "slice", "none", "ellipsis", "numpy") or (
        known.always(part, "rank0") and not known.ever(part, "bool")
    )


def _join_subscripts(speller: Speller, node: ast.Subscript) -> bool:
    """`x[i][j] = y` becomes `x[i, j] = y`, which is in the gradient."""
    inner, known, edits = node.value, speller.known, speller.context.edits
    if not (
        isinstance(inner, ast.Subscript)
        and known.is_kind(inner.value, "tensor")
        and known.is_kind(inner.slice, "int")
    ):
        return False
    if hazard(known, inner.value, [node]) != "safe" or not _is_basic(known, node.slice):
        return False
    speller.context.replace(
        node, f"{edits.text_of(inner.value)}[{edits.text_of(inner.slice)}, {edits.text_of(node.slice)}]"
    )
    speller.context.site(node, "torch.Tensor.__setitem__", "native", "written out", edited=True)
    return True
