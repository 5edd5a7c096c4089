"""OneFlow's side of worker processes and distributed training."""

from __future__ import annotations

import functools
import json
import operator
import os
from typing import Any, Callable

import numpy as np
import oneflow as flow

from ...unsafe.errors import refuse
from ..common.environment import free_port
from ..framework import Tensor
from .backward import after_accumulation
from .primitives import finish_pending_work

ENGINE_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK", "LOCAL_RANK")


def prepare_fork() -> None:
    finish_pending_work()


def prepare_worker() -> None:
    """A forked process cannot use the parent's threads."""
    flow.set_num_threads(1)


def host_values(tensor: Tensor) -> np.ndarray:
    """The values to send to another process, if possible without copying them first."""
    return tensor.numpy()


def spawn_environments(count: int) -> list[dict[str, str]]:
    """OneFlow's engine starts when it is imported, so each child must know its rank before that."""
    own = json.dumps({name: os.environ.get(name) for name in ENGINE_VARIABLES})
    common = ("127.0.0.1", str(free_port()), str(count))
    return [
        dict(zip(ENGINE_VARIABLES, (*common, str(rank), str(rank))), MIGRATE_OWN_VARIABLES=own)
        for rank in range(count)
    ]


def transport_device() -> Any:
    """OneFlow's engine moves host tensors in every build."""
    return "cpu"


def engine_start(rank: int, world_size: int, address: str, on_host: bool) -> None:
    if (flow.env.get_rank(), flow.env.get_world_size()) != (rank, world_size):
        refuse(
            f"OneFlow started as rank {flow.env.get_rank()} of {flow.env.get_world_size()}, not {rank} of "
            f"{world_size}, and fixes this on import; use `python -m oneflow.distributed.launch`, use "
            f"`spawn` on one machine, or set {', '.join(ENGINE_VARIABLES)} before Python starts"
        )
    flow.comm.barrier()


def engine_group(ranks: list[int]) -> Any:
    """OneFlow's collectives on local tensors span all processes, so a smaller group passes messages."""
    return ranks


def engine_sum(flat: Tensor, group: Any) -> Tensor:
    if group.engine:
        return functools.reduce(operator.add, engine_gather(flat, group))
    return flow._C.local_all_reduce(flat)


def engine_start_sum(flat: Tensor, group: Any) -> Callable[[], Tensor]:
    """OneFlow queues the sum on a stream of its own, and makes only what reads it wait."""
    total = engine_sum(flat, group)
    return lambda: total


def engine_gather(flat: Tensor, group: Any) -> list[Tensor]:
    if group.engine:
        return [engine_broadcast(flat, source, group) for source in group.ranks]
    size = flat.shape[0]
    joined = flow._C.local_all_gather(
        flow.empty(size * group.size(), dtype=flat.dtype, device=flat.device), flat
    )
    return [joined[start : start + size] for start in range(0, size * group.size(), size)]


def engine_broadcast(flat: Tensor, source: int, group: Any) -> Tensor:
    if not group.engine:
        return flow._C.comm_broadcast(flat, src_rank=source, inplace=False)
    if group.own_rank != source:
        return engine_receive(flat, source)
    for peer in group.ranks:
        if peer != source:
            engine_send(flat, peer)
    return flat


def engine_send(flat: Tensor, peer: int) -> None:
    flow.comm.send(flat, peer, send_meta=False)


def engine_receive(flat: Tensor, peer: int) -> Tensor:
    return flow.comm.recv(peer, flat.shape, flat.dtype, flat.device)


class _BackwardEnd:
    """OneFlow has no hook for the end of a backward pass, so its entry point is wrapped."""

    callbacks: list[Callable[[], None]] = []
    depth = 0
    real: Any = None

    @classmethod
    def backward(cls, *args: Any, **kwargs: Any) -> None:
        cls.depth += 1  # activation checkpoints run passes inside a pass
        try:
            cls.real(*args, **kwargs)
        finally:
            cls.depth -= 1
        while cls.callbacks and not cls.depth:
            cls.callbacks.pop(0)()


def on_gradient_stored(parameter: Tensor, callback: Callable[[], None]) -> None:
    if _BackwardEnd.real is None:
        _BackwardEnd.real, flow.autograd.backward = (
            staticmethod(flow.autograd.backward),
            _BackwardEnd.backward,
        )
    after_accumulation(parameter, lambda grad: callback())


def after_backward(callback: Callable[[], None]) -> None:
    """Call once, when the backward pass that is running has ended."""
    _BackwardEnd.callbacks.append(callback)
