"""A pytest plug-in that writes each test's outcome at once, so that a crash loses only its own test.

It runs in the framework's interpreter. Tests that the file lists already are left out.
"""

from __future__ import annotations

import json
import linecache
import random
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

MARK = "TODO(migrate)"
_SEEDERS = {"numpy.random": "seed", "torch": "manual_seed", "paddle": "seed", "oneflow": "manual_seed"}


def read_outcomes(path: Path) -> dict[str, tuple[str, str]]:
    """Each test's last verdict, and the detail."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {test: (verdict, detail) for test, verdict, detail in map(json.loads, lines)}


def _write(config: pytest.Config, test: str, verdict: str, detail: str = "") -> None:
    with config.getoption("outcomes").open("a") as file:
        print(json.dumps([test, verdict, detail]), file=file)


def _write_failure(config: pytest.Config, test: str, error: BaseException) -> None:
    """A test stops at a mark if it is refused, or if it fails on a line that has one."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(config.invocation_params.dir)]
    lines = [linecache.getline(frame.filename, frame.lineno or 0) for frame in own]
    is_marked = any(MARK in text for text in (str(error), *lines))
    trail = [f"{frame.filename}:{frame.lineno} {frame.line}" for frame in own[-4:]]
    detail = "\n".join([f"{type(error).__name__}: {str(error)[:400]}", *trail])
    _write(config, test, "marked" if is_marked else "failed", detail)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path, required=True)


def pytest_make_parametrize_id(val: Any, argname: str) -> str | None:
    """Paddle's devices are strings, so pytest would name a test otherwise than on PyTorch."""
    return argname if isinstance(val, str) and hasattr(val, "type") else None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    known = read_outcomes(config.getoption("outcomes"))
    items[:] = [item for item in items if item.nodeid not in known]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    _write(item.config, item.nodeid, "failed", "the process ended")
    random.seed(0)
    for module, function in _SEEDERS.items():
        if module in sys.modules:
            getattr(sys.modules[module], function)(0)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Iterator[Any]:
    report: Any = yield None
    state = vars(item)  # A test reports once for each phase, and once for each subtest.
    if report.failed and call.excinfo and state.get("verdict") != "failed":
        _write_failure(item.config, item.nodeid, call.excinfo.value)
    if state.get("verdict", "passed") == "passed" or report.failed:
        state["verdict"] = report.outcome
    if report.when == "teardown" and state["verdict"] != "failed":
        _write(item.config, item.nodeid, state["verdict"])
    return report
