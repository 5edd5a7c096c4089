"""Masks were `uint8` until PyTorch 1.2. One becomes `bool` where the code shows that it is only a mask."""

from __future__ import annotations

import ast
import re

from migrator.rewrite.legacy.stage import KEEPS_DTYPE, Stage, is_one_line, keyword, literal

_BOOL_MASKS = (1, 2)
_BYTE_TYPES = ("torch.ByteTensor", "torch.cuda.ByteTensor")
_TAKES_MASK = re.compile(r"(torch)?\.masked_(fill|select|scatter|copy)_?")
_ASKS_OF_ANY_DTYPE = frozenset(
    {"size", "shape", "dim", "numel", "nonzero", "any", "all", "is_cuda", "device"}
)
_READS_NUMBERS = frozenset({"sum", "float", "long", "double", "type_as"})
_ONE_MINUS = re.compile(r"1(\.0*)?\s*-\s*")


def inspect(stage: Stage, node: ast.expr) -> None:
    is_old = stage.version < _BOOL_MASKS
    if isinstance(node, ast.Call):
        _inspect_call(stage, node)
    elif isinstance(node, ast.BinOp) and stage.facts.value(node.right).kind == "mask":
        if _is_one_minus(node):
            _negate(stage, node)
        elif (
            is_old and stage.facts.value(node.left).kind == "mask" and isinstance(node.op, ast.Add | ast.Sub)
        ):
            # Such masks counted; `bool` ones would saturate.
            stage.edit(node.left, "torch.Tensor.byte", lambda: stage.primary(node.left) + ".byte()")
            stage.edit(node.right, "torch.Tensor.byte", lambda: stage.primary(node.right) + ".byte()")
    elif is_old and isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
        _logical_not(stage, node)


def _inspect_call(stage: Stage, call: ast.Call) -> None:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if name == "ByteTensor" and stage.api(call) in _BYTE_TYPES and isinstance(call.func, ast.Attribute):
        data = [part for argument in call.args for part in ast.walk(argument)]
        is_sized = all(stage.facts.value(argument).kind in ("int", "shape") for argument in call.args)
        is_bits = all(
            literal(part) in (0, 1) for part in data if not isinstance(part, ast.List | ast.Tuple | ast.Load)
        )
        is_tensor = any(stage.facts.value(argument).may_be_tensor for argument in call.args)
        if not is_tensor and _becomes_bool(stage, call, holds_bits=is_sized or is_bits):
            stage.rename(call.func, "torch.ByteTensor", "BoolTensor")
    elif name == "byte" and stage.api(call) == ".byte" and isinstance(call.func, ast.Attribute):
        if _becomes_bool(stage, call, holds_bits=stage.facts.value(call.func.value).kind == "mask"):
            stage.rename(call.func, "torch.Tensor.byte", "bool")
    elif name == "type" and len(call.args) == 1 and isinstance(byte_type := call.args[0], ast.Attribute):
        if stage.api(byte_type) in _BYTE_TYPES and _becomes_bool(stage, call, holds_bits=False):
            stage.rename(byte_type, "torch.ByteTensor", "BoolTensor")
    elif name.startswith("masked_") and stage.context.target == "torch" and stage.version < _BOOL_MASKS:
        # The targets' support code takes a `uint8` mask; current PyTorch does not.
        _cast_to_bool(stage, _mask_argument(stage, call))


def _mask_argument(stage: Stage, call: ast.Call) -> ast.expr | None:
    api = stage.api(call)
    place = 0 if api == "torch.where" else int(api.startswith("torch"))
    if not (_TAKES_MASK.fullmatch(api) or api == "torch.where"):
        return None
    named = keyword(call, "mask")
    return named.value if named else call.args[place] if len(call.args) > place else None


def _cast_to_bool(stage: Stage, mask: ast.expr | None) -> None:
    if mask is None or mask in stage.made_bool or isinstance(mask, ast.Compare | ast.UnaryOp | ast.Starred):
        return
    inner = mask.right if isinstance(mask, ast.BinOp) and _is_one_minus(mask) else mask
    if stage.facts.value(inner).kind != "mask" and stage.api(inner) != ".bool":
        sign = "" if inner is mask else "~"
        stage.edit(mask, "torch.Tensor.bool", lambda: f"{sign}{stage.primary(inner)}.bool()")


def _is_one_minus(node: ast.BinOp) -> bool:
    starts_bare = node.col_offset == node.left.col_offset and node.lineno == node.right.lineno
    return isinstance(node.op, ast.Sub) and literal(node.left) == 1 and starts_bare


def _negate(stage: Stage, node: ast.BinOp) -> None:
    def new_text() -> str:
        rest = _ONE_MINUS.sub("", stage.text(node), count=1)
        return f"~({rest})" if isinstance(node.right, ast.BinOp) and not rest.endswith(")") else f"~{rest}"

    stage.edit(node, "torch.Tensor.logical_not", new_text)


def _logical_not(stage: Stage, node: ast.UnaryOp) -> None:
    """`~` on a `uint8` mask was its negation; now it flips every bit."""
    value = stage.facts.value(node.operand)
    if value.may_be_tensor and value.kind != "mask" and node not in stage.made_bool and is_one_line(node):
        stage.edit(node, "torch.Tensor.logical_not", lambda: f"({stage.primary(node.operand)} == 0)")


def _becomes_bool(stage: Stage, source: ast.expr, *, holds_bits: bool) -> bool:
    """Follow a byte tensor to all its uses. If it is only ever a mask, plan the edits that they need."""
    reached, pending, is_mask = {source}, [source], False
    while pending:
        node = pending.pop()
        use = _use(stage, node, holds_bits)
        if use is None:
            return False
        is_mask |= use is True
        for carrier in [] if isinstance(use, bool) else use:
            if carrier not in reached:
                reached.add(carrier)
                pending.append(carrier)
    if is_mask:
        stage.made_bool |= reached
        for node in reached:
            if isinstance(node, ast.BinOp):
                _negate(stage, node)
    return is_mask


def _use(stage: Stage, node: ast.expr, holds_bits: bool) -> bool | list[ast.expr] | None:
    """True for a use as a mask, False for a harmless one, the nodes that carry the value on, or None."""
    parent = stage.facts.parents[node]
    match parent:
        case ast.Attribute(attr=name) if name in KEEPS_DTYPE:
            return [stage.facts.call_of(parent) or parent]
        case ast.Attribute(attr=name):
            return False if name in _ASKS_OF_ANY_DTYPE or (holds_bits and name in _READS_NUMBERS) else None
        case ast.Call(args=[first, *_]) if first is node and stage.api(parent) == "torch.autograd.Variable":
            return [parent]
        case ast.Call():
            return True if _mask_argument(stage, parent) is node else None
        case ast.Subscript(slice=index, ctx=context):
            if index is node:
                return True
            statement = stage.facts.parents[parent]
            is_set_to_bit = isinstance(statement, ast.Assign) and literal(statement.value) in (0, 1)
            return [parent] if isinstance(context, ast.Load) else False if is_set_to_bit else None
        case ast.Tuple():
            outer = stage.facts.parents[parent]
            return True if isinstance(outer, ast.Subscript) and outer.slice is parent else None
        case ast.BinOp() if _is_one_minus(parent):
            return [parent]
        case ast.UnaryOp(op=ast.Invert()) if stage.version < _BOOL_MASKS:
            return [parent]
        case ast.Assign(targets=[ast.Name() as name]):
            return _readers(stage, name, node)
    return None


def _readers(stage: Stage, name: ast.Name, value: ast.expr) -> list[ast.expr] | None:
    """Where a variable is read from this assignment on; None if another value may reach those places."""
    later = [node for node in stage.occurrences(name, ast.Load) if node.lineno > (value.end_lineno or 0)]
    for store in stage.occurrences(name, ast.Store):
        statement = stage.facts.parents[store]
        carries_on = any(statement in stage.facts.ancestors(node) for node in later)
        if store is not name and store.lineno >= name.lineno and not carries_on:
            return None
    in_straight_line = isinstance(stage.facts.parents[stage.facts.parents[name]], ast.FunctionDef)
    is_only_value = len(stage.occurrences(name, ast.Store)) == 1 and not isinstance(
        stage.scope(name), ast.Module
    )
    return list(later) if in_straight_line or is_only_value else None
