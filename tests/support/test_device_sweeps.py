"""A seeded slice of each sweep on an accelerator. `python -m conformance.device` runs them whole."""

import pytest

from conformance.device import simulator
from conformance.device.sweeps import DEVICES, SWEEPS, surprises
from conformance.harness import TARGETS
from tests.accelerators import require_gpus


# Device 1 is not the current one, so it shows what device 0 would, and also what goes to the wrong one.
@pytest.mark.parametrize(("kind", "most"), [("rules", 150), ("op_db", 60), ("module_db", 15)])
def test_slice_on_the_simulated_device(kind, most, monkeypatch):
    for name, value in simulator.environment().items():
        monkeypatch.setenv(name, value)
    results = SWEEPS[kind]("paddle", "cuda:1", most=most)
    assert len(results) == most and surprises(kind, results, "cuda:1", simulated=True) == {}


@pytest.mark.gpu
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", SWEEPS)
@pytest.mark.parametrize("target", TARGETS)
def test_whole_sweep_on_a_gpu(target, kind, device):
    require_gpus(target, 2 if device == "cuda:1" else 1)
    assert surprises(kind, SWEEPS[kind](target, device), device, simulated=False) == {}
