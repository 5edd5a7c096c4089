"""A pytest plugin for a followed command: notes each test's outcome, and gives each test its own draws."""

from __future__ import annotations

from typing import Any

from .following import FOLLOWERS


def pytest_runtest_logstart(nodeid: str) -> None:
    for follower in FOLLOWERS.values():
        if hasattr(follower, "runtime"):
            follower.runtime.restart(nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or report.outcome != "passed":
        for follower in FOLLOWERS.values():
            follower.journal.append("tests", (report.nodeid, report.outcome))
