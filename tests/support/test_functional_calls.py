"""Random calls of `torch.nn.functional` give PyTorch's values and derivatives."""

import pytest

from conformance.functional_calls import differences
from conformance.harness import TARGETS
from conformance.random_calls import DERIVATIVES


@pytest.mark.parametrize("kind", DERIVATIVES)
@pytest.mark.parametrize("target", TARGETS)
def test_random_calls(target, kind):
    accepted, wrong = differences(target, kind, 180, seed=0)
    assert accepted > 120
    assert wrong == {}
