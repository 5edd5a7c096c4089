"""Paddle's own layers, read under PyTorch's names and in its layouts."""

from __future__ import annotations

from typing import Any, Iterator

from .entry import Entry, Rearranged
from .frameworks import Framework

_PROJECTIONS = ("q_proj", "k_proj", "v_proj")
_STATISTICS = {"_mean": "running_mean", "_variance": "running_var"}
_LINEAR_WEIGHTS = ("weight", "weight_v", "weight_orig")  # the last two under weight or spectral norm


def kinds(module: Any) -> set[str]:
    """The names of Paddle's own classes that a module is an instance of."""
    return {cls.__name__ for cls in type(module).__mro__ if cls.__module__.startswith("paddle.nn")}


def is_batch_norm(module: Any) -> bool:
    return not kinds(module).isdisjoint(("_BatchNormBase", "BatchNorm"))


def children(module: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """Leave out the sublayers whose weights PyTorch keeps in their parent."""
    own = kinds(module)
    if "RNNBase" in own:
        return {}
    if "MultiHeadAttention" in own:
        return {name: child for name, child in stored.items() if name not in _PROJECTIONS}
    if "TransformerDecoderLayer" in own:
        return {"multihead_attn" if name == "cross_attn" else name: child for name, child in stored.items()}
    return stored


def entries(framework: Framework, module: Any, stored: dict[str, Entry]) -> Iterator[tuple[str, Entry]]:
    own = kinds(module)
    if "RNNBase" in own and module._sub_layers:
        yield from _recurrent(framework, module)
        return
    if "MultiHeadAttention" in own:
        yield from _attention(framework, module)
    biases = [name + "_bias" for name in _PROJECTIONS]
    if type(module).__module__.startswith("paddle.compat") and biases[0] in stored:
        yield "in_proj_bias", Rearranged([stored.pop(name) for name in biases])
    is_transposed = "Linear" in own and not framework.is_from_support(module)
    for name, entry in stored.items():
        if is_transposed and name in _LINEAR_WEIGHTS:
            yield name, Rearranged([entry], transposed=True)
        elif name in _STATISTICS and is_batch_norm(module):
            yield _STATISTICS[name], Entry(framework, "buffer", entry.tensor)
        elif (name == "scale" and "_InstanceNormBase" in own) or (name == "_weight" and "PReLU" in own):
            yield "weight", entry
        else:
            yield name, entry


def _attention(framework: Framework, module: Any) -> Iterator[tuple[str, Entry]]:
    layers = [getattr(module, name) for name in _PROJECTIONS]
    weights: list[Entry] = [
        Rearranged([Entry(framework, "parameter", layer.weight)], transposed=True) for layer in layers
    ]
    if len({weight.shape for weight in weights}) == 1:
        yield "in_proj_weight", Rearranged(weights)
    else:
        yield from zip((name + "_weight" for name in _PROJECTIONS), weights)
    if all(layer.bias is not None for layer in layers):
        yield "in_proj_bias", Rearranged([Entry(framework, "parameter", layer.bias) for layer in layers])


def _recurrent(framework: Framework, module: Any) -> Iterator[tuple[str, Entry]]:
    """Read the cells: without biases, Paddle's flat names are on the wrong tensors."""
    for depth, layer in enumerate(module._sub_layers.values()):
        for suffix, cell in zip((f"_l{depth}", f"_l{depth}_reverse"), layer._sub_layers.values()):
            for name, tensor in cell._parameters.items():
                entry = Entry(framework, "parameter", tensor)
                if name == "weight_ho":
                    yield "weight_hr" + suffix, Rearranged([entry], transposed=True)
                elif name + suffix in module._parameters:
                    yield name + suffix, entry


def settings(module: Any) -> dict[str, Any]:
    found = {"eps": vars(module).get("_epsilon"), "negative_slope": vars(module).get("_negative_slope")}
    if is_batch_norm(module) and isinstance(vars(module).get("_momentum"), float):
        found["momentum"] = 1 - module._momentum  # Paddle's is the weight of the old value
    return {name: value for name, value in found.items() if value is not None}
