"""Tensors and modules that have shapes and no values."""

import copy

import torch
from prelude import filled, raises, sample
from torch import nn


def facts(tensor):
    return str(tensor.device), tensor.is_meta, list(tensor.shape), tensor.dtype, tensor.requires_grad


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(5, 4, padding_idx=0)
        self.layers = nn.Sequential(nn.Linear(4, 3), nn.LayerNorm(3), nn.ReLU())
        self.scale = nn.Parameter(torch.ones(3) * 0.5)
        self.register_buffer("steps", 1.0 / 10 ** (torch.arange(0, 6, 2).float() / 6))
        self.rates = [rate.item() for rate in torch.linspace(0, 1, 3, device="cpu")]
        nn.init.trunc_normal_(self.embed.weight, std=0.02)
        self.scale.data.normal_()

    def forward(self, tokens):
        return self.layers(self.embed(tokens)) * self.scale + self.steps


def case_comparing():
    meta, x = torch.device("meta"), sample(2)
    return str(meta), meta.type, meta.index, x.device == meta, x.device != meta, meta == torch.device("meta")


def case_creation():
    huge = torch.empty(10**6, 10**5, device="meta")
    made = [
        huge,
        huge.half(),
        torch.zeros(2, 3, device=huge.device, dtype=torch.int64),
        torch.randn(2, device="meta", requires_grad=True),
        torch.tensor([1, 2], device="meta"),
        torch.arange(5, device="meta"),
        torch.empty_like(huge),
        torch.zeros_like(sample(2), device="meta"),
        huge.new_ones(()),
        sample(2, 0).to("meta"),
    ]
    return [facts(each) for each in made], huge.numel(), huge.element_size()


def case_operators_keep_to_it():
    x = sample(2, 3).to("meta")
    results = [x + 1, 2 * x, x @ x.T, x[0], x.view(-1), x.sum(1), x.argmax(), x > 0, torch.cat([x, x])]
    return [facts(each) for each in (*results, torch.matmul(x, x.t()), x.max(1).values, x.clone().zero_())]


def case_there_are_no_values():
    x = torch.ones(1, device="meta")
    readers = x.item, x.tolist, lambda: x.cpu(), lambda: x.to("cpu"), lambda: sample(1).copy_(x)
    return [raises(read) != "nothing" for read in readers]


def case_as_the_default():
    with torch.device("meta"):
        model, inside = Network(), torch.get_default_device().type
        with torch.device("cpu"):
            real = torch.ones(2)
    torch.set_default_device("meta")
    later = torch.ones(2)
    torch.set_default_device(None)
    held = {name: facts(each) for name, each in copy.deepcopy(model).state_dict(keep_vars=True).items()}
    output = model(torch.zeros(2, dtype=torch.long, device="meta"))
    return held, model.rates, inside, real, facts(later), torch.ones(2), facts(output)


def case_filled_later():
    state, tokens = filled(Network()).state_dict(), torch.tensor([1, 3])
    with torch.device("meta"):
        assigned, emptied = Network(), Network().double().float()
    assigned.load_state_dict(state, assign=True)
    emptied.to_empty(device="cpu").load_state_dict(state)
    assigned(tokens).sum().backward()
    kinds = [type(model.scale) is nn.Parameter for model in (assigned, emptied)]
    return assigned.scale.grad, emptied(tokens), kinds, facts(emptied.to("meta").scale)


def case_parameter_of_the_same_class():
    layer = nn.Linear(10**5, 10**5, device="meta")
    real = type(layer.weight)(sample(2), requires_grad=False)
    return isinstance(layer.weight, nn.Parameter), facts(layer.bias), facts(real), real


def case_limits_of_dtypes_that_are_only_named():
    floats = (
        torch.finfo(torch.float8_e4m3fn),
        torch.finfo(torch.float8_e5m2),
        torch.finfo(torch.float8_e5m2fnuz),
    )
    return [(each.min, each.max, each.eps, each.tiny, each.bits) for each in floats], torch.iinfo(
        torch.uint32
    ).max


def case_a_device_that_is_only_named():
    other = torch.device("mps")
    return str(other), other.type, sample(1).device == other, other == torch.device("mps")
