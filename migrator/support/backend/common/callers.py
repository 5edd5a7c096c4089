"""Telling migrated code from other callers of a patched method."""

from __future__ import annotations

import sys

from .registry import SUPPORT_ALIASES


def called_from_migrated_code() -> bool:
    """Say whether the caller of a patched operator is a module that imports a support module."""
    names = sys._getframe(2).f_globals
    for name in SUPPORT_ALIASES:  # noqa: SIM110, as a generator would slow every patched operator
        if name in names and hasattr(names[name], "SUPPORT_VERSION"):
            return True
    return False
