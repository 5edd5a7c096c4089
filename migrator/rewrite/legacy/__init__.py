"""The first stage: old PyTorch becomes current PyTorch. No edit adds or removes a line."""

from __future__ import annotations

import ast
import re

from migrator.analysis.source_version import Reading, Version
from migrator.rewrite.context import FileContext
from migrator.rewrite.legacy import loading, masks, meanings, spellings, variables
from migrator.rewrite.legacy.stage import Stage
from migrator.targets import dotted

# The parts' words. Most current code has none, and is passed over. Each starts with plain text, for which
# the search is many times quicker than for a choice of words.
_WORDS = [
    re.compile(pattern)
    for pattern in (
        *(r"1\.?0* ?- ?[(a-z]", r"\.(?:add|sub)\w*\(", r"load\((?<!\wload\()(?<!json\.load\()"),
        *("Variable", "volatile", r"\.data\[0", "masked_copy", "ByteTensor", r"\.byte\(", "size_average"),
        *("reduce=", r"upsample\(", "NLLLoss2d", r"clip_grad_norm\(", r"init\.\w*[a-z]\("),
    )
]
_PARTS = {
    ast.Call: (variables, spellings, meanings, masks, loading),
    ast.Attribute: (variables, spellings),
    ast.Subscript: (variables,),
    ast.BinOp: (meanings, masks),
    ast.UnaryOp: (masks,),
}
# Edits for old code that do no harm if the code turns out to be new.
_SAFE_EITHER_WAY = {"torch.load", "torch.Tensor.item", "torch.atleast_1d", "torch.Tensor.bool"}


def modernise(context: FileContext, text: str, reading: Reading) -> None:
    is_recent = min(reading.version, reading.rival or reading.version) >= (1, 5)
    if is_recent and not any(word.search(text) for word in _WORDS):
        return
    stage = _planned(context, reading.version)
    if reading.rival:
        rival = _planned(context, reading.rival)
        version, other = dotted(reading.version), dotted(reading.rival)
        message = f"this is read as PyTorch {version}, and meant something else in {other}"
        for node, api in stage.planned ^ rival.planned:
            if api not in _SAFE_EITHER_WAY or (api != "torch.load" and (node, api) in rival.planned):
                stage.doubt(node, message, "the project's spellings leave both open; pass --source-version")
        stage.tasks += [task for node, task in rival.doubts.items() if node not in stage.doubts]
    context.run_inner_first(stage.tasks)


def _planned(context: FileContext, version: Version) -> Stage:
    stage = Stage(context, version)
    # Reads come after the assignments that they see, so a mask is made `bool` before its uses are judged.
    for node in context.facts.of_type(*_PARTS):
        for part in _PARTS[type(node)]:
            part.inspect(stage, node)
    return stage
