"""Telling migrated code from the other callers of a patched method."""

from __future__ import annotations

import sys
from typing import Any

from .registry import SUPPORT_ALIASES


def is_migrated(names: dict[str, Any]) -> bool:
    """Say whether these are the globals of a module that imports a copy of the support code."""
    for name in SUPPORT_ALIASES:  # noqa: SIM110, as a generator would slow every patched operator
        if name in names and hasattr(names[name], "SUPPORT_VERSION"):
            return True
    return False


def is_support(names: dict[str, Any]) -> bool:
    """Say whether these are the globals of the support code itself."""
    return "SUPPORT_VERSION" in names


def called_from_migrated_code() -> bool:
    """Ask this in a patched method, of its caller."""
    return is_migrated(sys._getframe(2).f_globals)


def called_from_port() -> bool:
    """The same, for a difference that the support code must not meet either."""
    names = sys._getframe(2).f_globals
    return is_support(names) or is_migrated(names)


def called_for_migrated_code(*go_betweens: str) -> bool:
    """The same, looking past the functions and modules that have one of these names."""
    frame: Any = sys._getframe(2)
    while frame and (frame.f_code.co_name in go_betweens or frame.f_globals.get("__name__") in go_betweens):
        frame = frame.f_back
    return frame is not None and is_migrated(frame.f_globals)
