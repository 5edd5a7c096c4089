"""`Variable`, `volatile` and `.data[0]`, from when tensors and variables were two types."""

from __future__ import annotations

import ast
import re

from migrator.analysis.summary import dotted_name
from migrator.rewrite.legacy.stage import LOSS, Stage, is_one_line, is_spelled_out, keyword, literal

_CONSTRUCTOR = re.compile(r"torch\.(cuda\.)?(\w*Tensor|from_numpy|zeros|ones|eye|randn?|arange|linspace)")
_MOVES = frozenset({".cuda", ".cpu", ".type", ".float", ".long", ".view", ".unsqueeze", ".zero_", ".fill_"})
_REDUCTION = re.compile(r"(torch)?\.(sum|mean|norm|max|min|std|var)")
_LOSS_NAME = re.compile(r"loss(?!es)|cost(?!s)", re.IGNORECASE)


def inspect(stage: Stage, node: ast.expr) -> None:
    match node:
        case ast.Call(args=[data]) if stage.api(node) == "torch.autograd.Variable":
            _unwrap(stage, node, data)
        case ast.Attribute(attr="volatile", ctx=ast.Store()) if stage.api(node) == ".volatile":
            _end_volatility(stage, node)
        case ast.Subscript(
            value=ast.Attribute(attr="data") as data, slice=ast.Constant(value=0), ctx=ast.Load()
        ):
            if stage.api(data) == ".data":
                _read_number(stage, node, data.value)


def _unwrap(stage: Stage, call: ast.Call, data: ast.expr) -> None:
    known = all(found.arg in ("volatile", "requires_grad") for found in call.keywords)
    if not (known and is_spelled_out(call) and is_one_line(call)):
        return  # `Variable` still works, and has a rule
    wanted = keyword(call, "requires_grad")
    flag = literal(wanted.value) if wanted else False
    # Since 0.4, `Variable(x)` cuts `x` from its graph. Before, `x` had none.
    is_detached = _is_fresh(stage, data) or (stage.version < (0, 4) and flag is False)

    def new_text() -> str:
        text = stage.primary(data) + ("" if is_detached else ".detach()")
        if wanted and flag is not False:
            text += f".requires_grad_({'' if flag is True else stage.text(wanted.value)})"
        return text

    stage.edit(call, "torch.autograd.Variable", new_text)


def _is_fresh(stage: Stage, node: ast.expr) -> bool:
    """Say whether an expression makes a new tensor object that has no graph."""
    api = stage.api(node)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and api in _MOVES:
        return _is_fresh(stage, node.func.value)
    if isinstance(node, ast.Call):
        return bool(_CONSTRUCTOR.fullmatch(api)) and not keyword(node, "requires_grad")
    return api == ".data"


def _end_volatility(stage: Stage, target: ast.Attribute) -> None:
    """What came from a volatile variable had no graph, which `volatile = False` does not bring back."""
    statement = stage.facts.parents[target]
    if not (isinstance(statement, ast.Assign) and statement.targets == [target]):
        return
    if stage.version < (0, 4):
        owner = stage.text(target.value)
        stage.edit(statement, "torch.Tensor.volatile", lambda: f"{owner} = {owner}.detach()")
    elif stage.version == (0, 4):
        hint = "it has no effect since 0.4; for the older meaning, pass --source-version 0.3"
        stage.doubt(statement, "`volatile` is assigned", hint)


def _read_number(stage: Stage, node: ast.Subscript, owner: ast.expr) -> None:
    """A loss had one element and now has no axis, so `[0]` fails on it."""
    sources = stage.sources(owner)
    is_old = stage.version < (0, 5)
    is_scalar = bool(sources) and all(place is None and _is_scalar(stage, value) for value, place in sources)
    if is_scalar or (is_old and _LOSS_NAME.search((dotted_name(owner) or "").rpartition(".")[2])):
        stage.edit(node, "torch.Tensor.item", lambda: stage.primary(owner) + ".item()")
    elif is_old and not isinstance(stage.facts.parents[node], ast.Attribute | ast.Subscript | ast.AugAssign):
        if stage.has_torch:
            stage.edit(node, "torch.atleast_1d", lambda: f"torch.atleast_1d({stage.text(node.value)})[0]")
        elif stage.facts.value(owner).is_tensor:
            stage.doubt(node, "`.data[0]` fails on a result without axes", "if this is one, write .item()")


def _is_scalar(stage: Stage, node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        sides = [side for side in (node.left, node.right) if stage.facts.value(side).may_be_tensor]
        return bool(sides) and all(_is_scalar(stage, side) for side in sides)
    if not isinstance(node, ast.Call):
        return False
    api, layer = stage.api(node), stage.facts.value(node.func)
    if _REDUCTION.fullmatch(api):
        return len(node.args) + len(node.keywords) == api.startswith("torch")
    is_loss = LOSS.fullmatch(api) or (layer.kind == "object" and LOSS.fullmatch(layer.detail))
    is_layer_call = layer.kind == "object"
    unreduced = keyword(node, "reduce") or keyword(node, "reduction")
    return bool(is_loss) and not unreduced and (stage.version < (0, 5) or not is_layer_call)
