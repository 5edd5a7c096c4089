"""Inform of a split that rests on the global seed: in the port, its parts have other members."""

from __future__ import annotations

import ast

from migrator import codes
from migrator.rewrite.context import FileContext

_GENERATOR_POSITIONS = {"torch.utils.data.random_split": 2, "torch.randperm": None}
_GLOBAL_GENERATORS = ("torch.default_generator", "torch.manual_seed", "torch.random.manual_seed")


def report_splits(context: FileContext) -> None:
    source = context.edits.source
    if not (context.habits.seeds and (b"random_split" in source or b"randperm" in source)):
        return  # Without a seed, PyTorch does not repeat its own split either.
    for call in context.facts.of_type(ast.Call):
        api = _api(context, call.func)
        if api not in _GENERATOR_POSITIONS or context.is_skipped(call):
            continue
        position = _GENERATOR_POSITIONS[api]
        given = [each.value for each in call.keywords if each.arg in ("generator", None)]
        given += call.args[position:] if position else []
        if any(not _is_global(context, generator) for generator in given):
            continue
        if api != "torch.randperm" or _is_cut_in_parts(context, call):
            message = "this split rests on the global seed, so its parts have other members than in PyTorch"
            hint = (
                "to test a PyTorch checkpoint on it, save the original's indices; "
                "a split with generator=torch.Generator().manual_seed(SEED) is the same on both"
            )
            context.note(call, codes.SEEDED_SPLIT, message, hint)


def _api(context: FileContext, node: ast.expr) -> str:
    value = context.facts.value(node)
    rule = context.table.find(value.detail) if value.kind == "name" else None
    return rule.entry if rule else value.detail if value.kind == "name" else ""


def _is_global(context: FileContext, generator: ast.expr) -> bool:
    if isinstance(generator, ast.Constant):
        return True
    return (
        _api(context, generator.func if isinstance(generator, ast.Call) else generator) in _GLOBAL_GENERATORS
    )


def _is_cut_in_parts(context: FileContext, call: ast.Call) -> bool:
    """`order[:n]` and `order[n:]`, of the permutation or of what it shuffled."""
    facts = context.facts
    statement = next(outer for outer in facts.ancestors(call) if isinstance(outer, ast.stmt))
    scope = next(outer for outer in facts.ancestors(call) if isinstance(outer, ast.FunctionDef | ast.Module))
    names: set[str] = set()
    assignments = [node for node in ast.walk(scope) if isinstance(node, ast.Assign)]
    for node in sorted(assignments, key=context.edits.span):
        indices = (part.slice for part in ast.walk(node.value) if isinstance(part, ast.Subscript))
        if node is statement or any(getattr(index, "id", "") in names for index in indices):
            names |= {part.id for part in ast.walk(node.targets[0]) if isinstance(part, ast.Name)}
    cuts = [
        node.slice
        for node in ast.walk(scope)
        if isinstance(node, ast.Subscript)
        and isinstance(node.slice, ast.Slice)
        and getattr(node.value, "id", "") in names
    ]
    return any(cut.lower is None and cut.upper for cut in cuts) and any(
        cut.lower and not cut.upper for cut in cuts
    )
