"""The first stage: old PyTorch becomes current PyTorch. No edit adds or removes a line."""

from __future__ import annotations

import ast
import re

from migrator.rewrite.context import FileContext
from migrator.rewrite.legacy import masks, meanings, spellings, variables
from migrator.rewrite.legacy.stage import Stage, Version

# Each part's words. Most current code has none, and is passed over.
_WORDS = re.compile(
    r"Variable|volatile|\.data\[0|masked_copy|ByteTensor|\.byte\(|size_average|reduce=|upsample\(|NLLLoss2d"
    r"|clip_grad_norm\(|init\.\w*[a-z]\(|\.(?:add|sub)\w*\(|1\.?0* ?- ?[(a-z]"
)
_PARTS = (variables, spellings, meanings, masks)


def modernise(context: FileContext, text: str, version: Version) -> None:
    if version >= (1, 5) and not _WORDS.search(text):
        return
    stage = Stage(context, version)
    # Reads come after the assignments that they see, so a mask is made `bool` before its uses are judged.
    for node in context.facts.of_type(ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp):
        for part in _PARTS:
            part.inspect(stage, node)
    context.run_inner_first(stage.tasks)
