"""Which memory a value may hold, what passes memory on, and what a write to it can reach."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

GIVES_VIEWS = frozenset("chunk split tensor_split unbind".split())
VIEW_MAKERS = GIVES_VIEWS | frozenset(
    """
    T mT t as_strided broadcast_to diagonal expand expand_as flatten movedim moveaxis narrow permute ravel
    reshape reshape_as select squeeze swapaxes swapdims transpose unflatten unfold unsqueeze view view_as
    """.split()
)
MAY_RETURN_INPUT = frozenset(
    """
    as_tensor atleast_1d atleast_2d atleast_3d bfloat16 bool byte conj contiguous cpu cuda data detach double
    dropout dropout2d float from_numpy half imag int long numpy real requires_grad_ to type type_as
    view_as_complex view_as_real Tensor Parameter
    """.split()
)
# No gradient passes along these. They share values outside the graph, or only on some target.
SHARES_VALUES = frozenset("cat concat data detach flip from_numpy numpy repeat roll stack Parameter".split())


def key_parts(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


class Memory(NamedTuple):
    origin: ast.AST | str  # what made it, a parameter, or the name of something outside the function
    cut: ast.AST | None = None  # the last step that no gradient passes


class Trail(NamedTuple):
    steps: frozenset[ast.AST] = frozenset()  # the views and cuts between the origin and this tensor
    # Each write to another tensor on the memory since: its site, a step between the two, and
    # whether both are in one graph.
    missed: frozenset[tuple[ast.AST, ast.AST, bool]] = frozenset()

    def joined(self, other: Trail) -> Trail:
        return self if self is other else Trail(self.steps | other.steps, self.missed | other.missed)


class Holding(NamedTuple):
    """The tensors that a value may be, or may hold in `depth` containers."""

    trails: dict[Memory, Trail]
    depth: int = 0

    @staticmethod
    def new(origin: ast.AST | str) -> Holding:
        return Holding({Memory(origin): Trail()})

    def joined(self, other: Holding) -> Holding:
        if self is other:
            return self
        both = self.trails.keys() & other.trails.keys()
        shared = {memory: self.trails[memory].joined(other.trails[memory]) for memory in both}
        return Holding(self.trails | other.trails | shared, max(self.depth, other.depth))

    def viewed(self, step: ast.AST, *, cuts: bool = False) -> Holding:
        return Holding(
            {
                Memory(memory.origin, step if cuts else memory.cut): Trail(trail.steps | {step})
                for memory, trail in self.trails.items()
            }
        )

    def after_write(self, site: ast.AST, written: Holding) -> Holding:
        """With a note of the write on each tensor that is another one on the written memory."""
        noted: dict[Memory, Trail] = {}
        for ours, trail in self.trails.items():
            missed = frozenset(
                (site, step, theirs == ours)
                for theirs, other in written.trails.items()
                if theirs.origin == ours.origin
                for step in trail.steps ^ other.steps
            )
            noted |= {ours: Trail(missed=missed)} if missed else {}
        return self.joined(Holding(noted)) if noted else self

    def contained(self) -> Holding:
        return Holding(self.trails, min(self.depth + 1, 3))

    def item(self, step: ast.AST) -> Holding:
        """What a subscript or a loop takes from it."""
        return Holding(self.trails, self.depth - 1) if self.depth else self.viewed(step)


NOTHING = Holding({})


class Effect(NamedTuple):
    """What a function does with a parameter, or with a name from outside it."""

    action: Literal["returns", "views", "cuts", "writes", "watched"]  # `watched`: a write shows in its result
    name: str = ""
    position: int = -1


# By `function`, `Class.method`, `.method` for any class, or `Class.variable` for a layer.
Effects = Mapping[str, frozenset[Effect]]

WATCHED = Effect("watched")


def seen_from_outside(effects: Iterable[Effect]) -> set[Effect]:
    """A method's effects for a caller in another class, who knows only its members by name."""
    kept = (each for each in effects if each != WATCHED)
    return {each if each.name.startswith("self.") else each._replace(name="") for each in kept}


@dataclass
class Sharing:
    # Written tensors that another in the graph overlaps, with the steps between them.
    crossing: dict[ast.AST, set[ast.AST]] = field(default_factory=dict)
    outlived: set[ast.AST] = field(default_factory=set)  # those of them whose own view is read afterwards
    watched: set[ast.AST] = field(default_factory=set)  # steps for which it shows whether memory is shared
    handed: dict[ast.expr, ast.Call] = field(default_factory=dict)  # arguments that their callee writes to
    effects: defaultdict[str, set[Effect]] = field(default_factory=lambda: defaultdict(set))
    # The steps to each variable whose `contiguous` is called, which Paddle moves to new memory.
    moved: dict[ast.AST, set[ast.AST]] = field(default_factory=dict)

    def is_watched(self, step: ast.AST) -> bool:
        return step in self.watched or not self.watched.isdisjoint(self.moved.get(step, ()))
