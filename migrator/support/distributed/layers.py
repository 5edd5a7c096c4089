"""Modules and differentiable functions that span processes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from ..autograd.function import Function
from ..backend import Tensor, cast, kernel_sum, native, place_of
from ..backend.common.grad_modes import is_grad_enabled
from ..backend.common.recorded_graph import BackwardPass
from ..core.creation import full
from ..core.devices import device_of
from ..core.tensor_members import flatten_dense_tensors, unflatten_dense_tensors
from ..core.writes import assign
from ..nn.functional.norms import scale_channels, track
from ..nn.layers.norms import _BatchNorm
from ..nn.modules.module import Module
from ..unsafe.errors import refuse
from .collectives import broadcast_in, deliver, gathered_from, reduced_over
from .data_parallel import scatter_structure
from .gradient_averaging import GradientAverager, in_buckets
from .process_groups import ReduceOp, distributed_is_initialized, resolve_group

_BUCKET_MEGABYTES = 25


def _copy_from_first_process(group: Any, tensors: Any) -> None:
    sent = [held for held in tensors if math.prod(held.shape)] if group.size() > 1 else []
    for bucket in in_buckets(sent, _BUCKET_MEGABYTES * 2**20):
        flat = broadcast_in(group, flatten_dense_tensors([held.detach() for held in bucket]), group.ranks[0])
        for held, values in zip(bucket, unflatten_dense_tensors(flat, bucket)) if group.rank() else ():
            deliver(held, values)


class DistributedDataParallel(Module):
    """Keeps the model as `module`, sends the buffers on each pass, and averages gradients in `backward`."""

    def __init__(
        self,
        module: Module,
        device_ids: Any = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: Any = None,
        find_unused_parameters: bool = False,
        *unused: Any,
        forward_sync_buffers: bool | None = None,
        **hints: Any,
    ) -> None:
        super().__init__()
        if hints.get("mixed_precision") or hints.get("device_mesh"):
            refuse(
                "DistributedDataParallel takes no mixed_precision or device_mesh; use autocast and a group"
            )
        self.module, self.device_ids, self.output_device, self.dim = module, device_ids, output_device, dim
        self.process_group, self.find_unused_parameters = resolve_group(process_group), find_unused_parameters
        self.bucket_bytes_cap = (bucket_cap_mb or _BUCKET_MEGABYTES) * 2**20
        with_buffers = broadcast_buffers is None or bool(broadcast_buffers)
        self.broadcast_buffers = with_buffers if forward_sync_buffers is None else forward_sync_buffers
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        if init_sync:
            _copy_from_first_process(self.process_group, self._shared(module.named_parameters()))
            _copy_from_first_process(
                self.process_group, self._shared(module.named_buffers() if with_buffers else ())
            )
        self._watch_gradients()
        if not self._trained:
            raise RuntimeError(
                "DistributedDataParallel needs a module with a parameter that requires a gradient"
            )
        self.device = device_of(self._trained[0])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._watch_gradients()

    def _shared(self, named: Any) -> list[Tensor]:
        return [held for name, held in named if name not in self.parameters_to_ignore]

    def _watch_gradients(self) -> None:
        self._trained = [p for p in self._shared(self.module.named_parameters()) if p.requires_grad]
        watched = self._trained if self.process_group.size() > 1 else []
        cap = vars(self).get("bucket_bytes_cap", _BUCKET_MEGABYTES * 2**20)
        self._averager = GradientAverager(self.process_group, watched, cap, self.find_unused_parameters)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self.require_forward_param_sync:
            _copy_from_first_process(self.process_group, self._shared(self.module.named_buffers()))
        if self.device_ids:
            ((inputs, kwargs),) = scatter_structure((inputs, kwargs), self.device_ids[:1])
        output = self.module(*inputs, **kwargs)
        self.require_forward_param_sync = is_grad_enabled() and self.require_backward_grad_sync
        if self.require_forward_param_sync and not BackwardPass.running():
            self._averager.reset(expects_backward=True)
        return output

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def _set_static_graph(self) -> None:
        """Only a hint for speed."""

    def join(self, *args: Any, **kwargs: Any) -> None:
        refuse("processes cannot run different numbers of steps; give each the same number of batches")

    def register_comm_hook(self, state: Any, hook: Any) -> None:
        refuse("gradients are always averaged in full; remove the communication hook")


class _SumOverProcesses(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, group: Any) -> Tensor:
        ctx.group = group
        return cast(reduced_over(group, input), input.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return _SumOverProcesses.apply(grad, ctx.group), None


class _GatherFromProcesses(Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, group: Any) -> Tensor:
        ctx.group = group
        return cast(
            native.stack(gathered_from(group, input)).reshape([group.size(), *input.shape]), input.dtype
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return reduced_over(ctx.group, grad)[ctx.group.rank()], None


def differentiable_all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None) -> Tensor:
    """The target's collectives pass no gradient."""
    if op not in (ReduceOp.SUM, ReduceOp.AVG):
        refuse("only sums and averages over processes have a gradient")
    total = _SumOverProcesses.apply(tensor, resolve_group(group))
    return total / resolve_group(group).size() if op is ReduceOp.AVG else total


def differentiable_all_gather(tensor: Tensor, group: Any = None) -> tuple[Tensor, ...]:
    """The target's collectives pass no gradient."""
    stacked = _GatherFromProcesses.apply(tensor, resolve_group(group))
    return tuple(stacked[member] for member in range(stacked.shape[0]))


class SyncBatchNorm(_BatchNorm):
    """Has PyTorch's momentum and buffers, and shares its statistics on the CPU too."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ValueError(f"expected at least 2D input (got {input.ndim}D input)")

    def forward(self, input: Tensor) -> Tensor:
        group = resolve_group(self.process_group) if self.training and distributed_is_initialized() else None
        if group is None or group.size() == 1:
            return super().forward(input)
        self._check_input_dim(input)
        x = input if input.dtype == native.float64 else cast(input, native.float32)
        axes = [0, *range(2, x.ndim)]
        own = full((1,), x.shape[0] * math.prod(x.shape[2:]), dtype=x.dtype, device=place_of(x))
        sums = _SumOverProcesses.apply(native.concat([kernel_sum(x, axes, False), own], 0), group)
        count = sums[-1:].detach()
        mean = sums[:-1] / count
        centred = scale_channels(x, None, -mean)
        squares = _SumOverProcesses.apply(kernel_sum(centred * centred, axes, False), group)
        if self.track_running_stats:
            assign(self.num_batches_tracked, self.num_batches_tracked + 1)
            momentum = 1 / self.num_batches_tracked.item() if self.momentum is None else self.momentum
            track(self.running_mean, mean, momentum)
            track(self.running_var, squares / (count - 1), momentum)
        standard = scale_channels(centred, native.rsqrt(squares / count + self.eps), None)
        return cast(scale_channels(standard, self.weight, self.bias), input.dtype)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        result = module
        if isinstance(module, _BatchNorm):
            settings = (module.num_features, module.eps, module.momentum, module.affine)
            result = SyncBatchNorm(*settings, module.track_running_stats, process_group)
            result._parameters.update(module._parameters)
            result._buffers.update(module._buffers)
            result.training = module.training
        for name, child in list(module.named_children()):
            result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result
