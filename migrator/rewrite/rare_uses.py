"""Uses that few programs have and that bring much support code: rare options, and writes in the graph."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from migrator.analysis.facts import Facts

UNNAMED_OPTION = "an unnamed option"

# How many arguments come before the first option that `optional` in the support code stands for.
_ORDINARY_ARGUMENTS = {
    **{f"{lazy}Conv{rank}d": 8 - bool(lazy) for lazy in ("", "Lazy") for rank in (1, 2, 3)},
    **{"Embedding": 3, "embedding": 3, "from_pretrained": 3, "EmbeddingBag": 2, "embedding_bag": 3},
    **{"DataLoader": 5, "backward": 1, "div": 2, "div_": 2, "divide": 2, "divide_": 2, "norm": 4},
}
# The text cannot tell of these: one is a common word, and the stage for old PyTorch adds the other.
_RARE_KEYWORDS = frozenset({"inputs", "rounding_mode"})
_TELLING = frozenset({*_ORDINARY_ARGUMENTS, "load", "type"})
_GRAD_MODES = re.compile(r"torch\..*\b(?:(no_grad|inference_mode)|enable_grad|set_grad_enabled)")
_CHANGES_SHAPE = re.compile(r"(t|transpose|swap\w+|(un)?squeeze|resize\w*|set|as_strided|detach)_")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.GeneratorExp)


def rare_uses(node: ast.Name | ast.Attribute, leaf: str, facts: Facts) -> Iterator[str]:
    """For one of PyTorch's names, or a member of something that may be PyTorch's."""
    if leaf not in _TELLING or node in facts.annotations:
        return
    call, is_name = facts.call_of(node), facts.value(node).kind == "name"
    if leaf == "type":
        yield from ["a conversion by type"] * (call is not None or node in facts.called_later)
    elif leaf == "load":
        yield from ["loaded data"] * (is_name and not (call and _restores_state(call, facts)))
    elif call is None:
        parent = facts.parents.get(node)
        tested = parent if isinstance(parent, ast.Tuple) else node
        is_handed_on = (
            not isinstance(parent, ast.Attribute) and facts.builtin_taking(tested, 1) != "isinstance"
        )
        yield from [UNNAMED_OPTION] * (is_handed_on and (is_name or leaf == "backward"))
    elif _hides_options(call, _ORDINARY_ARGUMENTS[leaf]):
        yield UNNAMED_OPTION
    elif passed := _RARE_KEYWORDS.intersection(keyword.arg for keyword in call.keywords):
        yield from (f"passing {keyword}" for keyword in passed)
    elif leaf == "norm":
        orders = [*call.args[is_name : is_name + 1], *(one.value for one in call.keywords if one.arg == "p")]
        is_layer = not is_name and not facts.value(getattr(node, "value", node)).may_be_tensor
        yield from [UNNAMED_OPTION] * (not is_layer and any(_may_be_text(order, facts) for order in orders))


def _hides_options(call: ast.Call, ordinary: int) -> bool:
    is_spread = any(isinstance(argument, ast.Starred) for argument in call.args)
    return is_spread or len(call.args) > ordinary or any(keyword.arg is None for keyword in call.keywords)


def _may_be_text(node: ast.expr, facts: Facts) -> bool:
    return not isinstance(node, ast.Constant) and facts.value(node).kind in (
        "unknown",
        "member",
        "str",
        "other",
    )


def _restores_state(load: ast.Call, facts: Facts) -> bool:
    """Say whether a file's content goes to `load_state_dict`, and so is what such a program has saved."""
    holders = _names_given(load, facts)
    calls = (call for call in facts.of_type(ast.Call) if getattr(call.func, "attr", "") == "load_state_dict")
    parts = (part for call in calls for argument in call.args[:1] for part in ast.walk(argument))
    return any(part is load or getattr(part, "id", None) in holders for part in parts)


def _names_given(value: ast.AST, facts: Facts) -> set[str]:
    """The variables that are assigned a value or its parts."""
    while isinstance(user := facts.parents.get(value), ast.Subscript | ast.IfExp):
        value = user
    targets = user.targets if isinstance(user, ast.Assign) else []
    return {
        part.id
        for target in targets
        for part in getattr(target, "elts", [target])
        if isinstance(part, ast.Name)
    }


def is_outside_graph(write: ast.AST, target: ast.expr, facts: Facts) -> bool:
    """Say whether a write of values surely changes no gradient, so that the target's views do not matter."""
    if _CHANGES_SHAPE.fullmatch(getattr(write, "attr", "")):
        return False
    if isinstance(write, ast.AugAssign) and _is_restored_count(write, facts):
        return True
    return _is_data(target, facts) or _runs_without_gradients(write, facts)


def _is_data(node: ast.expr, facts: Facts) -> bool:
    """A tensor's `data`, a part of it, or what a write of numbers to it returns."""
    match node:
        case ast.Subscript(value=whole):
            return _is_data(whole, facts)
        case ast.Call(ast.Attribute(value=written, attr=name), arguments, []) if name.endswith("_"):
            return not any(facts.value(one).may_be_tensor for one in arguments) and _is_data(written, facts)
        case ast.Attribute(value=owner, attr="data"):  # another object's `data` may be anything
            return facts.value(owner).is_tensor or getattr(owner, "attr", "") in ("weight", "bias", "grad")
    return False


def _runs_without_gradients(node: ast.AST, facts: Facts) -> bool:
    for outer in facts.ancestors(node):
        modes = [item.context_expr for item in getattr(outer, "items", ())]
        for mode in reversed([*getattr(outer, "decorator_list", ()), *modes]):
            name = facts.value(getattr(mode, "func", mode))
            if name.kind == "name" and (found := _GRAD_MODES.fullmatch(name.detail)):
                return bool(found[1]) and not getattr(mode, "args", ()) and not getattr(mode, "keywords", ())
        if isinstance(outer, _SCOPES):
            break
    return False


def _is_restored_count(write: ast.AugAssign, facts: Facts) -> bool:
    """`step += 1`, where `step` is only ever a number or a part of a checkpoint."""
    name = getattr(write.target, "id", None)
    if name is None:
        return False
    loads = [call for call in facts.of_type(ast.Call) if facts.value(call.func).detail == "torch.load"]
    checkpoints = {holder for load in loads for holder in _names_given(load, facts)}
    for node in facts.parents if loads else ():
        if getattr(node, "arg", None) == name and isinstance(node, ast.arg):
            return False
        if getattr(node, "id", None) == name and isinstance(getattr(node, "ctx", None), ast.Store):
            statement = next(outer for outer in facts.ancestors(node) if isinstance(outer, ast.stmt))
            value = getattr(statement, "value", None)
            source = value.value if isinstance(value, ast.Subscript) else value
            is_loaded = source in loads or getattr(source, "id", None) in checkpoints
            if value is None or (facts.value(value).may_be_tensor and not is_loaded):
                return False
    return bool(loads)
