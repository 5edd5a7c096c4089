"""Migrated models export, train and nest under the targets' own tools, with PyTorch's results."""

import functools

import pytest

from tests.harness import PRELUDE, TARGETS, TESTS, assert_same_outcome, case_names, migrated, run_cases

FOLDER = TESTS / "export"
CASES = case_names("driver", (FOLDER / "on_torch.py").read_text())


@functools.cache
def outcomes(framework):
    files = {"prelude.py": PRELUDE, "networks.py": (FOLDER / "networks.py").read_text()}
    if framework != "torch":
        files = migrated(files, framework, source_version="2.13")
    return run_cases(files | {"driver.py": (FOLDER / f"on_{framework}.py").read_text()}, CASES, framework)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_native_tools(target, case):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])
