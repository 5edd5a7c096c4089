"""Messages between two processes, and collectives on Python objects."""

from __future__ import annotations

import functools
import pickle
from typing import Any, Callable, NamedTuple

import numpy as np

from ..backend import Tensor, engine_receive, engine_send, place_of, to_numpy, transport_device
from ..core.from_data import tensor
from ..unsafe.errors import refuse
from .collectives import deliver, gathered_from, padded_to, root_rank, travelling
from .process_groups import GroupMember, ProcessGroup, resolve_group
from .work import Work, exchange_postponed


def distributed_isend(
    tensor: Tensor, dst: int | None = None, group: Any = None, tag: int = 0, group_dst: int | None = None
) -> Work:
    """The target's sends block, so this one goes when the process next waits or communicates."""
    group = resolve_group(group)
    peer = root_rank(group, dst, group_dst)
    GroupMember.postponed.append(
        ((group.own_rank, peer, tag), functools.partial(engine_send, travelling(tensor), peer))
    )
    return Work(tensor)


def distributed_irecv(
    tensor: Tensor, src: int | None = None, group: Any = None, tag: int = 0, group_src: int | None = None
) -> Work:
    """The target's receives block, so this one goes when the process next waits or communicates."""
    group = resolve_group(group)
    peer = _sender(group, src, group_src)

    def receive() -> None:
        deliver(tensor, engine_receive(travelling(tensor), peer))

    GroupMember.postponed.append(((peer, group.own_rank, tag), receive))
    return Work(tensor)


def _sender(group: ProcessGroup, src: int | None, group_src: int | None) -> int:
    if src is not None or group_src is not None:
        return root_rank(group, src, group_src)
    if group.size() != 2:
        refuse("a message cannot be received from any process; pass src")
    return group.ranks[1 - group.rank()]


def distributed_send(
    tensor: Tensor, dst: int | None = None, group: Any = None, tag: int = 0, group_dst: int | None = None
) -> None:
    """Takes a tag and a group."""
    distributed_isend(tensor, dst, group, tag, group_dst).wait()


def distributed_recv(
    tensor: Tensor, src: int | None = None, group: Any = None, tag: int = 0, group_src: int | None = None
) -> int:
    """Fills the given tensor, and returns the sender's rank."""
    distributed_irecv(tensor, src, group, tag, group_src).wait()
    return _sender(resolve_group(group), src, group_src)


class P2POp(NamedTuple):
    """One message for `batch_isend_irecv`, with PyTorch's fields."""

    op: Callable[..., Work]
    tensor: Tensor
    peer: int | None = None
    group: Any = None
    tag: int = 0
    group_peer: int | None = None


def distributed_batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[Work]:
    """Works on the CPU too."""
    resolve_group(p2p_op_list[0].group)
    return [message.op(*message[1:]) for message in p2p_op_list]


def _gathered_objects(group: ProcessGroup, value: Any) -> list[Any]:
    exchange_postponed()
    data = tensor(np.frombuffer(pickle.dumps(value), np.uint8), device=transport_device())
    sizes = [size.item() for size in gathered_from(group, tensor([data.shape[0]], device=place_of(data)))]
    parts = gathered_from(group, padded_to(data, max(sizes)))
    return [pickle.loads(to_numpy(part)[:size].tobytes()) for part, size in zip(parts, sizes)]


def _object_of(group: ProcessGroup, source: int, value: Any) -> Any:
    return _gathered_objects(group, value if group.own_rank == source else None)[group.ranks.index(source)]


def distributed_all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    """Fills the list, where the target appends or has no such call."""
    if group := resolve_group(group):
        object_list[: group.size()] = _gathered_objects(group, obj)


def distributed_gather_object(
    obj: Any, object_gather_list: Any = None, dst: int | None = None, group: Any = None, group_dst: Any = None
) -> None:
    """Gather a picklable object from each process on one of them."""
    if group := resolve_group(group):
        objects = _gathered_objects(group, obj)
        if group.own_rank == root_rank(group, dst, group_dst):
            object_gather_list[: group.size()] = objects


def distributed_broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Any = None,
    device: Any = None,
    group_src: Any = None,
) -> None:
    """Takes any group, and leaves the sender's objects as they are."""
    if group := resolve_group(group):
        source = root_rank(group, src, group_src)
        objects = _object_of(group, source, object_list)
        if group.own_rank != source:
            object_list[:] = objects


def distributed_scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Any = None,
    src: int | None = None,
    group: Any = None,
    group_src: int | None = None,
) -> None:
    """Sets the first entry of the output list, where the target appends or has no such call."""
    if group := resolve_group(group):
        objects = _object_of(group, root_rank(group, src, group_src), scatter_object_input_list)
        scatter_object_output_list[0] = objects[group.rank()]
