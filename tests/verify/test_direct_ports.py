"""Ports that were written in the target's own API, and their exports."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from migrator.verify import Settings, verify
from migrator.verify.worker.entry import Entry
from migrator.verify.worker.pairing import pair
from migrator.verify.worker.values import TensorValue
from tests.verify.trees import FIXTURES, HEADER, write

DIRECT = FIXTURES / "direct"


def by_name(result):
    return {check.name: check for check in result.checks}


@pytest.fixture(scope="module")
def assorted():
    settings = Settings(("train.py",), jobs=1, budget=0.3, export=True)
    return verify(DIRECT / "assorted/torch", DIRECT / "assorted/paddle", settings)


def test_paddles_own_loaders_optimisers_and_schedules_match(assorted):
    command = by_name(assorted)["train.py"]
    assert (command.status, command.reason, len(command.losses.port)) == ("match", "", 10)
    assert any("hidden.weight as fc1.weight" in note for note in command.notes)
    assert any("biased running variance" in note for note in command.notes)
    assert assorted.passed


@pytest.mark.parametrize("name", ["Square", "Fused", "Decoder", "Recurrent", "Norms", "Residual", "noisy"])
def test_paddles_own_layers_match(assorted, name):
    check = by_name(assorted)[f"layers:{name}"]
    assert (check.status, check.reason) == ("match", "")


def test_what_the_port_lacks_is_unverified(assorted):
    check = by_name(assorted)["layers:inlined"]
    assert (check.status, check.reason) == ("unverified", "the port has no inlined in layers.py")


@pytest.mark.parametrize("route", ["Paddle Inference", "ONNX Runtime"])
def test_exports_run_at_two_batch_sizes(assorted, route):
    check, stateful = (by_name(assorted)[f"layers:{name} via {route}"] for name in ("Decoder", "Norms"))
    assert (check.status, check.reason) == ("match", "")
    assert [text.partition("()")[2] for text in check.inputs] == [
        "(float32[3, 3, 8], float32[5, 3, 8])",
        "(float32[3, 6, 8], float32[5, 6, 8])",
    ]
    assert check.reproduce.count("--only layers:Decoder ") == check.reproduce.count("--export") == 1
    assert stateful.status == "unverified" and "cannot be exported" in stateful.reason


LAYERS = """
class Inner(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(16, 16)
    def forward(self, x):
        return self.fc(x)

class Unused(Inner):
    pass

class Turned(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(4, 4))
    def forward(self, x):
        return F.linear(x, self.weight)

class Centred(nn.Module):
    def forward(self, x):
        return x / len(x)

if __name__ == "__main__":
    model = Inner()
    nn.init.normal_(model.fc.weight)
    nn.init.zeros_(model.fc.bias)
    print(float(model(torch.ones(2, 16)).sum()))
"""
ON_PADDLE = {
    "nn.Module": "nn.Layer",
    "nn.Parameter(torch.ones(4, 4))": "paddle.nn.Parameter(paddle.ones([4, 4]))",
    "len(x)": "(x.shape[0] if paddle.in_dynamic_mode() else 1)",
    "torch": "paddle",
}


def test_faults_that_only_a_direct_port_can_have(tmp_path):
    text = HEADER + LAYERS
    source = write(tmp_path / "source", {"net.py": text})
    for old, new in ON_PADDLE.items():
        text = text.replace(old, new)
    result = verify(
        source, write(tmp_path / "port", {"net.py": text}), Settings(("net.py",), jobs=1, export=True)
    )
    checks = by_name(result)
    assert {name: check.status for name, check in checks.items() if "ONNX" not in name} == {
        "net.py": "match",
        "net:Inner": "match",  # the program overwrites Paddle's defaults
        "net:Inner via Paddle Inference": "match",
        "net:Unused": "mismatch",
        "net:Turned": "mismatch",
        "net:Centred": "match",
        "net:Centred via Paddle Inference": "mismatch",
    }
    assert "--any-init" in checks["net:Unused"].notes[0]


def test_oneflows_own_classes_match_and_a_fault_in_the_graph_alone_does_not(tmp_path):
    port = shutil.copytree(DIRECT / "oneflow/classifier", tmp_path / "port")
    file = port / "models/resnet.py"
    baked = "F.silu(out + self.shortcut(x) * (0.5 if x.is_lazy else 1.0))"
    file.write_text(file.read_text().replace("F.silu(out + self.shortcut(x))", baked))
    command = ("train.py", "--steps", "14")
    settings = Settings(command, only=("train.py*", "*:BasicBlock"), jobs=1, budget=0.3, export=True)
    assert [check.status for check in verify(FIXTURES / "classifier", port, settings).checks] == [
        "match",
        "match",
        "mismatch",
    ]


@pytest.mark.parametrize(
    ("original", "port", "expected"),
    [
        (
            {"0.w": (2, 2), "2.w": (2, 2), "4.w": (2, 2)},
            {"0.w": (2, 2), "1.w": (2, 2), "2.w": (2, 2)},
            {"2.w": "1.w", "4.w": "2.w"},
        ),
        (
            {"a.c_attn.weight": (6, 2), "a.c_proj.weight": (2, 2)},
            {f"a.{name}_proj.weight": (2, 2) for name in ("out", "k", "v", "q")},
            {
                "a.c_attn.weight": "a.q_proj.weight + a.k_proj.weight + a.v_proj.weight",
                "a.c_proj.weight": "a.out_proj.weight",
            },
        ),
        (
            {"gate.w": (3, 2), "up.w": (3, 2)},
            {"both.w": (6, 2)},
            {"gate.w": "both.w[0:3]", "up.w": "both.w[3:6]"},
        ),
        ({"w": (3, 2), "square": (2, 2)}, {"w": (2, 3), "square": (2, 2)}, {"w": "w transposed"}),
        ({"tied": (3, 2)}, {"tied": (3, 2), "untied": (3, 2)}, {}),
    ],
)
def test_tensors_are_paired_by_name_shape_and_order(original, port, expected):
    trainable = SimpleNamespace(needs_gradient=lambda tensor: True)
    own = {name: Entry(trainable, "parameter", np.zeros(shape)) for name, shape in port.items()}
    wanted = {name: TensorValue(np.zeros(shape), "float32") for name, shape in original.items()}
    assert {name: str(source) for name, source in pair(own, wanted, {})[0].items()} == expected
