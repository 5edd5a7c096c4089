"""`torch.multiprocessing.spawn`."""

from __future__ import annotations

import multiprocessing
import multiprocessing.connection
import multiprocessing.reduction
import os
import pickle
import sys
import tempfile
import traceback
import warnings
import zlib
from pathlib import Path
from typing import Any, Callable

from ..backend import Tensor, on_accelerator, prepare_fork, spawn_environments, to_numpy
from ..backend.common.environment import restore_environment


class ProcessException(Exception):
    """The target's class, where it has one, is not raised by this `spawn`."""

    def __init__(self, msg: str, error_index: int = 0, error_pid: int = 0, exit_code: int = 1) -> None:
        super().__init__(msg)
        self.msg, self.error_index, self.error_pid, self.exit_code = msg, error_index, error_pid, exit_code


class ProcessRaisedException(ProcessException):
    """The target's class, where it has one, is not raised by this `spawn`."""


class ProcessExitedException(ProcessException):
    """The target's class, where it has one, is not raised by this `spawn`."""


class _ThroughFile:
    """Large arguments would block the start of one child, while its engine waits for the next child."""

    def __init__(self, value: Any, path: Path, tensors: Any = ()) -> None:
        self.value, self.path, self.tensors = value, path, tensors

    def __reduce__(self) -> Any:
        tensors: list[Tensor] = []

        class Pickler(multiprocessing.reduction.ForkingPickler):
            def reducer_override(self, value: Any) -> Any:
                tensors.extend([value] * isinstance(value, Tensor))
                return NotImplemented

        with self.path.open("wb") as file:
            pickler = Pickler(file)
            pickler.dump(self.value)
            pickler.dump(tensors[:])  # as references to the same objects
        return _read_arguments, (self.path,)


def _read_arguments(path: Path) -> _ThroughFile:
    with path.open("rb") as file:
        unpickler = pickle.Unpickler(file)
        return _ThroughFile(unpickler.load(), path, unpickler.load())


def _checksum(tensor: Tensor) -> int:
    return zlib.crc32(to_numpy(tensor).tobytes())


def _run_spawned(call: _ThroughFile, index: int) -> None:
    function, args = call.value
    try:
        before = list(map(_checksum, call.tensors))
        function(index, *args)
        if any(_checksum(one) != old for one, old in zip(call.tensors, before) if not on_accelerator(one)):
            warnings.warn(
                "TODO(migrate): M103 this process wrote to tensors among its arguments. PyTorch shares them "
                "with the parent, and here they are copies; send the result back through a file or a queue",
                stacklevel=1,
            )
    except KeyboardInterrupt:
        pass
    except Exception:
        call.path.with_suffix(".error").write_text(traceback.format_exc(), "utf-8")
        sys.stdout.flush()
        os._exit(1)  # an engine that shuts down in order would wait for the other processes


class ProcessContext:
    """The processes of one `spawn`. When one fails, the others are stopped."""

    def __init__(self) -> None:
        self.processes: list[Any] = []
        self.folder = tempfile.TemporaryDirectory()

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        running = {process.sentinel: process for process in self.processes if process.exitcode is None}
        if running and not any(process.exitcode for process in self.processes):
            for sentinel in multiprocessing.connection.wait(list(running), timeout):
                running[sentinel].join()
        failed = [index for index, process in enumerate(self.processes) if process.exitcode]
        if not failed:
            return all(process.exitcode == 0 for process in self.processes)
        for process in self.processes:
            process.join(grace_period or 0)
            process.kill()
            process.join()
        for report in sorted(Path(self.folder.name).glob("*.error"), key=os.path.getmtime):
            index = int(report.stem)
            message = (
                f"\n\n-- Process {index} terminated with the following error:\n{report.read_text('utf-8')}"
            )
            raise ProcessRaisedException(message, index, self.processes[index].pid)
        process = self.processes[failed[0]]
        message = f"process {failed[0]} terminated with exit code {process.exitcode}"
        raise ProcessExitedException(message, failed[0], process.pid, process.exitcode)


def start_processes(
    fn: Callable[..., Any],
    args: Any = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Passes each process its index, and prepares the target's engine for `init_process_group`."""
    context, starter = ProcessContext(), multiprocessing.get_context(start_method)
    prepare_fork()
    extras: list[Any] = spawn_environments(nprocs) if start_method == "spawn" else [{}] * nprocs
    for index, extra in enumerate(extras):
        call = _ThroughFile((fn, args), Path(context.folder.name, str(index)))
        process = starter.Process(target=_run_spawned, args=(call, index), daemon=daemon)  # type: ignore[attr-defined]
        before = {name: os.environ.get(name) for name in extra}
        os.environ.update(extra)
        try:
            process.start()
        finally:
            restore_environment(before)
        context.processes.append(process)
    if not join:
        return context
    while not context.join():
        pass
    return None


def get_sharing_strategy() -> str:
    """Tensors are copied between processes, so the strategy has no effect."""
    return _Sharing.strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Tensors are copied between processes, so the strategy has no effect."""
    if new_strategy not in get_all_sharing_strategies():
        raise AssertionError(f"Unknown sharing strategy {new_strategy!r}")
    _Sharing.strategy = new_strategy


def get_all_sharing_strategies() -> set[str]:
    """Tensors are copied between processes, so the strategy has no effect."""
    return {"file_descriptor", "file_system"}


class _Sharing:
    strategy = "file_descriptor"


standard_multiprocessing = multiprocessing
