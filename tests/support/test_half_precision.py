"""All of `conformance.half_precision`."""

import functools

import pytest

from conformance.half_precision import CALLS, differences, reference
from conformance.harness import TARGETS


@functools.cache
def on_pytorch():
    return reference(CALLS)


@pytest.mark.parametrize("target", TARGETS)
def test_half_precision_on_the_cpu(target):
    assert differences(on_pytorch(), CALLS, target) == {}
