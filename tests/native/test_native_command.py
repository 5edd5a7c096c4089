"""`--native`, run once on a small program. Most tests then work from the facts that it stored."""

import contextlib
import io
import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest

import migrator
from conformance.harness import TARGETS
from migrator.commands import main
from migrator.environments import interpreter
from migrator.model import NEVER_RAN
from migrator.native import porting
from tests.project.helpers import write_tree

PROGRAM = """\
import sys

import torch
import torch.nn as nn
import torch.nn.functional as F


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(inplace=True))
        self.head = nn.Linear(8, 3)

    def forward(self, x):
        return self.head(self.body(x).view(x.size(0), -1))


def undefined(x):
    return F.relu(torch.log(x)).isnan().sum()


def main(mode):
    torch.manual_seed(0)
    net = Net()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0.5)
    x, y = torch.randn(4, 1, 4, 4), torch.tensor([0, 1, 2, 1])
    for step in range(3):
        optimizer.zero_grad()
        loss = F.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        schedule.step()
        print("loss", loss.item())
    print("undefined", undefined(torch.tensor([-1.0, 2.0])).item())
    if mode == "more":
        print("best", net(x).max(1)[1].shape[0])


if __name__ == "__main__":
    main(sys.argv[1])
"""
SECRET = "a-private-word"


def run_main(*arguments):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), pytest.raises(SystemExit) as exit:
        main([str(each) for each in arguments])
    return exit.value.code, " ".join(printed.getvalue().split())


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home = tmp_path_factory.mktemp("native")
    write_tree(home / "repo", {"train.py": PROGRAM})
    command = ["--target", "paddle", "--out", home / "out", "-j1", "--native", "--", "train.py", SECRET]
    status, text = run_main(home / "repo", *command)
    return SimpleNamespace(home=home, status=status, text=text, port=(home / "out/train.py").read_text())


@pytest.fixture
def again(first, tmp_path, monkeypatch):
    """A copy of the first run's trees, in which running any code fails the test."""
    monkeypatch.setattr(porting._Porter, "run", lambda self: pytest.fail("this needs no framework"))
    home = shutil.copytree(first.home, tmp_path / "copy")

    def convert(target="paddle", out="out"):
        return migrator.migrate(home / "repo", target, out=home / out, jobs=1)

    return SimpleNamespace(source=home / "repo/train.py", out=home / "out", convert=convert, home=home)


def test_the_port_is_the_targets_own_code_and_passes(first):
    assert first.status == 0 and "Passed" in first.text, first.text
    for spelling in ("class Net(nn.Layer)", "paddle.optimizer.Momentum(", "paddle.optimizer.lr.StepDecay("):
        assert spelling in first.port
    assert "enable_patches" not in first.port


def test_a_site_that_breaks_the_verdict_falls_back_alone(first):
    assert "Fell back train.py:19:" in first.text
    assert "compat.relu(" in first.port and "nn.ReLU()" in first.port
    assert "compat.tensor(" not in first.port


def test_lines_that_never_ran_are_listed(first):
    assert "Never ran train.py:37" in first.text and "--native -- SCRIPT" in first.text


def test_facts_have_a_version_and_no_argument_value_or_path(first):
    text = (first.home / "out/.migrate/facts.json").read_text()
    assert "version" in json.loads(text)
    assert not any(word in text for word in (SECRET, "-1.0", str(first.home)))


def test_a_second_run_gives_the_same_bytes_and_keeps_edits(first, again):
    support = (again.out / "paddle_compat.py").read_bytes()
    again.convert()
    assert (again.out / "paddle_compat.py").read_bytes() == support
    edited = first.port.replace('print("loss"', 'print("the loss"')
    (again.out / "train.py").write_text(edited)
    again.convert()
    assert run_main(again.source.parent, "--target", "paddle", "--out", again.out, "--native")[0] == 0
    assert (again.out / "train.py").read_text() == edited


def test_only_changed_code_loses_its_facts(again):
    again.source.write_text("# moved\n" + PROGRAM.replace("self.body(x).view", "self.body(x + 1).view"))
    sites = again.convert().changes[0].sites
    assert {site.line for site in sites if site.evidence == NEVER_RAN} == {16, 38}


def test_no_native_forgets_the_facts(again):
    run_main(again.source.parent, "--target", "paddle", "--out", again.out, "--no-native")
    assert not (again.out / ".migrate/facts.json").exists()
    assert "compat.SGD(" in (again.out / "train.py").read_text()


UNPATCHED = """
import runpy, sys
import {0}
classes = {0}.Tensor, getattr({0}.nn, "Layer", {0}.nn.Module)
before = [dict(vars(each)) for each in classes]
sys.argv = ["train.py", "more"]
runpy.run_path("train.py", run_name="__main__")
assert all(old.get(name) is value for old, cls in zip(before, classes) for name, value in vars(cls).items())
"""


@pytest.mark.parametrize("target", TARGETS)
def test_the_port_runs_its_unseen_lines_and_patches_nothing(again, target):
    out = again.home / target
    again.convert(target, out)
    shutil.copy(again.out / ".migrate/facts.json", out / ".migrate")
    assert again.convert(target, out).is_native
    command = [interpreter(target), "-c", UNPATCHED.format(target)]
    run = subprocess.run(command, cwd=out, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "undefined 1\nbest 4\n" in run.stdout


def test_an_original_that_cannot_run_writes_nothing(tmp_path, capsys):
    write_tree(tmp_path / "repo", {"train.py": "import torch\n\ntorch.ones(2).view(3)\n"})
    with pytest.raises(SystemExit) as exit:
        main([str(tmp_path / "repo"), "--target", "paddle", "--native", "--", "train.py"])
    assert exit.value.code == 2 and "The original cannot run" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["repo"]
