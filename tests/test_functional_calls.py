"""Random calls of `torch.nn.functional` give PyTorch's values and derivatives."""

import functools

import pytest

from tests.functional_calls import DERIVATIVES, module_of, random_calls
from tests.harness import PRELUDE, TARGETS, assert_same_outcome, migrated, run_cases


@functools.cache
def outcomes(calls, kind, framework):
    files = {"prelude.py": PRELUDE, "calls.py": module_of(calls, kind)}
    if framework != "torch":
        files = migrated(files, framework, source_version="2.13")
    return list(
        run_cases(files, [f"calls:case_{number}" for number in range(len(calls))], framework).values()
    )


def differences(target, kind, count, seed):
    """How many calls PyTorch accepts, and what differs for each that the target gets wrong."""
    calls = tuple(random_calls(count, seed))
    results = zip(calls, outcomes(calls, kind, "torch"), outcomes(calls, kind, target))
    accepted = [result for result in results if "value" in result[1]]
    wrong = {}
    for call, want, got in accepted:
        try:
            assert_same_outcome(want, got)
        except AssertionError as error:
            wrong[call] = str(error)
    return len(accepted), wrong


@pytest.mark.parametrize("kind", DERIVATIVES)
@pytest.mark.parametrize("target", TARGETS)
def test_random_calls(target, kind):
    accepted, wrong = differences(target, kind, 180, seed=0)
    assert accepted > 120
    assert wrong == {}
