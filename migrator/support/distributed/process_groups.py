"""Which processes take part in distributed training."""

from __future__ import annotations

import enum
import os
import socket
import time
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ..backend import engine_group, engine_start
from ..backend.common.environment import free_port
from ..core.devices import cuda_is_available
from ..unsafe.errors import refuse


class _OwnType(enum.EnumMeta):
    RedOpType = property(lambda cls: cls)


class ReduceOp(enum.Enum, metaclass=_OwnType):
    """Has PyTorch's members, whichever the target's engine lacks."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


class Backend(str):
    """`gloo` passes tensors through the host. Any other name means the accelerator's own library."""

    GLOO, NCCL, MPI, UCC, UNDEFINED = "gloo", "nccl", "mpi", "ucc", "undefined"

    def __new__(cls, name: str) -> Any:
        return name.lower()


class ProcessGroup:
    """Some of the processes, known by their global ranks."""

    def __init__(self, ranks: list[int], own_rank: int, backend: str, engine: Any) -> None:
        self.ranks, self.own_rank, self.backend, self.engine = ranks, own_rank, backend, engine

    def rank(self) -> int:
        return self.ranks.index(self.own_rank)

    def size(self) -> int:
        return len(self.ranks)

    def __deepcopy__(self, memo: Any) -> ProcessGroup:
        return self


class GroupMember:
    """Holds the default group, which the target does not expose."""

    WORLD: ProcessGroup | None = None
    NON_GROUP_MEMBER = -100
    postponed: list[Any] = []  # sends and receives that nobody has waited for yet


def _address_through_file(path: Path, rank: int) -> str:
    """The engines meet at a port, so the first process leaves one in the file."""
    if rank == 0:
        path.write_text(f"{socket.gethostbyname(socket.gethostname())}:{free_port()}\n")
    deadline = time.monotonic() + 1800
    while not (path.exists() and (text := path.read_text()).endswith("\n")):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Process 0 has not written {path}")
        time.sleep(0.05)
    return text.strip()


def _from_environment(name: str) -> str:
    if name not in os.environ:
        raise ValueError(f"Error initializing the process group: environment variable {name} is not set")
    return os.environ[name]


def distributed_init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: Any = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Starts the target's engine from PyTorch's arguments and environment variables."""
    if GroupMember.WORLD is not None:
        raise ValueError("trying to initialize the default process group twice!")
    if store is not None:
        refuse("processes cannot meet through a store; pass init_method='tcp://host:port'")
    url = urlsplit(init_method or "env://")
    query = dict(parse_qsl(url.query))
    if rank < 0:
        rank = int(query.get("rank") or _from_environment("RANK"))
    if world_size < 0:
        world_size = int(query.get("world_size") or _from_environment("WORLD_SIZE"))
    if url.scheme not in ("env", "tcp", "file") or not 0 <= rank < world_size:
        raise ValueError(f"Cannot start rank {rank} of {world_size} with init_method {init_method!r}")
    backend = (backend or ("nccl" if cuda_is_available() else "gloo")).lower()
    if world_size > 1:
        if url.scheme == "file":
            address = _address_through_file(Path(url.path), rank)
        else:
            address = url.netloc or f"{_from_environment('MASTER_ADDR')}:{_from_environment('MASTER_PORT')}"
        engine_start(rank, world_size, address, backend == "gloo")
        if url.scheme == "file" and rank == 0:
            os.remove(url.path)  # or the next run would read this run's port
    GroupMember.WORLD = ProcessGroup(list(range(world_size)), rank, backend, None)


def distributed_destroy_process_group(group: Any = None) -> None:
    """The target's engine cannot start twice, so it stays up until the process ends."""
    if resolve_group(group) is GroupMember.WORLD:
        GroupMember.WORLD = None


def resolve_group(group: Any) -> Any:
    """The group that is meant, or `None` in a process that is no member of it."""
    if GroupMember.WORLD is None:
        raise ValueError("Default process group has not been initialized; call init_process_group first.")
    return None if group == GroupMember.NON_GROUP_MEMBER else group or GroupMember.WORLD


def distributed_new_group(ranks: Any = None, timeout: Any = None, backend: Any = None, **hints: Any) -> Any:
    """Returns a group with PyTorch's interface, or `NON_GROUP_MEMBER`."""
    world = resolve_group(None)
    ranks = world.ranks if ranks is None else sorted(map(int, ranks))
    if len(set(ranks) & set(world.ranks)) != len(ranks):
        raise ValueError(f"The ranks {ranks} are not distinct members of the world")
    engine = engine_group(ranks) if 1 < len(ranks) < world.size() else None
    if world.own_rank not in ranks:
        return GroupMember.NON_GROUP_MEMBER
    return ProcessGroup(ranks, world.own_rank, backend or world.backend, engine)


def distributed_is_available() -> bool:
    """Every build of the target has an engine for the CPU."""
    return True


def distributed_is_initialized() -> bool:
    """Says whether `init_process_group` was called, not whether the target's engine runs."""
    return GroupMember.WORLD is not None


def distributed_is_mpi_available() -> bool:
    """The target has no MPI transport."""
    return False


def distributed_is_torchelastic_launched() -> bool:
    """Says whether a launcher started this process."""
    return "LOCAL_RANK" in os.environ


def distributed_get_rank(group: Any = None) -> int:
    """Takes a group, and raises before `init_process_group`."""
    return -1 if (found := resolve_group(group)) is None else found.rank()


def distributed_get_world_size(group: Any = None) -> int:
    """Takes a group, and raises before `init_process_group`."""
    return -1 if (found := resolve_group(group)) is None else found.size()


def distributed_get_backend(group: Any = None) -> str:
    """Gives the name that the group was made with."""
    return resolve_group(group).backend


def distributed_get_process_group_ranks(group: Any) -> list[int]:
    """The global ranks of a group's members."""
    return list(resolve_group(group).ranks)


def distributed_get_global_rank(group: Any, group_rank: int) -> int:
    """Turn a rank within a group into a global rank."""
    return resolve_group(group).ranks[group_rank]


def distributed_get_group_rank(group: Any, global_rank: int) -> int:
    """Turn a global rank into a rank within a group."""
    return resolve_group(group).ranks.index(global_rank)


def distributed_default_group() -> ProcessGroup:
    """The group of all processes, as an object that collectives accept."""
    return resolve_group(None)
