"""Write the samples of PyTorch's `module_db` as ordinary PyTorch source, which `migrate` then converts."""

from __future__ import annotations

import dataclasses
import json
import random
from typing import Any

DRIVER = '''\
import functools
import json
import pathlib

import numpy as np
import torch
from prelude import filled, sample
from torch import nn

PRECISION = torch.float32


@functools.lru_cache(None)
def _arrays(name):
    return json.loads(pathlib.Path(__file__).with_name(name + ".json").read_text())


def given(name, place):
    dtype, shape, values = _arrays(name)[place]
    tensor = torch.tensor(np.array(values, dtype).reshape(shape))
    return tensor.to(PRECISION) if is_float(tensor) else tensor


def tensors_in(value):
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def is_float(tensor):
    return tensor.dtype in (torch.float32, torch.float64)


def one_pass(module, make_inputs, differentiated):
    args, kwargs = make_inputs()
    leaves = [tensor.requires_grad_() for tensor in tensors_in(args[:differentiated]) if is_float(tensor)]
    module.zero_grad()
    output = module(*[arg * 1 if any(arg is leaf for leaf in leaves) else arg for arg in args], **kwargs)
    terms = [(part * sample(*part.shape, seed=7)).sum() for part in tensors_in(output) if part.requires_grad]
    if terms:
        total = sum(terms[1:], terms[0])
        if module.training:  # a kernel may overwrite what it saved
            total.backward(retain_graph=True)
        total.backward()
    parameters = dict(module.named_parameters())
    return {
        "output": output,
        "input gradients": [leaf.grad for leaf in leaves],
        "parameter gradients": {name: parameters[name].grad for name in parameters},
        "state": {key: tensor.clone() for key, tensor in module.state_dict().items()},
    }


def exercise(module, make_inputs, differentiated):
    """Passes in training, in evaluation and frozen. Dropout is off: the frameworks draw other numbers."""
    for layer in module.to(PRECISION).modules():
        if isinstance(layer, nn.Dropout):
            layer.p = 0.0
        if isinstance(layer, nn.MultiheadAttention):
            layer.dropout = 0.0
    if isinstance(module, nn.modules.lazy.LazyModuleMixin):
        module(*make_inputs()[0])
    filled(module)
    passes = [one_pass(module.train(training), make_inputs, differentiated) for training in (True, False)]
    return [*passes, one_pass(module.train().requires_grad_(False), make_inputs, differentiated)]
'''

_HEADER = "import torch\nfrom driver import exercise, given\nfrom torch import nn\n"


class _Writer:
    """Spells values as source. Tensors go into a list that is stored beside it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.arrays: list[Any] = []

    def spell(self, value: Any) -> str:
        import torch

        if isinstance(value, torch.Tensor):
            array = value.detach().numpy()
            self.arrays.append([str(array.dtype), array.shape, array.reshape(-1).tolist()])
            return f"given({self.name!r}, {len(self.arrays) - 1})"
        if isinstance(value, list | tuple):
            items = "".join(f"{self.spell(item)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {self.spell(item)}" for key, item in value.items()) + "}"
        if isinstance(value, torch.nn.TransformerEncoderLayer):
            return self.call("TransformerEncoderLayer", (), _encoder_layer_options(value))
        if dataclasses.is_dataclass(value):
            return self.call(type(value).__name__, (), dataclasses.asdict(value))
        if callable(value):
            return f"nn.functional.{value.__name__}"
        return f"float('{value}')" if repr(value) in ("inf", "-inf", "nan") else repr(value)

    def call(self, layer: str, args: Any, kwargs: dict[str, Any]) -> str:
        arguments = [*map(self.spell, args), *(f"{key}={self.spell(item)}" for key, item in kwargs.items())]
        return f"nn.{layer}({', '.join(arguments)})"

    def case(self, number: int, sample: Any) -> str:
        made, called = sample.constructor_input, sample.forward_input
        inputs = self.spell((called.args, called.kwargs))
        # Most losses have no gradient for their target.
        differentiated = 1 if self.name.endswith("Loss") else None
        return (
            f"\n\ndef case_{number}():\n"
            f"    module = {self.call(self.name, made.args, made.kwargs)}\n"
            f"    return exercise(module, lambda: {inputs}, {differentiated})\n"
        )


def _encoder_layer_options(layer: Any) -> dict[str, Any]:
    return {
        "d_model": layer.linear1.in_features,
        "nhead": layer.self_attn.num_heads,
        "dim_feedforward": layer.linear1.out_features,
        "activation": layer.activation,
        "layer_norm_eps": layer.norm1.eps,
        "batch_first": layer.self_attn.batch_first,
        "norm_first": layer.norm_first,
        "bias": layer.linear1.bias is not None,
    }


def sources(limit: int | None) -> dict[str, dict[str, str]]:
    """For each module, a file of cases and a file of their tensors. `limit` takes a seeded choice."""
    import torch
    from torch.testing._internal.common_modules import module_db

    found = {}
    for info in module_db:
        name = info.name.removeprefix("nn.")
        torch.manual_seed(0)
        samples = [
            sample
            for training in ((True, False) if info.train_and_eval_differ else (True,))
            for sample in info.module_inputs_func(
                info, device="cpu", dtype=torch.float32, requires_grad=False, training=training
            )
            if sample.forward_input is not None
        ]
        if limit is not None and limit < len(samples):
            samples = random.Random(name).sample(samples, limit)
        writer = _Writer(name)
        text = _HEADER + "".join(writer.case(number, sample) for number, sample in enumerate(samples))
        found[name] = {f"{name}.py": text, f"{name}.json": json.dumps(writer.arrays)}
    return found
