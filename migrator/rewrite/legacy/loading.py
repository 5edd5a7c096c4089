"""`torch.load`, which until PyTorch 2.6 loaded any object, and since then only weights."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.rewrite.legacy.stage import Stage, is_spelled_out, keyword

_API = "torch.load"
_PASS_ON = frozenset({"to", "cuda", "cpu", "float", "half", "double", "module"})
_OF_MODELS = frozenset(
    """eval train parameters named_parameters modules named_modules children state_dict load_state_dict
    forward zero_grad""".split()
)


def inspect(stage: Stage, node: ast.expr) -> None:
    if not (isinstance(node, ast.Call) and stage.api(node) == _API and is_spelled_out(node)):
        return
    chooses = keyword(node, "weights_only") or keyword(node, "pickle_module") or len(node.args) > 2
    if chooses or not node.args + node.keywords or stage.context.habits.allows_classes:
        return
    uses = set(_uses(stage, node, set()))
    if uses == {"weights"}:
        return
    # Code that uses the result as a model fails on newer releases, so it was written for an older one.
    if stage.version < (2, 6) or "model" in uses:
        stage.add_keyword(node, _API, "weights_only=False")
    elif stage.context.habits.saves_whole_models and "unknown" in uses:
        hint = "if this file holds a whole model, and you trust it, pass weights_only=False"
        stage.doubt(node, "torch.load gives only weights since 2.6", hint)


def _uses(stage: Stage, node: ast.expr, seen: set[ast.AST]) -> Iterator[str]:
    """What the code takes a loaded value for: a `model`, `weights`, other `data`, or `unknown`."""
    match parent := stage.facts.parents[node]:
        case ast.Call(func=function) if function is node:
            yield "model"
        case ast.Call(func=ast.Attribute(attr="load_state_dict")):
            yield "weights"
        case ast.Attribute(attr=name) if name in _OF_MODELS:
            yield "model"
        case ast.Attribute(attr=name) if name in _PASS_ON:
            yield from _uses(stage, stage.facts.call_of(parent) or parent, seen)
        case ast.Subscript(value=owner) if owner is node:
            yield from ("model" if use == "model" else "data" for use in _uses(stage, parent, seen))
        case ast.Assign(targets=[ast.Name() | ast.Attribute() as target]) if target not in seen:
            seen.add(target)
            reads = _reads(stage, target)
            yield from (use for read in reads for use in _uses(stage, read, seen))
            yield from () if reads else ("unknown",)
        case ast.Attribute(attr="items" | "keys" | "values" | "get" | "pop" | "shape"):
            yield "data"
        case _:
            yield "unknown"


def _reads(stage: Stage, target: ast.Name | ast.Attribute) -> list[ast.expr]:
    """The reads that may see an assignment: for a variable, those until it is next given another value."""
    if isinstance(target, ast.Attribute):
        text = ast.unparse(target)
        same = (node for node in stage.facts.of_type(ast.Attribute) if node.attr == target.attr)
        return [node for node in same if isinstance(node.ctx, ast.Load) and ast.unparse(node) == text]
    statement = stage.facts.parents[target]
    block = stage.facts.parents[statement]
    span = stage.context.edits.span
    later = (stage.facts.parents[store] for store in stage.occurrences(target, ast.Store))
    ends = [
        span(other)[1]
        for other in later
        if isinstance(other, ast.Assign)
        and stage.facts.parents[other] is block
        and span(other) > span(statement)
        if (other in getattr(block, "orelse", ())) == (statement in getattr(block, "orelse", ()))
    ]
    return [
        read
        for read in stage.occurrences(target, ast.Load)
        if span(statement)[1] <= span(read)[0] and all(span(read)[0] < end for end in ends)
    ]
