"""The first stage, which is also `--target torch`."""

import pytest

from migrator.convert import convert
from migrator.model import Options

HEADER = "import torch\nfrom torch import nn\nfrom torch.autograd import Variable\ndef f(x, y):\n"


def modernised(body, version):
    text = HEADER + "".join(f"    {line}\n" for line in body.split("\n"))
    result = convert({"main.py": text}, Options("torch", source_version=version)).files["main.py"].text
    return "\n".join(line[4:] for line in result.removeprefix(HEADER).splitlines())


@pytest.mark.parametrize(
    ("version", "before", "after"),
    [
        ("0.3", "x.cuda(async = True)", "x.cuda(non_blocking = True)"),
        ("0.3", "a = Variable(x + y, volatile=True)", "a = (x + y)"),
        ("1.0", "a = Variable(x)", "a = x.detach()"),
        ("1.0", "a = Variable(torch.ones(2), requires_grad=True)", "a = torch.ones(2).requires_grad_()"),
        ("0.3", "x.volatile = False", "x = x.detach()"),
        ("0.3", "loss = x(y)\nreturn loss.data[0]", "loss = x(y)\nreturn loss.item()"),
        ("0.3", "return x.data[0]", "return torch.atleast_1d(x.data)[0]"),
        ("0.3", "x.add_(-0.1, y)", "x.add_(y, alpha=-0.1)"),
        ("0.3", "nn.MSELoss(size_average=False)", 'nn.MSELoss(reduction="sum")'),
        ("0.3", "nn.init.xavier_uniform(x)", "nn.init.xavier_uniform_(x)"),
        ("0.3", "x.masked_copy_(torch.ByteTensor([1]), y)", "x.masked_scatter_(torch.BoolTensor([1]), y)"),
        ("0.3", "m = y.byte()\nreturn x[1 - m]", "m = y.bool()\nreturn x[~m]"),
        ("0.3", "return 1 - (torch.ones(2) > 0)", "return ~(torch.ones(2) > 0)"),
        ("0.3", "x.masked_fill_(1 - y, 0)", "x.masked_fill_(~y.bool(), 0)"),
        ("1.1", "return (~x).float()", "return ((x == 0)).float()"),
        ("0.1", "return torch.sum(x, 1)", "return torch.sum(x, 1, keepdim=True)"),
        ("0.3", "return torch.arange(0, 3)", "return torch.arange(0, 3).float()"),
        ("0.3", "nn.Upsample(2, mode=('bilinear'))", "nn.Upsample(2, mode=('bilinear'), align_corners=True)"),
        ("1.2", "nn.functional.grid_sample(x, y)", "nn.functional.grid_sample(x, y, align_corners=True)"),
        ("1.4", "_, i = x.topk(2)\nreturn i / 3", '_, i = x.topk(2)\nreturn i.div(3, rounding_mode="trunc")'),
    ],
)
def test_modernised(version, before, after):
    assert modernised(before, version) == after
    assert modernised(after, version) == after


@pytest.mark.parametrize(
    ("version", "text"),
    [
        ("0.3", "pixels = torch.ByteTensor([0, 200])\nreturn pixels.float().div(255)"),
        ("0.3", "m = y.byte()\nreturn x[m], m.sum()"),
        ("0.3", "x.add(1, y)"),
        ("0.3", "return x / 3"),
        ("0.3", "x.data[0] += 1"),
        ("0.3", "s = 'async=True'"),
        ("2.0", "return x.data[0]"),
        ("2.0", "return torch.sum(x, 1), nn.functional.grid_sample(x, y), x.long() / 3"),
    ],
)
def test_left_alone(version, text):
    assert modernised(text, version) == text


def test_doubtful_site_is_marked():
    assert "TODO(migrate): M104" in modernised("nn.Upsample(2, mode=y)", "0.3")


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("Variable(x, volatile=True)", "0.3"),
        ("Variable(x, volatile=True).item()", "0.4"),
        ("x.cuda(async=True)", "0.4"),
        ("Variable(x)  # volatile=True", "2.13"),
    ],
)
def test_version_is_judged_by_spellings(text, version):
    assert convert({"main.py": f"import torch\n{text}\n"}, Options("torch")).source_version == version
