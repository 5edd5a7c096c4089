"""A slice of `conformance.large_inputs`: one call for each way in which a long sum is kept exact."""

import functools

import pytest

from conformance.harness import TARGETS
from conformance.large_inputs import CALLS, drifts, reference

ELEMENTS = 400_000
SLICE = {
    label: CALLS[label]
    for label in (
        "x.mean() of (-1,)",
        "x.amax(0) of (-1,)",
        "x @ y of (-1,)",
        "F.mse_loss(x, y) of (-1,)",
        "torch.sum(x * 1.0, dim=0) of (-1, 2)",
        "x.softmax(0) of (-1, 2)",
        "F.batch_norm(x, None, None, w, w, True) of (-1, 2)",
        "F.cross_entropy(x, classes(y)) of (-1, 2)",
        "x.cumsum(1) of (2, -1)",
        "x.log_softmax(1) of (2, -1)",
        "F.normalize(x, dim=1) of (2, -1)",
        "F.layer_norm(x, x.shape[1:], w, w) of (2, -1)",
        "x.std((0, 2, 3)) of (-1, 4, 10, 10)",
        "F.instance_norm(x, None, None, w, w) of (1, 2, 100, -1)",
        "F.adaptive_avg_pool2d(x, 1) of (1, 2, 100, -1)",
        "F.avg_pool2d(x, x.shape[2:]) of (1, 2, 100, -1)",
    )
}


@functools.cache
def on_pytorch():
    return reference(SLICE, ELEMENTS)


@pytest.mark.parametrize("target", TARGETS)
def test_long_sums_keep_their_digits(target):
    assert drifts(on_pytorch(), SLICE, ELEMENTS, target) == {}
