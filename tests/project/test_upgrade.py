"""What users made with the released commit 98605cf takes a re-run of today's tool.

The archive holds a source, its two ports with their `.migrate` folders, and what `train.py` saved in each.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import migrator
from conformance.harness import TARGETS, support_text
from migrator.environments import interpreter
from tests.processes import run_group

ARCHIVE = Path(__file__).parent / "released" / "ports_98605cf.tar.xz"
# The source has no `//` on tensors, so only what the port had before serves this.
OWN_LINES = (
    'results["own"] = [compat.house_style(2), (compat.tensor([-7]) // 2).item(), repr(net.heads[0])]\n'
)


def edit(path, old, new):
    text = path.read_text()
    assert text.count(old) == 1
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize("target", TARGETS)
def test_a_released_port_keeps_its_edits_and_loads_what_it_saved(tmp_path, target):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    source, port = tmp_path / "source", tmp_path / target
    support = port / f"{target}_compat.py"
    edit(port / "train.py", "RATE = 0.1", "RATE = 0.25  # tuned on the target")
    edit(port / "resume.py", "print(json", OWN_LINES + "print(json")
    edit(
        support,
        "class Linear(Module):",
        "def house_style(x):\n    return x + 40\n\n\n@shared\nclass Linear(Module):",
    )
    edit(support, "@shared\ndef house_style", "def house_style")
    edit(support, 'f"in_features={self.in_features}, out', 'f"inputs={self.in_features}, out')
    edit(source / "train.py", "    json.dump(net(sample()).tolist(), file)", "    json.dump([], file)")

    migration = migrator.migrate(source, target, out=port, jobs=1)

    assert "conflict" not in migration.hand_edits.values()
    train = (port / "train.py").read_text()
    assert "RATE = 0.25  # tuned on the target" in train and "json.dump([], file)" in train
    assert support_text(port).count("def house_style") == 1
    assert len(support_text(port / "tools").splitlines()) < 20
    lines = run_group([interpreter(target), "resume.py"], port).splitlines()
    results = json.loads(next(line for line in lines if line.startswith("{")))
    saved = json.loads((port / "saved.json").read_text())
    np.testing.assert_allclose(results["state"], saved, atol=1e-6)
    np.testing.assert_allclose(results["whole"], saved, atol=1e-6)
    assert results["rate"] == 0.1
    assert results["own"][:2] == [42, -4]
    assert "inputs=8" in results["own"][2]
