"""Paddle's side of worker processes and distributed training."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable

import numpy as np
import paddle

from ..framework import Tensor
from .backward import after_accumulation
from .primitives import to_numpy


def prepare_fork() -> None:
    """Paddle has finished each operator when it returns."""


def prepare_worker() -> None:
    """A forked process can use neither the parent's GPU nor its threads."""
    paddle.set_device("cpu")
    paddle.base.core.set_num_threads(1)


def host_values(tensor: Tensor) -> np.ndarray:
    """The values to send to another process, if possible without copying them first."""
    plain = tensor.dtype is paddle.float32 and tensor.size and tensor.is_contiguous() and not tensor.offset
    return np.from_dlpack(tensor) if plain and tensor.place.is_cpu_place() else to_numpy(tensor)


def spawn_environments(count: int) -> list[dict[str, str]]:
    """Paddle's engine starts in `init_process_group`, so a child needs nothing in advance."""
    return [{}] * count


def transport_device() -> Any:
    """Where the engine needs its tensors."""
    return paddle.device.get_device().replace("gpu", "cuda")


def engine_start(rank: int, world_size: int, address: str) -> None:
    if paddle.distributed.is_initialized():
        return
    host, _, port = address.rpartition(":")
    host = "127.0.0.1" if host == "localhost" else host
    device, _, index = paddle.device.get_device().partition(":")
    settings = {
        "PADDLE_TRAINER_ID": str(rank),
        "PADDLE_TRAINERS_NUM": str(world_size),
        "PADDLE_MASTER": f"{host}:{port}",
        "MASTER_ADDR": host,
        "MASTER_PORT": port,
    }
    if "PADDLE_LOCAL_RANK" not in os.environ:
        # The engine wants one endpoint for each process, and connects only to the first.
        settings["PADDLE_CURRENT_ENDPOINT"] = f"{host}:{port}"
        settings["PADDLE_TRAINER_ENDPOINTS"] = ",".join([f"{host}:{port}"] * world_size)
        if device == "gpu":
            own = int(index) or int(os.environ.get("LOCAL_RANK", rank % paddle.device.cuda.device_count()))
            settings["FLAGS_selected_gpus"] = str(own)
    if device == "cpu":
        settings["PADDLE_DISTRI_BACKEND"] = "gloo"
        if host.startswith("127."):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.update(settings)
    paddle.distributed.init_parallel_env()


def engine_group(ranks: list[int]) -> Any:
    return paddle.distributed.new_group(ranks)


def _for_engine(flat: Tensor) -> Tensor:
    return flat if paddle.device.get_device() == "cpu" or not flat.place.is_cpu_place() else flat.cuda()


def engine_sum(flat: Tensor, group: Any) -> Tensor:
    paddle.distributed.all_reduce(flat := _for_engine(flat), group=group.engine)
    return flat


def engine_gather(flat: Tensor, group: Any) -> list[Tensor]:
    parts: list[Tensor] = []
    paddle.distributed.all_gather(parts, _for_engine(flat), group=group.engine)
    return parts


def engine_broadcast(flat: Tensor, source: int, group: Any) -> Tensor:
    paddle.distributed.broadcast(flat := _for_engine(flat), source, group=group.engine)
    return flat


@functools.cache
def _channel_to(peer: int) -> Any:
    """Gloo matches a group's operations by counting them, so each pair of processes needs its own group."""
    core, own = paddle.base.core, paddle.distributed.get_rank()
    number = 1_000_000 + min(own, peer) * paddle.distributed.get_world_size() + max(own, peer)
    return core.ProcessGroupGloo.create(core.create_or_get_global_tcp_store(), int(own > peer), 2, number)


def engine_send(flat: Tensor, peer: int) -> None:
    if transport_device() == "cpu":
        _channel_to(peer).send(flat, int(peer > paddle.distributed.get_rank()), True)
    else:
        paddle.distributed.send(_for_engine(flat), peer)


def engine_receive(flat: Tensor, peer: int) -> Tensor:
    if transport_device() == "cpu":
        _channel_to(peer).recv(flat, int(peer > paddle.distributed.get_rank()), True)
    else:
        paddle.distributed.recv(flat := _for_engine(flat), peer)
    return flat


def on_gradient_stored(parameter: Tensor, callback: Callable[[], None]) -> None:
    after_accumulation(parameter, callback)


def after_backward(callback: Callable[[], None]) -> None:
    """Call once, when the backward pass that is running has ended."""
    paddle.base.core.eager._add_backward_final_hook(callback)
