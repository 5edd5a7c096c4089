"""Decide the `when` clause of a native spelling. Each test is false where nothing is known."""

from __future__ import annotations

import ast
import operator
import re
from dataclasses import dataclass
from typing import Any

from migrator.analysis import uses
from migrator.analysis import values as v
from migrator.analysis.facts import Facts
from migrator.analysis.summary import dotted_name
from migrator.rewrite.context import FileContext
from migrator.rewrite.native import aliasing
from migrator.rewrite.native.knowledge import FLOAT_DTYPES, NUMBERS, Knowledge
from migrator.rewrite.native.templates import Binding

_COMPARISONS: dict[type, Any] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.LtE: operator.le,
    ast.GtE: operator.ge,
    ast.In: lambda item, choices: item in choices,
}
_CONSUMES_ONCE = frozenset({"list", "tuple", "sum", "any", "all", "set", "sorted", "max", "min", "iter"})
_COPIES = frozenset({"clone", "cuda", "copy", "astype", "tolist", "sum", "mean", "std", "item", "max", "min"})


def is_accelerator_choice(node: ast.AST, facts: Facts) -> bool:
    """`"cuda" if torch.cuda.is_available() else "cpu"`."""
    match node:
        case ast.IfExp(ast.Call(func=asked), ast.Constant("cuda" | "cuda:0"), ast.Constant("cpu")):
            return facts.value(asked).detail == "torch.cuda.is_available"
    return False


@dataclass
class Tests:
    """Each public method is a test that a condition may call. It gets a node for each parameter's name."""

    context: FileContext
    known: Knowledge
    site: Binding

    def holds(self, condition: ast.expr | None) -> bool:
        match condition:
            case None:
                return True
            case ast.BoolOp(op=op, values=parts):
                return (all if isinstance(op, ast.And) else any)(self.holds(part) for part in parts)
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return not self.holds(inner)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                try:
                    literals = ast.literal_eval(self._argument(left)), ast.literal_eval(right)
                    return bool(_COMPARISONS[type(op)](*literals))
                except (ValueError, TypeError):
                    return False
            case ast.Call(func=ast.Name(id="given" | "ignored" as name), args=names):
                return name == "ignored" or any(getattr(each, "id", "") in self.site.passed for each in names)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                values = [
                    each.value if isinstance(each, ast.Constant) else self._argument(each)
                    for each in arguments
                ]
                return None not in values and bool(getattr(self, name)(*values))
        raise ValueError(f"`{ast.unparse(condition)}` is not a condition")

    def _argument(self, name: Any) -> Any:
        return self.site.node if name.id == "result" else self.site.argument(name.id)

    @property
    def _parent(self) -> ast.AST:
        return self.context.facts.parents[self.site.node]

    # The project, and the use of the result

    def project(self, *traits: str) -> bool:
        return any(map(self.context.has_trait, traits))

    def native(self, family: str) -> bool:
        return family not in self.context.scope.exact

    def ran(self) -> bool:
        return self.known.ran(self.site.node)

    def used(self, *names: str) -> bool:
        return any(uses.USES[name](self.site.node, self.context.facts) for name in names)

    def followed_by(self, *names: str) -> bool:
        return isinstance(self._parent, ast.Attribute) and self._parent.attr in names

    def consumed(self) -> bool:
        """The result is computed with or copied at once, so nothing can see whether it shares memory."""
        node: ast.AST = self.site.node
        parents = self.context.facts.parents
        while isinstance(parents[node], ast.Attribute) and parents[node].attr not in _COPIES:  # type: ignore[attr-defined]
            if not (call := self.context.facts.call_of(parents[node])):
                return False
            if self.known.ran(call) and self.known.dtypes(call) != self.known.dtypes(node):
                return True  # a cast
            node = call
        is_argument = self.context.facts.builtin_taking(node, 0) in ("print", "float", "int", "len")
        return is_argument or isinstance(parents[node], ast.Attribute | ast.BinOp | ast.Compare)

    def iterated(self) -> bool:
        """A list serves as well as an iterator."""
        parent, facts = self._parent, self.context.facts
        if (
            isinstance(parent, ast.For | ast.Starred)
            or facts.builtin_taking(self.site.node, 0) in _CONSUMES_ONCE
        ):
            return True
        if any(loop.iter is self.site.node for loop in getattr(parent, "generators", ())):
            return True
        callee = facts.value(parent.func).detail if isinstance(parent, ast.Call) else None
        takers = ("torch.optim.", "torch.nn.utils.clip_", "zip", "enumerate", "filter", "dict", "itertools.")
        return isinstance(callee, str) and callee.startswith(takers)

    def names_device(self) -> bool:
        """The result is passed on as a device."""
        parent, node = self._parent, self.site.node
        keywords = getattr(parent, "keywords", ())
        is_keyword = any(each.arg == "device" and each.value is node for each in keywords)
        callee = self.context.facts.value(parent.func).detail if isinstance(parent, ast.Call) else None
        is_ours = isinstance(callee, str) and callee.startswith("torch.")
        return (is_keyword and (is_ours or aliasing.member_name(parent).startswith("new_"))) or (
            aliasing.member_name(parent) == "to" and isinstance(parent, ast.Call) and parent.func is not node
        )

    def only_read(self) -> bool:
        """The number is computed with, so a subclass of `int` serves."""
        return isinstance(self._parent, ast.BinOp | ast.Compare | ast.GeneratorExp | ast.FormattedValue)

    def as_text(self) -> bool:
        return self.context.facts.builtin_taking(self.site.node, 0) == "str"

    def unwritten(self) -> bool:
        return not aliasing.scope_writes(self.known, self.site.node)

    # Kinds

    def kind(self, node: ast.expr, *kinds: str) -> bool:
        return self.known.is_kind(node, *kinds)

    def tensor(self, node: ast.expr) -> bool:
        return self.known.is_kind(node, "tensor")

    def number(self, node: ast.expr) -> bool:
        return self.known.is_kind(node, "int", "float")

    def plain(self, *nodes: ast.expr) -> bool:
        """None of them is a tensor."""
        return not any(map(self.known.may_be_tensor, nodes))

    def scalar(self, node: ast.expr) -> bool:
        """A Python number, whoever the caller is."""
        is_proven = self.context.facts.value(node).kind in v.NUMBER_KINDS and node not in self.known.recorded
        return is_proven or (
            self.known.is_kind(node, *NUMBERS, "str", "list") and not self.known.is_parameter(node)
        )

    def numpy(self, node: ast.expr) -> bool:
        return self.known.ever(node, "array", "numpy") or (
            not self.known.seen(node) and self.context.facts.value(node) == v.ARRAY
        )

    def sizes(self, _: ast.expr) -> bool:
        """The variable arguments are whole numbers, or one sequence of them."""
        items = self.site.passed[self.site.variadic or ""]
        if len(items) == 1 and self.known.is_kind(items[0], "list", "tuple", "size"):
            return not self.known.ever(items[0], "tensor", "numpy", "float")
        return not any(
            self.known.kinds(item) - {"int"} for item in items if not isinstance(item, ast.Starred)
        )

    def numbers(self, node: ast.expr) -> bool:
        return self.known.is_kind(node, "int", "tuple", "list")

    def decimal(self, node: ast.expr) -> bool:
        return self.context.facts.value(node) == v.FLOAT and self.scalar(node)

    def plain_data(self, node: ast.expr) -> bool:
        """Python's numbers, lists of them, or an array: the target infers PyTorch's dtype for these."""
        if not self.known.ran(node):
            parts = [part for part in ast.walk(node) if isinstance(part, ast.expr)]
            return all(isinstance(part, ast.Constant | ast.List | ast.UnaryOp) for part in parts)
        is_data = self.known.is_kind(node, "list", "tuple", "array", *NUMBERS)
        return (
            is_data
            and not self.known.ever(node, "tensor", "numpy", "object", "other")
            and not self.open(node)
            or (self.known.is_kind(node, "array") and not self.known.ever(node, "object"))
        )

    def ever(self, node: ast.expr, *words: str) -> bool:
        return self.known.ever(node, *words)

    def always(self, node: ast.expr, *words: str) -> bool:
        return self.known.always(node, *words)

    # Dtypes and ranks

    def real(self, node: ast.expr) -> bool:
        """It was a float tensor. For spellings that raise on another dtype."""
        dtypes = self.known.dtypes(node)
        return self.context.facts.value(node) == v.FLOAT_TENSOR or bool(dtypes and dtypes <= FLOAT_DTYPES)

    def floating(self, node: ast.expr) -> bool:
        """It is a float tensor whoever the caller is."""
        is_proven = self.context.facts.value(node) == v.FLOAT_TENSOR
        return is_proven or (self.real(node) and not aliasing.is_open(self.known, node))

    def dtype(self, node: ast.expr, *names: str) -> bool:
        """It has one of these dtypes whoever the caller is."""
        dtypes = self.known.dtypes(node)
        return bool(dtypes) and dtypes <= set(names) and not aliasing.is_open(self.known, node)

    def mask(self, node: ast.expr) -> bool:
        return self.dtype(node, "bool")

    def alike(self, *nodes: ast.expr) -> bool:
        """The tensors were seen with one dtype."""
        dtypes = {self.known.dtypes(node) for node in nodes}
        return len(dtypes) == 1 and len(dtypes.pop()) == 1

    def mixed(self, left: ast.expr, right: ast.expr) -> bool:
        """Two tensors whose dtypes differ, and not only in the width of a float."""
        if self.real(left) and self.real(right):
            return False
        known = (
            self.known.dtypes(node) or (FLOAT_DTYPES if self.real(node) else None) for node in (left, right)
        )
        first, second = known
        return bool(first and second and len(first | second) > 1)

    def widens(self, left: ast.expr, right: ast.expr) -> bool:
        return self.tensor(left) and self.real(right) and self.ran() and not self.alike(left, right)

    def with_array(self, left: ast.expr, right: ast.expr) -> bool:
        return self.known.ever(left, "array") or self.known.ever(right, "array")

    def promotes_alike(self, left: ast.expr, right: ast.expr) -> bool:
        """No float without axes can meet an integer or a mask, and no mask is divided."""
        sides, divides = (left, right), self.site.symbol == "/"
        if any(map(self.numpy, sides)):
            return False
        if not self.ran():
            is_safe = any(map(self.scalar, sides)) and not divides or all(map(self.real, sides))
            return is_safe or (self.real(left) and self.scalar(right))
        if (
            divides
            and self.known.ever(left, "bool")
            or any(self.known.is_kind(side, "bool") for side in sides)
        ):
            return False
        for one, other in (sides, sides[::-1]):
            is_lone_float = self.known.ever(one, "rank0") and self.known.dtypes(one) & FLOAT_DTYPES
            is_safe = self.floating(other) or (self.real(other) and self.known.always(other, "rank0"))
            if is_lone_float and self.known.ever(other, "tensor") and not is_safe:
                return False
        return True

    def adds_few(self, node: ast.expr, axes: ast.expr) -> bool:
        """Neither large, nor a statistic over the first axis of data, which may be long in another run."""
        is_statistic = "0" in re.findall(r"-?\w+", ast.unparse(axes)) and not self.known.ever(node, "grad")
        return not (is_statistic or self.known.ever(node, "large"))

    def fed(self, *traits: str) -> bool:
        """The layer was called, and each input had one of these traits."""
        inputs = self.known.layer_inputs(self.site.node)
        return bool(inputs) and all(not each.isdisjoint(traits) for each in inputs)

    def ever_fed(self, role: str, *traits: str) -> bool:
        return any(not each.isdisjoint(traits) for each in self.known.layer_inputs(self.site.node, role))

    # Memory and gradients

    def simple(self, node: ast.expr) -> bool:
        return aliasing.is_simple(node)

    def fresh(self, node: ast.expr) -> bool:
        return aliasing.is_disposable(self.known, node)

    def temporary(self, node: ast.expr) -> bool:
        """An array that a call has just made."""
        return (
            isinstance(node, ast.Call | ast.BinOp) and aliasing.member_name(node) not in aliasing.VIEW_MAKERS
        )

    def after(self, node: ast.expr, *names: str) -> bool:
        return any(aliasing.member_name(part) in names for part in aliasing.chain(node))

    def dense(self, node: ast.expr) -> bool:
        """Its elements lie in order: a weight, a gradient, or a new tensor."""
        while aliasing.member_name(node) == "data":
            node = node.value  # type: ignore[attr-defined]
        is_made = aliasing.member_name(node) not in aliasing.VIEW_MAKERS and aliasing.is_fresh(
            self.known, node
        )
        return (
            is_made
            or aliasing.member_name(node) in ("weight", "bias", "grad")
            or self.always(node, "parameter")
        )

    def weight_of(self, node: ast.expr, *layers: str) -> bool:
        owner = getattr(node, "value", None) if aliasing.member_name(node) == "weight" else None
        return owner is not None and self.known.always(owner, *layers)

    def detached(self, node: ast.expr) -> bool:
        """It needs no gradient whoever the caller is."""
        if aliasing.is_outside_graph(self.known, node) or self.dtype(node, "bool", "int64", "int32", "uint8"):
            return True
        if isinstance(node, ast.Compare) or self.known.is_kind(node, *NUMBERS):
            return True
        comes_from_layer = isinstance(node, ast.Call) and self.known.ever(node.func, "module")
        is_stable = not (aliasing.is_open(self.known, node) or comes_from_layer)
        return self.known.ran(node) and not self.known.ever(node, "grad", "parameter") and is_stable

    def open(self, node: ast.expr) -> bool:
        return aliasing.is_open(self.known, node)

    def is_element(self, node: ast.expr) -> bool:
        """`x[i]` of a tensor, which an augmented assignment writes back."""
        return isinstance(node, ast.Subscript) and self.tensor(node.value)

    def fed_fresh_tensors(self) -> bool:
        """Nothing can see whether this layer works in place."""
        node, parent, facts = self.site.node, self._parent, self.context.facts
        if self.project("forward_hooks"):
            return False
        items = parent.args if isinstance(parent, ast.Call) else getattr(parent, "elts", [])
        is_sequence = isinstance(parent, ast.List) or (
            isinstance(parent, ast.Call) and facts.value(parent.func).detail == "torch.nn.Sequential"
        )
        if is_sequence and node in items:
            return items.index(node) > 0 and aliasing.makes_new_output(
                self.known, items[items.index(node) - 1]
            )
        name = dotted_name(parent.targets[0]) if isinstance(parent, ast.Assign) else None
        owner = next((each for each in facts.ancestors(node) if isinstance(each, ast.ClassDef)), None)
        if not (name and name.startswith("self.") and owner):
            return False
        reads = [
            each for each in ast.walk(owner) if dotted_name(each) == name and isinstance(each.ctx, ast.Load)
        ]  # type: ignore[attr-defined]
        calls = [facts.call_of(each) for each in reads]
        return bool(calls) and all(call and call.args and self.fresh(call.args[0]) for call in calls)

    # Training

    def one_group(self, parameters: ast.expr) -> bool:
        return not self.known.ever(parameters, "dict") and (self.ran() or not self.project("groups"))

    def of_own_layer(self, node: ast.expr) -> bool:
        """`model.parameters()`, of one of the project's classes or a container."""
        is_listed = isinstance(node, ast.Call) and aliasing.member_name(node) == "parameters"
        return is_listed and self.known.always(node.func.value, "Module")  # type: ignore[attr-defined]

    def stored(self) -> bool:
        """The result is only saved, copied or loaded."""
        parent = self._parent
        is_passed = aliasing.member_name(parent) in ("save", "load_state_dict", "deepcopy")
        return isinstance(parent, ast.Dict | ast.DictComp | ast.Tuple) or (
            is_passed and isinstance(parent, ast.Call)
        )

    def names_file(self, node: ast.expr) -> bool:
        is_option = (dotted_name(node) or "").startswith(("args.", "opt.", "opts."))
        is_joined = aliasing.member_name(node) in ("join", "format")
        return self.known.is_kind(node, "str") or (not self.known.ran(node) and (is_option or is_joined))

    def opened(self, node: ast.expr) -> bool:
        """A file that a `with` statement opened, or a buffer."""
        stores = self.known.occurrences(node) if isinstance(node, ast.Name) else []
        return any(isinstance(self.context.facts.parents[each], ast.withitem | ast.With) for each in stores)

    def decorates_plain_function(self) -> bool:
        """Not a generator, nor one that calls itself, where the targets' decorators lose the mode."""
        function = self._parent
        if not (isinstance(function, ast.FunctionDef) and self.site.node in function.decorator_list):
            return False
        parts = [part for statement in function.body for part in ast.walk(statement)]
        names = {getattr(part, "id", None) or getattr(part, "attr", None) for part in parts}
        return function.name not in names and not any(
            isinstance(part, ast.Yield | ast.YieldFrom) for part in parts
        )

    def picks_accelerator(self, node: ast.expr) -> bool:
        return is_accelerator_choice(node, self.context.facts)

    def chooses_cuda(self) -> bool:
        """One side of `torch.cuda.FloatTensor if use_cuda else torch.FloatTensor`."""
        choice = self._parent
        return isinstance(choice, ast.IfExp) and ".cuda." in ast.unparse(choice.body)

    def own(self, kind: ast.expr) -> bool:
        """A dtype, or a typed constructor that is surely the target's."""
        return self.known.is_kind(kind, "dtype") or not self.project(
            "typed_from_arrays", "names_typed_tensors"
        )

    def sole(self, optimizer: ast.expr) -> bool:
        """Nothing else sets this optimiser's rate: no assignment, and no other scheduler in this scope."""
        facts, name = self.context.facts, dotted_name(optimizer)
        if self.project("edits_rates"):
            return False
        for call in facts.of_type(ast.Call):
            callee = facts.value(call.func).detail
            is_scheduler = isinstance(callee, str) and callee.startswith("torch.optim.lr_scheduler.")
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            is_rival = is_scheduler and call is not self.site.node and name in map(dotted_name, given)
            if (
                is_rival
                and self.known.scope(call) is self.known.scope(optimizer)
                and not self._excludes(call)
            ):
                return False
        return name is not None

    def _excludes(self, other: ast.AST) -> bool:
        ours, theirs = ({node, *self.context.facts.ancestors(node)} for node in (self.site.node, other))
        branches = [(set(each.body), set(each.orelse)) for each in ours & theirs if isinstance(each, ast.If)]
        return any((ours & a and theirs & b) or (ours & b and theirs & a) for a, b in branches)
