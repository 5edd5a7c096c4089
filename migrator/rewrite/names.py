"""Rewrite the uses of PyTorch's names: `torch.cat`, `nn.Linear`, and whatever an import bound to them."""

from __future__ import annotations

import ast
import re

from migrator import codes
from migrator.analysis.facts import Facts
from migrator.analysis.summary import dotted_name
from migrator.analysis.values import Value
from migrator.rewrite import calls
from migrator.rewrite.bundle import namespace_name
from migrator.rewrite.context import FileContext
from migrator.rewrite.dropping import drop
from migrator.rewrite.needs import EVERY_MEMBER
from migrator.table import TENSOR, Rule
from migrator.table.spelling import Spelling
from migrator.targets import NATIVE_PREFIXES

_LIMITS = ("torch.finfo", "torch.iinfo")
_ROLES = {"annotation": ("annotation", "type", "exact"), "type": ("type", "exact"), "value": ("exact",)}


def use_of(node: ast.AST, facts: Facts) -> str:
    """`annotation`, `type` (only tested against) or `value`."""
    outer = node
    while isinstance(parent := facts.parents.get(outer), ast.Tuple | ast.BinOp | ast.Subscript | ast.List):
        outer = parent
    if outer in facts.annotations or _is_type_alias(outer, facts):
        return "annotation"
    if facts.value(node).detail == TENSOR and _is_compared(outer, parent):
        return "type"
    if facts.value(node).detail == TENSOR and facts.builtin_taking(outer, 1) == "issubclass":
        return "type" if isinstance(parent, ast.Call) and _is_class_of_a_value(parent.args[0]) else "value"
    is_pattern = isinstance(parent, ast.MatchClass) and parent.cls is node
    return "type" if is_pattern or facts.builtin_taking(outer, 1) in ("isinstance", "issubclass") else "value"


def _is_class_of_a_value(node: ast.expr) -> bool:
    """Any other class may be the support module's stand-in, which `torch.Tensor` becomes as a value."""
    is_call = isinstance(node, ast.Call) and dotted_name(node.func) == "type"
    return is_call or (isinstance(node, ast.Attribute) and node.attr == "__class__")


def tests_for_tensor_class(node: ast.Compare, facts: Facts) -> bool:
    """`kind is torch.Tensor`."""
    sides = (node.left, node.comparators[0])
    return (
        isinstance(node.ops[0], ast.Is | ast.IsNot)
        and any(facts.value(side).kind == "name" and facts.value(side).detail == TENSOR for side in sides)
        and not any(_is_class_of_a_value(side) or isinstance(side, ast.Constant) for side in sides)
    )


def compare_by_equality(context: FileContext, node: ast.Compare) -> None:
    """The stand-in for the tensor class equals the target's class, and is another object."""
    between = context.edits.span(node.left)[1], context.edits.span(node.comparators[0])[0]
    operator = "==" if isinstance(node.ops[0], ast.Is) else "!="
    text = re.sub(r"(#.*)|\bis(\s+not)?\b", lambda found: found[1] or operator, context.edits.text(*between))
    context.edits.replace(*between, text)


def _is_compared(node: ast.AST, parent: ast.AST | None) -> bool:
    """`type(x) is torch.Tensor`, a key of a table of types, or `singledispatch`'s `register`."""
    if isinstance(parent, ast.Call):
        return getattr(parent.func, "attr", "") == "register" and node in parent.args
    return isinstance(parent, ast.Compare) or (isinstance(parent, ast.Dict) and node in parent.keys)


def _is_type_alias(node: ast.AST, facts: Facts) -> bool:
    generic = facts.value(node.value) if isinstance(node, ast.Subscript) else None
    return bool(generic and generic.kind == "name" and generic.detail.startswith("typing."))


def bound_spelling(rule: Rule, target: str) -> Spelling | None:
    """The native name that `from torch import name` becomes; None if it imports the support definition."""
    found = rule.spelling(target, "exact", "type")
    is_importable = found and found.text.startswith(NATIVE_PREFIXES)
    return found if is_importable else None


def rewrite_name(context: FileContext, node: ast.Name | ast.Attribute) -> None:
    """Of a whole dotted name, such as `nn.Linear.__init__`, rewrite the longest start that has a rule."""
    value = context.facts.value(node)
    rule, left = context.table.longest(value.detail)
    owner: ast.expr = node
    while left and isinstance(owner, ast.Attribute) and context.facts.value(owner.value).kind == "name":
        owner, left = owner.value, left - 1
    if _is_assigned_by_project(context, node, rule):
        return
    if left:
        return  # a name that an import or an assignment bound to an attribute of an API
    if rule is None:
        _without_rule(context, node, value)
    elif rule.spelling(context.target, "unsupported"):
        _unsupported(context, owner, rule.name, rule)
    elif isinstance(owner, ast.Name) and value.origin != "star":
        _bound_name(context, owner, rule, value)
    else:
        # An attribute of `torch.Tensor` that has no rule belongs to the class itself.
        use = "type" if owner is not node and rule.name == TENSOR else use_of(owner, context.facts)
        spell(context, owner, rule, use)


def _bound_name(context: FileContext, node: ast.Name, rule: Rule, value: Value) -> None:
    """The import statement is rewritten, so the name can stay wherever what it holds is right."""
    if value.origin == "alias":
        return
    bound = bound_spelling(rule, context.target)
    use = use_of(node, context.facts)
    if bound is None:
        context.record(node, rule, "support", f"compat.{rule.support}", edited=False)
    elif bound.role in _ROLES[use]:
        context.record(node, rule, "native", bound.text, edited=False)
    else:
        spell(context, node, rule, use)


def spell(context: FileContext, node: ast.expr, rule: Rule, use: str) -> None:
    call = context.facts.call_of(node)
    if rule.name == f"{TENSOR}.{rule.leaf}" and isinstance(getattr(node, "ctx", None), ast.Store):
        context.replace(node, f"{_native(context, node, context.native_name + '.Tensor')}.{rule.leaf}")
        hint = "migrated calls may not go through it; call the new function by name"
        context.mark(node, codes.KNOWN_DIFFERENCE, f"{rule.name} is replaced", hint)
        return context.site(node, rule.name, "marked", "", edited=True)
    if drop(context, node, rule):
        return
    for spelling in rule.spellings[context.target]:
        if spelling.is_method:
            # `torch.Tensor.abs`, as a value
            if spelling.role == "exact" and not (spelling.receiver or spelling.use):
                name = f"{context.native_name}.Tensor{spelling.text}"
                return context.record(
                    node, rule, "native", name, context.replace(node, _native(context, node, name))
                )
        elif spelling.role in _ROLES[use]:
            edited = context.replace(node, _native(context, node, spelling.text))
            return context.record(node, rule, "native", spelling.text, edited)
        elif spelling.role == "call" and call:
            found = calls.is_plain(context, call) and calls.fit(call, spelling, rule, context.facts)
            if found:
                text = _native(context, node, spelling.text) + calls.native_arguments(context, call, found)
                return context.record(call, rule, "native", spelling.text, context.replace(call, text))
    context.replace(node, context.support(node, rule.support))
    context.record(node, rule, "support", f"compat.{rule.support}", edited=True)
    if rule.name == TENSOR and isinstance(context.facts.parents[node], ast.ClassDef):
        hint = "operators give plain tensors, and `__torch_function__` is not called; wrap a tensor instead"
        context.mark(node, codes.KNOWN_DIFFERENCE, "a subclass of torch.Tensor", hint)


def _native(context: FileContext, node: ast.expr, name: str) -> str:
    """A native name; through the file's own `nn` or `F` where that can become the target's."""
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    held = context.facts.value(root)
    namespace = context.table.namespace_rules.get(held.detail) if held.origin == "import" else None
    twin = namespace.spelling(context.target, "exact") if namespace else None
    if (
        twin
        and name.startswith(twin.text + ".")
        and isinstance(root, ast.Name)
        and not is_kept(context, root.id)
    ):
        context.native_namespaces.add(root.id)
        return root.id + name.removeprefix(twin.text)
    return context.native(node, name)


def is_kept(context: FileContext, name: str) -> bool:
    """Say whether a namespace's local name must stay bound, to the support module's stand-in."""
    return (
        name in context.facts.rebound and not stands_for_torch(context, name) or name in context.dynamic_names
    )


def stands_for_torch(context: FileContext, name: str) -> bool:
    """`torch`, where a failed import leaves None in it: that variable becomes the target's name."""
    values = context.facts.rebound.get(name, ())
    return (
        name == "torch"
        and bool(values)
        and all(value.kind == "none" or value.detail == name for value in values)
    )


def _without_rule(context: FileContext, node: ast.expr, value: Value) -> None:
    if not context.table.is_namespace(value.detail):
        return _unsupported(context, node, value.detail, None)
    if isinstance(node, ast.Name) and value.origin == "alias":
        return None
    wanted = _members_wanted(context.facts, node)
    if isinstance(node, ast.Name) and stands_for_torch(context, node.id) and not wanted:
        return rename_to_target(context, node)
    text = stand_in(context, node, value.detail, wanted)
    _note_if_absent(context, node, value.detail, wanted)
    if not (isinstance(node, ast.Name) and is_kept(context, node.id)):
        context.replace(node, text)
    return context.site(node, value.detail, "support", f"compat.{namespace_name(value.detail)}", edited=True)


def _note_if_absent(context: FileContext, node: ast.expr, namespace: str, member: str) -> None:
    """`hasattr`, or `getattr` with a default. The code has a way without the name, but it is another way."""
    asker, api = context.facts.builtin_taking(node, 0), f"{namespace}.{member}"
    call = context.facts.parents[node]
    is_probe = asker == "hasattr" or (asker == "getattr" and len(getattr(call, "args", ())) > 2)
    if not is_probe or member == EVERY_MEMBER or api in context.project.assigned_names:
        return
    rule = context.table.find(api)
    if rule.spelling(context.target, "unsupported") if rule else not context.table.is_namespace(api):
        hint = "if your PyTorch has it, the port takes another branch here; check that both compute the same"
        context.note(call, codes.PROBED_API, f"{api} counts as absent in the port", hint)


def rename_to_target(context: FileContext, node: ast.Name) -> None:
    context.replace(node, context.native(node, context.native_name))


def stand_in(context: FileContext, node: ast.AST, namespace: str, member: str) -> str:
    context.needs.members.add((namespace, member))
    if context.table.is_namespace(inner := f"{namespace}.{member}"):  # `getattr(torch, "version").cuda`
        context.needs.members.add((inner, EVERY_MEMBER))
    return context.support(node, namespace_name(namespace), defined=False)


def _members_wanted(facts: Facts, node: ast.expr) -> str:
    parent = facts.parents[node]
    if isinstance(parent, ast.Compare | ast.If | ast.UnaryOp):
        return ""
    if isinstance(parent, ast.Call) and facts.builtin_taking(node, 0) in ("getattr", "hasattr", "setattr"):
        name = parent.args[1] if len(parent.args) > 1 else None
        if isinstance(name, ast.Constant) and isinstance(name.value, str) and name.value.isidentifier():
            return name.value
    return EVERY_MEMBER


def _is_assigned_by_project(context: FileContext, node: ast.expr, rule: Rule | None) -> bool:
    """After `torch.tanh = ...` anywhere, every use goes through the namespace's stand-in."""
    if rule and rule.kind == "value":
        return False
    while isinstance(node, ast.Attribute) and (owner := context.facts.value(node.value)).kind == "name":
        is_assigned = f"{owner.detail}.{node.attr}" in context.project.assigned_names
        if context.table.is_namespace(owner.detail) and (is_assigned or node.attr == "__dict__"):
            text = stand_in(context, node, owner.detail, node.attr if is_assigned else EVERY_MEMBER)
            context.replace(node, f"{text}.{node.attr}")
            context.site(node, f"{owner.detail}.{node.attr}", "support", text, edited=True)
            return True
        node = node.value
    return False


def _unsupported(context: FileContext, node: ast.expr, api: str, rule: Rule | None) -> None:
    origin = context.facts.value(node).origin
    if isinstance(node, ast.Name) and origin == "alias":
        return
    outer = node
    if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and isinstance(node, ast.Attribute):
        outer, api = node.value, api.rpartition(".")[0]
    parent = context.facts.parents[node]
    if isinstance(parent, ast.ClassDef) and node in parent.bases and (parent.bases[1:] or parent.keywords):
        context.replace(node, context.support(node, "unsupported_base") + context.quote(node, f'("{api}")'))
    # A bound name holds the stand-in already. A class pattern takes only dotted names.
    elif not (isinstance(outer, ast.Name) and origin != "star" and not context.table.is_namespace(api)):
        if isinstance(context.facts.parents[node], ast.MatchClass | ast.MatchValue):
            context.replace(node, f"{context.support(node, 'Unsupported')}.{api}")
        else:
            deferred = (
                ", deferred=True" if context.facts.runs_at_import(node) and _is_used(context, node) else ""
            )
            text = context.quote(node, f'("{api}"{deferred})')
            context.replace(outer, context.support(node, "unsupported") + text)
    name = context.facts.value(node).detail
    if _stand_in_is_exact(context.facts, node, rule):
        context.site(node, name, "support", "compat.unsupported", edited=True)
    elif not _is_probed(context, name) and not (
        isinstance(node, ast.Name) and node.id in context.facts.rebound
    ):
        context.mark(node, *context.lack(name, rule))
        context.site(node, name, "marked", "", edited=True)


def _stand_in_is_exact(facts: Facts, node: ast.expr, rule: Rule | None) -> bool:
    """An annotation does nothing, and a test for what no value can be is rightly false."""
    use, parent = use_of(node, facts), facts.parents[node]
    tester = facts.parents[parent] if isinstance(parent, ast.Tuple | ast.List | ast.Set) else parent
    asks_limits = isinstance(parent, ast.Call) and facts.value(parent.func).detail in _LIMITS
    is_tested = use == "type" or isinstance(tester, ast.Compare) or (asks_limits and _has_limits(rule))
    return use == "annotation" or bool(rule and rule.never_met and is_tested)


def _has_limits(rule: Rule | None) -> bool:
    return rule is not None and rule.leaf.startswith(("float8", "uint"))


def _is_used(context: FileContext, node: ast.AST) -> bool:
    parent = context.facts.parents[node]
    return bool(context.facts.call_of(node)) or node in getattr(parent, "decorator_list", ())


def _is_probed(context: FileContext, api: str) -> bool:
    """Code that asks `hasattr` first has its own way to do without."""
    probe = rf"""hasattr\([\w.]+,\s*["']{re.escape(api.rpartition(".")[2])}["']"""
    return re.search(probe.encode(), context.edits.source) is not None


def rewrite_quoted_type(context: FileContext, node: ast.Constant) -> None:
    """`"torch.Tensor"` in an annotation."""
    text = context.edits.text_of(node)
    for name, root in context.facts.quoted_types[node].items():
        rest = name.partition(".")[2]
        rule = context.table.find(f"{root.detail}.{rest}") if root.kind == "name" and rest else None
        if rule and not rule.spelling(context.target, "unsupported"):
            native = rule.spelling(context.target, *_ROLES["annotation"])
            new = context.native(node, native.text) if native else context.support(node, rule.support)
            text = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w.])", new, text)
            context.site(node, rule.name, "native" if native else "support", new, edited=True)
    context.replace(node, text)


def rewrite_dynamic_import(context: FileContext, node: ast.expr, module: str) -> None:
    """`importlib.import_module("torch.nn")` or `sys.modules["torch"]`."""
    gives_top = isinstance(node, ast.Call) and dotted_name(node.func) == "__import__"
    if context.table.is_namespace(module) and not gives_top or module == "torch":
        context.replace(node, stand_in(context, node, module, EVERY_MEMBER))
        context.site(node, module, "support", f"compat.{namespace_name(module)}", edited=True)
    else:
        mark_import_by_name(context, node, module)


def mark_import_by_name(context: FileContext, node: ast.expr, module: str) -> None:
    """`optional_import("torch.fft")` would give PyTorch, or nothing."""
    context.mark(node, codes.UNSUPPORTED_USE, f"{module} is imported by name", "use an import statement")
    context.site(node, module, "marked", "", edited=False)


def rewrite_presence_test(context: FileContext, name: ast.expr, module: str) -> None:
    """`find_spec("torch")` must find the target, or the port would take its branch for no framework."""
    if module.partition(".")[0] != "torch" or not context.table.is_namespace(module):
        return  # the port does lack it
    context.replace(name, context.edits.text_of(name).replace(module, context.target))
    context.site(name, module, "native", context.target, edited=True)


def rewrite_version_lookup(context: FileContext, call: ast.Call) -> None:
    """`importlib.metadata.version("torch")`."""
    context.replace(call, context.support(call, "torch_version"))
    context.site(call, "torch.__version__", "support", "compat.torch_version", edited=True)


def mark_override_hook(context: FileContext, hook: ast.FunctionDef) -> None:
    hint = "functions and operators do not call it; unwrap the object before you pass it to them"
    context.mark(hook.args.args[0], codes.KNOWN_DIFFERENCE, f"{hook.name} has no effect", hint)
