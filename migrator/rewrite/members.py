"""Rewrite the methods and attributes of whatever may be a tensor."""

from __future__ import annotations

import ast
import re

from migrator import codes
from migrator.analysis import values as v
from migrator.analysis.facts import Facts
from migrator.analysis.results import may_be_tensor_constant
from migrator.rewrite import calls, shape_changes
from migrator.rewrite.context import FileContext
from migrator.table import Rule

_PLAIN_TYPES = {
    "int": int,
    "float": float,
    "number": float,
    "bool": bool,
    "str": str,
    "none": None,
    "sequence": list,
}
_TAKES_TEXT = frozenset({"to", "type", "norm", "cuda", "pin_memory"})
# Lists, sets, loggers, plots and queues have these. On a tensor they only return a value.
_CALLED_FOR_EFFECT = frozenset({"sort", "add", "log", "scatter", "resize", "put", "select", "flip", "split"})
# Keywords of the methods of `list`, `str` and arrays that no tensor method has.
_FOREIGN_KEYWORDS = frozenset({"key", "reverse", "sep", "maxsplit", "ddof", "kind", "order", "inplace", "by"})
MODULE_METHODS = frozenset(
    """
    add_module buffers children eval get_submodule load_state_dict modules named_buffers named_children
    named_modules named_parameters parameters register_buffer register_forward_hook register_forward_pre_hook
    register_parameter state_dict train zero_grad
    """.split()
)
_BLANK = r"(?:\s|\\|#[^\r\n]*[\r\n])*"  # a comment goes on to its line's end, whatever it holds
_GAP = re.compile(rf"(?P<closing>(?:{_BLANK}\))*)(?P<before>{_BLANK})\.(?P<after>.*)", re.S)


def receiver_kind(node: ast.Attribute, facts: Facts) -> str:
    """`tensor`, `other` or `unknown`."""
    receiver = facts.value(node.value)
    if receiver.is_tensor:
        return "tensor"
    if receiver.kind == "name":
        return "unknown" if may_be_tensor_constant(receiver.detail) else "other"
    if receiver.kind in _PLAIN_TYPES and not hasattr(_PLAIN_TYPES[receiver.kind], node.attr):
        return "unknown"  # the code would fail on what we took it for, so it holds something else by then
    if not receiver.may_be_tensor:
        return "other"
    call = facts.call_of(node)
    return "other" if call and _is_foreign_call(call, node.attr, facts) else "unknown"


def _is_foreign_call(call: ast.Call, method: str, facts: Facts) -> bool:
    """Say whether a call could not work, or would do nothing, on a tensor."""
    if call.args and facts.value(call.args[0]) == v.STR and method not in _TAKES_TEXT:
        return True
    if any(keyword.arg in _FOREIGN_KEYWORDS for keyword in call.keywords):
        return True
    if method in ("split", "values", "indices") and not (call.args or call.keywords):
        return True
    if method == "norm" and call.args and facts.value(call.args[0]).is_tensor:
        return True  # a child module called `norm`
    return isinstance(facts.parents[call], ast.Expr) and method in _CALLED_FOR_EFFECT


def rewrite_member(context: FileContext, node: ast.Attribute, rule: Rule) -> None:
    facts, call = context.facts, context.facts.call_of(node)
    if node.attr == "cuda" and call and not context.is_native and _move_to_device(context, node, call):
        return
    kind = receiver_kind(node, facts)
    is_read_method = rule.kind == "function" and not call
    if kind == "other" or (rule.kind == "attribute" and call and kind != "tensor"):
        return
    if is_read_method and not (
        isinstance(node.ctx, ast.Load) and (kind == "tensor" or node in facts.called_later)
    ):
        _patch_if_missing(context, node, rule)
        return
    if rule.spelling(context.target, "unsupported"):
        _unsupported(context, node, rule, kind)
        return
    for spelling in rule.spellings[context.target]:
        if spelling.role == "patch" and not context.is_native:
            _patch_if_missing(context, node, rule)
            return context.record(node, rule, "support", "a patch", edited=False)
        if not (spelling.is_method and calls.meets(node.value, spelling.receiver, facts)):
            continue
        if not calls.is_used_as(call or node, spelling, facts):
            continue
        found = calls.fit(call, spelling, rule, facts) if call and calls.is_plain(context, call) else None
        found = calls.Fit(spelling) if spelling.role == "exact" else found
        edits = bool(found and (found.changes_arguments or spelling.text != f".{node.attr}"))
        if found and (kind == "tensor" or not edits or _is_view_by_sizes(context, node, call)):
            if edits:
                text = context.edits.text_of(node).removesuffix(node.attr) + spelling.text[1:]
                context.replace(
                    call or node, text + (calls.native_arguments(context, call, found) if call else "")
                )
            return context.record(call or node, rule, "native", spelling.text, edits)
    call_support(context, node, rule, call)


def _is_view_by_sizes(context: FileContext, node: ast.Attribute, call: ast.Call | None) -> bool:
    """An array's `view` takes types, so only a tensor's takes sizes, unless the project defines one."""
    if node.attr != "view" or call is None or "view" in context.project.own_methods:
        return False
    return any(calls.meets(argument, ("int",), context.facts) for argument in call.args)


def _patch_if_missing(context: FileContext, node: ast.AST, rule: Rule) -> None:
    if rule.spelling(context.target, "patch") and not context.is_native:
        context.needs.patches.add(rule.name)
        context.support_users.append(node)


def call_support(context: FileContext, node: ast.Attribute, rule: Rule, call: ast.Call | None) -> None:
    if not isinstance(node.ctx, ast.Load):
        return
    receiver, breaks = _split(context, node)
    function = context.support(node, rule.support)
    lacks_patch = context.is_native and rule.spelling(context.target, "patch")
    if rule.kind == "attribute" and lacks_patch and rule.leaf != "is_cuda":
        # Written for a patch, this reader takes every object for a dense tensor.
        helper, name = context.thin_helper(node, "tensor_attribute"), f"'{node.attr}'"
        context.replace(node, f"{helper}({receiver},{breaks or ' '}{context.quote(node, name)}, {function})")
    elif rule.kind == "attribute":
        context.replace(node, f"{function}({receiver}{breaks})")
    elif call and calls.is_plain(context, call):
        arguments = calls.argument_list(context, call).lstrip()
        if call.args and context.edits.span(call.args[0])[1] == context.edits.span(call)[1]:
            arguments = f"({arguments})"  # a lone generator
        rest = arguments[arguments.index("(") + 1 :]
        comma = "," if call.args or call.keywords else ""
        space = " " if comma and not breaks and not rest[0].isspace() else ""
        opening = shape_changes.call_opening(context, node, call, function)
        context.replace(
            call, f"{opening}{receiver}{comma}{space}{breaks if comma or '#' in breaks else ''}{rest}"
        )
    else:
        context.replace(node, f"{context.support(node, 'bound')}({function}, {receiver}{breaks})")
    context.record(
        call if call and calls.is_plain(context, call) else node, rule, "support", function, edited=True
    )


def _split(context: FileContext, node: ast.Attribute) -> tuple[str, str]:
    """The receiver's text, and the comments and line breaks around the dot."""
    edits = context.edits
    (start, end), (value_start, value_end) = edits.span(node), edits.span(node.value)
    gap = _GAP.fullmatch(edits.original(value_end, end).removesuffix(node.attr))
    assert gap, "only brackets, comments and spaces stand between a value and its attribute"
    opening, closing = edits.original(start, value_start), gap["closing"]
    if (opening, closing) == ("(", ")") and not isinstance(
        node.value, ast.Yield | ast.YieldFrom | ast.NamedExpr
    ):
        opening = closing = ""
    breaks = gap["before"] + gap["after"]
    return opening + edits.text_of(node.value) + closing, breaks if "\n" in breaks or "\r" in breaks else ""


def _unsupported(context: FileContext, node: ast.Attribute, rule: Rule, kind: str) -> None:
    if kind != "tensor" and not context.facts.call_of(node):
        return  # too often another object's attribute; on a tensor it fails by itself
    if isinstance(node.ctx, ast.Load):
        receiver, breaks = _split(context, node)
        name = context.quote(node, f'"{node.attr}"')
        context.replace(
            node, f"{context.support(node, 'unsupported_member')}({receiver},{breaks or ' '}{name})"
        )
    if kind == "tensor":  # otherwise only the run can tell
        context.mark(node, *context.lack(rule.name, rule))
        context.site(node, rule.name, "marked", "", edited=True)


def newer_python_rule(context: FileContext, node: ast.Attribute, call: ast.Call) -> Rule | None:
    """The rule for a method of the standard library that the target's Python lacks."""
    if node.attr == "replace" and any(keyword.arg == "co_qualname" for keyword in call.keywords):
        return context.table.rules.get("types.CodeType.replace")
    return context.table.rules.get("builtins.BaseException.add_note") if node.attr == "add_note" else None


def count_module_method(context: FileContext, node: ast.Attribute) -> None:
    """These need no edit, since the support module's `Module` has them; they are sites all the same."""
    if context.facts.value(node.value).kind in ("unknown", "instance", "object", "super", "other"):
        context.site(node, f"torch.nn.Module.{node.attr}", "support", "compat.Module", edited=False)


def rewrite_unknown_member(context: FileContext, node: ast.Attribute) -> None:
    """A method of a known tensor that has no rule; a native one of that name may mean something else."""
    if not _is_known_by_annotation(node.value, context.facts):
        name = f"torch.Tensor.{node.attr}"
        context.mark(node, *context.lack(name, None))
        context.site(node, name, "marked", "", edited=False)


def _is_known_by_annotation(receiver: ast.expr, facts: Facts) -> bool:
    """Every method of PyTorch's tensors has a rule. So a parameter with another one is of another class."""
    while isinstance(receiver, ast.Subscript):
        receiver = receiver.value
    functions = (outer for outer in facts.ancestors(receiver) if isinstance(outer, ast.FunctionDef))
    signatures = [function.args for function in functions]
    named = (each.arg for args in signatures for each in (*args.posonlyargs, *args.args, *args.kwonlyargs))
    return isinstance(receiver, ast.Name) and receiver.id in named


def _move_to_device(context: FileContext, node: ast.Attribute, call: ast.Call) -> bool:
    """`x.cuda(0, non_blocking=True)` becomes `x.to(device, non_blocking=True)`, for modules too."""
    receiver = context.facts.value(node.value)
    has_own = "cuda" in context.project.own_methods and not receiver.is_tensor
    keywords = [keyword.arg for keyword in call.keywords]
    is_simple = (
        len(call.args) <= 1
        and None not in keywords
        and not any(isinstance(a, ast.Starred) for a in call.args)
    )
    if (
        has_own
        or not is_simple
        or receiver.kind in ("super", "name", "class")
        or not calls.is_plain(context, call)
    ):
        return False
    named = call.keywords[0] if keywords[:1] in (["device"], ["device_id"]) else None
    if {"device", "device_id"} & set(keywords[1:]):
        return False
    edits, device = context.edits, context.support(node, "cuda_device_or_cpu")
    if call.args or named:
        index = named.value if named else call.args[0]
        context.replace(named or index, f"{device}({edits.text_of(index)})")
        arguments = calls.argument_list(context, call)
    else:
        arguments = calls.argument_list(context, call).replace("(", f"({device}()" + ", " * bool(keywords), 1)
    context.replace(call, edits.text_of(node).removesuffix("cuda") + "to" + arguments)
    _patch_if_missing(context, node, context.table.members.get("to") or context.table.members["cuda"])
    context.site(call, "torch.Tensor.cuda", "support", device, edited=True)
    return True


def rewrite_member_by_name(context: FileContext, call: ast.Call) -> None:
    """`getattr(x, "max")` and `hasattr(x, "new_zeros")`."""
    owner, name = context.facts.value(call.args[0]), call.args[1]
    rule = context.table.members.get(name.value) if isinstance(name, ast.Constant) else None  # type: ignore[arg-type]
    if rule and owner.may_be_tensor:
        _patch_if_missing(context, call, rule)
    is_exact = rule and rule.spelling(context.target, "exact", "patch")
    is_ours = rule is not None or not isinstance(name, ast.Constant)
    if owner.is_tensor and is_ours and not is_exact and context.facts.value(call.func).detail == "getattr":
        hint = "the target's own member may differ; name the method in the code"
        context.mark(call, codes.KNOWN_DIFFERENCE, "a tensor's member is looked up by name", hint)
        context.site(call, "torch.Tensor", "marked", "", edited=False)


def needs_tuple(node: ast.AST, facts: Facts) -> bool:
    """Say whether a shape is used where only a real tuple behaves: hashed, type-tested or formatted."""
    parent = facts.parents[node]
    if isinstance(parent, ast.Tuple):
        return needs_tuple(parent, facts) and not isinstance(facts.parents[parent], ast.BinOp)
    match parent:
        case ast.Dict(keys=keys):
            return node in keys
        case ast.DictComp(key=key) | ast.Subscript(slice=key) | ast.SetComp(elt=key):
            return key is node
        case ast.BinOp(op=ast.Mod(), right=right):
            return right is node
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            return right is node and facts.value(left).kind != "shape"
        case ast.Compare(ops=[ast.In() | ast.NotIn()], left=left):
            return left is node
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
            return any(isinstance(side, ast.List) for side in (parent.left, *parent.comparators))
        case ast.Call(func=ast.Attribute(attr="get" | "add" | "setdefault"), args=[first, *_]):
            return first is node
    return isinstance(parent, ast.Set) or facts.builtin_taking(node, 0) in ("hash", "isinstance")


def rewrite_shape(context: FileContext, node: ast.expr) -> None:
    context.replace(node, f"{context.support(node, 'as_size')}({context.edits.text_of(node)})")
