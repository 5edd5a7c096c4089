"""Let PyTorch on the CPU say where it would keep each tensor on a machine with GPUs.

A tensor is on the device that it was made on or moved to, and a result is where its inputs are. The device
of a tensor that came from elsewhere, such as a file or a hook, is unknown. This file needs PyTorch 2.1.
"""

from __future__ import annotations

import sys
import types
from typing import Any, Callable

import torch
from torch.overrides import TorchFunctionMode

CPU = torch.device("cpu")
# They take tensors from the CPU beside those on a GPU, and the first decides.
_MIXING = """
    __getitem__ __setitem__ __set__ copy_ index_put index_put_ to type_as view_as expand_as reshape_as
    is_same_size _has_compatible_shallow_copy_type _pack_padded_sequence _pad_packed_sequence tensor_split
""".split()
# Tensors among their arguments are only numbers.
_CREATING = (
    "zeros ones empty full arange linspace logspace eye rand randn randint randperm _shape_as_tensor".split()
)
_WITH_LENGTHS_ON_CPU = ("_pack_padded_sequence", "_pad_packed_sequence")
_ACCELERATORS = ("cuda", "xpu", "npu")


def _tensors(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def _memory(tensor: Any) -> Any:
    """What a tensor has in common with its views."""
    with torch._C.DisableTorchFunction():
        while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _caller(frame: Any) -> str:
    while frame.f_code.co_name == "__torch_function__":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def _is_pytorch(frame: Any) -> bool:
    """PyTorch's own code is told the truth, or it would look for CUDA's kernels."""
    return _caller(frame).partition(".")[0] == "torch"


def _as_move(tensor: Any, kind: Any) -> tuple[Any, ...]:
    """The arguments of `to` for those of `type`, which takes a tensor class or its name."""
    if isinstance(kind, str):
        return tensor, "cuda" if ".cuda." in kind else "cpu", getattr(torch, kind.rpartition(".")[2]).dtype
    kind = torch.FloatTensor if kind is torch.Tensor else kind
    return tensor, "cuda" if kind.is_cuda else "cpu", kind.dtype


class PretendCuda(TorchFunctionMode):
    """`mixed` says whether an operator got tensors from two devices, which the real one would refuse."""

    def __init__(self, default: str = "cpu") -> None:
        super().__init__()
        self.current, self.mixed = 0, False
        self.default = self._named(default)

    @staticmethod
    def device_of(tensor: Any) -> torch.device | None:
        return getattr(_memory(tensor), "pretended_device", None)

    def _named(self, value: Any) -> torch.device | None:
        kind, _, index = str(value).partition(":") if isinstance(value, (str, torch.device)) else ("", "", "")
        if kind in _ACCELERATORS:
            return torch.device("cuda", int(index or self.current))
        return CPU if kind == "cpu" else None

    def _answer(self, question: str, tensor: Any) -> Any:
        device = self.device_of(tensor) or CPU
        answers = {"device": device, "is_cuda": device != CPU, "is_cpu": device == CPU}
        return answers.get(question, -1 if device == CPU else device.index)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        member = getattr(function.__self__, "__name__", "") if name == "__get__" else name
        asks = member in ("device", "is_cuda", "is_cpu", "get_device") and _tensors(args[:1])
        if asks and not _is_pytorch(sys._getframe(1)) and self.device_of(args[0]):
            return self._answer(member, args[0])
        if name == "type" and len(args) == 1 and not kwargs and self._answer("is_cuda", args[0]):
            return function(*args).replace("torch.", "torch.cuda.")
        if member in ("device", "_parse_to", "shape", "dtype", "dim", "size", "requires_grad"):
            return function(*args, **kwargs)
        if name in ("cpu", "cuda"):
            where = next((each for each in (*args[1:2], kwargs.get("device")) if each is not None), name)
            name, function, args, kwargs = "to", torch.Tensor.to, (args[0], where), {}
        if name == "type" and args[1:] and not isinstance(args[1], torch.dtype):
            name, function, args, kwargs = "to", torch.Tensor.to, _as_move(*args[:2]), {}
            if args[1] == "cuda" and self._answer("is_cuda", args[0]):  # a class names no index
                args = (args[0], args[2])
        if name == "to" and type(args[1:] and args[1]) is int:
            args = (args[0], f"cuda:{args[1]}", *args[2:])
        if type(kwargs.get("device")) is int:
            kwargs["device"] = f"cuda:{kwargs['device']}"
        named = self._named(kwargs.get("device"))
        if named:
            kwargs["device"] = CPU
        elif name in ("to", "type_as") and args[1:]:
            named = self.device_of(args[1]) if _tensors(args[1]) else self._named(args[1])
            args = (args[0], CPU, *args[2:]) if self._named(args[1]) else args
        frame = sys._getframe(1)
        if named == CPU and _is_pytorch(frame) and _caller(frame) != "torch.nn.modules.module":
            return self._run_beside_another(function, args, kwargs)
        return self._run(name, function, args, kwargs, named)

    def _run_beside_another(self, function: Any, args: Any, kwargs: Any) -> Any:
        """PyTorch's own code names the CPU where it means the device of some tensor."""
        result = function(*args, **kwargs)
        for tensor in _tensors(result):
            if self.device_of(tensor) == CPU:
                _memory(tensor).pretended_device = None
        return result

    def _run(self, name: str, function: Any, args: Any, kwargs: Any, named: torch.device | None) -> Any:
        inputs = _tensors([*args, *kwargs.values()])
        found = [self.device_of(tensor) for tensor in inputs]
        spread = {device or CPU for device, tensor in zip(found, inputs) if tensor.ndim or device != CPU}
        self.mixed |= len(spread) > 1 and name not in _MIXING
        held = [_memory(tensor) for tensor in inputs]
        result = function(*args, **kwargs)
        if named and isinstance(result, torch.Tensor) and any(_memory(result) is each for each in held):
            if (self.device_of(result) or CPU) != named:
                with torch._C.DisableTorchFunction():  # a lazy parameter refuses to be copied
                    result = result.clone()
            _memory(result).pretended_device = named
            return result
        device = named or self._inherited(name, args, found)
        for tensor in _tensors(result[0] if name in _WITH_LENGTHS_ON_CPU else result):
            if not any(_memory(tensor) is each for each in held):
                _memory(tensor).pretended_device = device
        return result

    def _inherited(self, name: str, args: Any, found: list[torch.device | None]) -> torch.device | None:
        if not found or name in _CREATING or (name == "tensor" and not isinstance(args[0], torch.Tensor)):
            return self.default
        if name in _MIXING:
            return found[0]
        return next((each for each in found if each and each != CPU), None if None in found else CPU)


def pretend_cuda(count: int) -> None:
    """From now on, all code but PyTorch's own sees `count` GPUs."""
    machine = PretendCuda().__enter__()
    gpu = types.SimpleNamespace(name="GPU", major=8, minor=0, total_memory=2**34, multi_processor_count=1)

    def set_device(device: Any) -> None:
        machine.current = device if isinstance(device, int) else torch.device(device).index or 0

    answers: dict[str, Callable[..., Any]] = {
        "is_available": lambda: True,
        "device_count": lambda: count,
        "current_device": lambda: machine.current,
        "set_device": set_device,
        "get_device_name": lambda device=None: gpu.name,
        "get_device_properties": lambda device=None: gpu,
        "get_device_capability": lambda device=None: (gpu.major, gpu.minor),
        "is_bf16_supported": lambda including_emulation=True: True,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        **dict.fromkeys(
            ("synchronize", "set_rng_state", "reset_peak_memory_stats"), lambda *args, **kwargs: None
        ),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _outside_pytorch(answer, getattr(torch.cuda, name)))
    for kind in ("Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool"):
        setattr(torch.cuda, kind + "Tensor", _cuda_class(getattr(torch, kind + "Tensor")))
    torch.Tensor.pin_memory = lambda self, device=None: self.clone()
    torch.set_default_device = lambda device: setattr(machine, "default", machine._named(device or "cpu"))
    load = torch.load
    torch.load = lambda file, map_location=None, *args, **kwargs: load(file, "cpu", *args, **kwargs)


def _cuda_class(on_cpu: Any) -> type:
    members = {"__new__": lambda cls, *args: on_cpu(*args).cuda(), "dtype": on_cpu.dtype, "is_cuda": True}
    return type(on_cpu.__name__, (), members)


def _outside_pytorch(answer: Callable[..., Any], real: Callable[..., Any]) -> Callable[..., Any]:
    def ask(*args: Any, **kwargs: Any) -> Any:
        return (real if _is_pytorch(sys._getframe(1)) else answer)(*args, **kwargs)

    return ask
