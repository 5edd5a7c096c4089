"""Code that misbehaves costs one check, and changes nothing. PyTorch is on both sides."""

import json
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.verify.trees import FIXTURES, HEADER, contents, write

HAZARDS = """
import os, socket, time, pathlib

def fine(x):
    return torch.tanh(x)

def crashes(x):
    return torch.sin(x)

def hangs(x):
    return torch.cos(x)

def allocates(x):
    return torch.exp(x)

def connects(x):
    socket.create_connection(("127.0.0.1", {port}), 1)
    return torch.relu(x)

def writes(x):
    pathlib.Path({outside!r}).write_text("oops")
    return torch.relu(x)

def writes_beside_itself(x):
    pathlib.Path(__file__).with_name("log.txt").write_text("fine")
    return torch.relu(x)

def saves(x):
    torch.save(torch.relu(x), "x.pt")

def no_tensors(path):
    os.rmdir(path)

def on_gpu(x):
    return x.cuda() + torch.ones(1, device="cuda")

def unshared(x):
    return x + torch.distributions.Gamma(2.0, 1.0).sample(x.shape)

def picky(x, key):
    assert key == "".join(reversed("emases"))
    return torch.relu(x)
"""
SCRIPT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=5)
opt = parser.parse_args()

class Net(nn.Linear):
    def __init__(self):
        super().__init__(opt.width, 3)

    def forward(self, x):
        return super().forward(x).relu()

while True:
    Net()(torch.ones(5)).sum().backward()
"""
SAVED_ON_WINDOWS = "# coding: cp1252\n" + HEADER + "def größe(x):\n\treturn F.elu(x)  # é\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("isolation")
    with socket.create_server(("127.0.0.1", 0)) as server:
        hazards = HEADER + HAZARDS.format(port=server.getsockname()[1], outside=str(folder / "outside.txt"))
        files = {
            "hazards.py": hazards,
            "script.py": HEADER + SCRIPT,
            "windows.py": SAVED_ON_WINDOWS.replace("\n", "\r\n").encode("cp1252"),
            "needs.py": HEADER + "import no_such_package\nclass Block(nn.Module): pass\n",
            "broken.py": "import torch\nprint 'python 2'\n",
            "verify_inputs.py": "import torch, hazards\nhazards.picky(torch.randn(3), 'sesame')\n",
        }
        source = write(folder / "source", files)
        faulty = (
            hazards.replace("torch.sin(x)", "os.abort()")
            .replace("torch.cos(x)", "time.sleep(1000)")
            .replace("torch.exp(x)", "torch.ones(2**30)")
            .replace("return x + torch.dist", "torch.manual_seed(5); return x + torch.dist")
        )
        port = write(folder / "port", files | {"hazards.py": faulty})
        before = contents(folder)
        reports = tmp_path_factory.mktemp("reports")
        command = [
            sys.executable,
            FIXTURES.parent / "cli.py",
            "verify",
            source,
            port,
            "-j1",
            "--device",
            "cpu",
        ]
        options = ["--timeout", "20", "--memory", "1", "--budget", "0.5"]
        options += ["--report", reports / "r.json", "--report", reports / "r.xml"]
        done = subprocess.run([*command, *options], capture_output=True, text=True)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert done.returncode == 1, done.stderr
    assert contents(folder) == before
    return done.stdout, json.loads((reports / "r.json").read_text()), ElementTree.parse(reports / "r.xml")


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("hazards:fine", "match", ""),
        ("hazards:crashes", "error", "SIGABRT"),
        ("hazards:hangs", "error", "no answer within 20 seconds"),
        ("hazards:allocates", "error", "memory"),
        ("hazards:connects", "unverified", "network off"),
        ("hazards:writes", "match", ""),
        ("hazards:writes_beside_itself", "match", ""),
        ("hazards:saves", "unverified", "it calls save"),
        ("hazards:on_gpu", "match", ""),
        ("hazards:unshared", "unverified", "cannot be shared"),
        ("hazards:picky", "match", ""),
        ("script:Net", "match", ""),
        ("windows:größe", "match", ""),
        ("needs:Block", "unverified", "No module named 'no_such_package'"),
        ("broken:<module>", "unverified", "not valid Python"),
    ],
)
def test_verdict(run, name, status, reason):
    check = next(check for check in run[1]["checks"] if check["name"] == name)
    assert check["status"] == status, check["reason"]
    assert reason in check["reason"]


def test_code_without_tensors_is_never_called(run):
    assert "hazards:no_tensors" not in [check["name"] for check in run[1]["checks"]]


def test_reports_agree(run):
    text, document, junit = run
    assert document["version"] == 1 and document["passed"] is False
    assert "The original's CUDA calls ran on the CPU." in document["notes"]
    suite = junit.find("testsuite").attrib
    assert (suite["tests"], suite["errors"], suite["skipped"]) == ("15", "3", "5")
    assert "Failed: 7 match, 0 mismatch, 3 error, 5 unverified" in text
