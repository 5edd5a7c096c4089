"""The worker processes of a `DataLoader`."""

from __future__ import annotations

import contextlib
import io
import itertools
import mmap
import multiprocessing
import multiprocessing.connection
import multiprocessing.reduction
import os
import pickle
import queue
import random
import traceback
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..backend import Tensor, cast, copy_of_array, host_values, native, prepare_fork, prepare_worker
from ..core.dtypes import dtype_name
from ..core.sampling import manual_seed, randint

_SMALL_BATCH_BYTES = 1 << 15


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


class _ThisWorker:
    info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Describes the worker of a PyTorch-style `DataLoader`, which the target's function does not know."""
    return _ThisWorker.info


def _received_tensor(array: np.ndarray, dtype: str) -> Tensor:
    return cast(copy_of_array(array), getattr(native, dtype))


class _BatchPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Tensor or value.requires_grad:
            return NotImplemented
        return _received_tensor, (host_values(value), dtype_name(value.dtype))


def _send_batch(pipe: Any, number: int, outcome: str, value: Any) -> None:
    """Large arrays travel in a file in memory: a pipe is slower, and stalls the worker until read."""
    stream, buffers = io.BytesIO(), []  # type: ignore[var-annotated]
    _BatchPickler(stream, 5, buffer_callback=buffers.append).dump(value)
    parts = [stream.getbuffer(), *(buffer.raw() for buffer in buffers)]
    if sum(map(len, parts)) < _SMALL_BATCH_BYTES or not hasattr(os, "memfd_create"):
        pipe.send((number, outcome, [bytearray(part) for part in parts]))
        return
    with open(os.memfd_create("batch"), "wb") as file:
        spans = []
        for part in parts:
            start = file.seek(-file.tell() % 64, os.SEEK_CUR)
            spans.append(slice(start, start + file.write(part)))
        file.flush()
        pipe.send((number, outcome, spans))
        multiprocessing.reduction.send_handle(pipe, file.fileno(), os.getppid())


def _receive_batch(pipe: Any) -> tuple[int, str, Any]:
    number, outcome, parts = pipe.recv()
    if isinstance(parts[0], slice):
        with open(multiprocessing.reduction.recv_handle(pipe), "r+b") as file:
            memory = memoryview(mmap.mmap(file.fileno(), 0))
        parts = [memory[span] for span in parts]
    return number, outcome, parts


def _describe_failure(worker: int, error: Exception) -> Exception:
    text = f"Caught {type(error).__name__} in DataLoader worker process {worker}.\n{traceback.format_exc()}"
    try:
        return pickle.loads(pickle.dumps(type(error)(text)))
    except Exception:  # its class takes other arguments, or is local
        return RuntimeError(text)


def _serve_batches(info: WorkerInfo, reader: Any, initialise: Any, tasks: Any, pipe: Any, stop: Any) -> None:
    parent, epoch = os.getppid(), None
    prepare_worker()
    _ThisWorker.info = info
    random.seed(info.seed)
    high, low = divmod(info.seed - info.id, 2**32)
    np.random.seed(np.random.SeedSequence([info.id, low, high, 0]).generate_state(4))
    manual_seed(info.seed)
    with contextlib.suppress(KeyboardInterrupt, ConnectionError):
        while os.getppid() == parent:
            try:
                task = tasks.get(timeout=5)
            except queue.Empty:
                continue
            if task is None or stop.value:
                return
            number, task_epoch, index = task
            try:
                if initialise is not None:
                    initialise(info.id)
                    initialise = None
                if task_epoch != epoch:
                    reader.restart()
                    epoch = task_epoch
                _send_batch(pipe, number, "batch", reader.read(index))
            except Exception as error:
                if isinstance(error, StopIteration) and reader.stream is not None:
                    _send_batch(pipe, number, "end", None)
                else:
                    _send_batch(pipe, number, "error", _describe_failure(info.id, error))


def _stop_workers(owner: int, processes: list[Any], queues: list[Any], pipes: list[Any], stop: Any) -> None:
    if os.getpid() != owner:  # a forked copy of the pool
        return
    stop.value = True
    for tasks, pipe in zip(queues, pipes):
        with contextlib.suppress(RuntimeError):  # no thread can start while the interpreter exits
            tasks.put(None)
        pipe.close()
    for process, tasks in zip(processes, queues):
        process.join(5)
        process.terminate()
        tasks.close()


def draw_worker_seed(generator: Any) -> int:
    return randint(2**63, (1,), generator=generator).item()


class WorkerPool:
    """Hands indices to the workers in turn, and gives their batches back in that order."""

    def __init__(self, loader: Any, reader: Any) -> None:
        context, count = loader.multiprocessing_context or multiprocessing, loader.num_workers
        self.timeout, self.in_order = loader.timeout or None, loader.in_order
        self.persistent, self.prefetch = loader.persistent_workers, loader.prefetch_factor or 2
        self.processes: list[Any] = []
        self.queues: list[Any] = []
        self.pipes: list[Any] = []
        self.numbers, self.epoch = itertools.count(), 0
        seed = draw_worker_seed(loader.generator)
        stop = context.RawValue("b", False)
        self.close = weakref.finalize(
            self, _stop_workers, os.getpid(), self.processes, self.queues, self.pipes, stop
        )
        prepare_fork()
        for worker in range(count):
            tasks, (ours, theirs) = context.Queue(), context.Pipe()
            tasks.cancel_join_thread()
            info = WorkerInfo(worker, count, seed + worker, reader.dataset)
            arguments = (info, reader, loader.worker_init_fn, tasks, theirs, stop)
            process = context.Process(target=_serve_batches, args=arguments, daemon=True)
            process.start()
            theirs.close()
            self.processes.append(process)
            self.queues.append(tasks)
            self.pipes.append(ours)

    @property
    def closed(self) -> bool:
        return not self.close.alive

    def begin(self, indices: Iterator[Any]) -> None:
        """Start a pass. Batches still due from an earlier one are dropped as they arrive."""
        self.indices, self.epoch = indices, self.epoch + 1
        self.asked: dict[int, int] = {}  # the worker of each task, in the order of asking
        self.arrived: dict[int, tuple[str, Any]] = {}
        for worker in list(range(len(self.processes))) * self.prefetch:
            self._ask(worker)

    def _ask(self, worker: int) -> None:
        for index in itertools.islice(self.indices, 1):
            number = next(self.numbers)
            self.asked[number] = worker
            self.queues[worker].put((number, self.epoch, index))

    def _wait(self) -> None:
        ready = multiprocessing.connection.wait(
            self.pipes + [p.sentinel for p in self.processes], self.timeout
        )
        if not ready:
            self.close()
            raise RuntimeError(f"DataLoader timed out after {self.timeout} seconds")
        try:
            number, outcome, parts = _receive_batch(next(pipe for pipe in self.pipes if pipe in ready))
        except (StopIteration, EOFError, ConnectionError):
            self.close()
            codes = [process.exitcode for process in self.processes]
            raise RuntimeError(
                f"A DataLoader worker exited unexpectedly; the exit codes are {codes}"
            ) from None
        if number in self.asked:
            self.arrived[number] = outcome, parts

    def next_batch(self) -> Any:
        while self.asked and not self.closed:
            number = next(iter(self.asked if self.in_order else self.arrived), -1)
            if number not in self.arrived:
                self._wait()
                continue
            worker, (outcome, parts) = self.asked.pop(number), self.arrived.pop(number)
            if outcome == "end":
                continue
            self._ask(worker)
            value = pickle.loads(parts[0], buffers=parts[1:])
            if outcome == "error":
                raise value
            return value
        if not self.persistent:
            self.close()
        raise StopIteration
