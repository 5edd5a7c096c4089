"""Names and arguments that were renamed, and kept their meaning."""

from __future__ import annotations

import ast

from migrator.rewrite.legacy.stage import LOSS, Stage, is_one_line, is_spelled_out, keyword, literal

_INITIALISERS = """
    uniform normal constant eye dirac
    xavier_uniform xavier_normal kaiming_uniform kaiming_normal orthogonal sparse
""".split()
_RENAMED = {
    **{f"torch.nn.init.{name}": f"{name}_" for name in _INITIALISERS},
    "torch.nn.utils.clip_grad_norm": "clip_grad_norm_",
    "torch.nn.functional.upsample": "interpolate",
    "torch.nn.NLLLoss2d": "NLLLoss",
    ".masked_copy_": "masked_scatter_",
    ".masked_copy": "masked_scatter",
}
# For each operator: how many tensors follow a leading scale, and the scale's keyword.
_SCALED = {"add": (1, "alpha"), "sub": (1, "alpha"), "addcmul": (2, "value"), "addcdiv": (2, "value")}


def inspect(stage: Stage, node: ast.expr) -> None:
    if isinstance(node, ast.Attribute):
        value = stage.facts.value(node)
        api = value.detail if value.kind == "name" else f".{node.attr}"
        if api in _RENAMED and isinstance(node.ctx, ast.Load) and stage.api(node):
            stage.rename(node, api, _RENAMED[api])
    elif isinstance(node, ast.Call) and (len(node.args) > 1 or node.keywords) and is_one_line(node):
        if not node.keywords and is_spelled_out(node):
            _scale_last(stage, node)
        elif (keyword(node, "size_average") or keyword(node, "reduce")) and is_spelled_out(node):
            _name_reduction(stage, node)


def _scale_last(stage: Stage, call: ast.Call) -> None:
    """`x.add_(0.5, y)` becomes `x.add_(y, alpha=0.5)`."""
    api = stage.api(call)
    name = api.removeprefix("torch").removeprefix(".")
    if name.rstrip("_") not in _SCALED:
        return
    operands, scale_name = _SCALED[name.rstrip("_")]
    place = int(api.startswith("torch"))
    receiver = stage.facts.value(call.func.value) if isinstance(call.func, ast.Attribute) else None
    is_ours = place or name not in ("add", "sub") or (receiver and receiver.is_tensor)
    if not is_ours or len(call.args) != place + 1 + operands:
        return
    scale = call.args[place]
    if any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(scale)):
        return  # it cannot move without changing the order of evaluation; the old order still works

    def new_text() -> str:
        others = [stage.text(argument) for argument in call.args if argument is not scale]
        return f"{stage.text(call.func)}({', '.join(others)}, {scale_name}={stage.text(scale)})"

    stage.edit(call, api, new_text)


def _name_reduction(stage: Stage, call: ast.Call) -> None:
    flags = [found for found in call.keywords if found.arg in ("size_average", "reduce")]
    given = {found.arg: literal(found.value) for found in flags}
    api = stage.api(call)
    is_constant = all(isinstance(value, bool) for value in given.values())
    # A positional argument after the weight may be the other flag.
    fewest = 3 if ".functional." in api else 1
    if not (LOSS.fullmatch(api) and is_constant and len(call.args) <= fewest) or keyword(call, "reduction"):
        return
    if len(call.args) == fewest and "size_average" not in given:
        return
    reduction = (
        "none" if given.get("reduce") is False else "sum" if given.get("size_average") is False else "mean"
    )

    def new_text() -> str:
        kept = [stage.text(part) for part in (*call.args, *call.keywords) if part not in flags]
        named = stage.context.quote(call, f'reduction="{reduction}"')
        return f"{stage.text(call.func)}({', '.join([*kept, named])})"

    stage.edit(call, api, new_text)
