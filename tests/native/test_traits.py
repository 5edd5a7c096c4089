"""What a project's code shows decides which classes are the target's own. Prose and lookalikes do not."""

import pytest

from migrator.rewrite.native.traits import find_traits
from migrator.table.native import load_native_table

TRAINS = "    def train(self):\n        pass\n"


@pytest.mark.parametrize(
    ("trait", "texts"),
    [
        ("module_overrides", [f"class Net(nn.Module):\n{TRAINS}"]),
        ("module_overrides", [f"class Net(elsewhere.Base):\n{TRAINS}"]),
        ("module_overrides", [f"class Mixin:\n{TRAINS}", "class Net(Mixin, nn.Module): pass"]),
        ("module_overrides", ["class Base(nn.Module): pass", f"class Net(models.Base):\n{TRAINS}"]),
        ("module_overrides", ["class Linear: pass", f"class Net(nn.Linear):\n{TRAINS}"]),
        ("module_overrides", ["class Outer:\n  class Net(nn.Module):\n" + TRAINS]),
        ("module_overrides", [f"class Trainer:\n{TRAINS}print 'old'"]),
        ("module_overrides", ["class Net(Module):\n    def to(\n        self, *args\n    ): pass"]),
        ("module_overrides", [f"class A:\r{TRAINS}class Net(Module):\r{TRAINS}".replace("\n", "\r")]),
        ("paddle_names", ["class Net(nn.Module):\n    def __init__(self):\n        self.full = Part()"]),
        ("module_api", ["print('#'); getattr(net, 'to_empty')"]),
        ("module_api", ["exec(\n'''\nnet.to_empty()\n'''\n)"]),
        ("module_api", ["from torch.nn import (\n    Linear,\n    Buffer,\n)"]),
        ("module_api", ["from torch.nn.utils import spectral_norm as normed"]),
        ("module_api", ["from torch.nn.utils import prune\nprune.remove(net, 'weight')"]),
        ("module_api", ["import torch.nn.utils.parametrize as P"]),
        ("module_api", ["next(net.buffers())"]),
        ("inspects_modules", ["vars(self.net)"]),
        ("inspects_modules", ["self.__dict__.update(state)"]),
        ("inspects_modules", ["Net(device='meta')"]),
        ("edits_sequences", ["net.head[1] = nn.Linear(2, 2)"]),
        ("edits_sequences", ["net.head[-1] = head"]),
        ("freezes", ["p.requires_grad = wanted"]),
        ("freezes", ["p.requires_grad_(False)"]),
    ],
)
def test_shown(trait, texts):
    assert trait in find_traits(load_native_table("paddle"), texts)


@pytest.mark.parametrize(
    "text",
    [
        f"class Trainer:\n{TRAINS}",
        f"class Base(ABC): pass\nclass Trainer(Base):\n{TRAINS}",
        "class Step(Optimizer):\n    def __setstate__(self, state): pass",
        "class Options(dict):\n    __getattr__ = dict.get",
        "class Buffer:\n    def __init__(self):\n        self.buffers = []\n        self.full = False",
        "# net.to_empty()\n'''Calls net.share_memory().'''\ndef f():  # old\n    '''See DataParallel.'''",
        "@pytest.mark.parametrize('x', [1])\ndef test(x): pass",
        "fx, weight_norm, frames = camera.fx.unsqueeze(0), 2, LazyFrames()",
        "def block(act: Type[nn.Module] = nn.ReLU): pass",
        "for dir in dirs: log(vars(args), opt.__dict__, re.compile(dir), batch['meta'], {'meta': meta})",
        "shape[-1] = width\ncounts[-1] = 0",
        "p.requires_grad = True\nx.requires_grad_()\nassert x.requires_grad == y.requires_grad",
    ],
)
def test_not_shown(text):
    assert find_traits(load_native_table("paddle"), [text]) == ()
