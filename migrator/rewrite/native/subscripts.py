"""Subscripts, and the other places where a tensor stands for a number."""

from __future__ import annotations

import ast

from migrator.rewrite.native import aliasing
from migrator.rewrite.native.knowledge import Knowledge
from migrator.rewrite.native.memory import key_parts
from migrator.rewrite.native.spelling import Speller
from migrator.rewrite.native.templates import Binding
from migrator.rewrite.native.writes import follows_views, hazard, mark, stored_values, writes_through_view


def rewrite_subscript(speller: Speller, node: ast.Subscript) -> None:
    context, known, owner = speller.context, speller.known, node.value
    parts = key_parts(node)
    if known.is_kind(owner, "module", "list", "tuple") and "tensor" in known.kinds(node.slice):
        return _index_by_tensor(speller, node)
    if not known.may_be_tensor(owner) or any(known.is_kind(part, "str") for part in parts):
        return
    if known.fell_back(node) and follows_views(known):
        return _follow(speller, node)
    advanced = [part for part in parts if not _is_basic(known, part)]
    is_store = isinstance(node.ctx, ast.Store)
    values = stored_values(known, node) if is_store else []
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
        is_strided = known.ever(owner, "strided") or aliasing.looks_like_view(known, owner)
        is_mixed = len(advanced) < len(parts) or known.ever(node.slice, "slice")
        needs_helper |= is_strided or _may_lose_gradient(speller, node, values, is_mixed)
    needs_helper |= is_view
    if needs_helper:
        helper = context.thin_helper(node, "indexed")
        context.replace(owner, f"{helper}({context.edits.text_of(owner)}{', view=True' * is_view})")
        context.site(node, "torch.Tensor.__getitem__", "support", "compat.indexed", edited=True)


def _may_lose_gradient(speller: Speller, node: ast.Subscript, values: list[ast.expr], mixed: bool) -> bool:
    """Ask the table about a write by index tensors. A `mixed` key also has slices or numbers."""
    passed: dict[str, list[ast.expr]] = {"input": [node.value], "mixed": [ast.Constant(mixed)]}
    passed["value"] = values or [node]
    site = Binding(node, passed, dict.fromkeys(passed))
    return not any(speller.fitting(speller.table.rules["idioms.indexed_write"], site, "call"))


def _index_by_tensor(speller: Speller, node: ast.Subscript) -> None:
    context, known, key = speller.context, speller.known, node.slice
    if known.is_kind(key, "tensor"):
        return as_number(speller, key, even_without_axes=known.is_kind(node.value, "module"))
    helper = context.thin_helper(key, "plain_index")
    context.replace(key, f"{helper}({context.edits.text_of(key)})")
    context.site(key, "torch.Tensor.__index__", "support", "compat.plain_index", edited=True)


def as_number(speller: Speller, node: ast.expr, *, even_without_axes: bool = False) -> None:
    """Paddle converts only tensors without axes, and its containers of layers convert none."""
    known, context = speller.known, speller.context
    if known.is_kind(node, "tensor") and (even_without_axes or not known.always(node, "rank0")):
        text = context.edits.text_of(node)
        is_primary = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        context.replace(node, f"{text}.item()" if is_primary else f"({text}).item()")
        context.site(node, "torch.Tensor.__float__", "native", ".item", edited=True)


def _follow(speller: Speller, node: ast.Subscript) -> None:
    context, owner = speller.context, node.value
    context.replace(owner, f"{context.support(node, 'followed')}({context.edits.text_of(owner)})")
    context.site(node, "torch.Tensor.__getitem__", "support", "compat.followed", edited=True)
    if writes_through_view(speller.known, node):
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
