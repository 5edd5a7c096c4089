"""Decide the `when` clause of a native spelling. Each test is false where nothing is known."""

from __future__ import annotations

import ast
import operator
from typing import Any

from migrator.analysis.facts import Facts
from migrator.analysis.summary import dotted_name
from migrator.rewrite import calls
from migrator.rewrite.native import aliasing
from migrator.rewrite.native.knowledge import NUMBERS
from migrator.rewrite.native.memory import VIEW_MAKERS
from migrator.rewrite.native.value_tests import ValueTests

_COMPARISONS: dict[type, Any] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.LtE: operator.le,
    ast.GtE: operator.ge,
    ast.In: lambda item, choices: item in choices,
}


def is_accelerator_choice(node: ast.AST, facts: Facts) -> bool:
    """`"cuda" if torch.cuda.is_available() else "cpu"`."""
    match node:
        case ast.IfExp(ast.Call(func=asked), ast.Constant("cuda" | "cuda:0"), ast.Constant("cpu")):
            return facts.value(asked).detail == "torch.cuda.is_available"
    return False


class Tests(ValueTests):
    """Each public method is a test that a condition may call. It gets a node for each parameter's name."""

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

    # Memory and gradients

    def simple(self, node: ast.expr) -> bool:
        return aliasing.is_simple(node)

    def fresh(self, node: ast.expr) -> bool:
        return aliasing.is_disposable(self.known, node)

    def no_view(self, node: ast.expr) -> bool:
        """Neither the code nor a run suggests that it is a view."""
        return not (self.may_start_inside(node) or aliasing.looks_like_view(self.known, node))

    def may_start_inside(self, node: ast.expr) -> bool:
        """It may be a view that starts inside its memory, which some of the targets' methods forget."""
        known = self.known
        if known.ran(self.site.node):
            return known.ever(node, "view")
        is_tensor = self.tensor(node) or isinstance(self.site.node, ast.Call)
        return aliasing.looks_like_view(known, node) or (is_tensor and aliasing.is_open(known, node))

    def read_whole(self) -> bool:
        """No view of the result is taken: it is computed with, written as a whole, or leaves the target."""
        node: ast.AST = self.site.node
        facts = self.context.facts
        while getattr(parent := facts.parents[node], "attr", "") in ("cpu", "float", "to"):
            node = facts.call_of(parent) or parent
        if isinstance(parent, ast.Attribute):
            return not aliasing.may_share_memory(parent.attr)
        return isinstance(parent, ast.BinOp | ast.Compare | ast.AugAssign | ast.FormattedValue)

    def temporary(self, node: ast.expr) -> bool:
        """An array that a call has just made."""
        return isinstance(node, ast.Call | ast.BinOp) and aliasing.member_name(node) not in VIEW_MAKERS

    def after(self, node: ast.expr, *names: str) -> bool:
        return any(aliasing.member_name(part) in names for part in aliasing.chain(node))

    def dense(self, node: ast.expr) -> bool:
        """Its elements lie in order: a weight, a gradient, or a new tensor."""
        while aliasing.member_name(node) == "data":
            node = node.value  # type: ignore[attr-defined]
        if isinstance(node, ast.Call) and str(dotted_name(node.func)).endswith("Tensor"):
            return self.kind(node.args[0], "int") if node.args else False
        is_made = aliasing.member_name(node) not in VIEW_MAKERS and aliasing.is_fresh(self.known, node)
        return (
            is_made
            or aliasing.member_name(node) in ("weight", "bias", "grad")
            or self.always(node, "parameter")
        )

    def plain_weight(self, node: ast.expr) -> bool:
        """A layer's float32 `weight` or `bias`, in a project whose layers are the target's own."""
        is_plain = self.native("module") and not self.project("other_floats")
        return is_plain and calls.meets(node, ("member",), self.context.facts)

    def weight_data(self, node: ast.expr) -> bool:
        """`layer.weight.data`, through which initial values are written."""
        return isinstance(node, ast.Attribute) and node.attr == "data" and self.plain_weight(node.value)

    def ascending(self, low: ast.expr, high: ast.expr) -> bool:
        """Two literals that are not equal, as Paddle's `uniform_` wants them."""
        try:
            return bool(ast.literal_eval(low) < ast.literal_eval(high))
        except (ValueError, TypeError):
            return False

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

    def is_element(self, node: ast.expr) -> bool:
        """`x[i]` of a tensor, which an augmented assignment writes back."""
        return isinstance(node, ast.Subscript) and self.tensor(node.value)

    def fed_fresh_tensors(self) -> bool:
        """Nothing can see whether this layer works in place."""
        node, parent, facts = self.site.node, self._parent, self.context.facts
        if self.project("forward_hooks"):
            return False
        items: list[Any] = parent.args if isinstance(parent, ast.Call) else getattr(parent, "elts", [])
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
        named = (each for each in ast.walk(owner) if isinstance(each, ast.Attribute))
        reads = [each for each in named if dotted_name(each) == name and isinstance(each.ctx, ast.Load)]
        calls = [facts.call_of(each) for each in reads]
        return bool(calls) and all(call and call.args and self.fresh(call.args[0]) for call in calls)

    # Training

    def between_passes(self) -> bool:
        """This function goes on to call `backward` on a result that it has computed already."""
        known, line = self.known, self.site.node.lineno
        for call in ast.walk(known.scope(self.site.node)):
            if isinstance(call, ast.Call) and aliasing.member_name(call) == "backward" and call.lineno > line:
                *_, loss = aliasing.chain(call)
                names = known.occurrences(loss) if isinstance(loss, ast.Name) else []
                stores = [each.lineno for each in names if isinstance(each.ctx, ast.Store)]
                if max((each for each in stores if each < call.lineno), default=line) < line:
                    return True
        return False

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

    def seeds_host_too(self, seed: ast.expr) -> bool:
        """`torch.manual_seed` gets the same seed in this function."""
        facts = self.context.facts
        calls = (each for each in ast.walk(self.known.scope(seed)) if isinstance(each, ast.Call))
        seeds = (call.args for call in calls if facts.value(call.func).detail == "torch.manual_seed")
        return any(ast.dump(each) == ast.dump(seed) for given in seeds for each in given)

    def asks_for_sum(self) -> bool:
        """`ReduceOp.SUM`, as an argument of `all_reduce`."""
        facts = self.context.facts
        call = next((each for each in facts.ancestors(self.site.node) if isinstance(each, ast.Call)), None)
        is_sum = getattr(self._parent, "attr", None) == "SUM"
        return is_sum and call is not None and facts.value(call.func).detail.endswith(".all_reduce")

    def is_format_of_move(self) -> bool:
        """As in `x.to(memory_format=...)`."""
        call = self.context.facts.parents.get(self._parent, self._parent)
        return getattr(self._parent, "arg", None) == "memory_format" and aliasing.member_name(call) == "to"

    def picks_accelerator(self, node: ast.expr) -> bool:
        return is_accelerator_choice(node, self.context.facts)

    def chooses_cuda(self) -> bool:
        """One side of `torch.cuda.FloatTensor if use_cuda else torch.FloatTensor`."""
        choice = self._parent
        return isinstance(choice, ast.IfExp) and ".cuda." in ast.unparse(choice.body)

    def own(self, kind: ast.expr) -> bool:
        """A dtype, or a typed constructor that is surely the target's."""
        is_general = self.project("names_typed_tensors", "tests_tensor_types") or not all(
            map(self.native, ("creation", "Tensor", "FloatTensor", "LongTensor"))
        )
        return self.known.is_kind(kind, "dtype") or not is_general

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
