"""Each fixture repository, migrated and unedited, follows PyTorch's losses and resumes from its files."""

import functools
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from conformance.device import simulator
from conformance.harness import TARGETS
from migrator.api import migrate
from migrator.environments import interpreter
from tests.processes import run_group

FIXTURES = Path(__file__).parents[1] / "fixtures"
ONE_PROCESS = ("classifier", "gpt", "lstm_lm", "gan", "graph", "dqn")
RUNNER = Path(__file__).parent / "same_draws.py"
# Runs train.py, and starts each printed line with the number of copies to the host so far.
COUNTING = """
import ctypes, runpy, sys
import paddle

plugin = ctypes.CDLL(sys.argv.pop(1))
runpy.run_path("train.py", {"print": lambda *parts: print(plugin.hostdev_copies(1), *parts)}, "__main__")
"""


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    results = tmp_path_factory.mktemp("fixtures")

    @functools.cache
    def train(framework, names):
        """The framework `device` is Paddle on the simulated accelerator."""
        folders, variables = [results / framework / name for name in names], {}
        if framework == "device":
            framework, variables = (
                "paddle",
                simulator.environment() | {"TMPDIR": str(results), "TRAIN_ON_DEVICE": "1"},
            )
        python = interpreter(framework)
        for folder in folders:
            if framework == "torch" and folder.name != "dqn":  # only that one is too old to run as it is
                shutil.copytree(FIXTURES / folder.name, folder)
            else:
                migrate(FIXTURES / folder.name, framework, out=folder)
        if names == ONE_PROCESS:
            run_group([python, RUNNER, framework, results, *folders], results, **variables)
        else:
            launch = (folders[0] / "run.sh").read_text().splitlines()[-1]
            launch = launch.replace("torchrun", "torchrun --standalone --local-addr 127.0.0.1")
            command = ["sh", "-c", launch.replace("train.py", f"'{RUNNER}'"), "sh", framework, results, "."]
            path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
            run_group(command, folders[0], PATH=path, **variables)
        return results

    return train


def losses(train, framework, name, run):
    results = train(framework, ONE_PROCESS if name in ONE_PROCESS else (name,))
    error = results / f"{name}-{framework}.error"
    assert not error.exists(), error.read_text()
    log = (results / f"{name}-{framework}-{run}.log").read_text()
    lines = re.findall(r"^step (\d+) loss (\S+)", log, re.M)
    return {int(step): float(loss) for step, loss in lines}


@pytest.mark.parametrize(("run", "steps"), [("fresh", range(1, 51)), ("resumed", range(51, 61))])
@pytest.mark.parametrize("name", [*ONE_PROCESS, "contrastive"])
@pytest.mark.parametrize("target", [*TARGETS, "device"])
def test_losses_follow_pytorch(train, target, name, run, steps):
    wanted, found = (losses(train, framework, name, run) for framework in ("torch", target))
    assert list(wanted) == list(found) == list(steps)
    np.testing.assert_allclose(list(found.values()), list(wanted.values()), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", [*ONE_PROCESS, "contrastive"])
def test_weights_were_trained_on_the_device(train, name):
    results = train("device", ONE_PROCESS if name in ONE_PROCESS else (name,))
    assert b"cuda:0" in (results / f"{name}-device.pt").read_bytes()


@pytest.mark.parametrize(("name", "reads"), [("classifier", 1), ("gpt", 2)])
def test_a_step_copies_to_the_host_only_what_the_script_reads(name, reads, tmp_path):
    migrate(FIXTURES / name, "paddle", out=tmp_path / "port")
    command = [interpreter("paddle"), "-c", COUNTING, str(simulator.library()), "--steps", "5"]
    output = run_group(command, tmp_path / "port", **simulator.environment())
    counts = [int(count) for count in re.findall(r"^(\d+) step", output, re.M)]
    assert np.diff(counts).tolist() == [reads] * 4
