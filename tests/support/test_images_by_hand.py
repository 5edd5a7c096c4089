"""The torchvision support on values that are worked out in comments, so that no reference is needed."""

import numpy as np
import pytest

from conformance.harness import TARGETS, migrated, run_cases

HEADER = """\
import struct, tempfile
from pathlib import Path
import numpy as np
import torch
from PIL import Image
from torchvision import datasets, ops, transforms, utils
from torchvision.transforms import functional as TF
from torch.utils.tensorboard import SummaryWriter

ramp = torch.arange(8.0).view(1, 2, 4)
boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [5, 5, 6, 6]])

def folder_samples():
    with tempfile.TemporaryDirectory() as root:
        for name, level in (("b", 51), ("a", 255)):
            Path(root, name).mkdir()
            Image.new("L", (4, 2), level).save(Path(root, name, "1.png"))
        steps = [transforms.Resize(1), transforms.ToTensor(), transforms.Normalize(0.2, 0.4)]
        data = datasets.ImageFolder(root, transforms.Compose(steps))
        return torch.tensor([[image.mean().item(), label] for image, label in data])

def digit():
    with tempfile.TemporaryDirectory() as root:
        raw = Path(root, "MNIST/raw")
        raw.mkdir(parents=True)
        for part in ("train", "t10k"):
            Path(raw, f"{part}-images-idx3-ubyte").write_bytes(struct.pack(">4i2B", 2051, 1, 1, 2, 0, 51))
            Path(raw, f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2iB", 2049, 1, 7))
        image, label = datasets.MNIST(root, transform=transforms.ToTensor())[0]
        return image.flatten() + label

def logged():
    with tempfile.TemporaryDirectory() as root:
        with SummaryWriter(log_dir=root) as writer:
            writer.add_scalar("loss", ramp.sum(), 1)
        return torch.tensor(next(Path(root).iterdir()).read_bytes().count(struct.pack("<f", 28)))
"""
EXPECTED = {
    "TF.hflip(ramp)": [[[3, 2, 1, 0], [7, 6, 5, 4]]],
    "TF.center_crop(ramp, 2)": [[[1, 2], [5, 6]]],
    "TF.pad(ramp[:, :1], [2, 0], padding_mode='symmetric')": [[[1, 0, 0, 1, 2, 3, 3, 2]]],
    "TF.rotate(ramp, 90, expand=True)": [[[3, 7], [2, 6], [1, 5], [0, 4]]],
    "TF.resize(ramp, [1, 2], antialias=False)": [[[2.5, 4.5]]],  # the means of 2 x 2 blocks
    "TF.adjust_hue(torch.tensor([1.0, 0, 0]).view(3, 1, 1), 1 / 3).flatten()": [0, 1, 0],  # red to green
    "TF.adjust_brightness(ramp / 7, 7)[0, 0]": [0, 1, 1, 1],
    "transforms.RandomCrop((2, 4))(ramp) - ramp": [[[0] * 4] * 2],
    "utils.make_grid(torch.ones(2, 1, 1, 1), padding=1)[0]": [[0] * 5, [0, 1, 0, 1, 0], [0] * 5],
    "ops.box_iou(boxes[:1], boxes)": [[1, 2 / 6, 0]],
    "ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.3)": [1, 2],
    # One sample at x = 1.5, y = 0.5 of the plane x + 4y.
    "ops.roi_align(ramp[None], [torch.tensor([[1.0, 0, 2, 1]])], 1, sampling_ratio=1)": [[[[3.5]]]],
    # Every tap moves half a pixel right; the last column meets the zero border.
    "ops.deform_conv2d(ramp[None], torch.tensor([0, 0.5]).view(1, 2, 1, 1).expand(1, 2, 2, 4),"
    " torch.ones(1, 1, 1, 1))[0, 0, 0]": [0.5, 1.5, 2.5, 1.5],
    "ops.sigmoid_focal_loss(torch.zeros(1), torch.ones(1))": [0.25 * 0.5**2 * np.log(2)],
    "folder_samples()": [[(1 - 0.2) / 0.4, 0], [0, 1]],
    "digit()": [7, 7.2],
    "logged()": 1,
}


@pytest.fixture(scope="module", params=TARGETS)
def outcomes(request):
    functions = (f"\ndef case_{n}():\n    return ({code}).tolist()\n" for n, code in enumerate(EXPECTED))
    files = migrated({"images.py": HEADER + "".join(functions)}, request.param, source_version="2.13")
    found = run_cases(files, [f"images:case_{n}" for n in range(len(EXPECTED))], request.param)
    return dict(zip(EXPECTED, found.values()))


@pytest.mark.parametrize("code", EXPECTED, ids=lambda code: code.partition("(")[0])
def test_value(outcomes, code):
    assert "value" in outcomes[code], outcomes[code]["error"]
    assert np.shape(outcomes[code]["value"]) == np.shape(EXPECTED[code])
    np.testing.assert_allclose(outcomes[code]["value"], EXPECTED[code], atol=1e-5)


def test_models_are_marked_with_the_way_to_get_them():
    text = migrated({"net.py": "import torchvision\nnet = torchvision.models.resnet18()\n"}, "paddle")[
        "net.py"
    ]
    assert "migrate wheel torchvision" in text and "--with torchvision" in text
    assert "import torchvision  #" in text and "net = torchvision.models.resnet18()\n" in text
