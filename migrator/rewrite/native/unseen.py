"""Mark calls that no run has reached, where a port without patches may differ and would not raise."""

from __future__ import annotations

import ast

from migrator import codes
from migrator.rewrite.native.spelling import Speller

_HINT = "give --native a command that runs this line, or compare with what the default mode writes here"


def mark_unseen(speller: Speller, call: ast.Call) -> None:
    if not speller.known.ran(call) and (difference := _difference(speller, call)):
        speller.context.mark(call, codes.KNOWN_DIFFERENCE, difference, _HINT)


def _difference(speller: Speller, call: ast.Call) -> str | None:
    facts, known = speller.context.facts, speller.known
    match call:
        case ast.Call(ast.Attribute(tensor, "retain_grad" | "register_hook")) if known.may_be_tensor(tensor):
            return "a watched gradient may differ if its tensor is written to, or is a view of all of another"
        case ast.Call(copier, [copied]) if facts.value(copier).detail in ("copy.copy", "copy.deepcopy"):
            members = (getattr(node, "attr", None) for node in ast.walk(known.scope(call)))
            is_container = facts.value(copied).kind in ("other", "sequence")
            if known.is_kind(copied, "tensor") or (
                is_container and {"view", "view_as", "narrow"} & set(members)
            ):
                return "a copy may not share the memory, or keep the attributes, that PyTorch's does"
    return None
