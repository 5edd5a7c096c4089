"""The checks of `migrate verify` as pytest tests."""

from __future__ import annotations

import atexit
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from migrator.report.verdict import check_text
from migrator.verify.plan import Plan
from migrator.verify.session import Session
from migrator.verify.settings import Settings


def checks(source: str | Path, port: str | Path, **options: Any) -> Callable[[str], None]:
    """A test with one case for each check. Assign it to a name that starts with `test_`.

    The options are the fields of `Settings`. An unverified check is skipped; it fails when `strict`, or
    when it is the command's.
    """
    import pytest

    options.setdefault("jobs", 1)
    plan = Plan(Path(source), Path(port), Settings(**options))

    @functools.cache
    def session() -> Session:
        started = Session(plan)
        atexit.register(started.close)
        return started

    @pytest.mark.parametrize("name", plan.names or ["nothing to check"])
    def test(name: str) -> None:
        if not plan.names:
            pytest.fail(f"{source} has no module class and no tensor function.", pytrace=False)
        found = session().run([name]).checks
        if not found:
            pytest.skip("it has no verdict of its own")
        for check in found:  # its own, then those of its exports
            if check.fails(plan.settings.strict):
                pytest.fail(check_text(check), pytrace=False)
        if found[0].status == "unverified":
            pytest.skip(f"unverified: {found[0].reason}")

    return test
