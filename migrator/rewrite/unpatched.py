"""Edit the support code for a port without patches, where the target's own `detach` is at fault."""

from __future__ import annotations

import ast

from migrator.rewrite.definitions import Definition
from migrator.rewrite.edits import Edits

EXACT_DETACH = "unpatched_detach"  # only a back end that needs it defines it


def with_exact_detach(definition: Definition) -> Definition:
    """`x.detach()` becomes a call of that function. The lowest layers are written with the fault in mind."""
    if ".detach()" not in definition.source or definition.file.layer in ("unsafe", "backend"):
        return definition
    edits = Edits(definition.source)
    for node in reversed(list(ast.walk(definition.node))):  # inner calls first
        match node:
            case ast.Call(ast.Attribute(receiver, "detach"), [], []):
                edits.replace(*edits.span(node), f"{EXACT_DETACH}({edits.text_of(receiver)})")
    return definition.using(EXACT_DETACH, edits.result())
