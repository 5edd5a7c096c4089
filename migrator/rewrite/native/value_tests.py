"""The tests of a `when` clause that ask about the project, a result's use, and kinds and dtypes."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from migrator.analysis import uses
from migrator.analysis import values as v
from migrator.rewrite.context import FileContext
from migrator.rewrite.native import aliasing
from migrator.rewrite.native.knowledge import FLOAT_DTYPES, NUMBERS, Knowledge
from migrator.rewrite.native.templates import Binding

_CONSUMES_ONCE = frozenset({"list", "tuple", "sum", "any", "all", "set", "sorted", "max", "min", "iter"})
_COPIES = frozenset({"clone", "cuda", "copy", "astype", "tolist", "sum", "mean", "std", "item", "max", "min"})


@dataclass
class ValueTests:
    context: FileContext
    known: Knowledge
    site: Binding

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

    def is_function(self) -> bool:
        """`torch.name(x)`, whose first argument can only be a tensor."""
        return self.site.receiver is None

    def used(self, *names: str) -> bool:
        return any(uses.USES[name](self.site.node, self.context.facts) for name in names)

    def followed_by(self, *names: str) -> bool:
        return isinstance(self._parent, ast.Attribute) and self._parent.attr in names

    def is_bound(self) -> bool:
        """It is a bound of a slice, which must be whole."""
        return isinstance(self._parent, ast.Slice)

    def logged(self) -> bool:
        """The logarithm of the result is taken at once, in which the smallest values show."""
        return aliasing.member_name(self._parent) == "log"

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
        """The result is only passed on as a device, at once or through a variable."""
        variable = aliasing.assigned_variable(self.known, self.site.node)
        if variable is None:
            return self._is_passed_as_device(self.site.node)
        names = (each for each in ast.walk(self.known.scope(variable)) if isinstance(each, ast.Name))
        reads = [each for each in names if each.id == variable.id and isinstance(each.ctx, ast.Load)]
        return all(map(self._is_passed_as_device, reads))

    def _is_passed_as_device(self, node: ast.AST) -> bool:
        parent = self.context.facts.parents[node]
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

    def may_be_device(self, node: ast.expr) -> bool:
        kinds = self.known.kinds(node)
        return "device" in kinds if kinds else ast.unparse(node).endswith("device")

    def may_be_layer(self, node: ast.expr) -> bool:
        """Of the target's own class. The result of a subscript or an operator is taken for a tensor."""
        is_held = isinstance(node, ast.Name | ast.Attribute | ast.Call)
        return is_held and self.native("module") and not self.known.kinds(node)

    def open(self, node: ast.expr) -> bool:
        return aliasing.is_open(self.known, node)

    def unwatched(self) -> bool:
        """No write shows whether the result shares its source's memory."""
        return not self.known.sharing.is_watched(self.site.node)

    # Kinds

    def kind(self, node: ast.expr, *kinds: str) -> bool:
        return self.known.is_kind(node, *kinds)

    def tensor(self, node: ast.expr) -> bool:
        """Also the unknown `input` of `torch.name(input)`, which can be nothing else."""
        call = self.site.node
        is_function = isinstance(call, ast.Call) and self.context.facts.value(call.func).kind == "name"
        is_input = is_function and self.site.passed.get("input") == [node]
        return self.known.is_kind(node, "tensor") or (is_input and not self.known.kinds(node))

    def number(self, node: ast.expr) -> bool:
        return self.known.is_kind(node, "int", "float")

    def bounds(self, *nodes: ast.expr) -> bool:
        """Each is a number or None."""
        return all(self.known.is_kind(node, "int", "float", "none") for node in nodes)

    def python_type(self, node: ast.expr) -> bool:
        """Such as `float`, which PyTorch takes for a dtype."""
        return self.context.facts.value(node).kind == "builtin"

    def asks_dtype(self, node: ast.expr) -> bool:
        """The site reads an attribute of a dtype, where a tensor has a method of that name."""
        is_named = not self.known.kinds(node) and ast.unparse(node).endswith("dtype")
        is_read = not self.context.facts.call_of(self.site.node)
        return is_read and (is_named or self.known.is_kind(node, "dtype", "none"))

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
        items = self.site.passed.get(self.site.variadic or "", [])
        if len(items) == 1 and self.known.is_kind(items[0], "list", "tuple", "size"):
            return not self.known.ever(items[0], "tensor", "numpy", "float")
        return not any(
            self.known.kinds(item) - {"int"} for item in items if not isinstance(item, ast.Starred)
        )

    def numbers(self, node: ast.expr) -> bool:
        return self.known.is_kind(node, "int", "tuple", "list")

    def natural(self, node: ast.expr) -> bool:
        """A literal, and so not negative."""
        return isinstance(node, ast.Constant) and type(node.value) is int

    def negates(self, node: ast.expr) -> bool:
        """It has a minus sign in front of some part."""
        return any(isinstance(part, ast.USub) for part in ast.walk(node))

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

    def fractional(self, node: ast.expr) -> bool:
        """No run showed it with another dtype than a float. For spellings that raise on the others."""
        return self.known.dtypes(node) <= FLOAT_DTYPES

    def wide(self, node: ast.expr) -> bool:
        """The same for spellings that also take the integers of 32 and 64 bits."""
        return self.known.dtypes(node) <= FLOAT_DTYPES | {"int32", "int64"}

    def all_real(self, _: ast.expr) -> bool:
        """No run showed one of the variable arguments as a list, or with another dtype than a float."""
        items = self.site.passed.get(self.site.variadic or "", [])
        return all(self.fractional(each) and not self.kind(each, "list", "tuple") for each in items)

    def floating(self, node: ast.expr) -> bool:
        """It is a float tensor whoever the caller is."""
        is_proven = self.context.facts.value(node) == v.FLOAT_TENSOR
        return is_proven or (self.real(node) and not aliasing.is_open(self.known, node))

    def dtype(self, node: ast.expr, *names: str) -> bool:
        """It has one of these dtypes whoever the caller is."""
        dtypes = self.known.dtypes(node)
        return bool(dtypes) and dtypes <= set(names) and not aliasing.is_open(self.known, node)

    def needs_cast(self, array: ast.expr, dtype: str) -> bool:
        """An array of another dtype, so a cast copies it. If it may have this one, nothing writes here."""
        is_other = self.known.always(array, "array") and not self.known.ever(array, dtype, "object", "rank0")
        return is_other and (self.unwatched() or not self.open(array))

    def boolean(self, node: ast.expr) -> bool:
        """It was a mask. For spellings that are right, or raise, on another dtype."""
        return self.known.dtypes(node) == {"bool"}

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
        if any(self.numpy(side) or self.known.ever(side, "other") for side in sides):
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
