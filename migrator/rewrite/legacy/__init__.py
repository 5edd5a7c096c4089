"""The first stage: old PyTorch becomes current PyTorch. No edit adds or removes a line."""

from __future__ import annotations

import ast
import re

from migrator.analysis.source_version import Reading, Version
from migrator.rewrite.context import FileContext
from migrator.rewrite.legacy import loading, masks, meanings, spellings, variables
from migrator.rewrite.legacy.stage import Stage
from migrator.targets import dotted

# Each part's words. Most current code has none, and is passed over.
_WORDS = re.compile(
    r"Variable|volatile|\.data\[0|masked_copy|ByteTensor|\.byte\(|size_average|reduce=|upsample\(|NLLLoss2d"
    r"|clip_grad_norm\(|init\.\w*[a-z]\(|\.(?:add|sub)\w*\(|1\.?0* ?- ?[(a-z]|(?<!json\.)\bload\("
)
_PARTS = (variables, spellings, meanings, masks, loading)
# Edits for old code that do no harm if the code turns out to be new.
_SAFE_EITHER_WAY = {"torch.load", "torch.Tensor.item", "torch.atleast_1d", "torch.Tensor.bool"}


def modernise(context: FileContext, text: str, reading: Reading) -> None:
    if min(reading.version, reading.rival or reading.version) >= (1, 5) and not _WORDS.search(text):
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
    for node in context.facts.of_type(ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp):
        for part in _PARTS:
            part.inspect(stage, node)
    return stage
