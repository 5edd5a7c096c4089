"""What is known of each expression in a file: from its code, and from the recorded runs."""

from __future__ import annotations

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Container
from functools import cached_property

from migrator.analysis import values as v
from migrator.analysis.evidence import Seen, attach
from migrator.analysis.facts import Facts
from migrator.analysis.summary import dotted_name
from migrator.rewrite.native.memory import Sharing
from migrator.rewrite.native.scope import Scope
from migrator.rewrite.native.sharing import find_sharing

FLOAT_DTYPES = frozenset({"float16", "bfloat16", "float32", "float64"})
DTYPES = FLOAT_DTYPES | {"bool", "uint8", "int8", "int16", "int32", "int64", "complex64", "complex128"}
NUMBERS = frozenset({"int", "float", "bool"})
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_LAYER_INPUTS = ("input", "second")
_STATIC_KINDS = {
    **{kind: frozenset({kind}) for kind in ("int", "float", "bool", "str", "none")},
    **dict.fromkeys(v.TENSOR_KINDS, frozenset({"tensor"})),
    "number": frozenset({"int", "float"}),
    "shape": frozenset({"size"}),
    "sequence": frozenset({"list", "tuple"}),
}
_VALUES = {"tensor": v.TENSOR, "int": v.INT, "float": v.FLOAT, "str": v.STR, "size": v.SHAPE}
_OBJECTS = {"torch.optim.lr_scheduler.": "scheduler", "torch.optim.": "optimizer", "torch.nn.": "module"}
_TENSORS_ONLY_WITH_INT = frozenset({"view", "softmax", "log_softmax", "gather", "index_select", "unsqueeze"})
_NAMES_A_SIZE = re.compile(r"(\w+_)?(dim|axis|channels)\d?")
_KINDS_BY_DEFAULT: dict[type, tuple[str, ...]] = {int: ("int",), float: ("int", "float")}
_TELLS_KIND_ONLY = frozenset({"tensor", "list", "tuple", "array"})


class Knowledge:
    def __init__(self, tree: ast.Module, facts: Facts, scope: Scope, methods: Container[str]) -> None:
        self.facts, self.methods, self.has_run = facts, methods, scope.evidence is not None
        self._tree, self._effects = tree, scope.effects
        self.recorded, self.fallbacks, self.faults = attach(tree, scope.evidence or {})
        self.statements_run = {self.statement(node) for node in self.recorded}
        self.answers: dict[object, bool] = {}  # of the recursive questions in `aliasing`

    def statement(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, ast.stmt) and node in self.facts.parents:
            node = self.facts.parents[node]
        return node

    def scope(self, node: ast.AST) -> ast.AST:
        """The enclosing function, or the file."""
        outer = (
            parent for parent in self.facts.ancestors(node) if isinstance(parent, FUNCTIONS | ast.Module)
        )
        return next(outer, node)

    def ran(self, node: ast.AST) -> bool:
        if isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.stmt):
            return self.statement(node) in self.statements_run
        is_observed = isinstance(node, ast.Call | ast.BinOp | ast.Subscript | ast.Compare)
        return node in self.recorded or (not is_observed and self.statement(node) in self.statements_run)

    def is_declaration(self, node: ast.AST) -> bool:
        """A base class, a decorator or an annotation, which no input changes."""
        is_header = isinstance(self.statement(node), ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        return is_header or not self.facts.annotations.isdisjoint((node, *self.facts.ancestors(node)))

    def fell_back(self, node: ast.AST) -> bool:
        return bool(self.fallbacks) and self.statement(node) in self.fallbacks

    def seen(self, node: ast.AST) -> frozenset[Seen]:
        """What the node was in the runs. A variable that never ran here has the kinds it had elsewhere."""
        if node in self.recorded:
            return frozenset(each for each in self.recorded[node] if each.kind not in _LAYER_INPUTS)
        if not self.recorded or not (name := dotted_name(node)):
            return frozenset()
        return frozenset(self._by_variable.get((self._home(node, name), name), ()))

    def layer_inputs(self, call: ast.AST, role: str = "input") -> list[frozenset[str]]:
        """The traits of what the layers that this call made were given."""
        return [each.traits for each in self.recorded.get(call, ()) if each.kind == role]

    def kinds(self, node: ast.AST) -> frozenset[str]:
        """Empty if nothing is known."""
        if seen := self.seen(node):
            return frozenset(each.kind for each in seen)
        value = self.facts.value(node)
        if value.kind == "name":
            return self._kinds_of_name(value.detail)
        if isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant):
            node = node.operand
        if isinstance(node, ast.Constant):
            return frozenset({"none" if node.value is None else type(node.value).__name__})
        if isinstance(node, ast.Slice | ast.List | ast.Tuple | ast.Dict):
            return frozenset({type(node).__name__.lower()})
        if isinstance(node, ast.Attribute) and node.attr in ("dtype", "device") and not value.is_tensor:
            return frozenset({node.attr} if self.is_kind(node.value, "tensor") else ())
        if value.kind == "object":
            homes = (kind for start, kind in _OBJECTS.items() if value.detail.startswith(start))
            return frozenset(itertools.islice(homes, 1))
        if value.kind in _STATIC_KINDS:
            return _STATIC_KINDS[value.kind] | ({"none"} if value.detail == "optional" else set())
        return self._implied_kinds(node) if self.has_run and value.may_be_tensor else frozenset()

    def _implied_kinds(self, node: ast.AST) -> frozenset[str]:
        """For code that never ran: what follows from its parts, or from a use that only a tensor has."""
        if isinstance(node, ast.BinOp) and all(
            self.is_kind(side, *NUMBERS) for side in (node.left, node.right)
        ):
            is_whole = self.is_kind(node.left, "int") and self.is_kind(node.right, "int")
            return frozenset(
                {"int"} if is_whole and not isinstance(node.op, ast.Div | ast.Pow) else {"int", "float"}
            )
        match node:
            case ast.Name() if kinds := self.kinds_by_signature(node):
                return kinds
            case ast.Attribute(attr="dtype"):
                return frozenset({"dtype"} if self.may_be_tensor(node.value) else ())
            case ast.Attribute(ast.Call(func=layer), "data") if self.is_kind(layer, "module"):
                return frozenset({"tensor"})
        method = self.facts.parents.get(node)
        call = (
            self.facts.call_of(method)
            if isinstance(method, ast.Attribute) and method.attr in self.methods
            else None
        )
        names_axis = call and any(keyword.arg in ("dim", "keepdim") for keyword in call.keywords)
        takes_int = call and any(self.is_kind(each, "int") for each in call.args)
        is_telling = takes_int and getattr(method, "attr", "") in _TENSORS_ONLY_WITH_INT
        return frozenset({"tensor"} if names_axis or is_telling else ())

    def kinds_by_signature(self, node: ast.AST) -> frozenset[str]:
        """A parameter such as `eps=1e-8` or `in_channels` is a number, as surely as by an annotation."""
        function = self.scope(node)
        if not (isinstance(node, ast.Name) and isinstance(function, FUNCTIONS) and self.is_parameter(node)):
            return frozenset()
        signature = function.args
        pairs = [*zip(signature.args[::-1], signature.defaults[::-1])]
        pairs += zip(signature.kwonlyargs, signature.kw_defaults)  # type: ignore[arg-type]
        default = next((value for parameter, value in pairs if parameter.arg == node.id), None)
        literal = getattr(getattr(default, "operand", default), "value", None)
        stores = [self.facts.parents[each] for each in self.occurrences(node) if type(each.ctx) is ast.Store]
        if _NAMES_A_SIZE.fullmatch(node.id) and (default is None or type(literal) is int):
            return frozenset({"int"} if all(type(each) is ast.AugAssign for each in stores) else ())
        return frozenset(() if stores else _KINDS_BY_DEFAULT.get(type(literal), ()))

    def is_kind(self, node: ast.AST, *wanted: str) -> bool:
        kinds = self.kinds(node)
        return bool(kinds) and kinds <= set(wanted)

    def may_be_tensor(self, node: ast.AST) -> bool:
        kinds = self.kinds(node)
        return "tensor" in kinds if kinds else self.facts.value(node).may_be_tensor

    def dtypes(self, node: ast.AST) -> frozenset[str]:
        """Of a tensor, or of the tensors in a list."""
        found = frozenset().union(*(each.traits for each in self.seen(node) if each.kind != "array")) & DTYPES
        return found or frozenset({"bool"} if self.facts.value(node) == v.MASK else ())

    def ever(self, node: ast.AST, *words: str) -> bool:
        """Say whether some value had one of these kinds or traits."""
        return any(each.kind in words or not each.traits.isdisjoint(words) for each in self.seen(node))

    def always(self, node: ast.AST, *words: str) -> bool:
        seen = self.seen(node)
        return bool(seen) and all(each.kind in words or not each.traits.isdisjoint(words) for each in seen)

    def is_parameter(self, node: ast.AST) -> bool:
        """Say whether this is a name that the function's caller fills."""
        return isinstance(node, ast.Name) and (self.scope(node), node.id) in self._parameters

    def occurrences(self, name: ast.Name) -> list[ast.Name]:
        return self._names[self.scope(name), name.id]

    def refine_values(self) -> None:
        """Hand the recorded kinds to the analysis, so that every rule can use them."""
        for node, value in self.facts.values.items():
            kinds = self.kinds(node) - {"none"} if value.kind == "unknown" else None
            if not kinds or "tensor" in kinds and len(kinds) > 1:
                continue
            if kinds == {"array"} and self.is_parameter(node):
                continue  # arrays have a tensor's methods, and another caller may pass one
            if self.kinds(node) == {"int", "float"} and not self.seen(node):
                self.facts.values[node] = v.NUMBER
                continue
            is_certain = len(self.kinds(node)) == 1 or "tensor" in kinds
            self.facts.values[node] = _VALUES.get(min(kinds), v.OTHER) if is_certain else v.OTHER

    @staticmethod
    def _kinds_of_name(dotted: str) -> frozenset[str]:
        leaf = dotted.removeprefix("torch.")
        is_dtype = leaf != dotted and leaf in DTYPES | {"long", "int", "float", "double", "half", "short"}
        return frozenset({"dtype"} if is_dtype else ())

    def _home(self, node: ast.AST, name: str) -> ast.AST | None:
        """Where a variable lives: its class for `self.x`, its function if that binds it, or the file."""
        root = name.partition(".")[0]
        if root == "self":
            return next((each for each in self.facts.ancestors(node) if isinstance(each, ast.ClassDef)), None)
        scope = self.scope(node)
        is_assigned = any(isinstance(each.ctx, ast.Store) for each in self._names[scope, root])
        is_local = is_assigned or (scope, root) in self._parameters
        return scope if is_local and isinstance(scope, FUNCTIONS) else None

    @cached_property
    def sharing(self) -> Sharing:
        effects = {name: frozenset(found) for name, found in self._effects}
        return find_sharing(self._tree, effects, self.may_be_tensor)

    @cached_property
    def _parameters(self) -> set[tuple[ast.AST, str]]:
        functions = {scope for scope, _ in self._names if isinstance(scope, FUNCTIONS)}
        return {
            (each, part.arg) for each in functions for part in ast.walk(each.args) if type(part) is ast.arg
        }

    @cached_property
    def _names(self) -> dict[tuple[ast.AST, str], list[ast.Name]]:
        found = defaultdict(list)
        for node in self.facts.parents:
            if isinstance(node, ast.Name):
                found[self.scope(node), node.id].append(node)
        return found

    @cached_property
    def _by_variable(self) -> dict[tuple[ast.AST | None, str], set[Seen]]:
        found = defaultdict(set)
        for node, seen in self.recorded.items():
            name = dotted_name(node)
            for each in seen if name and node in self.facts.parents else ():
                traits = frozenset() if each.kind in _TELLS_KIND_ONLY else each.traits
                found[self._home(node, name or ""), name or ""].add(Seen(each.kind, traits))
        return dict(found)
