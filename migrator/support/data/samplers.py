"""The orders in which a data set is read."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic

from ..backend import native
from ..core.from_data import as_tensor
from ..core.sampling import Generator, randint, randperm
from ..distributed.process_groups import distributed_get_rank, distributed_get_world_size
from ..operators.random_draws import multinomial
from .datasets import Sample


def _require_positive_int(name: str, value: Any) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={value}")


class Sampler(Generic[Sample]):
    """The target's samplers are not generic, and have other arguments."""

    def __init__(self, data_source: Any = None) -> None:
        """Subclasses written before PyTorch 2.2 pass their data set."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError


class SequentialSampler(Sampler):
    """Is a PyTorch-style `Sampler`."""

    def __init__(self, data_source: Any) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    """Follows `manual_seed` or its generator, and can draw more samples than there are."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Any = None,
    ) -> None:
        if not isinstance(replacement, bool):
            raise TypeError(f"replacement should be a boolean value, but got replacement={replacement}")
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples
        _require_positive_int("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        count, wanted = len(self.data_source), self.num_samples
        if self.replacement:
            block = wanted if self.generator is None else 32  # what a pass that stops early has drawn
            for done in range(0, wanted, block):
                yield from randint(count, (min(block, wanted - done),), generator=self.generator).tolist()
            return
        # After whole rounds PyTorch shuffles once more, which moves a generator on.
        for done in range(0, wanted + (self.generator is not None), count):
            yield from randperm(count, generator=self.generator).tolist()[: wanted - done]

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler):
    """Follows `manual_seed` or its generator."""

    def __init__(self, indices: Sequence[int], generator: Any = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for place in randperm(len(self.indices), generator=self.generator).tolist():
            yield self.indices[place]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler):
    """Follows `manual_seed` or its generator, and keeps its weights as a tensor."""

    def __init__(
        self, weights: Any, num_samples: int, replacement: bool = True, generator: Any = None
    ) -> None:
        _require_positive_int("num_samples", num_samples)
        self.weights = as_tensor(weights, dtype=native.float64)
        if self.weights.ndim != 1 or not isinstance(replacement, bool):
            raise ValueError("weights should be a 1d sequence, and replacement a boolean value")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        yield from multinomial(
            self.weights, self.num_samples, self.replacement, generator=self.generator
        ).tolist()

    def __len__(self) -> int:
        return self.num_samples


def in_batches(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    stream = iter(items)
    while len(batch := list(itertools.islice(stream, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


class BatchSampler(Sampler):
    """Takes any iterable of indices as its first argument."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        _require_positive_int("batch_size", batch_size)
        if not isinstance(drop_last, bool):
            raise ValueError(f"drop_last should be a boolean value, but got drop_last={drop_last}")
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return (len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size


class DistributedSampler(Sampler):
    """Deals single indices to the processes in turn, after one shuffle that they all agree on."""

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas = distributed_get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed_get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"Invalid rank {self.rank}, rank should be in [0, {self.num_replicas - 1}]")
        self.dataset, self.shuffle, self.seed, self.drop_last, self.epoch = (
            dataset,
            shuffle,
            seed,
            drop_last,
            0,
        )
        self.num_samples = (math.floor if drop_last else math.ceil)(len(dataset) / self.num_replicas)
        self.total_size = self.num_samples * self.num_replicas

    def __iter__(self) -> Iterator[int]:
        order: Iterable[int] = range(len(self.dataset))
        if self.shuffle:
            generator = Generator().manual_seed(self.seed + self.epoch)
            order = randperm(len(self.dataset), generator=generator).tolist()
        return itertools.islice(itertools.cycle(order), self.rank, self.total_size, self.num_replicas)

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch
