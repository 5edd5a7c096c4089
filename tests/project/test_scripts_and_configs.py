"""Launchers, and the files that are reported."""

import subprocess

import pytest

from migrator.project.launchers import rewrite_launchers
from tests.project.helpers import places

PADDLE, ONEFLOW = "python -m paddle.distributed.launch", "python -m oneflow.distributed.launch"


@pytest.mark.parametrize(
    "before, paddle, oneflow",
    [
        (
            'A=1 torchrun --standalone --nproc-per-node "$N" train.py --master_port 1 "$@"',
            f'A=1 {PADDLE} --nproc_per_node "$N" train.py --master_port 1 "$@"',
            f'A=1 {ONEFLOW} --nproc_per_node "$N" train.py --master_port 1 "$@"',
        ),
        (
            "python -m torch.distributed.launch --use_env \\\n"
            "  --node_rank=$((R + 1)) --master_addr h --master_port=9 a.py",
            f"{PADDLE} --nproc_per_node=1 \\\n  --rank=$((R + 1)) --master=h:9 a.py",
            f"{ONEFLOW} \\\n  --node_rank=$((R + 1)) --master_addr h --master_port=9 a.py",
        ),
        (
            "torchrun --rdzv_backend=c10d --rdzv_endpoint=h:9 a.py && torchrun b.py",
            f"{PADDLE} --nproc_per_node=1 --master=h:9 a.py && {PADDLE} --nproc_per_node=1 b.py",
            f"{ONEFLOW} --master_addr=h --master_port=9 a.py && {ONEFLOW} b.py",
        ),
    ],
)
def test_launchers(before, paddle, oneflow):
    assert rewrite_launchers("run.sh", before, "paddle") == (paddle, [])
    assert rewrite_launchers("run.sh", before, "oneflow") == (oneflow, [])


@pytest.mark.parametrize(
    "line",
    [
        "# torchrun a.py",
        "torchrun a.py  # migrate: skip",
        "echo use torchrun here",
        "cat torchrun.log",
        "./my-torchrun a",
    ],
)
def test_what_launches_nothing_is_left_alone(line):
    assert rewrite_launchers("run.sh", line, "paddle") == (line, [])


@pytest.mark.parametrize(
    "line, message",
    [
        ("python -m torch.distributed.launch a.py", "--local_rank"),
        ("torchrun --tee 3 a.py", "no --tee"),
        ("torchrun $DISTRIBUTED_ARGS a.py", "set elsewhere"),
        ("torchrun --nproc_per_node=gpu a.py", "needs a number"),
    ],
)
def test_what_a_launcher_cannot_do_is_reported(line, message):
    (finding,) = rewrite_launchers("run.sh", f"\n{line}\n", "oneflow")[1]
    assert finding.line == 2 and message in finding.message


def test_scripts_are_found_by_name_or_first_line(migrate, out):
    migrate(
        {
            "launch": "#!/bin/bash\r\ntorchrun a.py\r\n",
            "Makefile": "a:\n\ttorchrun a.py\n",
            "README": "torchrun a.py",
        }
    )
    assert (out / "launch").read_bytes() == f"#!/bin/bash\r\n{PADDLE} --nproc_per_node=1 a.py\r\n".encode()
    assert (out / "Makefile").read_text() == f"a:\n\t{PADDLE} --nproc_per_node=1 a.py\n"
    assert (out / "README").read_text() == "torchrun a.py"


def test_files_that_need_pytorch_are_reported(migrate):
    migration = migrate(
        {
            "conf/a.yaml": "# torch.optim.SGD\nurl: https://pytorch.org/torch.html\nopt:\n"
            "  _target_: torch.optim.Adam\n",
            "ops/kernel.cu": "#include <cuda.h>\n#include <torch/extension.h>\n#include <ATen/ATen.h>\n",
            "ops/plain.cpp": "#include <vector>  // no torch\n",
            "Dockerfile": "FROM pytorch/pytorch:2.1.0\nRUN pip install numpy \\\n  torch==2.1\n",
            "weights/best.pth": b"PK\3\4",
            "site.pth": "/some/path\n",
        }
    )
    assert places(migration) == [
        ("Dockerfile", 1, "M305"),
        ("Dockerfile", 3, "M305"),
        ("conf/a.yaml", 4, "M303"),
        ("ops/kernel.cu", 2, "M304"),
        ("weights/best.pth", 1, "M306"),
    ]
    assert all(finding.hint for finding in migration.findings)
    assert migration.changed == []


def test_a_checkpoint_alone_needs_no_person(migrate):
    assert not migrate({"best.pt": b"\x80\2"}).needs_person


@pytest.mark.parametrize(
    "start, head, address",
    [
        ("", "10.0.0.1", "10.0.0.1:29400"),
        ("", "10.0.0.1:7", "10.0.0.1:7"),
        ("HEAD=10.0.0.2\n", "", "10.0.0.2:29400"),
    ],
)
def test_an_endpoint_in_a_variable_gets_a_port(start, head, address):
    script = f'python() {{ echo "$@"; }}\n{start}torchrun --nproc_per_node=gpu --rdzv_endpoint="$HEAD" a.py'
    text, findings = rewrite_launchers("run.sh", script, "paddle")
    printed = subprocess.check_output(["sh", "-c", f"HEAD={head}\n{text}"], text=True)
    assert (printed, findings) == (f"-m paddle.distributed.launch --master={address} a.py\n", [])


def test_a_first_node_that_is_given_by_name_is_reported():
    script = "HEAD=$(hostname)\ntorchrun --nnodes 2 --master_addr $HEAD a.py"
    assert ["IP address" in each.message for each in rewrite_launchers("a.sh", script, "paddle")[1]] == [True]
