"""`DataParallel`, and moving batches and modules between the devices of one process."""

from __future__ import annotations

import copy
import functools
import operator
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ..backend import Tensor
from ..core.conversion import to
from ..core.devices import cuda_device_count
from ..nn.modules.module import Module
from ..operators.joining import cat, chunk, split
from ..unsafe.errors import refuse


def _on_device(tensor: Tensor, device: Any) -> Tensor:
    return to(tensor, device="cpu" if isinstance(device, int) and device < 0 else device)


def _like_sequence(model: Any, items: Any) -> Any:
    return type(model)(*items) if hasattr(model, "_fields") else type(model)(items)


def scatter_structure(inputs: Any, target_gpus: Sequence[Any], dim: int = 0) -> list[Any]:
    """The target cannot deal the tensors of nested arguments out to devices."""
    if isinstance(inputs, Tensor):
        return list(_Scatter.apply(target_gpus, None, dim, inputs))
    if isinstance(inputs, (tuple, list, dict)) and len(inputs):
        items = inputs.items() if isinstance(inputs, dict) else inputs
        shares = zip(*(scatter_structure(item, target_gpus, dim) for item in items))
        return [_like_sequence(inputs, share) for share in shares]
    return [inputs] * len(target_gpus)


def scatter_kwargs(inputs: Any, kwargs: Any, target_gpus: Sequence[Any], dim: int = 0) -> tuple[Any, Any]:
    """The target cannot deal the tensors of nested arguments out to devices."""
    return tuple(zip(*scatter_structure((tuple(inputs), kwargs or {}), target_gpus, dim)))  # type: ignore[return-value]


def gather_structure(outputs: Sequence[Any], target_device: Any, dim: int = 0) -> Any:
    """The target cannot join the nested results of several devices."""
    first = outputs[0]
    if isinstance(first, Tensor):
        return _Gather.apply(target_device, dim, *outputs)
    if isinstance(first, Mapping):
        fields = ((key, gather_structure([out[key] for out in outputs], target_device, dim)) for key in first)
        return _like_sequence(first, fields)
    if first is None:
        return None
    return _like_sequence(first, [gather_structure(parts, target_device, dim) for parts in zip(*outputs)])


class _Scatter:
    """Split a tensor among devices. The copies carry the gradient, so no custom function is needed."""

    @staticmethod
    def apply(devices: Sequence[Any], chunk_sizes: Any, dim: int, input: Tensor) -> tuple[Tensor, ...]:
        parts = [input]
        if len(devices) > 1:
            parts = list(
                chunk(input, len(devices), dim) if chunk_sizes is None else split(input, chunk_sizes, dim)
            )
        return tuple(map(_on_device, parts, devices))


class _Gather:
    """Join tensors on one device. The copies carry the gradient, so no custom function is needed."""

    @staticmethod
    def apply(device: Any, dim: int, *inputs: Tensor) -> Tensor:
        return cat([_on_device(part if part.ndim else part.reshape([1]), device) for part in inputs], dim)


class _Broadcast:
    """Copy tensors to each device. The copies carry the gradient, so no custom function is needed."""

    @staticmethod
    def apply(devices: Sequence[Any], *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(_on_device(input, device) for device in devices for input in inputs)


class _ReduceAddCoalesced:
    """Sum each device's tensors on one device. The copies carry the gradient."""

    @staticmethod
    def apply(device: Any, count: int, *inputs: Tensor) -> tuple[Tensor, ...]:
        here = [_on_device(input, device) for input in inputs]
        return tuple(functools.reduce(operator.add, here[first::count]) for first in range(count))


def comm_broadcast(tensor: Tensor, devices: Sequence[Any]) -> tuple[Tensor, ...]:
    """Copy a tensor to several devices of one process. The target's collectives need processes."""
    return _Broadcast.apply(devices, tensor)


def comm_broadcast_coalesced(
    tensors: Any, devices: Sequence[Any], buffer_size: int = 0
) -> list[list[Tensor]]:
    """Copy tensors to several devices of one process. The target's collectives need processes."""
    return [list(_Broadcast.apply([device], *tensors)) for device in devices]


def comm_reduce_add(inputs: Sequence[Tensor], destination: Any = None) -> Tensor:
    """Sum tensors from several devices of one process. The target's collectives need processes."""
    return _ReduceAddCoalesced.apply("cuda" if destination is None else destination, 1, *inputs)[0].clone()


def comm_gather(tensors: Sequence[Tensor], dim: int = 0, destination: Any = None) -> Tensor:
    """Join tensors from several devices of one process. The target's collectives need processes."""
    return _Gather.apply("cuda" if destination is None else destination, dim, *tensors)


def side_stream(device: Any) -> None:
    """Copies use the current stream, as PyTorch's do on the CPU."""


def first_tensor_in(obj: Any) -> Tensor | None:
    """The first tensor in nested lists, tuples and dictionaries."""
    return next(iter(tensors_in(obj)), None)


def tensors_in(obj: Any) -> list[Tensor]:
    """Every tensor in nested lists, tuples and dictionaries."""
    if isinstance(obj, (list, tuple, dict)):
        return [
            found for item in (obj.values() if isinstance(obj, dict) else obj) for found in tensors_in(item)
        ]
    return [obj] if isinstance(obj, Tensor) else []


def _require_one_device(devices: Sequence[Any]) -> None:
    if len(devices) > 1:
        refuse("one process cannot run replicas on several devices; use DistributedDataParallel")


def replicate(network: Module, devices: Sequence[Any], detach: bool = False) -> list[Module]:
    """The target runs one device in a process, so there can be one replica."""
    _require_one_device(devices)
    return [copy.deepcopy(network) if detach else network for _ in devices]


def parallel_apply(modules: Any, inputs: Any, kwargs_tup: Any = None, devices: Any = None) -> list[Any]:
    """Runs the modules one after another."""
    calls = zip(modules, inputs, kwargs_tup or [{}] * len(modules))
    return [
        run(*(args if isinstance(args, (list, tuple)) else (args,)), **named) for run, args, named in calls
    ]


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Any = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: Any = None,
) -> Any:
    """The target runs one device in a process, so the whole batch goes to the first, with a warning."""
    inputs = inputs if isinstance(inputs, tuple) else () if inputs is None else (inputs,)
    devices = list(range(cuda_device_count()) if device_ids is None else device_ids)
    if not (devices and cuda_device_count()):
        return module(*inputs, **module_kwargs or {})
    if len(devices) > 1:
        warnings.warn(
            "TODO(migrate): M103 DataParallel runs the whole batch on its first device, so BatchNorm sees "
            "all of it and a scalar result stays a scalar; use DistributedDataParallel for several GPUs",
            stacklevel=2,
        )
    (inputs,), (named,) = scatter_kwargs(inputs, module_kwargs, devices[:1], dim)
    return module(*inputs, **named)


class DataParallel(Module):
    """Keeps the model as `module`, and runs it on one device: the target has no threads for replicas."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        count = cuda_device_count()
        self.module, self.dim = module, dim
        self.device_ids = list(range(count) if device_ids is None or not count else device_ids)
        if self.device_ids:
            self.output_device = self.device_ids[0] if output_device is None else output_device
            self.module.cuda(self.device_ids[0])

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if not self.device_ids:
            return self.module(*inputs, **kwargs)
        if len(self.device_ids) > 1:
            if any(
                getattr(type(self), name) is not getattr(DataParallel, name) for name in ("scatter", "gather")
            ):
                _require_one_device(self.device_ids)
            return data_parallel(self.module, inputs, self.device_ids, None, self.dim, kwargs)
        inputs, named = self.scatter(inputs, kwargs, self.device_ids)
        return self.module(*inputs[0], **named[0])

    def replicate(self, module: Module, device_ids: Any) -> list[Module]:
        return replicate(module, device_ids)

    def scatter(self, inputs: Any, kwargs: Any, device_ids: Any) -> Any:
        return scatter_kwargs(inputs, kwargs, device_ids, self.dim)

    def parallel_apply(self, replicas: Any, inputs: Any, kwargs: Any) -> list[Any]:
        return parallel_apply(replicas, inputs, kwargs)

    def gather(self, outputs: Any, output_device: Any) -> Any:
        return gather_structure(outputs, output_device, self.dim)
