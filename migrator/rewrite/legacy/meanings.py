"""Spellings that still work, but meant something else in the source's PyTorch."""

from __future__ import annotations

import ast
import re

from migrator.analysis.summary import dotted_name
from migrator.rewrite.legacy.stage import Stage, is_one_line, is_spelled_out, keyword, literal

_REDUCTION = re.compile(r"(torch)?\.(sum|mean|prod|std|var|max|min|median|mode)")
_RESIZES = {"torch.nn.Upsample": 2, "torch.nn.functional.upsample": 3}  # the position of `mode`
_SAMPLERS = {"torch.nn.functional.grid_sample": 4, "torch.nn.functional.affine_grid": 2}  # of `align_corners`
_INTEGER = re.compile(
    r"(torch(\.cuda)?)?\.(long|int|argmax|argmin|argsort|nonzero|randperm|(Long|Int)Tensor)"
)
_WITH_INDICES = re.compile(r"(torch)?\.(topk|sort|max|min|kthvalue|median)")
_INTEGER_NAME = re.compile(r"(?:\b|_|(?<=[a-z])(?=[A-Z]))(?i:indices|indexes|inds|idxs|ids|lengths|labels)$")
_CASTS = frozenset({"float", "double", "long", "int", "type", "type_as"})


def inspect(stage: Stage, node: ast.expr) -> None:
    if stage.version >= (1, 5):
        return
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        _truncate(stage, node)
    elif isinstance(node, ast.Call) and node.args + node.keywords and is_spelled_out(node):
        api = stage.api(node)
        if stage.version < (0, 2) and _REDUCTION.fullmatch(api):
            _keep_dimension(stage, node, api)
        elif api in _RESIZES and stage.version < (0, 4):
            _align_resize(stage, node, api)
        elif api in _SAMPLERS and stage.version < (1, 3):
            if len(node.args) <= _SAMPLERS[api] and not keyword(node, "align_corners"):
                stage.add_keyword(node, api, "align_corners=True")
        elif api == "torch.full" or (api == "torch.arange" and stage.version < (0, 4)):
            _make_float(stage, node, api)


def _keep_dimension(stage: Stage, call: ast.Call, api: str) -> None:
    """Until 0.2, a reduction kept its axis."""
    arguments = call.args[api.startswith("torch") :]
    has_axis = keyword(call, "dim") or (len(arguments) == 1 and stage.facts.value(arguments[0]).kind == "int")
    is_ours = api.startswith("torch") or stage.facts.value(call.func.value).is_tensor  # type: ignore[attr-defined]
    if keyword(call, "keepdim") or not (has_axis or len(arguments) == 1 and not api.endswith(("max", "min"))):
        return
    if is_ours:
        stage.add_keyword(call, api, "keepdim=True")
    else:
        stage.doubt(call, "a reduction kept its axis until 0.2", "if this is a tensor, add keepdim=True")


def _align_resize(stage: Stage, call: ast.Call, api: str) -> None:
    """Until 0.4, the linear modes aligned the corners."""
    named, place = keyword(call, "mode"), _RESIZES[api]
    mode = named.value if named else call.args[place] if len(call.args) > place else None
    if (
        mode is None
        or literal(mode) == "nearest"
        or keyword(call, "align_corners")
        or len(call.args) > place + 1
    ):
        return
    if isinstance(literal(mode), str):
        stage.add_keyword(call, api, "align_corners=True")
    else:
        stage.doubt(call, "linear resizing aligned the corners until 0.4", "pass align_corners=True for it")


def _make_float(stage: Stage, call: ast.Call, api: str) -> None:
    """`arange` gave floats until 0.4, and `full` until 1.5, whatever their arguments."""
    parent = stage.facts.parents[call]
    numbers = call.args if api == "torch.arange" else call.args[1:]
    is_cast = isinstance(parent, ast.Attribute) and parent.attr in _CASTS
    is_float = any(stage.facts.value(number).kind == "float" for number in numbers)
    if not (is_cast or is_float or keyword(call, "dtype") or keyword(call, "out")):
        stage.edit(call, api, lambda: stage.text(call) + ".float()")


def _truncate(stage: Stage, division: ast.BinOp) -> None:
    """Until 1.5, `/` on integer tensors gave integers."""
    sources = stage.sources(division.left)
    if not (sources and all(_is_integer(stage, *source) for source in sources)):
        if _may_truncate(stage, division):
            hint = "if both sides hold integers and one is a tensor, use div with a rounding_mode"
            stage.doubt(division, "`/` on integer tensors truncated until 1.5", hint)
        return
    if not is_one_line(division) or stage.facts.value(division.right).kind in ("float", "float_tensor"):
        stage.doubt(division, "`/` on integer tensors truncated until 1.5", "use div with a rounding_mode")
        return
    rounding = stage.context.quote(division, 'rounding_mode="trunc"')
    stage.edit(
        division,
        "torch.Tensor.div",
        lambda: f"{stage.primary(division.left)}.div({stage.text(division.right)}, {rounding})",
    )


def _may_truncate(stage: Stage, division: ast.BinOp) -> bool:
    """Say whether the dividend is a sum of a mask, or is named as tensors of integers are."""
    left, right = stage.facts.value(division.left), stage.facts.value(division.right)
    if not left.may_be_tensor or {left.kind, right.kind} & {"float", "float_tensor"}:
        return False
    if isinstance(call := division.left, ast.Call) and isinstance(call.func, ast.Attribute):
        is_count = call.func.attr == "sum" and stage.facts.value(call.func.value).kind == "mask"
        return is_count and stage.version >= (0, 4)  # before, it was a Python number
    return bool(_INTEGER_NAME.search(dotted_name(division.left) or ""))


def _is_integer(stage: Stage, node: ast.expr, place: int | None) -> bool:
    if isinstance(node, ast.Subscript) and place is None:
        return _is_integer(stage, node.value, 1 if literal(node.slice) == 1 else None)
    if not isinstance(node, ast.Call):
        return False
    api = stage.api(node)
    if _WITH_INDICES.fullmatch(api):
        return place == 1 and (api.endswith("topk") or stage.facts.value(node.func).kind != "unknown")
    is_shared_with_numpy = api in (".argmax", ".argmin", ".argsort", ".nonzero")
    return bool(_INTEGER.fullmatch(api)) and (not is_shared_with_numpy or stage.facts.value(node).is_tensor)
