"""Each rule's examples give PyTorch's result on both targets."""

import pytest

from conformance.harness import TARGETS, assert_same_outcome
from conformance.rule_examples import example_modules
from migrator.model import MARK
from migrator.table import load_table
from tests.differential import Runs, parameter

ENTRIES = {rule.entry: rule for rule in load_table().rules.values()}
MODULES, RULE_OF = example_modules()
RUNS = Runs(MODULES)
CASES = [
    parameter(case, target, f"{rule.topic}-{rule.entry}")
    for target in TARGETS
    for case, rule in RULE_OF.items()
]


@pytest.mark.parametrize(("case", "target"), CASES)
def test_example(request, case, target):
    got = RUNS.outcome(request, case, target)
    if RULE_OF[case].spelling(target, "unsupported"):
        assert MARK in got.get("error", "")
    else:
        assert_same_outcome(RUNS.outcome(request, case, "torch"), got)


def test_every_entry_has_an_example():
    def is_supported(rule):
        return not all(rule.spelling(target, "unsupported") for target in TARGETS)

    assert [name for name, rule in ENTRIES.items() if is_supported(rule) and not rule.examples] == []
