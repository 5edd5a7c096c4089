"""Rewrite a PyTorch repository into Paddle or OneFlow, and check the result.

The names in `__all__` are the public API. Each is imported when it is first used, so that the command
starts quickly.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from migrator.api import compare, diff, migrate, migrate_natively
    from migrator.model import Finding, MigrateError
    from migrator.project.outcome import Migration, load_migration
    from migrator.report import write_report

__all__ = [
    "Finding",
    "MigrateError",
    "Migration",
    "compare",
    "diff",
    "load_migration",
    "migrate",
    "migrate_natively",
    "write_report",
]

_HOMES = {
    "Finding": "model",
    "MigrateError": "model",
    "Migration": "project.outcome",
    "load_migration": "project.outcome",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
