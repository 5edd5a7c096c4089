"""The small language in which a rule gives PyTorch's signature and a target's spellings."""

from __future__ import annotations

import ast
import functools
import re
from dataclasses import dataclass
from typing import Literal

from migrator.targets import NATIVE_PREFIXES

# What the code may do with a result, as `analysis/uses.py` tells them apart.
USES = frozenset(["discarded", "entered", "tested_for_none", "unpacked"])
CONDITIONS = frozenset(
    ["int", "float", "number", "bool", "str", "sequence", "tensor", "float_tensor", "mask", "dtype", "member"]
)

_SPELLING = re.compile(
    r"(?P<name>[\w.]+)(?:\((?P<arguments>.*)\))?(?: if (?P<receiver>[\w|]+))?(?: when (?P<use>\w+))?"
)
_SLOT = re.compile(
    r"(?:(?P<native>\w+)=)?(?P<parameter>[A-Za-z_]\w*)(?P<early>!)?(?::(?P<condition>.+?))?(?P<late>!)?"
)
_VARIADIC = re.compile(r"(?P<packed>\[)?\*(?P<parameter>\w+)(?::(?P<condition>[^\]]+))?\]?")
_TOP_LEVEL_COMMA = re.compile(r",\s*(?![^\[(]*[\])])")

Role = Literal["exact", "call", "type", "annotation", "marker", "false", "patch", "unsupported", "differs"]


@dataclass(frozen=True)
class Signature:
    """PyTorch's parameters."""

    positional: tuple[str, ...]
    variadic: str | None
    names: frozenset[str]


@dataclass(frozen=True)
class Slot:
    """One parameter of a native call, and the PyTorch parameter that fills it."""

    native: str
    parameter: str
    position: int | None  # None: keyword only
    positional_only: bool = False
    required: bool = False
    conditions: tuple[str, ...] = ()
    packed: bool = False


@dataclass(frozen=True)
class Spelling:
    """One way to write an API on a target. `text` is a native name, a patch function or a reason."""

    role: Role
    text: str
    slots: tuple[Slot, ...] = ()
    constants: tuple[tuple[str, str], ...] = ()
    receiver: tuple[str, ...] = ()
    use: str | None = None  # the only use of the result for which it is exact

    @property
    def is_method(self) -> bool:
        return self.role in ("exact", "call") and self.text.startswith(".")


@functools.cache
def parse_signature(text: str) -> Signature:
    try:
        arguments = ast.parse(f"lambda {text}: 0", mode="eval").body.args  # type: ignore[attr-defined]
    except (SyntaxError, AttributeError):
        raise ValueError(f"the signature `{text}` is not a Python parameter list") from None
    positional = tuple(argument.arg for argument in arguments.posonlyargs + arguments.args)
    variadic = arguments.vararg.arg if arguments.vararg else None
    names = {
        *positional,
        *(argument.arg for argument in arguments.kwonlyargs),
        *([variadic] if variadic else []),
    }
    return Signature(positional, variadic, frozenset(names))


def parse_spelling(text: str, signature: Signature | None) -> Spelling:
    """Read one spelling. Raises ValueError with a message for the rule's author."""
    word, _, rest = text.partition(" ")
    roles: tuple[Role, ...] = ("type", "annotation", "marker", "false", "patch", "unsupported", "differs")
    for role in roles:
        if word.rstrip(":") == role:
            return Spelling(role, rest.strip())
    match = _SPELLING.fullmatch(text)
    if not match:
        raise ValueError(f"`{text}` is not a spelling")
    receiver, use = _conditions(match["receiver"]), match["use"]
    if use and use not in USES:
        raise ValueError(f"`{use}` is not one of {', '.join(USES)}")
    if match["arguments"] is None:
        if use and not text.startswith("."):
            raise ValueError(f"`{text}` names a use of the result, so it must list its arguments")
        return Spelling("exact", match["name"], receiver=receiver, use=use)
    if signature is None and match["arguments"].strip():
        raise ValueError(f"`{text}` lists arguments, so the rule needs a `signature`")
    slots, constants = _parse_arguments(match["arguments"], signature.names if signature else frozenset())
    return Spelling("call", match["name"], slots, constants, receiver, use)


def _parse_arguments(
    text: str, known: frozenset[str]
) -> tuple[tuple[Slot, ...], tuple[tuple[str, str], ...]]:
    parts = [part.strip() for part in _TOP_LEVEL_COMMA.split(text) if part.strip()]
    slash = parts.index("/") if "/" in parts else -1
    slots, constants = [], []
    position: int | None = 0
    for index, part in enumerate(parts):
        if part == "/":
            continue
        if part == "*":
            position = None
        elif (many := _VARIADIC.fullmatch(part)) and many["parameter"] in known:
            name, packed = many["parameter"], bool(many["packed"])
            slots.append(Slot(name, name, position, True, packed, _conditions(many["condition"]), packed))
            position = position + 1 if packed and position is not None else None
        elif (one := _SLOT.fullmatch(part)) and one["parameter"] in known:
            name, required = one["parameter"], bool(one["early"] or one["late"])
            conditions = _conditions(one["condition"])
            slots.append(Slot(one["native"] or name, name, position, index < slash, required, conditions))
            position = None if position is None else position + 1
        else:
            keyword, _, value = part.partition("=")
            if not (_is_literal(value) or value.startswith(NATIVE_PREFIXES)):
                raise ValueError(f"`{part}` is neither a parameter of the signature nor a constant")
            constants.append((keyword, value))
            position = None
    return tuple(slots), tuple(constants)


def _conditions(text: str | None) -> tuple[str, ...]:
    conditions = tuple(part.strip() for part in text.split("|")) if text else ()
    for condition in conditions:
        if condition not in CONDITIONS and not _is_literal(condition):
            raise ValueError(f"`{condition}` is not a literal or one of {', '.join(sorted(CONDITIONS))}")
    return conditions


def _is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return False
    return True
