"""Verifying on an accelerator: the simulated one, and with `pytest -m gpu` a real one."""

import pytest

from conformance.device import simulator
from migrator import migrate
from migrator.model import MigrateError
from migrator.verify import Settings, verify
from tests.accelerators import require_gpus
from tests.verify.trees import FIXTURES, write

TARGETS = ["torch", "paddle", "oneflow"]


def on_gpu(fixture, target, tmp_path, **options):
    """PyTorch on the CPU is the reference. With `torch` as the target, nothing else needs a GPU build."""
    require_gpus(target)
    migrate(FIXTURES / fixture, target, out=tmp_path / "port")
    result = verify(
        FIXTURES / fixture, tmp_path / "port", Settings(source_device="cpu", target_device="cuda", **options)
    )
    assert result.source.device == "cpu" and result.port.device.startswith("cuda:0 (")
    return result


@pytest.mark.gpu
@pytest.mark.parametrize("target", TARGETS)
def test_modules_on_the_gpu_match_the_cpu(target, tmp_path):
    result = on_gpu("research", target, tmp_path, only=("blocks:[A-Z]*",))
    assert [(check.name, check.reason) for check in result.checks if check.status != "match"] == []


@pytest.mark.gpu
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("fixture", ["classifier", "gpt", "lstm_lm", "gan"])
def test_training_on_the_gpu_matches_the_cpu(fixture, target, tmp_path):
    (check,) = on_gpu(fixture, target, tmp_path, command=("train.py",), only=("train.py",)).checks
    assert (check.status, check.reason) == ("match", "")


@pytest.fixture
def simulated(monkeypatch):
    for name, value in simulator.environment().items():
        monkeypatch.setenv(name, value)


SCRIPT = """
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(16, 2, 8, 0.1)

    def forward(self, x):
        return self.layer(x), x.sum().cpu(), torch.ones(2, device=x.device)


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    net = Net().to(device)
    optimiser = torch.optim.Adam(net.parameters())
    for _ in range(2):
        with torch.autocast(device, enabled=device == "cuda"):
            loss = net(torch.randn(3, 2, 16).to(device))[0].pow(3).mean()
        loss.backward()
        optimiser.step()


if __name__ == "__main__":
    main()
"""


def verified(tmp_path, planted=("", ""), **options):
    write(tmp_path, {"a/train.py": SCRIPT, "edited/train.py": SCRIPT.replace(*planted)})
    migrate(tmp_path / "edited", "paddle", out=tmp_path / "port")
    return verify(tmp_path / "a", tmp_path / "port", Settings(target="paddle", **options))


def test_a_right_port_passes_on_the_device_that_is_named(simulated, tmp_path):
    result = verified(tmp_path, target_device="hostdev:1", command=("train.py",), only=("train.py", "*Net"))
    assert [(check.status, check.reason) for check in result.checks] == [("match", "")] * 2
    assert (result.source.device, result.port.device) == ("cpu", "hostdev:0, hostdev:1")
    assert any("without mixed precision" in note for note in result.notes)


def test_a_command_that_stays_on_the_cpu_fails(simulated, tmp_path):
    planted = ('"cuda" if', '"cpu" if')
    result = verified(tmp_path, planted, target_device="cuda", command=("train.py",), only=("train.py",))
    assert result.checks[0].status == "mismatch" and "is on cpu, not cuda:0" in result.checks[0].reason
    assert result.port.device == "cpu"


def test_a_device_that_the_machine_lacks_is_a_clear_error(simulated, tmp_path):
    with pytest.raises(MigrateError, match="mlu was asked for, but paddle .* sees hostdev:0, hostdev:1"):
        verified(tmp_path, target_device="mlu")


def test_cuda_without_a_gpu_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    write(tmp_path, {"a/m.py": "import torch\n", "b/m.py": "import torch\n"})
    with pytest.raises(MigrateError, match="cuda was asked for, but torch .* sees no GPU"):
        verify(tmp_path / "a", tmp_path / "b", Settings(source_device="cuda"))
