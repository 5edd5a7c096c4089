"""Ports on an accelerator: the simulated one, and with `pytest -m gpu` a real one."""

import functools
import os
from pathlib import Path
from unittest import mock

import pytest

from conformance.device import simulator
from conformance.harness import PRELUDE, TARGETS, case_names, migrated, run_cases, write_tree
from migrator.environments import interpreter
from tests.accelerators import require_gpus
from tests.processes import free_port, run_group

HERE = Path(__file__).parent
# A comment gives the dtype from PyTorch's documentation, where its fake tensors cannot run the call.
_LINES = [line.partition("  # ") for line in (HERE / "autocast_calls.txt").read_text().splitlines()]
AUTOCAST_CALLS = {call: dtype and [f"dtype {dtype}"] * 2 for call, _, dtype in _LINES}
AUTOCAST = f"""
import torch
import torch.nn.functional as F
from torch import nn

CALLS = [{", ".join(f"lambda x, image, w, v, labels, device: {call}" for call in AUTOCAST_CALLS)}]


def dtypes(call):
    made = [torch.ones(shape, device="cuda") * 0.5 for shape in ([4, 4], [1, 4, 4, 4], [4, 4], [4])]
    labels = torch.ones(4, dtype=torch.long, device="cuda")
    try:
        return [
            call(made[0].to(dtype), made[1].to(dtype), *made[2:], labels, "cuda").dtype
            for dtype in (torch.float32, torch.float16)
        ]
    except Exception as error:
        return repr(error)[:300]


def case_in_port():
    with torch.autocast("cuda"):
        return [dtypes(call) for call in CALLS]
"""
# Tensors without memory let PyTorch apply its CUDA rules on a machine that has no GPU.
AUTOCAST_IN_PYTORCH = f"""{AUTOCAST}

def case_in_pytorch():
    torch.set_autocast_enabled("cuda", True)
    torch.set_autocast_cache_enabled(False)
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True), torch.inference_mode():
        return [dtypes(call) for call in CALLS]
"""
SOURCE = (HERE / "on_accelerator.py").read_text()
CASES = case_names("main", SOURCE)
FUSED, LISTED = "main:case_counted_fused_kernels", "casts:case_in_port"


@functools.cache
def port(target):
    sources = {"prelude.py": PRELUDE, "main.py": SOURCE, "casts.py": AUTOCAST}
    return migrated(sources, target, source_version="2.13")


def simulated(cases, **options):
    with mock.patch.dict(os.environ, simulator.environment(**options)):
        return run_cases(port("paddle"), cases, "paddle")


@pytest.fixture(scope="module")
def outcomes():
    return simulated([*CASES, LISTED])


def value(outcome):
    assert "value" in outcome, outcome["error"]
    return outcome["value"]


@pytest.mark.parametrize("case", CASES)
def test_on_the_simulated_device(outcomes, case):
    value(outcomes[case])


def test_fused_kernels_run_wherever_they_are_exact(outcomes):
    calls = {name: set(counts) for name, counts in value(outcomes[FUSED]).items()}
    assert calls == {"attention": {1}, "rms_norm": {1}, "inexact": {0}, "on the cpu": {0}}


def test_an_accelerator_without_them_takes_the_composed_forms():
    calls = value(simulated([FUSED], fused=False)[FUSED])
    assert {count for counts in calls.values() for count in counts} == {0}


def assert_casts_as_pytorch(outcome):
    (wanted,) = run_cases({"casts.py": AUTOCAST_IN_PYTORCH}, ["casts:case_in_pytorch"], "torch").values()
    dtypes = [listed or found for listed, found in zip(AUTOCAST_CALLS.values(), value(wanted), strict=True)]
    rows = zip(AUTOCAST_CALLS, dtypes, value(outcome), strict=True)
    assert [row for row in rows if row[1] != row[2]] == []


def test_autocast_gives_pytorchs_dtypes(outcomes):
    assert_casts_as_pytorch(outcomes[LISTED])


@pytest.mark.parametrize(("backend", "early"), [("nccl", 2), ("gloo", 0)])
def test_gradients_are_averaged_during_the_backward_pass(backend, early, tmp_path):
    """The plug-in counts the sums of the accelerator's own library, which `gloo` does not use."""
    sources = {"prelude.py": PRELUDE, "main.py": (HERE / "two_devices.py").read_text()}
    command = [interpreter("paddle"), "main.py", backend, free_port()]
    variables = simulator.environment() | {"TMPDIR": str(tmp_path)}
    output = run_group(command, write_tree(tmp_path, migrated(sources, "paddle")), **variables)
    assert [f"rank {rank} sent {early} buckets" in output for rank in range(2)] == [True, True], output


PROGRAM = """
import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 2)

    def forward(self, x):
        return self.layer(x)


if __name__ == "__main__":
    print("result on", Net().npu(1)(torch.ones(2).npu(1)).device)
"""


def test_the_targets_own_layers_move_to_an_npu(tmp_path):
    folder = write_tree(tmp_path, migrated({"main.py": PROGRAM}, "paddle"))
    assert "result on npu:1" in run_group(
        [interpreter("paddle"), "main.py"], folder, **simulator.environment()
    )


@pytest.mark.gpu
@pytest.mark.parametrize("target", TARGETS)
def test_on_real_gpus(target):
    require_gpus(target, 2)
    portable = [case for case in CASES if "_counted_" not in case and "other_names" not in case]
    found = run_cases(port(target), [*portable, LISTED], target)
    assert {case: outcome["error"] for case, outcome in found.items() if "error" in outcome} == {}
    assert_casts_as_pytorch(found[LISTED])
