"""What the standard library gained after Python 3.10, the last that OneFlow runs on."""

from __future__ import annotations

import datetime
import enum
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeVar

UTC = datetime.timezone.utc
typing_Self = TypeVar("typing_Self")
typing_Never = NoReturn
typing_LiteralString = str


class StrEnum(str, enum.Enum):
    """An enumeration whose members are strings, as in Python 3.11."""

    def __str__(self) -> str:
        return self.value

    @staticmethod
    def _generate_next_value_(name: str, *args: Any) -> str:
        return name.lower()


def enum_member(value: Any) -> Any:
    """Python 3.10 takes a function for a method, so the member's value is a wrapper that calls it."""
    return functools.update_wrapper(functools.partial(value), value) if hasattr(value, "__get__") else value


def enum_nonmember(value: Any) -> Any:
    """Python 3.11's `nonmember`. An enumeration makes no member of a descriptor."""
    return value if hasattr(value, "__get__") else staticmethod(value)


class typing_Required:
    """Python 3.11's `Required` and its like. They inform type checkers only, so each is the type inside."""

    def __class_getitem__(cls, item: Any) -> Any:
        return item


def typing_override(method: Any) -> Any:
    """Python 3.12's `override`, which informs type checkers only."""
    return method


def typing_assert_never(value: Any) -> NoReturn:
    """Fail where code should be unreachable, as in Python 3.11."""
    raise AssertionError(f"Expected code to be unreachable, but got: {value!r}")


def itertools_batched(iterable: Iterable[Any], n: int, *, strict: bool = False) -> Iterator[tuple[Any, ...]]:
    """Tuples of `n` items, as in Python 3.12."""
    if n < 1:
        raise ValueError("n must be at least one")
    items = iter(iterable)
    while batch := tuple(itertools.islice(items, n)):
        if strict and len(batch) < n:
            raise ValueError("batched(): incomplete batch")
        yield batch


def add_note(error: Any, *args: Any, **kwargs: Any) -> Any:
    """Exceptions of Python 3.10 take no notes. These are kept, but a traceback does not print them."""
    if hasattr(error, "add_note") or not isinstance(error, BaseException):
        return error.add_note(*args, **kwargs)
    return vars(error).setdefault("__notes__", []).extend(args)


def replace_code(code: Any, *, co_qualname: str, **fields: Any) -> Any:
    """Code objects of Python 3.10 have no qualified name."""
    return code.replace(**fields)
