"""What a port needs that was written directly in the target's API, and follows the original more loosely."""

from __future__ import annotations

import inspect
import os
import re
from typing import Any, Callable

import numpy as np

from .frameworks import Framework
from .paddle_layers import is_batch_norm
from .tree import Tree
from .values import Ref

_PADDLE_CLASSES = {"ModuleList": "LayerList", "Module": "Layer", "RNN": "SimpleRNN"}
_PADDLE_KEYWORDS = {"eps": "epsilon", "dim": "axis"}
# Layers whose leading arguments mean the same in Paddle, and how many those are.
_PADDLE_POSITIONS = {"Linear": 2, "Conv1d": 7, "Conv2d": 7, "Conv3d": 7, "LayerNorm": 2, "GroupNorm": 3}
_VARIANCE = (
    "Paddle's BatchNorm keeps the biased running variance, where PyTorch keeps the unbiased one: (n - 1) / n "
    "of it, for n values of a channel in a batch. That was allowed for."
)


class NoCounterpart(Exception):
    """The port has nothing that could be called as the original was."""


def find(tree: Tree, ref: Ref) -> Any:
    """A class or function of the port, also if it has moved to another file."""
    definition = re.compile(rf"(?m)^\s*(?:class|def) {re.escape(ref.name.partition('.')[0])}\b".encode())
    if os.path.exists(os.path.join(tree.root, ref.path)) and hasattr(
        tree.load(ref.path), ref.name.partition(".")[0]
    ):
        return tree.resolve(ref)
    homes = []
    for folder, _, names in os.walk(tree.root):
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            with open(path, "rb") as file:
                homes += [tree.path(path)] * bool(definition.search(file.read()))
    if len(homes) != 1:
        raise NoCounterpart(f"the port has no {ref.name} in {ref.path}")
    return tree.resolve(Ref("", ref.name, homes[0]))


def targets_own(framework: Framework, ref: Ref) -> Any:
    """What such a port's callers would pass for one of PyTorch's classes, functions or dtypes."""
    found = framework.native
    for part in [*ref.module.split(".")[1:], *ref.name.split(".")]:
        part = _PADDLE_CLASSES.get(part, part) if framework.name == "paddle" else part
        spellings = [part, *(name for name in dir(found) if name.lower() == part.lower())]
        found = next((getattr(found, name) for name in spellings if hasattr(found, name)), None)
        if found is None or not ref.module.startswith("torch.") and ref.module != "torch":
            raise NoCounterpart(f"the target has no {ref.module}.{ref.name} to pass as an argument")
    return found


def build_layer(framework: Framework, ref: Ref, args: Any, kwargs: dict[str, Any]) -> Any:
    """One of the target's layers, from the arguments of PyTorch's."""
    maker = targets_own(framework, ref)
    if framework.name == "paddle" and ref.name not in ("Sequential", "ModuleList"):
        kwargs = {_PADDLE_KEYWORDS.get(key, key): value for key, value in kwargs.items() if key != "inplace"}
        if "bias" in kwargs:
            kwargs["bias_attr"] = None if kwargs.pop("bias") else False
        is_other = "momentum" in kwargs or ref.name.startswith(
            ("LSTM", "GRU", "RNN", "Multi", "Trans", "Inst")
        )
        if is_other or len(args) > _PADDLE_POSITIONS.get(ref.name, 1 + (ref.name == "Embedding")):
            raise NoCounterpart(f"Paddle's {ref.name} is not built or called as PyTorch's is")
    return adapted(maker, maker)(*args, **kwargs)


def adapted(function: Any, declared: Any) -> Callable[..., Any]:
    """Call `function` by the signature of `declared`, which has often lost its `device`."""

    def is_device(value: Any) -> bool:
        if isinstance(value, str):
            return bool(re.fullmatch(r"(cpu|cuda)(:\d+)?", value))
        return type(value).__name__.lower() in ("device", "place")

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            signature = inspect.signature(declared)
        except ValueError:  # it is written in C++
            return function(*args, **kwargs)
        fewer = (
            [arg for arg in args if not is_device(arg)],
            {k: v for k, v in kwargs.items() if k != "device"},
        )
        takes_device = any(re.search("device|place", name) for name in signature.parameters)
        for positional, named in [(list(args), kwargs), fewer][:: 1 if takes_device else -1]:
            try:
                signature.bind(*positional, **named)
            except TypeError:
                continue
            return function(*positional, **named)
        raise NoCounterpart(f"the port's {getattr(declared, '__qualname__', 'code')} takes other arguments")

    return call


def unbiased_variance(framework: Framework, remarks: list[str]) -> Callable[..., Any]:
    """A call hook. No option gives Paddle's BatchNorm PyTorch's running variance, so add what it lacks."""

    def hook(work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        if not (args and module.training and is_batch_norm(module) and isinstance(args[0], framework.Tensor)):
            return work()
        old, given = framework.array(module._variance), framework.array(args[0])
        result = work()
        new, share = framework.array(module._variance), 1 - module._momentum
        layout = getattr(module, "_data_format", None) or getattr(module, "_data_layout", "NC")
        channels = np.moveaxis(given, -1 if layout.endswith("C") else 1, 0).reshape(old.size, -1)
        added = share * channels.var(1, dtype=float)
        lacking = added / max(channels.shape[1] - 1, 1)
        # The GPU's kernel, or the port itself, may have made the correction.
        error = new - ((1 - share) * old + added)
        if np.abs(error).sum() < np.abs(error - lacking).sum() and not np.array_equal(new, old):
            # Any other write would stop the backward pass that holds this variance.
            module._variance.set_value((new + lacking).astype(new.dtype))
            remarks.append(_VARIANCE)
        return result

    return hook
