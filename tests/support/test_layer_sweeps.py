"""A seeded slice of PyTorch's `module_db`, and the default initialisation of every layer with parameters."""

import functools
import math

import numpy as np
import pytest

from conformance import module_db
from conformance.harness import TARGETS, migrated, run_cases

SAME = ({"equal"}, {"rounding"})
LAYERS = [
    "Linear(50, 400)",
    "Bilinear(4, 9, 400)",
    "Conv1d(8, 400, 3, groups=2)",
    "Conv2d(4, 400, (2, 3))",
    "Conv3d(2, 400, 2)",
    "ConvTranspose1d(4, 400, 3)",
    "ConvTranspose2d(4, 400, 3, groups=2)",
    "ConvTranspose3d(2, 400, 2)",
    *(f"BatchNorm{rank}d(3)" for rank in (1, 2, 3)),
    *(f"InstanceNorm{rank}d(3, affine=True, track_running_stats=True)" for rank in (1, 2, 3)),
    "LayerNorm((2, 3))",
    "RMSNorm(3)",
    "GroupNorm(2, 4)",
    "PReLU(3)",
    "Embedding(100, 20, padding_idx=1)",
    "EmbeddingBag(100, 20)",
    "RNN(3, 300)",
    "GRU(3, 100, 2)",
    "LSTM(3, 100, bidirectional=True, proj_size=10)",
    "RNNCell(3, 300)",
    "GRUCell(3, 100)",
    "LSTMCell(3, 100)",
    "MultiheadAttention(300, 2, add_bias_kv=True)",
    "MultiheadAttention(40, 2, kdim=10, vdim=90)",
    "TransformerEncoderLayer(300, 2, 400)",
    "TransformerDecoderLayer(300, 2, 400)",
    "Transformer(300, 2, 1, 1, 400)",
    "AdaptiveLogSoftmaxWithLoss(200, 400, [300], head_bias=True)",
    "LazyLinear(400)",
    "LazyConv1d(400, 2)",
    "LazyBatchNorm1d()",
]
SOURCE = f"""
import numpy as np
import torch
from torch import nn


def summary(layer):
    if isinstance(layer, nn.modules.lazy.LazyModuleMixin):
        layer.eval()(torch.ones(2, 5, 9))
    found = {{}}
    for key, tensor in layer.state_dict().items():
        values = tensor.numpy().astype(float)
        found[key] = [values.shape, values.mean(), values.std(), np.abs(values).mean()]
    return found


def case_layers():
    return [summary(layer) for layer in ({", ".join(f"nn.{layer}" for layer in LAYERS)})]
"""


@functools.cache
def summaries(framework):
    files = {"layers.py": SOURCE}
    files = files if framework == "torch" else migrated(files, framework, source_version="2.13")
    (outcome,) = run_cases(files, ["layers:case_layers"], framework).values()
    assert "value" in outcome, outcome["error"]
    return dict(zip(LAYERS, outcome["value"]))


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("target", TARGETS)
def test_default_initialisation(target, layer):
    want, got = summaries("torch")[layer], summaries(target)[layer]
    assert list(got) == list(want)
    for key, (shape, *moments) in want.items():
        assert got[key][0] == shape
        # Four standard errors of a difference of two means. A constant must be met exactly.
        limit = 4 * math.sqrt(2 / math.prod(shape)) * moments[1]
        np.testing.assert_allclose(got[key][1:], moments, rtol=0, atol=limit, err_msg=key)


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    return module_db.references(("*",), 1, tmp_path_factory.mktemp("module_db"))


@pytest.mark.parametrize("target", TARGETS)
def test_module_db_slice(references, target):
    verdicts = module_db.sweep(references, target)
    unequal = {name: found for name, found in verdicts.items() if {each for each, _ in found} not in SAME}
    assert {name: found for name, found in unequal.items() if [each for each, _ in found] != ["marked"]} == {}
    assert len(unequal) <= 0.05 * len(verdicts)
