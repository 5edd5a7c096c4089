"""Verification by the user's own command."""

import subprocess
import sys

import pytest

from migrator.verify import Settings, verify
from tests.verify.trees import FIXTURES, HEADER, contents, ported, write


def copied(name, tmp_path):
    return write(
        tmp_path / name,
        {p.relative_to(FIXTURES / name): data for p, data in contents(FIXTURES / name).items()},
    )


def test_training_with_dropout_and_shuffling_matches(tmp_path):
    source = copied("classifier", tmp_path)
    port = ported(source, "paddle")
    before = contents(tmp_path)
    command = ("train.py", "--workers", "1", "--steps", "4", "--save", "last.pt")
    result = verify(source, port, Settings(command, only=("train.py*", "*:BasicBlock"), jobs=1))
    script, block = result.checks
    assert (script.status, script.reason) == ("match", "")
    assert len(script.losses.source) == 4
    assert script.losses.port == pytest.approx(script.losses.source, rel=1e-4)
    assert block.status == "match" and block.origin.startswith("recorded")
    assert any("without worker processes" in note for note in result.notes)
    assert contents(tmp_path) == before


def test_old_code_runs_modernised_and_a_wrong_setting_is_located(tmp_path):
    source = copied("dqn", tmp_path)
    port = ported(source, "oneflow", [("agent.py", "lr=2e-3", "lr=2e-3, alpha=0.98")])
    result = verify(source, port, Settings(("train.py",), only=("train.py",), steps=2))
    (check,) = result.checks
    assert check.status == "mismatch"
    assert check.reason == "step 1: alpha of parameter group 1 is 0.98, not 0.99"
    assert check.location.step == 1 and "RMSprop" in check.location.source.text
    assert any("modernised" in note for note in result.notes)
    assert any(note.startswith("agent.py was edited by hand") for note in result.notes)


SHIFT = HEADER + "def shift(x, by):\n    return torch.relu(x) + by\n"


def test_the_users_tests_are_compared_and_their_calls_replayed(tmp_path):
    test = "import torch\nfrom ops import shift\ndef test_it():\n    assert shift(torch.zeros(1), 2) == 2\n"
    source = write(tmp_path / "source", {"ops.py": SHIFT, "tests/test_ops.py": test})
    port = write(tmp_path / "port", {"ops.py": SHIFT.replace("+ by", "- by"), "tests/test_ops.py": test})
    script, function = verify(source, port, Settings(("-m", "pytest", "tests"), jobs=1)).checks
    assert script.reason == "tests/test_ops.py::test_it passes on the original, and failed in the port"
    assert (function.status, function.inputs) == ("mismatch", ["shift(float32[1], 2)"])


def test_pytest_entry_point_has_one_test_for_each_check(tmp_path):
    code = SHIFT + "def twice(x):\n    return torch.cat([x, x])\ndef main():\n    torch.ones(1)\n"
    write(tmp_path, {"a/ops.py": code, "b/ops.py": code.replace("[x, x]", "[x, -x]")})
    write(
        tmp_path,
        {"test_port.py": "from migrator.verify.testing import checks\ntest_port = checks('a', 'b')\n"},
    )
    command = [sys.executable, "-m", "pytest", "-v", "-o", f"pythonpath={FIXTURES.parent}", "test_port.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    for line in ("[ops:shift] PASSED", "[ops:twice] FAILED", "[ops:main] SKIPPED", "ops.py:7"):
        assert line in output
