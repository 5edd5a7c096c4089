"""Decide whether a call fits a native spelling, and write its arguments for it."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from migrator.analysis import values as v
from migrator.analysis.facts import Facts
from migrator.analysis.uses import USES
from migrator.rewrite.context import FileContext
from migrator.table import TENSOR, Rule
from migrator.table.spelling import CONDITIONS, Signature, Slot, Spelling

_KINDS = {
    "number": {"int", "float", "number"},
    "tensor": v.TENSOR_KINDS,
    "sequence": {"sequence", "shape"},
}
_DTYPE = re.compile(r"torch\.(float(32|64)?|double|long|int(8|32|64)?|uint8|bool)")
_PLACEHOLDER = re.compile(r"_argument(\d+)_")

_Passed = list[tuple[str, ast.expr, str | None]]


@dataclass(frozen=True)
class Fit:
    """A native spelling, and how a call's arguments must change for it."""

    spelling: Spelling
    keywords: tuple[str | None, ...] = ()
    packed: range = range(0)
    changes_arguments: bool = False
    device: ast.expr | None = None  # an argument that the target needs as one of its own places


def meets(node: ast.expr, conditions: tuple[str, ...], facts: Facts) -> bool:
    """Say whether the code shows that a value meets one of the conditions."""
    value = facts.value(node.value).item if isinstance(node, ast.Starred) else facts.value(node)
    for condition in conditions:
        if condition == "dtype":
            if _is_dtype(node, facts):
                return True
        elif condition == "member":
            if _is_member_of_layer(node, facts):
                return True
        elif condition in CONDITIONS:
            if value.kind in _KINDS.get(condition, {condition}) and value.detail != "optional":
                return True
        elif isinstance(node, ast.Constant | ast.UnaryOp) and ast.unparse(node) == repr(
            ast.literal_eval(condition)
        ):
            return True
    return not conditions


def _is_dtype(node: ast.expr, facts: Facts) -> bool:
    """One of PyTorch's dtypes, and not `float` or `int`, which PyTorch takes too."""
    value = facts.value(node)
    if value.kind == "name":
        return _DTYPE.fullmatch(value.detail) is not None
    return isinstance(node, ast.Attribute) and node.attr == "dtype"


def _is_member_of_layer(node: ast.expr, facts: Facts) -> bool:
    """`layer.weight` and `layer.bias`, which are dense and laid out in order."""
    return isinstance(node, ast.Attribute) and node.attr in ("weight", "bias")


def is_used_as(node: ast.AST, spelling: Spelling, facts: Facts) -> bool:
    return spelling.use is None or USES[spelling.use](node, facts)


def fit(call: ast.Call, spelling: Spelling, rule: Rule, facts: Facts) -> Fit | None:
    if not is_used_as(call, spelling, facts):
        return None
    if spelling.role == "exact":
        return Fit(spelling)
    passed = _bind(call, rule.signature, drop_receiver=spelling.is_method and _lists_receiver(rule))
    slots = {slot.parameter: slot for slot in spelling.slots}
    if passed is None or any(name not in slots for name, _, _ in passed):
        return None
    given = {name for name, _, _ in passed}
    if any(slot.required and slot.parameter not in given for slot in spelling.slots):
        return None
    packed = _packed(passed, slots, facts)
    if packed is None:
        return None
    keywords: list[str | None] = []
    position: int | None = 0  # the next native position; None once an argument has a keyword
    for index, (name, node, old_keyword) in enumerate(passed):
        slot = slots[name]
        if not (meets(node, slot.conditions, facts) or _is_whole_list(passed, slot, facts)):
            return None
        continues = index > 0 and passed[index - 1][0] == name
        in_place = position is not None and (continues or slot.position == position)
        if in_place and position is not None and (old_keyword is None or slot.positional_only):
            keywords.append(None)
            position += not continues
        elif slot.positional_only:
            return None
        else:
            keywords.append(slot.native)
            position = None
    changes = bool(packed or spelling.constants) or keywords != [keyword for _, _, keyword in passed]
    device = next((node for name, node, _ in passed if name == "device" and not _is_place(node, facts)), None)
    return Fit(spelling, tuple(keywords), packed, changes, device)


def _is_place(node: ast.expr, facts: Facts) -> bool:
    """The targets read these as PyTorch does. Their `"cuda"` is not any accelerator's current device."""
    if isinstance(node, ast.Constant):
        return node.value in (None, "cpu")
    is_device = isinstance(node, ast.Attribute) and node.attr == "device"
    return is_device and facts.value(node.value).kind in v.TENSOR_KINDS  # type: ignore[attr-defined]


def _lists_receiver(rule: Rule) -> bool:
    """A function's signature starts with the tensor; that of a pure method may leave it out."""
    first = rule.signature.positional[:1] if rule.signature else ()
    return not rule.entry.startswith(f"{TENSOR}.") or first in (("input",), ("self",))


def _bind(call: ast.Call, signature: Signature | None, *, drop_receiver: bool) -> _Passed | None:
    """Each argument's PyTorch parameter, node and keyword; None if only the run can tell."""
    if signature is None:
        return None if call.args or call.keywords else []
    positional = signature.positional[1:] if drop_receiver else signature.positional
    passed: _Passed = []
    for index, node in enumerate(call.args):
        name = positional[index] if index < len(positional) else signature.variadic
        if name is None or (isinstance(node, ast.Starred) and (index < len(positional) or call.keywords)):
            return None
        passed.append((name, node, None))
    for keyword in call.keywords:
        if keyword.arg is None or keyword.arg == signature.variadic:
            return None
        passed.append((keyword.arg, keyword.value, keyword.arg))
    return passed


def _is_whole_list(passed: _Passed, slot: Slot, facts: Facts) -> bool:
    """`view((2, 3))`: the variable arguments come as one sequence."""
    nodes = [node for name, node, _ in passed if name == slot.parameter]
    if not slot.packed or len(nodes) != 1 or isinstance(nodes[0], ast.Starred):
        return False
    if isinstance(nodes[0], ast.Tuple | ast.List):
        return all(meets(item, slot.conditions, facts) for item in nodes[0].elts)
    value = facts.value(nodes[0])
    return value.kind in ("sequence", "shape") and (not slot.conditions or value.item == v.INT)


def _packed(passed: _Passed, slots: dict[str, Slot], facts: Facts) -> range | None:
    """The arguments that become one list; None if a single one may be a list already."""
    indices = [index for index, (name, _, _) in enumerate(passed) if slots[name].packed]
    if len(indices) == 1:
        node = passed[indices[0]][1]
        if _is_whole_list(passed, slots[passed[indices[0]][0]], facts):
            return range(0)
        if not meets(node, ("int",), facts):
            return None
    return range(indices[0], indices[-1] + 1) if indices else range(0)


def argument_list(context: FileContext, call: ast.Call) -> str:
    """A call's arguments, with their brackets."""
    return context.edits.text(context.edits.span(call.func)[1], context.edits.span(call)[1])


def is_plain(context: FileContext, call: ast.Call) -> bool:
    """False for `(f)(x)`, where the callee's own bracket lies between it and its arguments."""
    return context.edits.span(call)[0] == context.edits.span(call.func)[0]


def native_arguments(context: FileContext, call: ast.Call, found: Fit) -> str:
    if found.device is not None:
        text = context.edits.text_of(found.device)
        context.replace(found.device, f"{context.support(call, 'as_device')}({text})")
    if not found.changes_arguments:
        return argument_list(context, call)
    from migrator.rewrite.call_shapes import ArgumentEdits, transform  # libcst is slow to import

    edits = context.edits
    nodes = [node.value if isinstance(node, ast.Starred) else node for node in call.args]
    nodes += [keyword.value for keyword in call.keywords]
    start, end = edits.span(call.func)[1], edits.span(call)[1]
    shape = ""
    for index, node in enumerate(nodes):
        shape += f"{edits.original(start, edits.span(node)[0])}_argument{index}_"
        start = edits.span(node)[1]
    shape += edits.original(start, end)
    if start == end:  # a lone generator shares the call's brackets
        shape = "(_argument0_)"
    constants = tuple(
        (keyword, context.quote(call, context.native(call, value)))
        for keyword, value in found.spelling.constants
    )
    shape = transform(shape, ArgumentEdits(found.keywords, found.packed, constants))
    return _PLACEHOLDER.sub(lambda match: edits.text_of(nodes[int(match[1])]), shape)
