"""No run of the user's code changes a file of the user's."""

import hashlib
import os
import subprocess
import sys

import pytest

from migrator.model import MigrateError
from migrator.verify import Settings, isolation, verify
from migrator.verify.trees import CodeTree
from tests.verify.trees import HEADER, ported, write

MODEL = """
def keep(x):
    torch.save(x, "checkpoints/best.pt")

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 2)

    def forward(self, x):
        keep(x.detach())
        return self.fc(x)
"""
TRAIN = """
import json, os, subprocess
from model import Net

out = json.load(open("config.json"))["out"]
assert open("checkpoints/notes.txt").read() == "linked data"
net = Net()
optimiser = torch.optim.SGD(net.parameters(), lr=0.1)
torch.save(net.state_dict(), os.path.join(out, "last.pt"))
net.load_state_dict(torch.load(os.path.join(out, "last.pt")))
subprocess.run("echo changed >> checkpoints/notes.txt; rm checkpoints/old.pt", shell=True, check=True)
net(torch.ones(2, 3)).sum().backward()
optimiser.step()
"""
WRITER = """
import multiprocessing.shared_memory, os, subprocess, sys, tempfile

kept, allowed = sys.argv[1:]
assert open(kept + "/file").read() == "mine"
for change in (
    lambda: open(kept + "/file", "w"),
    lambda: open(kept + "/new", "w"),
    lambda: os.truncate(kept + "/file", 0),
    lambda: os.rename(kept + "/file", "taken"),
    lambda: os.link(kept + "/file", "alias"),
    lambda: os.remove(kept + "/file"),
    lambda: os.mkdir(kept + "/folder"),
):
    try:
        change()
        sys.exit("a change went through")
    except OSError as error:
        assert kept in str(error)
subprocess.run(["sh", "-c", f"echo > {kept}/child"])
with multiprocessing.Pool(1) as pool:
    assert pool.map(abs, [-1]) == [1]
multiprocessing.shared_memory.SharedMemory(create=True, size=8).unlink()
for path in (os.devnull, "/dev/stdout", "own", allowed + "/result"):
    open(path, "w").close()
"""


def fingerprint(folder):
    return {
        path: (
            path.lstat().st_mtime_ns,
            hashlib.sha256(path.read_bytes() if path.is_file() else b"").digest(),
        )
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize("target", ["paddle", "oneflow"])
def test_a_tree_its_linked_folders_and_a_configured_folder_stay_as_they_were(tmp_path, target):
    write(tmp_path, {"disk/best.pt": "best", "disk/old.pt": "old", "disk/notes.txt": "linked data"})
    write(tmp_path, {"my runs/last.pt": "last"})
    files = {"model.py": HEADER + MODEL, "train.py": HEADER + TRAIN}
    source = write(tmp_path / "repo", files | {"config.json": f'{{"out": "{tmp_path}/my runs"}}'})
    (source / "checkpoints").symlink_to(tmp_path / "disk")
    port = ported(source, target)
    before = fingerprint(tmp_path)
    result = verify(source, port, Settings(("train.py",), only=("train.py", "*:Net"), jobs=1, budget=0.5))
    assert fingerprint(tmp_path) == before
    if isolation.works("mounts"):
        assert [(check.status, check.reason) for check in result.checks] == [("match", "")] * 2
    else:
        assert not result.passed and "last.pt" in result.checks[0].reason


@pytest.mark.parametrize("mechanism", isolation.MECHANISMS)
def test_other_writes_are_refused_by_name_and_ordinary_needs_are_met(tmp_path, monkeypatch, mechanism):
    if not isolation.works(mechanism):
        pytest.skip(f"this system has no {mechanism}")
    monkeypatch.setattr(isolation, "MECHANISMS", (mechanism,))
    write(tmp_path, {"kept/file": "mine", "allowed/file": "", "scratch/writer.py": WRITER})
    kept, allowed, scratch = (tmp_path / name for name in ("kept", "allowed", "scratch"))
    limits = isolation.Isolation(Settings(writable=(allowed,)), [])
    limits.shadowed = []
    before = fingerprint(kept)
    done = subprocess.run(
        limits.command([sys.executable, "writer.py", str(kept), str(allowed)], scratch),
        cwd=scratch,
        env=os.environ | isolation.scratch_variables(scratch),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert fingerprint(kept) == before and (allowed / "result").exists()
    assert f"{kept}/child" in isolation.refusals(done.stderr)[0]


def test_without_a_mechanism_nothing_runs_unless_the_user_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(isolation, "MECHANISMS", ())
    source, port = (write(tmp_path / name, {"ops.py": HEADER}) for name in ("source", "port"))
    with pytest.raises(MigrateError, match="--no-isolation"):
        verify(source, port)
    unlimited = isolation.Isolation(Settings(isolation=False), [CodeTree(source, port)])
    assert unlimited.command(["true"], tmp_path) == ["true"]
