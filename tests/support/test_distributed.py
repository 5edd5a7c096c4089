"""Three spawned processes see on each target what they see in PyTorch."""

import json
from pathlib import Path

import pytest

from conformance.harness import PRELUDE, TARGETS, assert_same, migrated, write_tree
from migrator.environments import interpreter
from tests.processes import free_port, run_group

SOURCES = {"prelude.py": PRELUDE, "main.py": (Path(__file__).parent / "three_processes.py").read_text()}
CHECKS = """environment reductions movements objects messages subgroups gradients_through_collectives
data_parallel synchronised_statistics sampled""".split()


def observations(folder, files, framework, *flags):
    run_group([interpreter(framework), "main.py", folder, free_port(), *flags], write_tree(folder, files))
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(3)]


@pytest.fixture(scope="module")
def wanted(tmp_path_factory):
    return observations(tmp_path_factory.mktemp("torch"), SOURCES, "torch", "--joined-batch")


@pytest.fixture(scope="module", params=TARGETS)
def seen(request, tmp_path_factory):
    target = request.param
    return observations(tmp_path_factory.mktemp(target), migrated(SOURCES, target), target)


@pytest.mark.parametrize("check", CHECKS)
def test_every_process_agrees_with_pytorch(wanted, seen, check):
    assert_same([process[check] for process in wanted], [process[check] for process in seen])
