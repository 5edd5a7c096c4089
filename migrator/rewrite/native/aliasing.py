"""What the code proves about where a tensor comes from. A run cannot prove these: other inputs may differ."""

from __future__ import annotations

import ast
import functools
import itertools
import re
from collections.abc import Callable, Iterator

from migrator.analysis.summary import dotted_name
from migrator.rewrite.native.knowledge import Knowledge
from migrator.rewrite.native.memory import MAY_RETURN_INPUT, VIEW_MAKERS

_NEW_OUTPUT = re.compile(r"Conv\w+|Linear|Embedding|\w*Norm(\dd)?|\w*Pool\dd|GELU|Sigmoid|Tanh|\w+Loss")
_OUTSIDE_GRAPH = frozenset({"data", "detach", "grad", "argmax", "argmin", "from_numpy"})
_READS_ONLY = frozenset({"float", "int", "print", "len", "round", "str", "format"})
_DEEPEST = 6


def _remembered(question: Callable[[Knowledge, ast.AST, int], bool]) -> Callable[..., bool]:
    """A variable that is assigned n times from itself has n ** depth chains of assignments to follow."""

    @functools.wraps(question)
    def ask(known: Knowledge, node: ast.AST, depth: int = _DEEPEST) -> bool:
        if (key := (question, node, depth)) not in known.answers:
            known.answers[key] = question(known, node, depth)
        return known.answers[key]

    return ask


def is_simple(node: ast.AST) -> bool:
    """Say whether reading it twice, or not at all, changes nothing."""
    if isinstance(node, ast.Subscript):
        return is_simple(node.value) and is_simple(node.slice)
    if isinstance(node, ast.Tuple | ast.Slice | ast.UnaryOp | ast.BinOp):
        return all(is_simple(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return isinstance(node, ast.Constant) or dotted_name(node) is not None


def may_share_memory(member: str) -> bool:
    return member in VIEW_MAKERS or (member in MAY_RETURN_INPUT and member != "numpy")


def member_name(node: ast.AST) -> str:
    """The `view` of `x.view(...)`, `torch.view(...)` or `x.view`."""
    named = node.func if isinstance(node, ast.Call) else node
    return named.attr if isinstance(named, ast.Attribute) else ""


def chain(node: ast.AST) -> Iterator[ast.AST]:
    """The node, its receiver, that one's receiver, and so on."""
    while True:
        yield node
        named = node.func if isinstance(node, ast.Call) else node
        if not isinstance(named, ast.Attribute | ast.Subscript):
            return
        node = named.value


def sources(known: Knowledge, name: ast.Name) -> list[ast.expr | None]:
    """What a local variable is assigned. None stands for a loop, an unpacking or a parameter."""
    found: list[ast.expr | None] = [None] * known.is_parameter(name)
    for store in known.occurrences(name):
        statement = known.facts.parents[store]
        if isinstance(store.ctx, ast.Store) and not isinstance(statement, ast.AugAssign):
            is_plain = isinstance(statement, ast.Assign) and statement.targets == [store]
            found.append(statement.value if is_plain else None)  # type: ignore[attr-defined]
    return found or [None]


def assigned_variable(known: Knowledge, value: ast.AST) -> ast.Name | None:
    """The local variable that is assigned this value, also as one of several."""
    statement, is_local = known.statement(value), not isinstance(known.scope(value), ast.Module)
    match statement:
        case ast.Assign([ast.Name() as name], whole) if whole is value and is_local:
            return name
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if value in values and is_local:
            for step in (1, -1):  # counted from the end that has no star
                pairs = zip(names[::step], values[::step])
                for target, each in itertools.takewhile(
                    lambda pair: ast.Starred not in map(type, pair), pairs
                ):
                    if each is value and isinstance(target, ast.Name):
                        return target
    return None


def makes_new_output(known: Knowledge, layer: ast.AST) -> bool:
    """Say whether calling this layer gives a tensor that is not its input."""
    value = known.facts.value(layer)
    if value.kind == "object":
        return _NEW_OUTPUT.fullmatch(value.detail.rpartition(".")[2]) is not None
    seen = known.seen(layer)
    return bool(seen) and all(
        each.kind == "module" and any(map(_NEW_OUTPUT.fullmatch, each.traits)) for each in seen
    )


def is_fresh(known: Knowledge, node: ast.AST) -> bool:
    """Say whether nothing else can hold this tensor's memory."""
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Constant):
        return True
    if isinstance(node, ast.Name):
        return _was_just_made(known, node) or _never_escapes(known, node)
    if not isinstance(node, ast.Call):
        return False
    name, callee = member_name(node), known.facts.value(node.func)
    is_function = callee.kind == "name" and callee.detail.startswith("torch.")
    is_method = isinstance(node.func, ast.Attribute) and known.is_kind(node.func.value, "tensor")
    if not (is_function or is_method):
        return makes_new_output(known, node.func)
    name = name or callee.detail.rpartition(".")[2]
    is_in_place = name.endswith("_") or any(keyword.arg in ("inplace", "out") for keyword in node.keywords)
    if name in VIEW_MAKERS or name in MAY_RETURN_INPUT or is_in_place:
        source = node.func.value if is_method else next(iter(node.args), node.func)  # type: ignore[attr-defined]
        return not isinstance(source, ast.Name) and is_fresh(known, source)
    return True


def is_disposable(known: Knowledge, node: ast.AST) -> bool:
    """Say whether nothing can read this tensor after this use, so that a write to it could not show."""
    if not is_fresh(known, node):
        return False
    if not isinstance(node, ast.Name) or isinstance(node.ctx, ast.Store):
        return True
    statement = known.statement(node)
    others = [each for each in known.occurrences(node) if each is not node]
    here = [each for each in others if known.statement(each) is statement]
    if any(isinstance(each.ctx, ast.Load) for each in here):
        return False
    is_last = all(each.lineno < node.lineno for each in others) and _was_just_made(known, node)
    return bool(here) or isinstance(statement, ast.Return) or is_last


def _was_just_made(known: Knowledge, name: ast.Name) -> bool:
    """The last statement of this block that mentions the variable gave it a fresh value."""
    statement = known.statement(name)
    parent = known.facts.parents.get(statement)
    blocks = (getattr(parent, field, None) for field in ("body", "orelse"))
    block = next((each for each in blocks if isinstance(each, list) and statement in each), [statement])
    for earlier in reversed(block[: block.index(statement)]):
        match earlier:
            case ast.Assign(targets=[ast.Name(id=target)], value=value) if target == name.id:
                return not isinstance(value, ast.Name) and is_fresh(known, value)
            case ast.AugAssign(target=ast.Name(id=target)) if target == name.id:
                continue
        if any(isinstance(part, ast.Name) and part.id == name.id for part in ast.walk(earlier)):
            return False
    return False


def _never_escapes(known: Knowledge, name: ast.Name) -> bool:
    """Every value of the variable is fresh, and it is only computed with."""
    values = sources(known, name)
    if not all(
        each is not None and not isinstance(each, ast.Name) and is_fresh(known, each) for each in values
    ):
        return False
    loads = (use for use in known.occurrences(name) if isinstance(use.ctx, ast.Load) and use is not name)
    return all(_only_reads(known, use) for use in loads)


def _only_reads(known: Knowledge, use: ast.Name) -> bool:
    parent = known.facts.parents[use]
    if isinstance(parent, ast.Attribute):
        return parent.attr not in VIEW_MAKERS and parent.attr not in MAY_RETURN_INPUT
    if isinstance(parent, ast.Subscript):
        return isinstance(parent.ctx, ast.Store)
    if isinstance(parent, ast.Call) and known.facts.value(parent).is_tensor:
        callee = known.facts.value(parent.func)
        has_flag = any(getattr(each, "value", None) is True for each in parent.args)  # it may be `inplace`
        may_give_view = callee.kind != "name" or callee.detail == "torch.einsum" or has_flag
        return not may_give_view and is_fresh(known, parent)
    if isinstance(parent, ast.Tuple):
        parent = known.facts.parents[parent]
    is_operand = isinstance(
        parent, ast.BinOp | ast.Compare | ast.UnaryOp | ast.FormattedValue | ast.AugAssign
    )
    return is_operand or isinstance(parent, ast.Return) or known.facts.builtin_taking(use, 0) in _READS_ONLY


@_remembered
def is_open(known: Knowledge, node: ast.AST, depth: int) -> bool:
    """Say whether the caller chooses this value's dtype and flags, so that one run says little about them."""
    if isinstance(node, ast.Name):
        assigned = (each for each in sources(known, node) if each is not None)
        return known.is_parameter(node) or (
            depth > 0 and any(is_open(known, each, depth - 1) for each in assigned)
        )
    if isinstance(node, ast.BinOp):
        sides = [side for side in (node.left, node.right) if not known.is_kind(side, "int", "bool")]
        return not isinstance(node.op, ast.Div) and all(is_open(known, side, depth) for side in sides)
    if isinstance(node, ast.Subscript):
        return is_open(known, node.value, depth)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        keeps = node.func.attr in VIEW_MAKERS or node.func.attr in (
            "clone",
            "contiguous",
            "detach",
            "abs",
            "cpu",
        )
        return keeps and is_open(known, node.func.value, depth)
    return False


def is_outside_graph(known: Knowledge, node: ast.AST) -> bool:
    """`x.data`, `x.detach()`, or anything under `no_grad`."""
    if any(member_name(part) in _OUTSIDE_GRAPH for part in chain(node)):
        return True
    for outer in known.facts.ancestors(node):
        modes = [item.context_expr for item in getattr(outer, "items", [])] + getattr(
            outer, "decorator_list", []
        )
        names = {known.facts.value(getattr(mode, "func", mode)).detail for mode in modes}
        if "torch.enable_grad" in names or not names.isdisjoint(("torch.no_grad", "torch.inference_mode")):
            return "torch.enable_grad" not in names
    return False


@_remembered
def looks_like_view(known: Knowledge, node: ast.AST, depth: int) -> bool:
    """A subscript or a view of something that lives on, or a variable that holds one."""
    if isinstance(node, ast.Name):
        loops = (known.facts.parents[each] for each in known.occurrences(node))
        if any(isinstance(loop, ast.For) and known.is_kind(loop.iter, "tensor") for loop in loops):
            return True
        assigned = (each for each in sources(known, node) if each is not None)
        return depth > 0 and any(looks_like_view(known, each, depth - 1) for each in assigned)
    if isinstance(node, ast.Subscript):
        is_item = known.is_kind(node.slice, "str") or not known.may_be_tensor(node.value)
        return not is_item or member_name(node.value) in VIEW_MAKERS
    if member_name(node).endswith("_") and isinstance(node, ast.Call):
        return looks_like_view(known, node.func.value, depth)  # type: ignore[attr-defined]
    is_made = isinstance(node, ast.Call) or member_name(node) in ("T", "mT")  # `self.t` is a count
    return is_made and member_name(node) in VIEW_MAKERS and not is_fresh(known, node)
