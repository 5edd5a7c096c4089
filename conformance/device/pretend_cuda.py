"""Let PyTorch on the CPU say where it would keep each tensor on a machine with two GPUs.

A tensor is on the GPU that it was made on or moved to, and a result is where its inputs are.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CPU = torch.device("cpu")
# They take tensors from the CPU beside those on a GPU.
_MIXING = frozenset(
    """__getitem__ __setitem__ __set__ copy_ index_put index_put_ to type_as view_as expand_as reshape_as
    is_same_size _has_compatible_shallow_copy_type _pack_padded_sequence _pad_packed_sequence
    """.split()
)
_WITH_LENGTHS_ON_CPU = ("_pack_padded_sequence", "_pad_packed_sequence")


def _tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _memory(tensor):
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def _named_device(value):
    if isinstance(value, torch.device) or isinstance(value, str) and value.startswith(("cuda", "cpu")):
        device = torch.device(value)
        return device if device.type != "cuda" else torch.device("cuda", device.index or 0)
    return None


class PretendCuda(TorchFunctionMode):
    """`mixed` says whether an operator got tensors from two devices, which the real one would refuse."""

    def __init__(self, default="cpu"):
        super().__init__()
        self.default, self.mixed = _named_device(default), False
        self.devices = {}  # by the identity of the memory, which the entry keeps alive

    def device_of(self, tensor):
        return self.devices.get(_memory(tensor)._cdata, (CPU,))[0]

    def place(self, value, device):
        for tensor in _tensors(value):
            self.devices[_memory(tensor)._cdata] = device, _memory(tensor)
        return value

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        member = function.__self__.__name__ if name == "__get__" and hasattr(function, "__self__") else name
        if member in ("device", "is_cuda", "is_cpu", "get_device") and _tensors(args[:1]):
            device = self.device_of(args[0])
            answers = {"device": device, "is_cuda": device != CPU, "is_cpu": device == CPU}
            return answers.get(member, -1 if device == CPU else device.index)
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        named = next(filter(None, map(_named_device, (*args, *kwargs.values()))), None)
        if name in ("cpu", "cuda"):
            named, function, args, kwargs = _named_device(name), torch.Tensor.to, (args[0], CPU), {}
        elif name in ("to", "type_as") and _tensors(args[1:2]):
            named = self.device_of(args[1])
        args, kwargs = self._on_cpu(args), dict(zip(kwargs, self._on_cpu(kwargs.values())))
        inputs = _tensors((args, kwargs))
        found = [self.device_of(tensor) for tensor in inputs]
        spread = {device for device, tensor in zip(found, inputs) if tensor.ndim or device != CPU}
        self.mixed |= len(spread) > 1 and name not in _MIXING
        own = next((device for device in found if device != CPU), CPU) if inputs else self.default
        device = named or (found[0] if inputs and name in _MIXING else own)
        result = function(*args, **kwargs)
        held = {_memory(tensor)._cdata for tensor in inputs}
        if name in _WITH_LENGTHS_ON_CPU:
            return self.place(result[0], device), result[1]
        if named and isinstance(result, torch.Tensor) and _memory(result)._cdata in held:
            return result if self.device_of(result) == named else self.place(result.clone(), named)
        tree_map(lambda part: self._place_new(part, held, device), result)
        return result

    def _place_new(self, value, held, device):
        if isinstance(value, torch.Tensor) and _memory(value)._cdata not in held:
            self.place(value, device)

    @staticmethod
    def _on_cpu(values):
        return tuple(CPU if _named_device(value) else value for value in values)
