"""Follow memory through expressions, calls and writes. `sharing.py` adds the statements."""

from __future__ import annotations

import abc
import ast
import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from migrator.analysis.summary import dotted_name
from migrator.rewrite.native.memory import (
    GIVES_VIEWS,
    MAY_RETURN_INPUT,
    NOTHING,
    SHARES_VALUES,
    VIEW_MAKERS,
    WATCHED,
    Effect,
    Effects,
    Holding,
    Sharing,
    key_parts,
    seen_from_outside,
)

_LIBRARIES = frozenset({"torch", "F", "nn", "np", "numpy"})
_PASSES_ITEMS = frozenset({"enumerate", "iter", "list", "reversed", "sorted", "tuple", "zip"})
_LAYOUT = frozenset({"shape", "size", "dim", "ndim", "dtype", "device", "numel", "new_zeros", "new_ones"})
_WRITES = re.compile(r"(?!requires_grad|detach|clip_grad|_)\w*[a-z]_|fill|shuffle|copyto")  # or an array


def asks_in_place(call: ast.Call) -> bool:
    return any(each.arg == "inplace" and getattr(each.value, "value", None) is True for each in call.keywords)


def _joined(values: Iterable[Holding]) -> Holding:
    return functools.reduce(Holding.joined, values, NOTHING)


def leaf_of(callee: ast.expr) -> str:
    return getattr(callee, "attr", None) or getattr(callee, "id", "")


@dataclass
class ExpressionFollower(abc.ABC):
    found: Sharing
    effects: Effects
    may_be_tensor: Callable[[ast.AST], bool]
    name: str = ""  # under which the function's effects are listed
    owner: str = ""  # its class
    methods: frozenset[str] = frozenset()  # of that class
    outermost: str = ""  # the function whose lambdas a variable may hold
    positions: dict[ast.arg, int] = field(default_factory=dict)
    variables: dict[str, Holding] = field(default_factory=dict)

    @abc.abstractmethod
    def _statement(self, node: ast.stmt) -> None: ...

    @abc.abstractmethod
    def _function(self, node: ast.Lambda, name: str, members: dict[str, Holding]) -> object: ...

    @abc.abstractmethod
    def _bind(self, target: ast.expr, held: Holding) -> None: ...

    def _read_parts(self, node: ast.AST) -> None:
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.stmt):
                self._statement(part)
            elif isinstance(part, ast.expr):
                self._read(part)
            else:
                self._read_parts(part)

    # Writes, and what the caller learns

    def _write(self, node: ast.AST, held: Holding) -> None:
        outside = {
            each: trail for each, trail in held.trails.items() if isinstance(each.origin, str | ast.arg)
        }
        for origin in {each.origin for each in outside}:  # whoever handed it in still has it
            self._note("writes", origin)
        for is_one_graph in (True, False):
            trails = (trail for each, trail in outside.items() if (each.cut is None) == is_one_graph)
            self._show((node, step, is_one_graph) for step in set().union(*(each.steps for each in trails)))
        for name, other in self.variables.items():
            if other is not held or other.depth:  # the tensors that one variable may be do not exist at once
                self.variables[name] = other.after_write(node, held)

    def _show(self, missed: Iterable[tuple[ast.AST, ast.AST, bool]]) -> None:
        for written, step, is_one_graph in missed:
            self.found.watched.add(step)
            if is_one_graph:
                self.found.crossing.setdefault(written, set()).add(step)
            for name in self._names_of(step.func) if isinstance(step, ast.Call) else ():
                if name in self.effects:
                    self.found.effects[name].add(WATCHED)

    def _note(self, action: Any, origin: ast.AST | str) -> None:
        if isinstance(origin, str):
            # A longer path would grow with each caller.
            self.found.effects[self.name].add(Effect(action, origin if origin.count(".") < 2 else ""))
        elif isinstance(origin, ast.arg) and origin in self.positions:  # not another method's
            self.found.effects[self.name].add(Effect(action, origin.arg, self.positions[origin]))

    def _give(self, result: Holding) -> None:
        names = (self.name, "".join(self.name.partition(".")[1:]))
        is_watched = any(WATCHED in self.effects.get(name, ()) for name in names)
        for memory, trail in result.trails.items():
            if isinstance(memory.origin, str | ast.arg):
                self._note("cuts" if memory.cut else "views" if trail.steps else "returns", memory.origin)
                self._show((step, step, False) for step in trail.steps if is_watched)

    # Expressions

    def _read_all(self, *nodes: ast.expr | None) -> Holding:
        return _joined([self._read(node) for node in nodes if node])

    def _variable(self, name: str) -> Holding:
        held = self.variables.get(name) or Holding.new(name)
        for trail in held.trails.values():
            self._show(trail.missed)
            self.found.outlived.update(
                node for node, step, is_one_graph in trail.missed if is_one_graph and step in trail.steps
            )
        return held

    def _read(self, node: ast.expr) -> Holding:
        match node:
            case ast.Name():
                return self._variable(node.id)
            case ast.Constant() | ast.Attribute(attr="shape" | "ndim" | "dtype" | "device"):
                return Holding.new(node)
            case ast.Attribute(owner, member):
                held, name = self._read(owner), dotted_name(node)
                if member in ("T", "mT", "real", "imag", "data"):
                    return held.viewed(node, cuts=member == "data")
                return self._variable(name) if name else Holding.new(node)
            case ast.Subscript(owner, key):
                held, _ = self._read(owner), self._read(key)
                if held.depth:
                    return held if isinstance(key, ast.Slice) else held.item(node)
                is_copy = any(isinstance(part, ast.List | ast.Compare) for part in key_parts(node))
                return Holding.new(node) if is_copy or is_text(key) else self._item(owner, held, node)
            case ast.Call():
                return self._call(node)
            case ast.Tuple(items) | ast.List(items) | ast.Dict(_, items):
                return self._read_all(*items).contained()
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.IfExp(test, first, second):
                self._read(test)
                return self._read_all(first, second)
            case ast.Starred(items):
                return self._read(items).item(node)
            case ast.NamedExpr(target, value):
                self._bind(target, held := self._read(value))
                return held
            case ast.Yield(ast.expr() as value):
                self._give(self._read(value))
            case ast.Lambda():
                self._function(node, f"lambda in {self.outermost}", {})
            case _:
                self._read_parts(node)
        return Holding.new(node)

    def _item(self, owner: ast.expr, held: Holding, step: ast.AST) -> Holding:
        return held.item(step) if held.depth or self.may_be_tensor(owner) else Holding.new(step)

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Holding:
        hidden = dict(self.variables)
        for loop in node.generators:
            self._bind(loop.target, self._item(loop.iter, self._read(loop.iter), loop))
            self._read_all(*loop.ifs)
        held = self._read(node.value if isinstance(node, ast.DictComp) else node.elt)
        for loop in node.generators:
            names = (part.id for part in ast.walk(loop.target) if isinstance(part, ast.Name))
            self.variables.update({name: hidden[name] for name in names if name in hidden})
        return held.contained()

    def _call(self, node: ast.Call) -> Holding:
        callee, leaf = node.func, leaf_of(node.func)
        is_library = (dotted_name(callee) or "").partition(".")[0] in _LIBRARIES
        receiver = callee.value if isinstance(callee, ast.Attribute) and not is_library else None
        if receiver and leaf in _LAYOUT:
            return Holding.new(node)
        given = [*filter(None, [receiver]), *node.args, *(each.value for each in node.keywords)]
        values = {each: self._read(each) for each in given}
        for out in (each.value for each in node.keywords if each.arg == "out"):
            self._write(out, values[out])
        is_own = dotted_name(receiver) == "self" if receiver else not is_library and leaf in self.effects
        if given and not is_own and (result := self._known_call(node, leaf, given[0], values)):
            return result
        if isinstance(callee, ast.Call):
            self._read(callee)
            return self._apply(node, self._layer_effects(callee), values)
        names = () if is_library else self._names_of(callee)
        return self._apply(node, {each for name in names for each in self.effects.get(name, ())}, values)

    def _known_call(
        self, node: ast.Call, leaf: str, first: ast.expr, values: dict[ast.expr, Holding]
    ) -> Holding | None:
        """A member of PyTorch or of Python's containers."""
        held = values[first]
        if _WRITES.fullmatch(leaf) or (asks_in_place(node) and leaf.islower()):
            self._write(first, held)
            return held
        if leaf in ("cat", "concat", "stack") and len(getattr(first, "elts", ())) > 1:
            return Holding.new(node)  # only a single tensor is ever passed on
        if leaf in ("contiguous", "as_tensor"):  # which copy only some tensors
            self.found.moved[node] = {step for trail in held.trails.values() for step in trail.steps}
            is_turned = isinstance(first, ast.Call) and leaf_of(first.func) in ("permute", "transpose", "t")
            return held.viewed(node, cuts=True).joined(NOTHING if is_turned else held)
        if leaf in SHARES_VALUES or leaf in VIEW_MAKERS:
            result = held.viewed(node, cuts=leaf in SHARES_VALUES)
            return result.contained() if leaf in GIVES_VIEWS else result
        if leaf == "einsum" and len(node.args) == 2:
            return values[node.args[1]].viewed(node)
        if leaf.startswith(("atleast_", "view_as_")):
            return held.viewed(node)
        if leaf in ("append", "extend") and node.args and (name := dotted_name(first)):
            added = values[node.args[0]]
            self.variables[name] = held.joined(added.contained() if leaf == "append" else added)
        if isinstance(node.func, ast.Name) and leaf in _PASSES_ITEMS:
            items = (self._item(each, values[each], each) for each in node.args)
            result = _joined(items).contained()
            return result.contained() if leaf in ("zip", "enumerate") else result
        return held if leaf in MAY_RETURN_INPUT or (leaf == "values" and held.depth) else None

    def _names_of(self, callee: ast.expr) -> list[str]:
        """Those under which a callee's effects may be listed."""
        leaf, held = leaf_of(callee), f"{self.owner}.{dotted_name(callee)}"
        if isinstance(callee, ast.Call):
            return [f"{leaf_of(callee.func)}.forward"]
        if isinstance(callee, ast.Attribute):
            is_own = dotted_name(callee.value) == "self" and leaf in self.methods
            return [f"{self.owner}.{leaf}"] if is_own else [f".{leaf}", leaf, held]
        is_variable = isinstance(callee, ast.Subscript) or leaf in self.variables
        return [f"lambda in {self.outermost}" if is_variable else leaf, held]

    def _layer_effects(self, made: ast.Call) -> set[Effect]:
        """What calling the result of this call does."""
        leaf = leaf_of(made.func)
        has_flag = any(getattr(each, "value", None) is True for each in made.args)
        if not leaf.islower() and (asks_in_place(made) or (has_flag and leaf.endswith(("LU", "LU6")))):
            return {Effect("writes", "input", 0), Effect("returns", "input", 0)}
        if leaf in ("Flatten", "Unflatten") and f"{leaf}.forward" not in self.effects:
            return {Effect("views", "input", 0)}
        return seen_from_outside(self.effects.get(f"{leaf}.forward", ()))

    def _receiver(self, callee: ast.expr) -> ast.expr:
        """What `self` is inside the callee: a layer itself, or a method's owner."""
        is_layer = f"{self.owner}.{dotted_name(callee)}" in self.effects
        return callee if is_layer else getattr(callee, "value", callee)

    def _apply(self, node: ast.Call, effects: set[Effect], values: dict[ast.expr, Holding]) -> Holding:
        result, keywords = Holding.new(node), {each.arg: each.value for each in node.keywords}
        for action, name, position in sorted(effects - {WATCHED}):
            argument = node.args[position] if 0 <= position < len(node.args) else keywords.get(name)
            if argument is None and position >= 0:
                continue
            if name.startswith("self."):
                name = f"{dotted_name(self._receiver(node.func))}{name.removeprefix('self')}"
            held = values[argument] if argument else self.variables.get(name) or Holding.new(name)
            if action == "writes":
                self._write(argument or node, held)
                self.found.handed |= {argument: node} if argument else {}
            else:
                given = held if action == "returns" else held.viewed(node, cuts=action == "cuts")
                result = result.joined(given)
        return result


def is_text(key: ast.expr) -> bool:
    return isinstance(key, ast.JoinedStr) or isinstance(getattr(key, "value", None), str)
