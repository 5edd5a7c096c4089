"""The first stage: old PyTorch becomes current PyTorch. No edit adds or removes a line."""

from __future__ import annotations

import ast

from migrator.rewrite.context import FileContext
from migrator.rewrite.legacy import masks, meanings, spellings, variables
from migrator.rewrite.legacy.stage import Stage, Version

_PARTS = (variables, spellings, meanings, masks)


def modernise(context: FileContext, version: Version) -> None:
    stage = Stage(context, version)
    # Reads come after the assignments that they see, so a mask is made `bool` before its uses are judged.
    for node in context.facts.values:
        if isinstance(node, ast.Call | ast.Attribute | ast.Subscript | ast.BinOp | ast.UnaryOp):
            for part in _PARTS:
                part.inspect(stage, node)
    context.run_inner_first(stage.tasks)
