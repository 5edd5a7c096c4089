"""Keeping patches in the right order when several copies of the support code install theirs."""

from __future__ import annotations

from typing import Callable

from ..backend.common.registry import SUPPORT_VERSION, process_wide


def outermost(install: Callable[[], None]) -> None:
    """Install patches that look at their caller, now and again whenever another copy wraps them."""
    process_wide("_migrate_patches").setdefault("installers", []).append(install)
    install()


def beneath_patches(wrap: Callable[[], None]) -> Callable[[], None]:
    """Make a function that wraps the target's operators run once for all copies of a version."""

    def run() -> None:
        table, key = process_wide("_migrate_patches"), f"{wrap.__name__} {SUPPORT_VERSION}"
        if key not in table:
            table[key] = True
            wrap()
            for install in table.get("installers", ()):
                install()

    return run
