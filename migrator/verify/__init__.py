"""Run an original and its port, and compare what they compute."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path

from migrator.verify.results import Check, Verification
from migrator.verify.settings import Settings

__all__ = ["Check", "Settings", "Verification", "verify"]


def verify(
    source: Path,
    port: Path,
    settings: Settings | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Verification:
    """Compare two trees, or two files. `progress` gets the number of checks done and their total.

    This runs the code of both. It raises `MigrateError` when the job cannot be done at all.
    """
    from migrator.verify.plan import Plan
    from migrator.verify.session import Session

    plan = Plan(Path(source), Path(port), settings or Settings())
    with contextlib.closing(Session(plan)) as session:
        return session.run(plan.names, progress)
