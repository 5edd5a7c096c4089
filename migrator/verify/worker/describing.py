"""Describe the values of an instrumented original, for `migrate --native`.

A description names kinds, dtypes and ranks, and never a value. Each new one is written at once, as a
process may end without notice.
"""

from __future__ import annotations

import builtins
import os
import sys
import tempfile
import types
from collections import Counter
from typing import Any

from .identities import ByIdentity

SEE = "__migrate_see__"
FILE_PREFIX = "migrate-seen."
_ALWAYS_DESCRIBED = 200  # later values of one expression are sampled
_SAMPLED_ITEMS = 16
_LARGE = 2**21  # elements, from which the order of a float32 sum shows in its result
_PLAIN = {bool: "bool", int: "int", float: "float", str: "str", type(None): "none", slice: "slice"}
_CODE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_GROUP_KEYS = ("params", "lr", "weight_decay")
_OBJECTS = {
    "torch.nn.modules.module.Module": "module",
    "torch.optim.optimizer.Optimizer": "optimizer",
    "torch.optim.lr_scheduler.LRScheduler": "scheduler",
    "torch.optim.lr_scheduler._LRScheduler": "scheduler",
    "torch.optim.lr_scheduler.ReduceLROnPlateau": "scheduler",
    "torch.amp.grad_scaler.GradScaler": "scaler",
    "torch.cuda.amp.grad_scaler.GradScaler": "scaler",
    "torch.utils.data.dataloader.DataLoader": "loader",
    "torch.Size": "size",
    "torch.dtype": "dtype",
    "torch.device": "device",
    "numpy.ndarray": "array",
    "numpy.float64": "numpy float64",
    "numpy.floating": "numpy float",
    "numpy.generic": "numpy integer",
    "pathlib.PurePath": "path",
}


class Observer:
    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()
        self.written: set[tuple[int, str]] = set()
        self.by_class: dict[type, str] = {}
        self.births: ByIdentity[int] = ByIdentity()
        self.watches_layers = False
        self.unheld_references = 0

    def __call__(self, number: int, value: Any, is_call: bool = False) -> Any:
        self.counts[number] += 1
        if self.counts[number] <= _ALWAYS_DESCRIBED or not self.counts[number] % 101:
            tracer = sys.gettrace()
            sys.settrace(None)
            try:
                description = self.describe(value)
                if is_call and description.startswith("module"):
                    self.watch(value, number)
            except Exception:  # a lazy or half-built object must not stop the user's program
                description = "other"
            finally:
                sys.settrace(tracer)
            self.write(number, description)
        return value

    def write(self, number: int, description: str) -> None:
        if (number, description) not in self.written:
            self.written.add((number, description))
            with open(
                os.path.join(_FOLDER or tempfile.gettempdir(), f"{FILE_PREFIX}{os.getpid()}"), "a"
            ) as file:
                file.write(f"{number} {description}\n")

    def describe(self, value: Any) -> str:
        kind = self.kind(value)
        if kind == "tensor":
            return " ".join([kind, *self.tensor_traits(value)])
        if kind == "array":
            return f"array {value.dtype.name if value.dtype.kind in 'biuf' else 'object'} rank{value.ndim}"
        if kind in ("list", "tuple"):
            return " ".join([kind, *sorted(set().union(*map(self.item_traits, value[:_SAMPLED_ITEMS])))])
        if kind == "module Linear" and getattr(value, "in_features", 0) == getattr(value, "out_features", 0):
            return kind + " square"
        return kind

    def kind(self, value: Any) -> str:
        cls = type(value)
        if cls not in self.by_class:
            self.by_class[cls] = _PLAIN.get(cls) or _kind_of_class(cls)
        return self.by_class[cls]

    def item_traits(self, item: Any) -> set[str]:
        kind = self.kind(item)
        if kind == "tensor":
            return {kind, _dtype(item), f"rank{item.ndim}"} | ({"empty"} if 0 in item.shape else set())
        if kind == "dict" and "params" in item:
            return {kind, *(key if key in _GROUP_KEYS else "option" for key in item)}
        if kind in ("list", "tuple"):
            return {"nested"}.union(*map(self.item_traits, item[:1]))
        return {kind.partition(" ")[0]}

    def tensor_traits(self, tensor: Any) -> list[str]:
        torch = sys.modules["torch"]
        traits = [_dtype(tensor), f"rank{tensor.ndim}"]
        if tensor.layout != torch.strided:
            return [*traits, "sparse"]
        is_view = tensor._base is not None
        flags = {
            "grad": tensor.requires_grad and torch.is_grad_enabled(),
            "parameter": isinstance(tensor, torch.nn.Parameter),
            "view": is_view,
            "aliased": is_view and _references_to_base(tensor) > self.references_of_no_alias(torch),
            "strided": not tensor.is_contiguous(),
            "empty": not tensor.numel(),
            "large": tensor.numel() >= _LARGE,
        }
        return traits + [name for name, holds in flags.items() if holds]

    def references_of_no_alias(self, torch: Any) -> int:
        if not self.unheld_references:
            with torch.inference_mode(False):
                self.unheld_references = _references_to_base(torch.zeros(1).view(1))
        return self.unheld_references

    def watch(self, layer: Any, number: int) -> None:
        """What a layer is later called with is evidence about the call that made it."""
        if self.births.get(layer) is None:
            self.births[layer] = number
        if not self.watches_layers:
            self.watches_layers = True
            sys.modules["torch"].nn.modules.module.register_module_forward_pre_hook(self.note_inputs)

    def note_inputs(self, layer: Any, inputs: tuple[Any, ...]) -> None:
        number = self.births.get(layer)
        for role, value in zip(("input", "second"), inputs if number is not None else ()):
            kind = self.kind(value)
            traits = self.tensor_traits(value) if kind == "tensor" else [kind.partition(" ")[0]]
            self.write(number or 0, " ".join([role, *traits]))


def _references_to_base(view: Any) -> int:
    return sys.getrefcount(view._base)


def _dtype(tensor: Any) -> str:
    return str(tensor.dtype).rpartition(".")[2]


def _kind_of_class(cls: type) -> str:
    """Only PyTorch's own class names are written, never the user's."""
    names = [f"{base.__module__}.{base.__name__}" for base in cls.__mro__]
    if "torch.Tensor" in names or "torch.tensor.Tensor" in names:
        return "tensor"
    kind = next((_OBJECTS[name] for name in names if name in _OBJECTS), None)
    if kind in ("module", "optimizer", "scheduler"):
        nearest = next(name for name in names if name.startswith("torch."))
        return f"{kind} {nearest.rpartition('.')[2]}"
    containers = (base.__name__ for base in (list, tuple, dict) if issubclass(cls, base))
    return kind or next(containers, "code" if issubclass(cls, _CODE) else "other")


_FOLDER = os.environ.get(
    "TMPDIR"
)  # below the run's scratch folder; read before the user's code can change it


def install() -> None:
    setattr(builtins, SEE, Observer())
