"""Code for Python 3.11, which OneFlow does not run on."""

import datetime
import enum
from enum import StrEnum
from typing import NotRequired, Self, TypedDict, assert_never

from prelude import raises


class Mode(StrEnum):
    TRAIN = enum.auto()
    TEST = "held out"

    def other(self) -> Self | None:
        return Mode.TEST


class Kernel(enum.Enum):
    double = enum.member(lambda value: 2 * value)
    width = enum.nonmember(3)


class Options(TypedDict):
    rate: NotRequired[float]


def case_names():
    return (
        [f"{mode}, {mode!s}, {mode.upper()}" for mode in Mode],
        Mode("train").other() == "held out",
        [kernel.value(Kernel.width) for kernel in Kernel],
        Options(rate=0.5),
        datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC).isoformat(),
        raises(lambda: assert_never(1)),
    )


def case_methods():
    error = ValueError("no")
    error.add_note("why")
    return error.__notes__, case_names.__code__.replace(co_name="a", co_qualname="b.a").co_name
