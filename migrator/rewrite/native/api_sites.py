"""Native spellings for PyTorch's names, and for the members of tensors, modules and optimisers."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from migrator.analysis.summary import imported
from migrator.rewrite import calls, members, names
from migrator.rewrite.native import writes
from migrator.rewrite.native.following import asks_in_place
from migrator.rewrite.native.spelling import Speller
from migrator.rewrite.native.templates import Binding, bind
from migrator.table import TENSOR
from migrator.table.native import NativeRule, NativeSpelling

EXACT_IMPORT = "exact"  # in `FileContext.bindings`: the name stays bound to the general definition
NATIVE_LAYER = "a native layer"  # the use that brings `patch_layers` into a default port

_OWNERS = {
    "module": "torch.nn.Module",
    "optimizer": "torch.optim.Optimizer",
    "scheduler": "torch.optim.lr_scheduler.LRScheduler",
}
# The owner that a method has when nothing is known of its receiver.
_TELLING_METHODS = {
    **dict.fromkeys(["parameters", "zero_grad", "flatten_parameters"], "module"),
    **{"load_state_dict": "optimizer", "get_last_lr": "scheduler"},
}
# Arrays, lists and strings have these too, so an unknown receiver must keep its own.
_SHARED_METHODS = frozenset(
    """
    add all any argmax argmin argsort clip cumprod cumsum flatten max mean min repeat reshape sort split
    squeeze std sum transpose var view
    """.split()
)
# What the targets' layers, or the thin ones, answer as PyTorch's do.
_LAYER_ATTRIBUTES = {
    r"\w+": "weight bias training forward __class__ to cuda cpu float half double apply requires_grad_",
    "Linear": "in_features out_features reset_parameters",
    r"Conv\w+": "in_channels out_channels kernel_size stride padding dilation groups reset_parameters",
    r"BatchNorm\dd": "running_mean running_var num_batches_tracked num_features eps momentum affine",
    "LSTM|GRU": "input_size hidden_size num_layers batch_first bidirectional flatten_parameters",
    r"Dropout\w*": "p",
    r"\w*LU6?|Hardswish": "inplace",
}
_HOLDS_ANY_ATTRIBUTE = ("Module", "Sequential", "ModuleList", "ModuleDict", "ParameterList")


def rewrite_name(speller: Speller, node: ast.Name | ast.Attribute, exact: Callable[[], None]) -> None:
    context, facts = speller.context, speller.context.facts
    value = facts.value(node)
    general, left = context.table.longest(value.detail)
    owner: ast.expr = node
    while left and isinstance(owner, ast.Attribute) and facts.value(owner.value).kind == "name":
        owner, left = owner.value, left - 1
    is_plain = general and not left and not general.spelling(context.target, "unsupported")
    is_free = general and general.name not in context.project.assigned_names
    if not (general and is_plain and is_free) or (isinstance(owner, ast.Name) and value.origin == "alias"):
        return exact()
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store) and general.kind != "value"
    rule, use = speller.rule(general.name), _use_of(speller, owner)
    call = facts.call_of(owner) if use == "call" else None
    is_open = not (is_stored or general.name.startswith(f"{TENSOR}.") or speller.known.fell_back(node))
    is_open &= context.is_native or (use in ("call", "base", "type") and isinstance(owner, ast.Attribute))
    if rule and is_open and _spell(speller, rule, general.name, call or owner, use):
        if not context.is_native and use == "type":  # the general class derives from this one
            return None
        if not context.is_native and "module" in rule.families:
            context.needs.usage.add(NATIVE_LAYER)
            context.support_users.append(owner)
        return _demand(speller, rule, use, is_general=False)
    before = len(context.sites)
    if context.is_native and isinstance(owner, ast.Name) and value.origin in ("import", "project"):
        is_ours = value.origin == "import" and context.bindings.get(owner.id) in (None, EXACT_IMPORT)
        context.bindings |= {owner.id: EXACT_IMPORT} if is_ours else {}
        exact() if is_ours else names.spell(context, owner, general, names.use_of(owner, facts))
    else:
        exact()
    if rule and use != "annotation" and any(site.kind != "native" for site in context.sites[before:]):
        _demand(speller, rule, use, is_general=True)


def _spell(speller: Speller, rule: NativeRule, api: str, node: ast.expr, use: str) -> bool:
    if isinstance(node, ast.Call):
        return _spell_call(speller, rule, api, node)
    site = Binding(node)
    roles = ("type", "base", "value") if use == "annotation" else (use,)
    return speller.write(api, site, speller.fitting(rule, site, *roles))


def _use_of(speller: Speller, node: ast.expr) -> str:
    facts = speller.context.facts
    call, parent = facts.call_of(node), facts.parents[node]
    if call and calls.is_plain(speller.context, call):
        return "call"
    return "base" if node in getattr(parent, "bases", ()) else names.use_of(node, facts)


def _demand(speller: Speller, rule: NativeRule, use: str, *, is_general: bool) -> None:
    demands, family = speller.context.demands, set(rule.families[:1])
    demands.general |= family if is_general else set()
    demands.own |= set() if is_general else family
    if not speller.context.is_native:
        return
    demands.tested |= family if use == "type" else set()
    demands.valued |= family if use in ("value", "base") and family != {"module"} else set()


def _callee(spelling: NativeSpelling) -> str:
    return ast.unparse(getattr(spelling.template, "func", spelling.template))


def _spell_call(speller: Speller, rule: NativeRule, api: str, call: ast.Call) -> bool:
    """A class that has a `value` spelling takes any arguments, unless a condition has ruled these out."""
    site, bare = bind(call, rule.parameters), Binding(call.func)
    is_write = api.endswith("_") or (".functional." in api and asks_in_place(call))
    if not is_write or not writes.guard(speller, call, call.args[:1], call.args[1:]):
        fitting = list(speller.fitting(rule, site, "call"))
        value = next(speller.fitting(rule, bare, "value"), None)
        if set(rule.families[:1]) & set(speller.scope.valued) and not speller.table.families.keys() & {
            *rule.families[:1]
        }:
            fitting = [each for each in fitting if value is None or _callee(each) == _callee(value)]
        if speller.write(api, site, fitting):
            return True
        has_own_conditions = value and any(
            each.role == "call" and _callee(each) == _callee(value) for each in rule.spellings
        )
        return bool(
            value and not (has_own_conditions and site.is_complete) and speller.write(api, bare, [value])
        )
    return False


def bind_imports(speller: Speller) -> None:
    """A name that `from torch... import` binds is dropped unless a site, or another file, still needs it."""
    context = speller.context
    taken = {
        each.name
        for path, summary in context.project.summaries.items()
        for each in summary.imports
        if context.project.find_module(path, each) is not None
    }
    for statement, values in context.facts.imports.items():
        for alias, value in zip(statement.names, values):
            local, general = (
                imported(statement, alias)[0],
                context.table.find(value.detail) if value.origin == "import" else None,
            )
            if general and not general.spelling(context.target, "unsupported"):
                is_needed = local in taken or local in context.dynamic_names or local in context.facts.rebound
                is_needed |= context.path.endswith("__init__.py")
                context.bindings[local] = EXACT_IMPORT if is_needed else None
                rule = speller.rule(general.name)
                if rule and is_needed and names.bound_spelling(general, context.target) is None:
                    _demand(speller, rule, "value", is_general=True)


def rewrite_member(speller: Speller, node: ast.Attribute, exact: Callable[[], None]) -> None:
    known, call = speller.known, speller.context.facts.call_of(node)
    kinds = known.kinds(node.value) - {"none"}
    if isinstance(node.value, ast.Call) and speller.context.facts.value(node.value).kind == "super":
        return exact()
    owner = (
        min(kinds)
        if len(kinds) == 1
        else None
        if kinds
        else _TELLING_METHODS.get(node.attr)
        if call
        else None
    )
    if owner == "optimizer" and not kinds and not speller.context.has_trait("optimises"):
        return exact()
    if owner in _OWNERS:
        return _object_member(speller, node, call, owner or "", exact)
    if not _tensor_member(speller, node, call):
        exact()


def rewrite_write(speller: Speller, node: ast.Attribute, exact: Callable[[], None]) -> None:
    """An in-place method, in the default mode."""
    api, call = f"{TENSOR}.{node.attr}", speller.context.facts.call_of(node)
    if (rule := speller.rule(api)) and call and calls.is_plain(speller.context, call):
        site = bind(call, rule.parameters, node)
        if speller.write(api, site, speller.fitting(rule, site, "call")):
            return
    exact()


def _object_member(
    speller: Speller, node: ast.Attribute, call: ast.Call | None, owner: str, exact: Callable[[], None]
) -> None:
    context, api = speller.context, f"{_OWNERS[owner]}.{node.attr}"
    rule = speller.table.rules.get(api)
    if rule and call and calls.is_plain(context, call):
        site = bind(call, rule.parameters, node)
        if speller.write(api, site, speller.fitting(rule, site, "call")):
            return
    if owner != "module":
        is_known = bool(speller.known.kinds(node.value)) and node.attr != "param_groups"
        context.demands.general |= {"optim"} if is_known else set()
    else:
        _check_layer_attribute(speller, node)
        if call and node.attr in members.MODULE_METHODS and "module" not in speller.scope.exact:
            context.site(node, api, "native", f".{node.attr}", False)


def _check_layer_attribute(speller: Speller, node: ast.Attribute) -> None:
    """A layer whose settings are read or changed needs PyTorch's attributes."""
    for layer in {trait for each in speller.known.seen(node.value) for trait in each.traits} - {"square"}:
        known = (
            words.split() for pattern, words in _LAYER_ATTRIBUTES.items() if re.fullmatch(pattern, layer)
        )
        is_known = any(node.attr in words for words in known) or node.attr in members.MODULE_METHODS
        changes_shape = isinstance(node.ctx, ast.Store) and node.attr in (
            "stride",
            "padding",
            "dilation",
            "groups",
        )
        if layer not in _HOLDS_ANY_ATTRIBUTE and (
            changes_shape or not (is_known or node.attr.startswith(("weight_", "bias_")))
        ):
            speller.context.demands.general.add(layer)
            speller.context.demands.valued.add(layer)


def _tensor_member(speller: Speller, node: ast.Attribute, call: ast.Call | None) -> bool:
    context, api = speller.context, f"{TENSOR}.{node.attr}"
    general = context.table.members.get(node.attr)
    kind = members.receiver_kind(node, context.facts) if general else "other"
    if general is None or kind == "other" or general.spelling(context.target, "unsupported"):
        return False
    is_attribute = general.kind == "attribute"
    if not (isinstance(node.ctx, ast.Load) if is_attribute else call and calls.is_plain(context, call)):
        return is_attribute  # a store stays as it is
    is_write = re.fullmatch(r"(?!requires_grad|detach)\w*[a-z]_", node.attr)
    if call and is_write and writes.guard(speller, call, [node.value], call.args):
        return False
    rule = speller.rule(api)
    if rule is None or (speller.known.fell_back(node) and not is_attribute):
        return False
    site = bind(node if is_attribute or call is None else call, rule.parameters, node)
    fitting = speller.fitting(rule, site, "call")
    if kind != "tensor" and (node.attr in _SHARED_METHODS or node.attr in context.project.own_methods):
        # A thin helper for one of the shared methods hands an array its own.
        helps = node.attr not in context.project.own_methods and not site.keywords
        fitting = (each for each in fitting if (helps and each.is_thin) or _keeps_call(each, node.attr, site))
    return speller.write(api, site, fitting)


def _keeps_call(spelling: NativeSpelling, method: str, site: Binding) -> bool:
    """The same method with the same positional arguments, so another object is served as before."""
    return (
        not site.keywords
        and "[*" not in ast.unparse(spelling.template)
        and _callee(spelling) in (f"own.{method}", f"input.{method}")
    )
