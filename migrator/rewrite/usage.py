"""What a project's code may do with tensors, in the spellings that the support code's `uses` asks about.

A port gets a patch or an optional feature only for these, so every doubt counts as a use.
"""

from __future__ import annotations

import ast
import functools
import re
import sys
from collections.abc import Iterable, Iterator

from migrator.analysis import values as v
from migrator.analysis.dependents import gives_tensors
from migrator.analysis.facts import Facts
from migrator.rewrite.context import FileContext
from migrator.rewrite.needs import ANY_USE
from migrator.rewrite.rare_uses import UNNAMED_OPTION, is_outside_graph, rare_uses

_SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
    ast.USub: "-x", ast.UAdd: "+x", ast.Invert: "~x",
    ast.Eq: "==", ast.NotEq: "==", ast.Lt: "<", ast.LtE: "<", ast.Gt: "<", ast.GtE: "<",
}  # fmt: skip
_OPERATORS = frozenset(
    {*_SYMBOLS.values(), *(f"{symbol}=" for symbol in list(_SYMBOLS.values())[:13]), "|x|"}
)
_KINDS = (
    "a write", "a number", "a member", "an array", "an attribute", "a text", "a dtype", "an operator",
    "a freeze", "a kept array", "a data swap", "a view as a parameter",
)  # fmt: skip
EVERY_USE = frozenset({*_OPERATORS, "[]", "[]=", *_KINDS})

# Python's own functions that apply an operator on behalf of their caller.
_APPLIED_BY: dict[str, Iterable[str]] = {
    "sum": {"+"},
    "abs": {"|x|"},
    "pow": {"**"},
    "divmod": {"//", "%"},
    "math.prod": {"*"},
    "itertools.accumulate": {"+"},
    **dict.fromkeys(["min", "max", "sorted", "sort", "heapq", "bisect"], {"<", "=="}),
    **dict.fromkeys(["index", "count", "remove"], {"=="}),
    **dict.fromkeys(["eval", "exec", "operator"], EVERY_USE),
}
_LIST_METHODS = ("sort", "index", "count", "remove")
_OPERATOR_METHOD = re.compile(
    r"__([ri]?(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|or|xor|[lr]shift)|eq|ne|[lg][te]|neg|pos|abs"
    r"|invert|[gs]etitem|contains)__"
)
_WRITES = re.compile(r"[a-z]\w*[a-z\d]_")
_WRITES_OUTSIDE_GRAPH = re.compile(r"torch\.nn\.(init|utils)\..*")
# These write to their input if they are asked to, which a positional argument may do.
_MAY_WORK_IN_PLACE = re.compile(r"(lu6?|dropout(\dd)?|hard\w+|mish|threshold)$")
_TELLING = (ast.Subscript, ast.AugAssign, ast.BinOp, ast.UnaryOp, ast.Compare, ast.JoinedStr)
_PLAIN = (ast.Add, ast.Sub, ast.Mult)
# With one of these a float tensor may be one that the target's own operators refuse or read late.
_SPOILS_PLAIN = ("half", "float16", "bfloat16", "HalfTensor", "autocast", "load", "an array")


def usage_of_file(context: FileContext) -> set[str]:
    facts, found, named = context.facts, set[str](), set[str]()
    for node in (*facts.of_type(ast.Name), *facts.of_type(ast.Attribute)):
        value = facts.values[node]
        if value.kind == "name":
            named.add(value.detail)
        if type(node) is ast.Attribute:
            is_stored = type(node.ctx) is ast.Store
            found.update(_uses(node, facts) if is_stored else _uses_by_name(node, value, facts))
        elif value.kind in ("builtin", "name"):
            found.update(_uses_by_name(node, value, facts))
    for node in (node for kind in _TELLING for node in facts.of_type(kind)):
        found.update(_uses(node, facts))
    values = (
        node for node, value in facts.values.items() if value.may_be_tensor and isinstance(node, ast.expr)
    )
    if not all(_stays_a_tensor(node, facts) for node in values):
        found.add("a number")
    roots = {source.module.partition(".")[0] for source in context.project.summaries[context.path].imports}
    outside = roots - sys.stdlib_module_names - context.table.roots - {""}
    foreign = [root for root in outside if context.project.find_top(context.path, root) is None]
    found.update(["an array"] * bool(foreign or "pickle" in roots))
    found.update([UNNAMED_OPTION] * bool(context.needs.members))  # a namespace is used as a value
    # A library from a wheel shares the port's classes, and may ask anything of them.
    has_library = any(gives_tensors(name, context.project.libraries) for name in {*foreign, *named})
    return found | ({ANY_USE} if has_library else set())


def _uses(node: ast.AST, facts: Facts) -> Iterable[str]:
    match node:
        case ast.Attribute(ctx=ast.Store()):
            yield from ["an attribute"] * facts.value(node.value).may_be_tensor
            yield from ["a data swap"] * (node.attr == "data" and facts.value(node.value).kind != "instance")
            yield from ["a freeze"] * (node.attr == "requires_grad" and _may_freeze(node, facts))
        case ast.Subscript(ctx=ast.Store()):
            yield from _subscript_uses(node, facts, "[]=")
        case ast.AugAssign(target=target, op=operator) if _may_hold_tensor(node, facts):
            symbol = _SYMBOLS[type(operator)]
            yield from (
                symbol,
                f"{symbol}=",
                _write(node, target, facts),
                *_subscript_uses(target, facts, "[]"),
            )
        case ast.BinOp(left=left, op=operator, right=right):
            sides = facts.value(left), facts.value(right)
            if sides[0] == v.STR:
                yield "a text"
            elif sides[0].may_be_tensor or sides[1].may_be_tensor:
                is_plain = isinstance(operator, _PLAIN) and v.FLOAT_TENSOR in sides
                is_plain = is_plain and (_is_short_number(left) or _is_short_number(right))
                yield "plain " * is_plain + _SYMBOLS[type(operator)]
                yield from ["a text"] * (isinstance(operator, ast.Mod) and not sides[0].is_tensor)
        case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _SYMBOLS:
            yield from [_SYMBOLS[type(operator)]] * facts.value(operand).may_be_tensor
        case ast.Compare(left=left, ops=operators, comparators=others):
            kinds = {facts.value(side).kind for side in (left, *others)}
            if "str" not in kinds and not kinds <= {*v.NUMBER_KINDS, "shape", "none"}:
                yield from (_SYMBOLS[type(one)] for one in operators if type(one) in _SYMBOLS)
                yield from ("==", "a member") * any(isinstance(one, ast.In | ast.NotIn) for one in operators)
        case ast.Subscript() if node not in facts.annotations:
            yield from _subscript_uses(node, facts, "[]")
        case ast.JoinedStr():
            yield "a text"


def _uses_by_name(node: ast.Name | ast.Attribute, value: v.Value, facts: Facts) -> Iterator[str]:
    if isinstance(node, ast.Attribute) and value.kind != "name":
        yield from _uses_by_method(node.attr)
        yield from rare_uses(node, node.attr, facts)
        if node.attr.endswith("_") and node.attr != "requires_grad_" and _WRITES.fullmatch(node.attr):
            yield _write(node, node.value, facts) if facts.call_of(node) else "a write"
        if node.attr == "numpy" and not isinstance(node.value, ast.Call):
            yield from ["a kept array"] * isinstance(facts.parents.get(facts.parents[node]), ast.Assign)
        if node.attr == "requires_grad_" and _may_freeze(node, facts):
            yield "a freeze"
    elif value.kind == "builtin":
        yield from _APPLIED_BY.get(value.detail, ())
    elif value.kind == "name" and not value.detail.startswith("torch"):
        yield from _APPLIED_BY.get(value.detail) or _APPLIED_BY.get(value.detail.partition(".")[0], ())
    elif value.kind == "name":
        leaf, call = value.detail.rpartition(".")[2], facts.call_of(node)
        yield from rare_uses(node, leaf, facts)
        if leaf == "Parameter" and call and call.args and _may_be_strided(call.args[0]):
            yield "a view as a parameter"
        if call is None and not isinstance(facts.parents.get(node), ast.Attribute) or "dtype" in leaf:
            yield "a dtype"
        writes = _WRITES.fullmatch(leaf.lstrip("_")) and not _WRITES_OUTSIDE_GRAPH.fullmatch(value.detail)
        may_write = _MAY_WORK_IN_PLACE.search(leaf.lower()) and (
            call is None or _may_pass_inplace(call, leaf)
        )
        if writes or may_write:
            yield "a write"


@functools.cache
def _uses_by_method(name: str) -> frozenset[str]:
    """What the name of a method or an attribute tells by itself."""
    found = set(_APPLIED_BY[name] if name in _LIST_METHODS else ())
    found.update(EVERY_USE if _OPERATOR_METHOD.fullmatch(name) else ())
    return frozenset(found.union({"dtype": ["a dtype"], "numpy": ["an array"]}.get(name, ())))


def _write(site: ast.AST, target: ast.expr, facts: Facts) -> str:
    return "a write outside the graph" if is_outside_graph(site, target, facts) else "a write"


def _may_be_strided(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", "")
        is_kept = name in ("detach", "view", "reshape") and _may_be_strided(node.func.value)  # type: ignore[attr-defined]
        return is_kept or name in ("t", "transpose", "permute", "narrow", "select")
    return isinstance(node, ast.Name | ast.Attribute | ast.Subscript)


def _may_freeze(node: ast.AST, facts: Facts) -> bool:
    """Say whether this setting of `requires_grad` may turn it off between a forward and a backward pass."""
    use = facts.parents[node]
    values = [*use.args, *(keyword.value for keyword in use.keywords)] if isinstance(use, ast.Call) else [use]
    values = [use.value] if isinstance(use, ast.Assign) else values
    if all(getattr(value, "value", None) is True for value in values):
        return False
    return not any(getattr(outer, "name", "") == "__init__" for outer in facts.ancestors(node))


def _may_pass_inplace(call: ast.Call, name: str) -> bool:
    """It comes after a function's input, and after the rate of a dropout."""
    before = name.islower() + ("dropout" in name.lower()) * (1 + name.islower())
    others = (argument for argument in call.args[before:] if not _is_number(argument))
    starred = any(isinstance(argument, ast.Starred) for argument in call.args)
    return starred or any(others) or any(keyword.arg in ("inplace", None) for keyword in call.keywords)


def _stays_a_tensor(node: ast.AST, facts: Facts) -> bool:
    """Say whether Python surely does not take this value as a number, an index or a truth value."""
    parent = facts.parents.get(node)
    if isinstance(parent, ast.Call):
        callee = facts.value(parent.func)
        return node is parent.func or callee.detail == "print"
    if isinstance(parent, ast.BinOp):
        return all(facts.value(side).is_tensor or _is_number(side) for side in (parent.left, parent.right))
    return isinstance(parent, ast.Attribute | ast.Assign | ast.Expr | ast.Return)


def _may_hold_tensor(node: ast.AugAssign, facts: Facts) -> bool:
    return facts.value(node.target).may_be_tensor or facts.value(node.value).may_be_tensor


def _subscript_uses(node: ast.AST, facts: Facts, *uses: str) -> set[str]:
    if not isinstance(node, ast.Subscript) or not facts.value(node.value).may_be_tensor:
        return set()
    if facts.value(node.slice) == v.STR or (uses == ("[]",) and _is_basic_key(node.slice, facts)):
        return set()
    return {*uses, *([_write(node, node.value, facts)] if "[]=" in uses else ())}


def _is_basic_key(key: ast.expr, facts: Facts) -> bool:
    """Integers, slices, `None` and `...`, which the target reads as PyTorch does."""
    if isinstance(key, ast.Tuple):
        return bool(key.elts) and all(_is_basic_key(part, facts) for part in key.elts)
    if isinstance(key, ast.Constant):
        return type(key.value) in (int, type(None), type(...))
    return isinstance(key, ast.Slice) or (isinstance(key, ast.UnaryOp) and _is_basic_key(key.operand, facts))


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _is_short_number(node: ast.expr) -> bool:
    """One that float32 holds exactly, so that it is not rounded on its way to a float64 kernel."""
    number = ast.literal_eval(node) if _is_number(node) else 0.1
    return abs(number) < 2**16 and number * 256 % 1 == 0


def words_in(texts: Iterable[str], asked: Iterable[str]) -> set[str]:
    """The words that any file has, also one that is not rewritten."""
    text = "\n".join(texts)
    return {word for word in {*asked, *_SPOILS_PLAIN} - EVERY_USE if _has_word(text, word)}


def usage_of_project(found: set[str]) -> set[str]:
    """Settle the uses and words of all files."""
    plain = {use for use in found if use.startswith("plain ")}
    if not found.isdisjoint(_SPOILS_PLAIN):
        found = found | {use.removeprefix("plain ") for use in plain}
    return (found - plain) | ({"an operator"} if found & _OPERATORS else set())


def _has_word(text: str, spelling: str) -> bool:
    word = spelling.strip(".=")
    if word not in text:  # several times quicker than the pattern
        return False
    follows = r"""(?=\s*=|['"])""" if spelling.endswith("=") else r"\b"
    for found in re.finditer(re.escape(word) + follows, text):
        before, after = (
            text[max(found.start() - 200, 0) : found.start()],
            text[found.end() : found.end() + 40],
        )
        if before[-1:].isalnum() or before.endswith("_"):
            continue
        if word == spelling or (before.endswith(("'", '"')) and after.startswith(("'", '"'))):
            return True
        if spelling.startswith(".") and before.endswith("."):
            return True
        is_assigned = re.match(r"\s*=(?!=)", after) is not None
        if spelling.endswith("=") and is_assigned and (after[0] == "=" or before.rstrip()[-1:] in "(,"):
            return True
    return False
