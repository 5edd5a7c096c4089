"""Sites that have no name of PyTorch's: operators, conversions to numbers, and idioms of several parts."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import Any

from migrator import codes
from migrator.analysis.summary import dotted_name
from migrator.rewrite.context import Task
from migrator.rewrite.native import aliasing, subscripts, writes
from migrator.rewrite.native.conditions import is_accelerator_choice
from migrator.rewrite.native.knowledge import Knowledge
from migrator.rewrite.native.memory import key_parts
from migrator.rewrite.native.spelling import Speller
from migrator.rewrite.native.templates import Binding
from migrator.rewrite.native.unseen import mark_unseen

_OPERATORS: dict[type, tuple[str, str]] = {
    **{ast.Add: ("add", "+"), ast.Sub: ("sub", "-"), ast.Mult: ("mul", "*"), ast.Div: ("truediv", "/")},
    **{
        ast.Mod: ("mod", "%"),
        ast.FloorDiv: ("floordiv", "//"),
        ast.Pow: ("pow", "**"),
        ast.MatMult: ("matmul", "@"),
    },
    **{ast.BitAnd: ("and", "&"), ast.BitOr: ("or", "|"), ast.BitXor: ("xor", "^")},
    **{
        ast.LShift: ("lshift", "<<"),
        ast.RShift: ("rshift", ">>"),
        ast.Eq: ("eq", "=="),
        ast.NotEq: ("ne", "!="),
    },
    **{ast.Lt: ("lt", "<"), ast.LtE: ("le", "<="), ast.Gt: ("gt", ">"), ast.GtE: ("ge", ">=")},
}
_FUNCTIONS_OF_OPERATORS = {"truediv": "true_divide", "mod": "remainder", "floordiv": "floor_divide"}
_SELECTS_BY_VALUE = ("nonzero", "argwhere", "masked_select", "nms", "batched_nms")
_NEVER_WITH_TENSORS = ("str", "none", "list", "tuple", "size", "dict", "dtype", "device", "path", "bytes")


def tasks(speller: Speller) -> Iterator[Task]:
    facts = speller.context.facts
    if any(_may_select_nothing(speller.known, node) for node in facts.parents):
        speller.context.demands.general.add("filled")
    for node in facts.parents:
        match node:
            case ast.BinOp() | ast.Compare(ops=[_]) | ast.AugAssign() if not _is_annotation(speller, node):
                yield node, partial(_operator, speller, node)
            case ast.UnaryOp(ast.USub(), operand) if speller.known.may_be_tensor(operand):
                yield node, partial(_negation, speller, node)
            case ast.Subscript() if not _is_annotation(speller, node):
                yield node, partial(subscripts.rewrite_subscript, speller, node)
            case ast.ListComp(generators=[ast.comprehension(ast.Name() as item, ast.Name() as bounds)]):
                yield bounds, partial(_list_bounds, speller, item, bounds)
            case ast.Attribute(attr="param_groups"):
                yield from _parameter_groups(speller, node)
            case ast.Attribute(dtype, "is_floating_point" | "is_complex" as question, ast.Load()):
                yield (
                    node,
                    partial(_idiom, speller, question, Binding(node, {"dtype": [dtype]}, {"dtype": None})),
                )
            case ast.IfExp() if is_accelerator_choice(node, facts) and not isinstance(
                facts.parents[node], ast.Call
            ):
                yield node, partial(_idiom, speller, "accelerator", Binding(node))


def conversions(speller: Speller) -> Iterator[Task]:
    """Tasks that add to an expression, however it is spelled."""
    for node in speller.context.facts.of_type(ast.Call):
        match node:
            case ast.Call(func=ast.Name(id="float" | "int"), args=[argument], keywords=[]):
                yield node, partial(subscripts.as_number, speller, argument)
            case ast.Call():
                yield node, partial(mark_unseen, speller, node)
    for argument, call in speller.known.sharing.handed.items():
        yield argument, partial(writes.guard_argument, speller, argument, call)
    for statement, fault in speller.known.faults.items():
        # A statement may be replaced whole, so only a header is marked inside.
        parts = (part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr))
        if place := next(parts, None) if hasattr(statement, "body") else statement:
            yield place, partial(_mark_fault, speller, place, fault)


def _is_annotation(speller: Speller, node: ast.AST) -> bool:
    facts = speller.context.facts
    return not facts.annotations.isdisjoint((node, *facts.ancestors(node)))


def _operator(speller: Speller, node: ast.BinOp | ast.Compare | ast.AugAssign) -> None:
    known = speller.known
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) | ast.AugAssign(left, op, right):
            name, symbol = _OPERATORS.get(type(op), ("", ""))
    is_augmented = isinstance(node, ast.AugAssign)
    # A number that a caller passes may be a tensor next time, which must then be written in place.
    is_open = (
        is_augmented
        and known.is_parameter(left)
        and left in known.recorded
        and known.is_kind(left, "int", "float")
        and not _is_setting(known, left)
    )
    involves_tensor = known.may_be_tensor(left) or known.may_be_tensor(right) or is_open
    if (
        not name
        or not involves_tensor
        or any(known.is_kind(side, *_NEVER_WITH_TENSORS) for side in (left, right))
    ):
        return
    if (
        is_augmented
        and not (known.may_be_tensor(left) or is_open)
        or is_augmented
        and not aliasing.is_simple(left)
    ):
        return
    if not known.ran(node) and any(map(_is_python_value, (left, right))):
        return
    if is_augmented and _update_data(speller, node, name, left, right, symbol):
        return
    if known.fell_back(node) and not is_augmented and _call_general(speller, node, name, left, right):
        return
    rule = speller.table.rules[f"operator.{'i' * is_augmented}{name}"]
    site = Binding(
        node,
        {"left": [left], "right": [right]},
        {"left": None, "right": None},
        symbol=symbol + "=" * is_augmented,
    )
    spellings = list(speller.fitting(rule, site, "call"))
    if known.fell_back(node):
        spellings = [each for each in rule.spellings if each.is_thin][-1:] or spellings
    if is_augmented and dotted_name(left):
        found = writes.hazard(known, left, [right])
        if found == "guarded":
            writes.check_operand(speller, left, right)
        elif found == "marked":
            writes.mark(speller, left, right)
    speller.write(f"torch.Tensor.__{'i' * is_augmented}{name}__", site, spellings)


def _update_data(
    speller: Speller, node: Any, name: str, left: ast.expr, right: ast.expr, symbol: str
) -> bool:
    match left:
        case ast.Attribute(owner, "data") if (
            speller.known.may_be_tensor(owner) and dotted_name(owner) != "self"
        ):
            rules, passed = speller.table.rules, {"input": [owner], "value": [right]}
            rule = rules.get(f"update_data.{name.removeprefix('true')}", rules["update_data.other"])
            site = Binding(node, passed, dict.fromkeys(passed), symbol=f"{symbol}=")
            return speller.write(rule.api, site, speller.fitting(rule, site, "call"))
    return False


def _call_general(speller: Speller, node: ast.AST, name: str, left: ast.expr, right: ast.expr) -> bool:
    """The exact spelling of an operator, where a run has shown it a tensor and then a tensor or a number."""
    context, known = speller.context, speller.known
    rule = context.table.find(f"torch.{_FUNCTIONS_OF_OPERATORS.get(name, name)}")
    if not (rule and known.always(left, "tensor") and known.is_kind(right, "tensor", "int", "float")):
        return False
    function = context.support(node, rule.support)
    operands = (context.edits.text_of(side) for side in (left, right))
    context.replace(node, f"{function}({', '.join(operands)})")
    context.site(node, rule.name, "support", function, edited=True)
    return True


def _negation(speller: Speller, node: ast.UnaryOp) -> None:
    site = Binding(node, {"operand": [node.operand]}, {"operand": None})
    rule = speller.table.rules["operator.neg"]
    speller.write("torch.Tensor.__neg__", site, speller.fitting(rule, site, "call"))


def _is_setting(known: Knowledge, parameter: ast.expr) -> bool:
    """A constructor's parameter, such as a width, or one that is annotated as a number or defaults to one."""
    function = known.scope(parameter)
    if not isinstance(function, ast.FunctionDef):
        return False
    named = (each for each in ast.walk(function.args) if getattr(each, "arg", "") == ast.unparse(parameter))
    is_number = any(
        getattr(getattr(each, "annotation", None), "id", "") in ("int", "float") for each in named
    )
    return is_number or function.name == "__init__" or bool(known.kinds_by_signature(parameter))


def _is_python_value(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr | ast.Set | ast.SetComp | ast.DictComp)


def _list_bounds(speller: Speller, item: ast.Name, bounds: ast.Name) -> None:
    """In `data[i : i + n] for i in starts`, each tensor as a bound would make the program wait for it."""
    known, facts = speller.known, speller.context.facts
    reads = [each for each in known.occurrences(item) if isinstance(each.ctx, ast.Load)]
    only_bounds = all(
        isinstance(getattr(facts.parents[each], "op", facts.parents[each]), ast.Slice | ast.Add | ast.Sub)
        and any(isinstance(outer, ast.Slice) for outer in facts.ancestors(each))
        for each in reads
    )
    match [facts.parents[each] for each in known.occurrences(bounds) if isinstance(each.ctx, ast.Store)]:
        case [ast.Assign(value=made)] if only_bounds and not known.is_parameter(bounds):
            if all(known.always(made, word) for word in ("tensor", "int64", "rank1")):
                uses = [each for each in known.occurrences(bounds) if isinstance(each.ctx, ast.Load)]
                loops = (getattr(facts.parents[each], "generators", [None])[0] for each in uses)
                only_looped = all(
                    loop and loop.iter is use and ast.unparse(loop.target) == item.id
                    for loop, use in zip(loops, uses)
                )
                if not (only_looped and isinstance(made, ast.Call)):
                    speller.context.replace(bounds, f"{bounds.id}.tolist()")
                elif bounds is uses[0]:  # one list serves them all
                    speller.context.replace(made, f"{speller.context.edits.text_of(made)}.tolist()")


def _may_select_nothing(known: Knowledge, node: ast.AST) -> bool:
    """Say whether this gives a tensor whose size depends on values, on its way to a backward pass."""
    match node:
        case ast.Subscript(ctx=ast.Load()) if known.may_be_tensor(node.value):
            parts = key_parts(node)
            selects = any(
                known.dtypes(part) & {"bool", "uint8"} or type(part) is ast.Compare for part in parts
            )
        case ast.Call(args=arguments):
            name = aliasing.member_name(node)
            selects = name in _SELECTS_BY_VALUE or (name == "where" and len(arguments) == 1)
        case _:
            selects = False
    return selects and not aliasing.is_outside_graph(known, node)


def _idiom(speller: Speller, name: str, site: Binding) -> None:
    rule = speller.table.rules[f"idioms.{name}"]
    if not speller.write(rule.api, site, speller.fitting(rule, site, "call")):
        speller.context.demands.general.update(rule.families)


def _rate_of(node: ast.AST) -> ast.expr | None:
    """The `group` of `group["lr"]`."""
    is_rate = isinstance(node, ast.Subscript) and getattr(node.slice, "value", None) == "lr"
    return node.value if is_rate else None  # type: ignore[attr-defined]


def _parameter_groups(speller: Speller, groups: ast.Attribute) -> Iterator[Task]:
    """Reading and setting the rate have native spellings. Anything else needs PyTorch's optimisers."""
    parents, passed = speller.context.facts.parents, {"self": [groups.value]}
    use, name, node = parents[groups], "", None
    match use:
        case ast.Subscript(slice=ast.Constant(0) | ast.UnaryOp()) if _rate_of(parents[use]):
            if isinstance(parents[use].ctx, ast.Load):  # type: ignore[attr-defined]
                name, node = "read_rate", parents[use]
        case ast.For(
            ast.Name(group), _, [ast.Assign([target], value) | ast.AugAssign(target, ast.Mult(), value)], []
        ):
            mentions_group = any(getattr(part, "id", None) == group for part in ast.walk(value))
            if getattr(_rate_of(target), "id", None) == group and not mentions_group:
                name, node = "write_rate" if isinstance(use.body[0], ast.Assign) else "scale_rate", use
                passed["value"] = [value]
    if node is None:
        speller.context.demands.general.add("optim")
    else:
        yield node, partial(_idiom, speller, name, Binding(node, passed, dict.fromkeys(passed)))  # type: ignore[arg-type]


def _mark_fault(speller: Speller, node: ast.AST, fault: str) -> None:
    hint = "compare with what the default mode writes here, or write this part by hand"
    speller.context.mark(node, codes.KNOWN_DIFFERENCE, fault, hint)
    speller.context.site(node, "torch", "marked", "", edited=False)
