"""`DataLoader`, and how one batch is read."""

from __future__ import annotations

import copy
import itertools
import multiprocessing
from collections.abc import Iterator, MutableMapping
from typing import Any, Callable, Generic

import numpy as np

from ..backend import ACCELERATOR_COUNT, Tensor, moved, native, place_of
from ..backend.common.features import UNNAMED_OPTIONS, reaches, uses
from ..backend.common.registry import if_present, optional
from ..core.cuda import pin_memory
from ..core.from_data import tensor
from .collation import default_collate, default_convert
from .datasets import IterableDataset, Sample, Subset, TensorDataset, fetch_samples
from .loader_workers import WorkerPool, draw_worker_seed
from .samplers import BatchSampler, RandomSampler, SequentialSampler, in_batches


def _gathered_rows(dataset: Any, indices: Any) -> list[Tensor] | None:
    """The batch of a plain `TensorDataset`, with one operator a tensor instead of one a sample."""
    while type(dataset) is if_present(Subset):
        dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
    if type(dataset) is not TensorDataset or set(map(type, indices)) - {int, np.int64} or not len(indices):
        return None
    plain = (native.float32, native.float64, native.int64, native.int32)
    if not all(type(source) is Tensor and source.dtype in plain for source in dataset.tensors):
        return None
    if min(indices) < 0 or max(indices) >= len(dataset):
        return None
    rows = tensor(np.array(indices, np.int64))
    return [native.index_select(t, 0, moved(rows, place_of(t))) for t in dataset.tensors]


class _BatchReader:
    """Reads batches, in the main process or in a worker."""

    def __init__(self, loader: DataLoader) -> None:
        self.dataset, self.collate = loader.dataset, loader.collate_fn
        self.batched, self.drop_last = loader.batch_sampler is not None, loader.drop_last
        self.size = loader.batch_size
        self.stream: Iterator[Any] | None = None

    def restart(self) -> None:
        if isinstance(self.dataset, if_present(IterableDataset)):
            samples = iter(self.dataset)
            self.stream = in_batches(samples, self.size or 1, self.drop_last) if self.batched else samples

    def read(self, index: Any) -> Any:
        """Raises `StopIteration` at the end of a stream."""
        if self.stream is not None:
            return self.collate(next(self.stream))
        if not self.batched:
            return self.collate(self.dataset[index])
        if (
            reaches("TensorDataset")
            and self.collate is default_collate
            and (rows := _gathered_rows(self.dataset, index))
        ):
            return rows
        return self.collate(fetch_samples(self.dataset, index))


def _pinned_batch(batch: Any) -> Any:
    if isinstance(batch, Tensor):
        return pin_memory(batch)
    if isinstance(batch, MutableMapping):
        pinned = copy.copy(batch)
        pinned.update({key: _pinned_batch(value) for key, value in batch.items()})
        return pinned
    if isinstance(batch, tuple) and hasattr(batch, "_fields"):
        return type(batch)(*map(_pinned_batch, batch))
    if type(batch) in (list, tuple):
        return type(batch)(map(_pinned_batch, batch))
    return batch.pin_memory() if hasattr(batch, "pin_memory") else batch


class _BaseDataLoaderIter:
    """One pass over a `DataLoader`. With workers, the first batches are asked for at once."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader, self._dataset = loader, loader.dataset
        indices = iter(loader._index_sampler)
        if loader.num_workers:
            pool = loader._pool
            if pool is None or pool.closed:
                pool = optional(WorkerPool, uses("num_workers") or UNNAMED_OPTIONS)(
                    loader, _BatchReader(loader)
                )
            loader._pool = pool if loader.persistent_workers else None
            pool.begin(indices)
            self._next = pool.next_batch
        else:
            if loader.generator is not None:
                draw_worker_seed(loader.generator)  # PyTorch draws one without workers too
            reader = _BatchReader(loader)
            reader.restart()
            self._next = lambda: reader.read(next(indices))

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        batch = self._next()
        if uses("pin_memory=") and self._loader.pin_memory and ACCELERATOR_COUNT:
            return _pinned_batch(batch)
        return batch

    def __len__(self) -> int:
        return len(self._loader)

    next = __next__  # before PyTorch 1.13


class _Endless:
    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class DataLoader(Generic[Sample]):
    """Has PyTorch's arguments and collation, seeds its workers, and leaves a `collate_fn`'s result alone."""

    _pool: Any = None
    _fixed: tuple[str, ...] = ()

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if num_workers < 0 or timeout < 0 or (prefetch_factor is not None and prefetch_factor < 1):
            raise ValueError(
                "num_workers and timeout must not be negative, and prefetch_factor must be positive"
            )
        if not num_workers and (prefetch_factor or persistent_workers or multiprocessing_context):
            raise ValueError(
                "prefetch_factor, persistent_workers and multiprocessing_context need num_workers > 0"
            )
        streams, ordered = (
            isinstance(dataset, if_present(IterableDataset)),
            bool(shuffle) or sampler is not None,
        )
        if streams and (ordered or batch_sampler is not None):
            raise ValueError("An IterableDataset takes no shuffle, sampler or batch_sampler option")
        if shuffle and sampler is not None:
            raise ValueError("sampler option is mutually exclusive with shuffle")
        if batch_sampler is not None:
            if batch_size != 1 or ordered or drop_last:
                raise ValueError("batch_sampler excludes batch_size, shuffle, sampler and drop_last")
            batch_size = None
        elif batch_size is None and drop_last:
            raise ValueError("batch_size=None turns batching off, so it excludes drop_last")
        if streams:
            sampler = _Endless()
        elif sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if isinstance(multiprocessing_context, str):
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)

        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler, self.generator = sampler, batch_sampler, generator
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.num_workers, self.worker_init_fn, self.timeout = num_workers, worker_init_fn, timeout
        self.multiprocessing_context, self.persistent_workers = multiprocessing_context, persistent_workers
        self.prefetch_factor, self.in_order = (prefetch_factor or 2) if num_workers else None, in_order
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self._fixed = ("dataset", "batch_size", "drop_last", "sampler", "batch_sampler", "persistent_workers")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._fixed:
            raise ValueError(f"{name} attribute should not be set after {type(self).__name__} is initialized")
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __iter__(self) -> _BaseDataLoaderIter:
        return _BaseDataLoaderIter(self)

    def __len__(self) -> int:
        if not isinstance(self.dataset, if_present(IterableDataset)):
            return len(self._index_sampler)
        if self.batch_size is None:
            return len(self.dataset)  # raises as in PyTorch if it has no length
        return len(BatchSampler(self.dataset, self.batch_size, self.drop_last))
