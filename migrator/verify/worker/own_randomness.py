"""Make the targets' own loaders, samplers, initialisers and recurrent layers use the shared draws."""

from __future__ import annotations

import functools
import importlib
import sys
from typing import Any, Callable, Iterator

import numpy as np

from . import pytorch
from .draws import Draws
from .frameworks import Framework


def share_on_oneflow(framework: Framework, draws: Draws) -> None:
    flow = framework.native
    pytorch.expose_recurrent_dropout(flow, flow._C, draws)
    pytorch.share_shuffling(flow)


def share_on_paddle(framework: Framework, draws: Draws) -> None:
    paddle = framework.native
    _share_samplers(paddle, draws)
    _share_initialisers(framework, draws)
    _expose_recurrent_dropout(paddle, draws)
    paddle.io.DataLoader.__iter__ = functools.partialmethod(_batches, paddle)
    paddle.distribution.categorical.multinomial = paddle.multinomial  # it was imported by name
    paddle.distribution.normal.random = _Gaussian(paddle)
    paddle.vision.transforms.transforms.random = _PythonDraws(draws)


def _batches(loader: Any, paddle: Any) -> Iterator[Any]:
    """Paddle reads ahead in a thread, whose draws would fall between the model's in any order."""
    flat = sys.modules["paddle.io.dataloader.flat"]
    kind, collate = sys.modules["paddle.io.dataloader.worker"]._DatasetKind, paddle.io.dataloader.collate
    batched = loader.auto_collate_batch
    merge = loader.collate_fn or (collate.default_collate_fn if batched else collate.default_convert_fn)
    fetcher = kind.create_fetcher(loader.dataset_kind, loader.dataset, batched, merge, loader.drop_last)
    if batched:
        order = loader.batch_sampler
    else:
        order = range(len(loader.dataset)) if loader.dataset_kind == kind.MAP else iter(lambda: [0], None)
    for indices in order:
        try:
            fields, structure = flat._flatten_batch(fetcher.fetch(indices))
        except StopIteration:
            return
        yield flat._restore_batch(
            [paddle.to_tensor(each, place=loader.places[0]) for each in fields], structure
        )


def _share_samplers(paddle: Any, draws: Draws) -> None:
    """Draw as PyTorch's samplers do. Paddle's take from NumPy's global generator, and shift its values."""
    plain = paddle.io.RandomSampler.__iter__

    def shuffled(self: Any) -> Iterator[int]:
        count = len(self.data_source)
        if self.generator:  # an iterator of indices
            yield from plain(self)
        elif self.replacement:
            yield from paddle.randint(0, count, [self.num_samples]).tolist()
        else:
            yield from paddle.randperm(count).tolist()[: self.num_samples]

    def weighted(self: Any) -> Iterator[int]:
        weights = paddle.to_tensor(np.asarray(self.weights, "float64"))
        yield from paddle.multinomial(weights, self.num_samples, self.replacement).reshape([-1]).tolist()

    def dealt(self: Any) -> Iterator[list[int]]:
        """Both deal the same samples to each step; PyTorch one by one, and Paddle a batch to each process."""
        order = np.arange(len(self.dataset))
        if self.shuffle:
            draws.stream, draws.state = None, ("epoch", self.epoch)
            order = np.argsort(draws.uniform(order.shape), kind="stable")
            self.epoch += 1
        own = np.resize(order, self.total_size)[self.local_rank :: self.nranks].tolist()
        for start in range(0, len(own) - (self.batch_size - 1) * self.drop_last, self.batch_size):
            yield own[start : start + self.batch_size]

    paddle.io.RandomSampler.__iter__ = shuffled
    paddle.io.WeightedRandomSampler.__iter__ = weighted
    paddle.io.DistributedBatchSampler.__iter__ = dealt
    paddle.io.dataloader.sampler.randperm = paddle.randperm


class _Kernels:
    """Paddle's kernels, as its initialisers see them. In a constructor, their own draws are left alone."""

    def __init__(self, framework: Framework, draws: Draws) -> None:
        self.framework, self.draws, self.real = framework, draws, framework.native._C_ops

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def _shared(self, result: Any, values: Callable[[Any], np.ndarray]) -> Any:
        draws = self.draws
        if draws.busy or draws.constructing or not isinstance(result, self.framework.Tensor):
            return result
        draws.stream, draws.state = None, object()
        return self.framework.like(result, values(result.shape))

    def gaussian(self, shape: Any, mean: float, std: float, *rest: Any) -> Any:
        result = self.real.gaussian(shape, mean, std, *rest)
        return self._shared(result, lambda shape: mean + std * self.draws.normal(shape))

    def uniform(self, shape: Any, dtype: Any, low: float, high: float, *rest: Any) -> Any:
        result = self.real.uniform(shape, dtype, low, high, *rest)
        return self._shared(
            result, lambda shape: low + (high - low) * self.draws.uniform(shape, weights=True)
        )


def _share_initialisers(framework: Framework, draws: Draws) -> None:
    for name in ("normal", "uniform", "kaiming", "xavier"):
        vars(sys.modules[f"paddle.nn.initializer.{name}"])["_C_ops"] = _Kernels(framework, draws)


class _Gaussian:
    """`paddle.tensor.random`, as `Normal.sample` sees it."""

    def __init__(self, paddle: Any) -> None:
        self.paddle = paddle

    def __getattr__(self, name: str) -> Any:
        return getattr(self.paddle.tensor.random, name)

    def gaussian(self, shape: Any, mean: Any = 0.0, std: Any = 1.0, seed: int = 0, dtype: Any = None) -> Any:
        return self.paddle.standard_normal(shape, dtype) * std + mean


class _PythonDraws:
    """Python's `random`, as Paddle's transforms see it. torchvision's draw one value from PyTorch instead."""

    def __init__(self, draws: Draws) -> None:
        self.draws = draws

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("random"), name)

    def random(self) -> float:
        self.draws.stream, self.draws.state = None, object()
        return float(self.draws.uniform(()))

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def randint(self, low: int, high: int) -> int:
        return low + int(self.random() * (high - low + 1))


def _expose_recurrent_dropout(paddle: Any, draws: Draws) -> None:
    """The fused kernel draws inside C++. Run it for one layer at a time, with `F.dropout` between them."""
    base = paddle.nn.layer.rnn.RNNBase
    real = base._cudnn_impl

    def layer_by_layer(self: Any, inputs: Any, states: Any, lengths: Any) -> Any:
        drops = self.training and self.dropout and self.num_layers > 1
        # Like cuDNN's, it has no backward pass in eval mode. A trial call takes one that nobody asked for.
        needs_backward = not self.training and draws.is_trial and paddle.is_grad_enabled()
        if draws.busy or not (drops or needs_backward):
            return real(self, inputs, states, lengths)
        data = inputs if self.time_major else inputs.transpose([1, 0, 2])
        rows, half, finals = self.num_directions, len(self._all_weights) // 2, []
        for layer in range(self.num_layers):
            if layer and drops:
                with draws.ragged(lengths is not None):
                    data = paddle.nn.functional.dropout(data, self.dropout)
            start = [state[layer * rows : (layer + 1) * rows] for state in states]
            own = slice(2 * rows * layer, 2 * rows * (layer + 1))
            weights = [*self._all_weights[:half][own], *self._all_weights[half:][own]]
            options = (0.0, rows == 2, data.shape[-1], self.hidden_size, 1, self.mode, 0, False)
            data, _, final = paddle._C_ops.rnn(data, start, weights, lengths, self._dropout_state, *options)
            finals.append(final)
        ends = tuple(paddle.concat(list(parts)) for parts in zip(*finals))
        return data if self.time_major else data.transpose([1, 0, 2]), ends if ends[1:] else ends[0]

    base._cudnn_impl = layer_by_layer


def share_numpy(draws: Draws, names: list[str], is_users: Callable[[str], Any]) -> None:
    """Where only the port calls one of NumPy's samplers, it stands for one of PyTorch's."""

    def sized(size: Any) -> tuple[int, ...]:
        return () if size is None else tuple(np.atleast_1d(size).tolist())

    def permutation(x: Any) -> np.ndarray:
        items = np.arange(x) if np.ndim(x) == 0 else np.asarray(x)
        return items[np.argsort(draws.uniform((len(items),)), kind="stable")]

    def shuffle(x: Any) -> None:
        order = permutation(len(x))
        x[:] = x[order] if isinstance(x, np.ndarray) else [x[index] for index in order]

    def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return (low + (high - low) * draws.uniform(sized(size), weights=True))[()]

    def normal(loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return (loc + scale * draws.normal(sized(size)))[()]

    def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return (low + np.floor(draws.uniform(sized(size)) * (high - low))).astype(dtype)[()]

    shared: dict[str, Callable[..., Any]] = {
        "permutation": permutation,
        "shuffle": shuffle,
        "uniform": uniform,
        "normal": normal,
        "randint": randint,
        "random": lambda size=None: uniform(size=size),
        "rand": lambda *shape: uniform(size=shape),
        "randn": lambda *shape: normal(size=shape),
    }

    def replace(name: str) -> None:
        real = getattr(np.random, name)

        def sample(*args: Any, **kwargs: Any) -> Any:
            if not is_users(sys._getframe(1).f_code.co_filename):
                return real(*args, **kwargs)
            draws.stream, draws.state = None, object()
            return shared[name](*args, **kwargs)

        setattr(np.random, name, sample)

    for name in set(names) & set(shared):
        replace(name)
