"""Which kind of exception PyTorch raises where the target has raised its own."""

from __future__ import annotations

import contextlib
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from ..backend import native

_FROM_A_KERNEL = re.compile(r"\s*\([A-Z]\w+\) |.*\(at \S*paddle\S*:\d+\)", re.S)
_ABOUT_AN_AXIS = re.compile(
    r"Dimension out of range|\(OutOfRange\)|insert dimension value"
    r"|(dim index|[Aa]xis)[^.]* in (the )?range"
)
_ABOUT_MEMORY = re.compile(r"ResourceExhausted|Out of memory|can't allocate memory")


def _kind_in_pytorch(error: Any) -> type:
    """Paddle's kernels raise `ValueError`, `OSError` or `MemoryError`, and PyTorch's `RuntimeError`."""
    text, frames = str(error), list(traceback.walk_tb(error.__traceback__))
    in_target = frames and frames[-1][0].f_globals.get("__name__", "").partition(".")[0] == native.__name__
    if not (in_target or _FROM_A_KERNEL.match(text) or type(error) is RuntimeError):
        return type(error)
    if _ABOUT_AN_AXIS.search(text):
        return IndexError
    if _ABOUT_MEMORY.search(text):
        if "out of memory" not in text:  # what code looks for before it tries a smaller batch
            error.args = (f"CUDA out of memory. {text}",)
        return RuntimeError
    is_misuse = isinstance(error, (ValueError, AssertionError)) or _FROM_A_KERNEL.match(text)
    return RuntimeError if is_misuse and not isinstance(error, RuntimeError) else type(error)


def as_in_pytorch(*kinds: Any) -> Any:
    """Makes an `except` clause take the target's error if, and only if, it would take PyTorch's.

    Python evaluates the clause while the error is in flight. A refusal is never taken for a `RuntimeError`.
    """
    error = sys.exc_info()[1]
    is_refusal = type(error) is NotImplementedError and str(error).startswith("TODO(migrate)")
    return type(error) if issubclass(Exception if is_refusal else _kind_in_pytorch(error), kinds) else ()


def is_error_of(error: Any, kinds: Any) -> bool:
    """`isinstance`, which takes an error of the target for the kind that PyTorch raises."""
    return issubclass(_kind_in_pytorch(error) if isinstance(error, Exception) else type(error), kinds)


@contextlib.contextmanager
def pytorch_errors() -> Iterator[None]:
    """Raises the target's errors again as the kind that PyTorch raises."""
    try:
        yield
    except Exception as error:
        kind = _kind_in_pytorch(error)
        if isinstance(error, kind):
            raise
        raise kind(str(error)) from error
