"""Paddle's side of worker processes and distributed training."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable

import numpy as np
import paddle

from ..common.accelerator import cuda_current_device
from ..common.recorded_graph import BackwardPass
from ..framework import Tensor
from .backward import after_accumulation
from .places import ACCELERATOR_COUNT, HOST, accelerator_kind, accelerator_place, moved, place_of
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


class _Transport:
    place = HOST  # where it needs its tensors


def transport_device() -> Any:
    """Where the engine needs its tensors."""
    return _Transport.place


def _transport_settings(rank: int, on_host: bool) -> dict[str, str]:
    """Choose gloo, or the accelerator's own library and this process's device."""
    if on_host or not ACCELERATOR_COUNT:
        return {"PADDLE_DISTRI_BACKEND": "gloo"}
    kind = accelerator_kind()
    own = cuda_current_device() or int(os.environ.get("LOCAL_RANK", rank)) % ACCELERATOR_COUNT
    _Transport.place = accelerator_place(own)
    return {
        "PADDLE_DISTRI_BACKEND": {"gpu": "nccl", "xpu": "bkcl"}.get(kind, "xccl"),
        "PADDLE_XCCL_BACKEND": "" if kind in ("gpu", "xpu") else kind,
        f"FLAGS_selected_{kind}s": str(own),
    }


def engine_start(rank: int, world_size: int, address: str, on_host: bool) -> None:
    if paddle.distributed.is_initialized():
        return
    host, _, port = address.rpartition(":")
    host = "127.0.0.1" if host == "localhost" else host
    settings = _transport_settings(rank, on_host) | {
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
    if host.startswith("127."):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.update(settings)
    default = paddle.device.get_device()
    paddle.distributed.init_parallel_env()
    paddle.device.set_device(default)  # the engine has made its own device the default


def engine_group(ranks: list[int]) -> Any:
    return paddle.distributed.new_group(ranks)


def _for_engine(flat: Tensor) -> Tensor:
    return moved(flat, _Transport.place)


def engine_sum(flat: Tensor, group: Any) -> Tensor:
    return engine_start_sum(flat, group)()


def engine_start_sum(flat: Tensor, group: Any) -> Callable[[], Tensor]:
    """Start a sum on the engine's own stream. Calling the result makes later work wait, and gives the sum."""
    total = _for_engine(flat)
    task = paddle.distributed.all_reduce(total, group=group.engine, sync_op=False)

    def finish() -> Tensor:
        task.wait()
        return moved(total, place_of(flat))

    return finish


def engine_gather(flat: Tensor, group: Any) -> list[Tensor]:
    parts: list[Tensor] = []
    paddle.distributed.all_gather(parts, _for_engine(flat), group=group.engine)
    return [moved(part, place_of(flat)) for part in parts]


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
    if _Transport.place == HOST:
        _channel_to(peer).send(_for_engine(flat), int(peer > paddle.distributed.get_rank()), True)
    else:
        paddle.distributed.send(_for_engine(flat), peer)


def engine_receive(flat: Tensor, peer: int) -> Tensor:
    if _Transport.place == HOST:
        _channel_to(peer).recv(flat := _for_engine(flat), int(peer > paddle.distributed.get_rank()), True)
    else:
        paddle.distributed.recv(flat := _for_engine(flat), peer)
    return flat


def on_gradient_stored(parameter: Tensor, callback: Callable[[], None]) -> None:
    after_accumulation(parameter, callback)


def after_backward(callback: Callable[[], None]) -> None:
    """Call once, when the backward pass that is running has ended."""
    if BackwardPass.running():  # Paddle's own hook also fires at the end of a pass inside the pass
        BackwardPass.running()[0].afterwards.append(callback)
    else:
        paddle.base.core.eager._add_backward_final_hook(callback)
