"""Collective operations on tensors, built from the sum, gather and broadcast of the target's engine."""

from __future__ import annotations

import functools
import inspect
import math
from typing import Any, Callable

from ..backend import (
    Tensor,
    cast,
    engine_broadcast,
    engine_gather,
    engine_sum,
    native,
    on_accelerator,
    place_of,
    transport_device,
)
from ..backend.common.grad_modes import no_grad
from ..backend.common.sizes import as_contiguous
from ..core.creation import zeros
from ..core.from_data import as_tensor
from ..core.writes import assign
from ..operators.arithmetic import maximum, minimum, mul
from ..operators.comparison import bitwise_and, bitwise_or, bitwise_xor
from ..operators.joining import cat
from .process_groups import ProcessGroup, ReduceOp, resolve_group
from .work import Work, exchange_postponed


def travelling(tensor: Tensor) -> Tensor:
    """A flat copy for the engine to read or overwrite. The CPU engines mishandle 16-bit floats."""
    narrow = tensor.dtype in (native.float16, native.bfloat16) and not on_accelerator(tensor)
    flat = tensor.detach().reshape([-1])
    return cast(flat, native.float32) if narrow else as_contiguous(flat).clone()


def deliver(target: Tensor, values: Tensor) -> None:
    with no_grad():
        assign(target, values.reshape(list(target.shape)))


def gathered_from(group: ProcessGroup, tensor: Tensor) -> list[Tensor]:
    """Every member's tensor, flat."""
    flat = travelling(tensor)
    return engine_gather(flat, group) if group.size() > 1 and flat.shape[0] else [flat] * group.size()


def broadcast_in(group: ProcessGroup, tensor: Tensor, source: int) -> Tensor:
    flat = travelling(tensor)
    return engine_broadcast(flat, source, group) if group.size() > 1 and flat.shape[0] else flat


def reduced_over(group: ProcessGroup, tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> Tensor:
    if op in (ReduceOp.SUM, ReduceOp.AVG):
        flat = travelling(tensor)
        total = engine_sum(flat, group) if group.size() > 1 and flat.shape[0] else flat
        return (total / group.size() if op is ReduceOp.AVG else total).reshape(list(tensor.shape))
    combine = {
        ReduceOp.PRODUCT: mul,
        ReduceOp.MIN: minimum,
        ReduceOp.MAX: maximum,
        ReduceOp.BAND: bitwise_and,
        ReduceOp.BOR: bitwise_or,
        ReduceOp.BXOR: bitwise_xor,
    }[op]
    return functools.reduce(combine, gathered_from(group, tensor)).reshape(list(tensor.shape))


def collective(function: Callable[..., None]) -> Callable[..., Work | None]:
    """Resolve `group`, let other processes pass, and give a finished `Work` where one is asked for."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Work | None:
        arguments = signature.bind(*args, **kwargs).arguments
        arguments["group"] = resolve_group(arguments.get("group"))
        if arguments["group"] is None:
            return None
        exchange_postponed()
        function(**arguments)
        return Work(next(iter(arguments.values()))) if arguments.get("async_op") else None

    return call


def root_rank(group: ProcessGroup, global_rank: int | None, group_rank: int | None) -> int:
    rank = (global_rank or 0) if group_rank is None else group.ranks[group_rank]
    if rank not in group.ranks:
        raise ValueError(f"Rank {rank} is not part of the group")
    return rank


def _flat_join(tensors: Any) -> Tensor:
    return cat([tensor.detach().reshape([-1]) for tensor in tensors])


def _own_share(group: ProcessGroup, flat: Tensor) -> Tensor:
    size = flat.shape[0] // group.size()
    return flat[group.rank() * size : (group.rank() + 1) * size]


def _deliver_each(group: ProcessGroup, targets: list[Tensor], parts: list[Tensor]) -> None:
    if len(targets) != group.size():
        raise ValueError(f"The list must hold one tensor for each of the {group.size()} processes")
    for target, part in zip(targets, parts):
        deliver(target, part[: math.prod(target.shape)])


def padded_to(flat: Tensor, length: int) -> Tensor:
    missing = length - flat.shape[0]
    return cat([flat, zeros(missing, dtype=flat.dtype, device=place_of(flat))]) if missing else flat


@collective
def distributed_all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> None:
    """Has every reduction and any group, and writes through views."""
    deliver(tensor, reduced_over(group, tensor, op))


@collective
def distributed_reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Any = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> None:
    """Has every reduction and any group."""
    result = reduced_over(group, tensor, op)
    if group.own_rank == root_rank(group, dst, group_dst):
        deliver(tensor, result)


@collective
def distributed_broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> None:
    """Takes any dtype and group, and writes through views."""
    source = root_rank(group, src, group_src)
    values = broadcast_in(group, tensor, source)
    if group.own_rank != source:
        deliver(tensor, values)


@collective
def distributed_all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Any = None, async_op: bool = False
) -> None:
    """Fills the tensors of the list, where the target replaces them or appends."""
    longest = max(math.prod(part.shape) for part in tensor_list)
    _deliver_each(group, tensor_list, gathered_from(group, padded_to(travelling(tensor), longest)))


@collective
def distributed_all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Any = None, async_op: bool = False
) -> None:
    """Takes any group, and a stacked or a concatenated output."""
    deliver(output_tensor, _flat_join(gathered_from(group, input_tensor)))


@collective
def distributed_gather(
    tensor: Tensor,
    gather_list: Any = None,
    dst: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> None:
    """Fills the tensors of the list, on the CPU too."""
    parts = gathered_from(group, tensor)
    if group.own_rank == root_rank(group, dst, group_dst):
        _deliver_each(group, gather_list or [], parts)


@collective
def distributed_scatter(
    tensor: Tensor,
    scatter_list: Any = None,
    src: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> None:
    """Takes any group, and writes through views."""
    source = root_rank(group, src, group_src)
    parts = scatter_list if group.own_rank == source else [tensor] * group.size()
    deliver(tensor, _own_share(group, broadcast_in(group, _flat_join(parts), source)))


@collective
def distributed_reduce_scatter(
    output: Tensor, input_list: Any, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> None:
    """Has every reduction and any group, on the CPU too."""
    start = sum(math.prod(part.shape) for part in input_list[: group.rank()])
    deliver(output, reduced_over(group, _flat_join(input_list), op)[start : start + math.prod(output.shape)])


@collective
def distributed_reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> None:
    """Has every reduction and any group, on the CPU too."""
    deliver(output, _own_share(group, reduced_over(group, input.reshape([-1]), op)))


def _exchanged(group: ProcessGroup, parts: list[Tensor]) -> list[Tensor]:
    """Give each member its part, and return what each gave to this one."""
    flat = _flat_join(parts)
    sizes = as_tensor([math.prod(part.shape) for part in parts], device=place_of(flat))
    table, own = [row.tolist() for row in gathered_from(group, sizes)], group.rank()
    everything = gathered_from(group, padded_to(flat, max(map(sum, table))))
    return [sent[sum(row[:own]) : sum(row[: own + 1])] for sent, row in zip(everything, table)]


@collective
def distributed_all_to_all(
    output_tensor_list: list[Tensor],
    input_tensor_list: list[Tensor],
    group: Any = None,
    async_op: bool = False,
) -> None:
    """Takes parts of any sizes, on the CPU too."""
    _deliver_each(group, output_tensor_list, _exchanged(group, input_tensor_list))


@collective
def distributed_all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Any = None,
    input_split_sizes: Any = None,
    group: Any = None,
    async_op: bool = False,
) -> None:
    """Takes parts of any sizes, on the CPU too."""
    rows = list(input_split_sizes or [input.shape[0] // group.size()] * group.size())
    parts = [input[sum(rows[:member]) : sum(rows[: member + 1])] for member in range(group.size())]
    deliver(output, _flat_join(_exchanged(group, parts)))


@collective
def distributed_barrier(
    group: Any = None, async_op: bool = False, device_ids: Any = None, timeout: Any = None, **hints: Any
) -> None:
    """Takes any group. Reading a sum waits for every member."""
    reduced_over(group, zeros(1, device=transport_device())).item()
