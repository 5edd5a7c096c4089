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


OLD = "import torch\nfrom torch.autograd import Variable\nv = Variable(x, volatile=True)\n"
RESIZE = "import torch\nup = torch.nn.Upsample(scale_factor=2, mode='bilinear')\n"
NEW = "with torch.inference_mode():\n    torch.linalg.norm(x)\n"


@pytest.mark.parametrize(
    ("files", "pin", "is_aligned", "is_marked"),
    [
        ({"a.py": RESIZE + NEW, "old.py": OLD}, None, False, False),
        ({"a.py": RESIZE + NEW, "old.py": OLD, "older.py": OLD}, None, False, False),
        ({"a.py": RESIZE + NEW}, "0.3", False, False),
        ({"a.py": RESIZE, "new.py": "import torch\n" + NEW, "old.py": OLD}, None, False, True),
        ({"a.py": RESIZE + OLD, "new.py": "import torch\n" + NEW}, None, True, True),
        ({"a.py": RESIZE, "old.py": OLD}, None, True, True),
        ({"a.py": RESIZE, "old.py": OLD + "import a\n"}, None, True, False),
        ({"a.py": RESIZE + OLD + "'not torch.linalg'\n"}, None, True, False),
    ],
)
def test_each_file_is_dated_by_its_own_spellings_first(files, pin, is_aligned, is_marked):
    text = convert(files, Options("torch", source_version=pin, version_is_pinned=True)).files["a.py"].text
    assert ("align_corners=True" in text, "M104" in text) == (is_aligned, is_marked)


@pytest.mark.parametrize(
    ("version", "body", "outcome"),
    [
        ("2.5", "return torch.load(x)", "weights_only=False)"),
        ("2.5", "y.load_state_dict(torch.load(x))", ""),
        ("2.5", "return torch.load(x, weights_only=True)", ""),
        (None, "m = torch.load(x, map_location='cpu').to(y)\nm.eval()", "weights_only=False)"),
        (None, "return torch.load(x)['model'].float()(y)", "weights_only=False)"),
        (None, "m = torch.load(x)\nm = build(m)\nm.eval()", ""),
        (None, "torch.serialization.add_safe_globals([y])\nreturn torch.load(x).eval()", ""),
        (None, "torch.save(y.model, x)\nreturn torch.load(x)", "M104"),
        (None, "return torch.load(x)", ""),
    ],
)
def test_whole_models_load_as_before_2_6(version, body, outcome):
    after = modernised(body, version)
    assert outcome in after if outcome else after == body


def test_a_division_that_may_be_of_integer_tensors_is_marked():
    assert "M104" in modernised("return x.flat_indices / y", "1.4")
    assert "M104" in modernised("return (torch.ones(2) > 0).sum() / y", "1.4")
