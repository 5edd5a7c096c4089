"""The Module API, parameters and containers."""

import abc
import copy
import dataclasses
import pickle
from collections import OrderedDict

import torch
from prelude import filled, raises, sample
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 3)
        self.norm = nn.BatchNorm1d(3)
        self.again = self.first
        self.scale = nn.Parameter(torch.ones(3))
        self.register_buffer("steps", torch.zeros((), dtype=torch.int64))
        self.register_buffer("scratch", torch.ones(2), persistent=False)
        self.register_buffer("nothing", None)
        self.register_parameter("absent", None)
        self.add_module("off", None)
        self.plain = torch.ones(1)

    def forward(self, x):
        return self.norm(self.first(x)) * self.scale


class Tagged(nn.Parameter):
    def __new__(cls, data=None, requires_grad=True, tag="none"):
        parameter = super().__new__(cls, data, requires_grad)
        parameter.tag = tag
        return parameter


def names(pairs):
    return [name for name, _ in pairs]


def case_iterators():
    block = Block()
    return [
        names(block.named_parameters()),
        names(block.named_parameters("net", False)),
        names(block.named_parameters(remove_duplicate=False)),
        names(block.named_buffers()),
        names(block.named_children()),
        names(block.named_modules(prefix="net", remove_duplicate=False)),
        len(list(block.modules())),
        next(block.parameters()).shape,
        next(block.buffers(recurse=False)),
        list(block._modules) + list(block._parameters) + list(block._buffers),
        list(block.state_dict(prefix="net.")),
    ]


def case_assignment_moves_a_name_between_registries():
    block = Block()
    block.plain = nn.Parameter(block.plain)
    block.scratch = torch.zeros(5)
    block.steps += 2
    block.scale = None
    block.norm = nn.Identity()
    block.again = nn.Parameter(torch.ones(1))
    del block.first
    return dict(block.state_dict()), block.scratch, hasattr(block, "first"), "plain" in dir(block)


def case_bad_members_are_refused():
    block = Block()

    class Early(nn.Module):
        def __init__(self):
            self.child = nn.Identity()

    return [
        raises(lambda: setattr(block, "scale", torch.ones(3))),
        raises(lambda: setattr(block, "first", 3)),
        raises(lambda: setattr(block, "steps", 3)),
        raises(lambda: block.register_buffer("a.b", None)),
        raises(lambda: block.register_buffer("first", None)),
        raises(lambda: block.add_module("", None)),
        raises(lambda: block.missing),
        raises(lambda: block.get_submodule("first.weight")),
        raises(lambda: block.train("yes")),
        raises(lambda: block.to(torch.int64)),
        raises(lambda: nn.Module()(1)),
        raises(Early),
    ]


def case_members_by_path():
    net = nn.Sequential(Block())
    net.set_submodule("0.norm", nn.Identity())
    return net.get_parameter("0.scale"), net.get_buffer("0.steps"), type(net.get_submodule("0.norm")).__name__


def case_names_of_the_targets_are_free():
    class Mixin:
        def _transform(self, x):
            return x + 1

    class Net(nn.Module, Mixin):
        def __init__(self):
            super().__init__()
            self.sublayers = nn.ModuleList([nn.Linear(2, 2)])
            self.backward = nn.Linear(2, 2)
            self.to_global = nn.Identity()
            self.full_name = "net"
            self.full = nn.Parameter(torch.ones(2))
            self.register_buffer("astype", torch.ones(2))
            self.register_buffer("_dtype", torch.ones(2))

        def _helper(self, x):
            return self.to_global(self._transform(x))

        def forward(self, x):
            return self._helper(self.backward(self.sublayers[0](x))) * self.full + self.astype + self._dtype

    net = copy.deepcopy(filled(Net()).eval())
    return net(sample(3, 2)), net.full_name, list(net.state_dict())


def case_overrides_are_honoured():
    log = []

    class Frozen(nn.BatchNorm1d):
        def train(self, mode=True):
            return super().train(False)

        def _apply(self, fn):
            log.append("apply")
            self.extra = fn(torch.ones(1))
            return super()._apply(fn)

    class Wrapper(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def __getattr__(self, name):
            try:
                return super().__getattr__(name)
            except AttributeError:
                return getattr(self.__dict__["_modules"]["inner"], name)

        def __setattr__(self, name, value):
            log.append(name)
            super().__setattr__(name, value)

    wrapper = Wrapper(Frozen(2)).train().double()
    return wrapper.training, wrapper.inner.training, wrapper.num_features, wrapper.extra, log


def case_abstract_and_dataclass_modules():
    class Base(nn.Module, abc.ABC):
        @abc.abstractmethod
        def forward(self, x): ...

    @dataclasses.dataclass(eq=False)
    class Scaled(Base):
        factor: float

        def __post_init__(self):
            nn.Module.__init__(self)

        def forward(self, x):
            return x * self.factor

    return raises(Base), nn.Sequential(Scaled(2.0))(sample(2))


def case_conversion_keeps_parameters_and_gradients():
    block = filled(Block())
    weight = block.first.weight
    block(sample(4, 2)).pow(2).sum().backward()
    block.to("cpu", torch.float64)
    before = weight.grad.dtype
    block(sample(4, 2, seed=1).double()).pow(3).sum().backward()
    converted = weight is block.first.weight, before == torch.float64, weight.grad.float(), block.steps
    return converted, block.plain, block.to(sample(1)).scale, block.half().scale, block.cpu().float().scratch


def case_type_and_to_empty():
    block = Block()
    typed = block.type(torch.DoubleTensor).steps, block.type(torch.float32).scale.detach().clone()
    return typed, block.to_empty(device="cpu").scale.shape, block.to(torch.device("cpu")) is block


def case_zero_grad_and_freezing():
    layer = filled(nn.Linear(2, 1))
    layer(sample(3, 2)).sum().backward()
    layer.zero_grad(set_to_none=False)
    zeroed = layer.weight.grad.clone()
    layer.zero_grad()
    return zeroed, layer.weight.grad, [p.requires_grad for p in layer.requires_grad_(False).parameters()]


def case_copies_are_independent_and_keep_ties():
    block = filled(Block())
    block.tied = block.first.weight
    block.scale.requires_grad = False
    block.marked = Tagged(torch.ones(2), tag="a")
    results = []
    for twin in (copy.deepcopy(block), pickle.loads(pickle.dumps(block))):
        with torch.no_grad():
            twin.first.weight.add_(1)
        twin.register_forward_hook(lambda module, args, output: output + 1)
        results += [twin(sample(4, 2)), twin.tied is twin.first.weight, twin.again is twin.first]
        results += [[(name, p.requires_grad) for name, p in twin.named_parameters()], list(twin.state_dict())]
    return results, block(sample(4, 2)), pickle.loads(pickle.dumps(block.marked)).tag


def case_parameters_share_memory_and_take_attributes():
    data = sample(2, 2)
    parameter = Tagged(data, tag="gain")
    parameter.no_decay = True
    data.mul_(2)
    derived = nn.Parameter(parameter * 2)
    derived.sum().backward()
    facts = isinstance(parameter, Tagged), isinstance(parameter * 1, nn.Parameter), derived.is_leaf
    return parameter, parameter.tag, parameter.no_decay, facts, parameter.grad, type(derived).__name__


def case_tied_weights_get_both_gradients():
    table, head = nn.Embedding(3, 2), nn.Linear(2, 3, bias=False)
    head.weight = table.weight
    net = filled(nn.Sequential(table, head))
    net(torch.tensor([0, 2])).pow(2).sum().backward()
    return table.weight.grad, names(net.named_parameters()), list(net.state_dict())


def case_state_dict_is_detached_and_shares_memory():
    block = Block()
    state = block.state_dict()
    state["scale"].mul_(3)
    return block.scale, state["scale"].requires_grad, block.state_dict(keep_vars=True)["scale"] is block.scale


def case_loading_reports_and_refuses():
    block = filled(Block())
    state = {key: value + 1 for key, value in block.state_dict().items() if "num_batches" not in key}
    complete = repr(block.load_state_dict(state))
    state.update({"first.other": sample(1), "stray.weight": sample(1), "scratch": sample(2)})
    del state["scale"]
    errors = [raises(lambda: block.load_state_dict(state)), raises(lambda: block.load_state_dict([]))]
    errors.append(raises(lambda: block.load_state_dict({"scale": sample(1)}, strict=False)))
    result = block.load_state_dict(state, strict=False)
    return complete, errors, result.missing_keys, sorted(result.unexpected_keys), dict(block.state_dict())


def case_loading_by_assignment():
    layer, weight = nn.Linear(2, 1, bias=False), sample(1, 2).double()
    layer.load_state_dict({"weight": weight}, assign=True)
    return layer.weight, layer.weight.requires_grad, isinstance(layer.weight, nn.Parameter)


def case_state_dict_hooks_and_overrides():
    class Legacy(nn.Linear):
        _version = 3

        def get_extra_state(self):
            return {"calls": 2}

        def set_extra_state(self, state):
            log.append(state)

        def _load_from_state_dict(self, state_dict, prefix, local_metadata, *args):
            log.append(local_metadata["version"])
            state_dict[prefix + "weight"] = state_dict.pop(prefix + "kernel")
            super()._load_from_state_dict(state_dict, prefix, local_metadata, *args)

    def rename(module, state, prefix, metadata):
        state[prefix + "kernel"] = state.pop(prefix + "weight")

    log, net = [], nn.Sequential(Legacy(1, 1))
    net[0].register_state_dict_pre_hook(lambda module, prefix, keep_vars: log.append(prefix))
    net[0].register_state_dict_post_hook(rename)
    net.register_load_state_dict_pre_hook(lambda module, state, *rest: log.append(len(state)))
    net._register_load_state_dict_pre_hook(lambda state, prefix, *rest: log.append(prefix))
    net.register_load_state_dict_post_hook(lambda module, result: result.unexpected_keys.clear())
    state = net.state_dict()
    state["stray"] = sample(1)
    return list(net.load_state_dict(state)), list(state), log


def case_forward_hooks():
    class Shift(nn.Module):
        def forward(self, x, by=0):
            return x + by

    shift, log = Shift(), []
    shift.register_forward_pre_hook(lambda module, args: args[0] * 2)
    shift.register_forward_pre_hook(lambda m, args, kwargs: (args, {"by": 5}), with_kwargs=True, prepend=True)
    shift.register_forward_hook(lambda m, args, kwargs, out: out * kwargs["by"], with_kwargs=True)
    shift.register_forward_hook(lambda m, args, out: log.append(out is None), always_call=True)
    with shift.register_forward_hook(lambda module, args, out: -out, prepend=True):
        inside = shift(sample(2))
    return inside, shift(sample(2)), raises(lambda: shift("text")), log, len(shift._forward_hooks)


def case_full_backward_hooks_see_all_gradients():
    class Pair(nn.Module):
        def forward(self, a, factor, b):
            return a * b * factor, a + b, factor

    pair, log = Pair(), []
    pair.register_full_backward_pre_hook(lambda module, out: (out[0] * 2, out[1], None))
    pair.register_full_backward_hook(lambda module, ins, outs: log.append((ins, outs)))
    pair.register_full_backward_hook(lambda module, ins, outs: (ins[0] + 1, None, ins[2]))
    a, b = sample(2).requires_grad_(), sample(2, seed=1).requires_grad_()
    product, total, _ = pair(a, 3, b)
    (product * total).sum().backward()
    return log, a.grad, b.grad


def case_backward_hook_without_input_gradients():
    layer, log = filled(nn.Linear(2, 1)), []
    layer.register_full_backward_hook(lambda module, ins, outs: log.append((ins, outs)))
    layer(sample(3, 2)).pow(2).sum().backward()
    return log, layer.weight.grad


def case_guided_backpropagation_with_old_hooks():
    net, log = filled(nn.Sequential(nn.Conv1d(1, 2, 2), nn.ReLU(inplace=True), nn.Linear(3, 1))), []
    net[0].register_backward_hook(lambda module, ins, outs: log.append(ins[0]))
    net[1].register_backward_hook(lambda module, ins, outs: (ins[0].clamp(min=0),))
    net[2].register_backward_hook(lambda module, ins, outs: log.append(outs[0]))
    x = sample(2, 1, 4).requires_grad_()
    net(x).pow(2).sum().backward()
    return log, x.grad


def case_sequence_containers():
    net = nn.Sequential(OrderedDict(a=nn.Linear(1, 1), b=nn.Tanh(), c=nn.Linear(1, 2)))
    sliced = list(net[1:].state_dict())
    net[-2] = nn.Identity()
    del net[0]
    net.insert(0, nn.Tanh()).append(nn.Sigmoid())
    blocks = nn.ModuleList([*net, None])
    blocks += [nn.Identity()]
    blocks.insert(2, blocks.pop(0))
    kinds = [[type(module).__name__ for module in each] for each in (net + net, net * 2, blocks[::2], blocks)]
    return sliced, kinds, list(blocks.state_dict()), raises(lambda: net[4]), raises(lambda: blocks[-9])


def case_mapping_containers():
    heads = nn.ModuleDict([("b", nn.Linear(1, 1))])
    heads.update({"z": nn.Tanh(), "a": nn.Linear(1, 1)})
    heads.pop("z")
    gains = nn.ParameterDict({"b": sample(1), "a": sample(2)})
    gains["c"] = "note"
    gains |= nn.ParameterDict({"d": sample(3)})
    values = nn.ParameterList([sample(1)])
    values += [sample(2), None]
    values[0] = sample(4)
    return list(heads), "a" in heads, gains.popitem(), dict(gains.state_dict()), list(values[:2]), len(values)


def case_printed_form():
    layers = [nn.Conv2d(2, 4, 3, padding=1, groups=2, bias=False), nn.ConvTranspose1d(1, 1, 2, 2), Block()]
    layers += [nn.LSTM(2, 3, 2, batch_first=True), nn.GRUCell(1, 2), nn.Embedding(3, 2, 0), nn.LayerNorm(2)]
    layers += [nn.ModuleList([nn.Identity(), nn.Identity(), nn.GroupNorm(1, 2)]), nn.LazyLinear(2)]
    return repr(nn.Sequential(*layers))


def case_container_takes_a_tensor_of_one_element_as_its_index():
    layers, choice = [nn.ReLU(), nn.Tanh()], torch.tensor([1])
    return [type(kind(layers)[choice]).__name__ for kind in (nn.ModuleList, lambda all: nn.Sequential(*all))]
