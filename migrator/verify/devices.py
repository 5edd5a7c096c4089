"""Choose the device of each side, and name the one that it ran on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace

from migrator.analysis.source_version import parse_version
from migrator.model import MigrateError
from migrator.verify import results
from migrator.verify.sides import Side
from migrator.verify.worker.values import RAN_ON

_ANY_ACCELERATOR = ("cuda", "gpu", "xpu", "npu")
_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")


def _wanted(side: Side) -> tuple[str, int]:
    name = re.fullmatch(r"([a-z][a-z0-9_]*)(?::(\d+))?", side.wanted)
    if name is None:
        raise MigrateError(
            f"`{side.wanted}` is not a device. Use auto, cpu, or an accelerator, such as cuda:1."
        )
    return name[1], int(name[2] or 0)


def _check_request(side: Side) -> None:
    (kind, index), (_, found) = _wanted(side), side.worker(0).describe()
    asked = f"{side.wanted} was asked for, but {side.framework} in {side.python}"
    if found is None:
        raise MigrateError(f"{asked} sees no GPU or other accelerator. Use --device cpu.")
    if kind not in (*_ANY_ACCELERATOR, found.kind) or index >= found.count:
        raise MigrateError(f"{asked} sees {', '.join(f'{found.kind}:{at}' for at in range(found.count))}.")


def choose_devices(original: Side, port: Side) -> None:
    """`auto` is the GPU only if each side that leaves it open has one."""
    sides = (original, port)
    demanding = [side for side in sides if _wanted(side)[0] not in ("auto", "cpu")]
    # Without a driver there is nothing to ask, and the workers need not start twice.
    willing = [side for side in sides if side.wanted == "auto" and any(map(os.path.exists, _DRIVERS))]
    for side in demanding + willing:
        side.use(f"cuda:{_wanted(side)[1]}")
    for side in sides:
        side.worker(0).start()
    for side in demanding:
        _check_request(side)
    if any(side.worker(0).describe()[1] is None for side in willing):
        for side in willing:
            side.use("cpu")
    if port.device == "cpu" or port.direct:  # a direct port keeps all on the target's default device
        original.use(original.device, hides_placement=original.device != "cpu")
    else:
        _compare_placement(original, port)


def _compare_placement(original: Side, port: Side) -> None:
    """An original on the CPU pretends to have the port's devices, to say where each tensor belongs."""
    if original.device == "cpu" and parse_version(original.worker(0).describe()[0]) >= (2, 1):
        found = port.worker(0).describe()[1]
        assert found
        original.use(port.device, pretended=found.count)
        port.use(port.device, full_precision=True)
    elif original.device != port.device:
        original.use(original.device, hides_placement=True)


def where_it_ran(side: Side, described: results.Side, notes: Iterable[str]) -> results.Side:
    """Name the devices that held the tensors which were compared. A command may never have left the CPU."""
    indices = sorted({note.rpartition(":")[2] for note in notes if note.startswith(RAN_ON)})
    found = side.worker(0).describe()[1] if indices else None
    if found is None:
        return replace(described, device="cpu")
    names = ", ".join(f"{found.kind}:{index}" for index in indices)
    return replace(described, device=f"{names} ({found.name})" if found.name else names)
