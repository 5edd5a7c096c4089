"""A seeded slice of `python -m benchmarks.optim_db`."""

from benchmarks.optim_db import configurations, some, sweep
from tests.harness import TARGETS


def test_configurations_agree_over_twenty_steps():
    assert sweep(some(configurations(), 30), TARGETS) == {target: {} for target in TARGETS}
