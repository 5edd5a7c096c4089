"""What an expression may be: a tensor, something that is not one, or unknown."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class Value(NamedTuple):
    """`detail` is a dotted name for `name`, a path for `module`, and the item's value for `sequence`.

    `origin` says how a `name` reached the code: `import` from outside the project, `project` through another
    of its files, `star` through a star import of PyTorch, or `alias` through an assignment.
    """

    kind: str
    detail: Any = None
    origin: str = ""

    @property
    def is_tensor(self) -> bool:
        return self.kind in TENSOR_KINDS

    @property
    def may_be_tensor(self) -> bool:
        return self.kind in TENSOR_KINDS or self.kind in ("unknown", "member")

    @property
    def item(self) -> Value:
        """What iterating over it, or an integer subscript, gives."""
        if self.kind == "sequence":
            return self.detail
        if self.kind == "shape":
            return INT
        return self if self.is_tensor or self.kind in ("array", "str") else UNKNOWN


TENSOR_KINDS = frozenset({"tensor", "float_tensor", "mask"})
NUMBER_KINDS = frozenset({"int", "float", "number", "bool"})

UNKNOWN = Value("unknown")
TENSOR = Value("tensor")
FLOAT_TENSOR = Value("float_tensor")
MASK = Value("mask")
INT = Value("int")
FLOAT = Value("float")
NUMBER = Value("number")
BOOL = Value("bool")
STR = Value("str")
NONE = Value("none")
SHAPE = Value("shape")
ARRAY = Value("array")
OTHER = Value("other")  # not a tensor, though it may hold one


def sequence(item: Value = UNKNOWN) -> Value:
    return Value("sequence", item)


def join(first: Value, second: Value) -> Value:
    """The most that can be said of something that is one of two values."""
    if first == second:
        return first
    kinds = {first.kind, second.kind}
    if "none" in kinds:
        # No method is called on None, so the other value decides; but it is no longer surely a number.
        other = second if first.kind == "none" else first
        if other.is_tensor:
            return Value("tensor", "optional")
        return OTHER if other.kind in NUMBER_KINDS or other.kind in ("str", "sequence", "shape") else other
    if kinds <= TENSOR_KINDS:
        return Value("tensor", first.detail or second.detail)
    if kinds <= NUMBER_KINDS:
        return NUMBER
    if kinds <= {"sequence", "shape"}:
        return sequence(join(first.item, second.item))
    if kinds == {"name"} and first.detail == second.detail:
        return first
    return UNKNOWN if first.may_be_tensor or second.may_be_tensor else OTHER


def join_all(values: Iterable[Value]) -> Value:
    joined = None
    for value in values:
        joined = value if joined is None else join(joined, value)
    return joined or UNKNOWN
