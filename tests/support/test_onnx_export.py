"""`torch.onnx.export` on Paddle gives a graph that ONNX Runtime runs to PyTorch's values."""

import numpy as np

from conformance.harness import PRELUDE, migrated, run_cases

CODE = """\
import onnxruntime
import torch
from prelude import filled, sample
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.ReLU())

    def forward(self, x, scale=1.0):
        return {"scores": self.layers(x) * scale}


def case_eager():
    return filled(Net()).eval()(sample(5, 4), 2.0)["scores"].tolist()


def case_exported():
    model, names = filled(Net()), {"input_names": ["rows"], "output_names": ["scores"]}
    torch.onnx.export(model, (sample(2, 4), 2.0), "net.onnx", dynamic_axes={"rows": {0: "batch"}}, **names)
    session = onnxruntime.InferenceSession("net.onnx")
    assert model.training and session.get_inputs()[0].shape == ["batch", 4]
    return session.run(["scores"], {"rows": sample(5, 4).numpy()})[0].tolist()
"""


def test_an_exported_model_runs_at_another_batch_size():
    files = {"prelude.py": PRELUDE, "exporting.py": CODE}
    (expected,) = run_cases(files, ["exporting:case_eager"], "torch").values()
    (found,) = run_cases(migrated(files, "paddle"), ["exporting:case_exported"], "paddle").values()
    assert "value" in found, found["error"]
    np.testing.assert_allclose(found["value"], expected["value"], atol=1e-5)
