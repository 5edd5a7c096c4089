"""A seeded slice of `python -m conformance.optim_db`."""

from conformance.harness import TARGETS
from conformance.optim_db import configurations, some, sweep


def test_configurations_agree_over_twenty_steps():
    assert sweep(some(configurations(), 30), TARGETS) == {target: {} for target in TARGETS}
