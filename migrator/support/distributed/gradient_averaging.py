"""Averaging gradients over processes, while the backward pass goes on."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Iterator
from typing import Any, Callable

from ..backend import (
    Tensor,
    after_backward,
    cast,
    engine_start_sum,
    native,
    on_gradient_stored,
    place_index,
    place_of,
)
from ..core.creation import ones
from ..core.dtypes import dtype_size
from ..core.from_data import tensor
from ..core.tensor_members import flatten_dense_tensors, unflatten_dense_tensors
from .collectives import deliver, reduced_over, travelling

_FIRST_BUCKET_BYTES = 2**20  # small, so that the first message leaves early


def in_buckets(tensors: Any, most_bytes: float, first_bytes: float = math.inf) -> Iterator[list[Tensor]]:
    """Lists of one dtype and device that travel as one message, in the order in which they fill."""
    filling: dict[Any, tuple[list[Tensor], int]] = {}
    limit = min(first_bytes, most_bytes)
    for held in tensors:
        kind = held.dtype, place_index(place_of(held))
        bucket, size = filling.pop(kind, ([], 0))
        bucket.append(held)
        size += math.prod(held.shape) * dtype_size(held.dtype)
        if size >= limit:
            limit = most_bytes
            yield bucket
        else:
            filling[kind] = bucket, size
    yield from (bucket for bucket, _ in filling.values())


def _start_averaging(group: Any, parameters: list[Tensor]) -> Callable[[], None]:
    """Send the gradients off. Calling the result stores their means.

    A parameter that this process did not use counts as zero, and gets a gradient if another used it.
    """
    grads = [native.zeros_like(p.detach()) if p.grad is None else p.grad.detach() for p in parameters]
    flags, like = (
        [p.grad is not None for p in parameters],
        {"dtype": grads[0].dtype, "device": place_of(grads[0])},
    )
    used = (
        ones(len(flags), **like) if all(flags) else tensor(flags, **like)
    )  # a copy would wait for the device
    # Dividing first keeps a sum of 16-bit floats in range.
    total = engine_start_sum(travelling(flatten_dense_tensors([*grads, used])) / group.size(), group)

    def store() -> None:
        *means, users = unflatten_dense_tensors(total(), [*grads, used])
        for number, (parameter, mean) in enumerate(zip(parameters, means)):
            if parameter.grad is not None:
                deliver(parameter.grad.detach(), mean)
            elif users[number].item():
                parameter.grad = cast(mean, parameter.dtype).clone()

    return store


class GradientAverager:
    """Sends each bucket as soon as its gradients are stored. All processes send in the same order."""

    def __init__(self, group: Any, parameters: list[Tensor], bucket_bytes: float, paths_differ: bool) -> None:
        self.group, self.paths_differ = group, paths_differ
        # Gradients mostly arrive in the reverse order of the layers.
        self.buckets = list(in_buckets(reversed(parameters), bucket_bytes, _FIRST_BUCKET_BYTES))
        self.reset()
        for number, bucket in enumerate(self.buckets):
            for parameter in bucket:
                arrived = functools.partial(_gradient_arrived, weakref.ref(self), number, id(parameter))
                on_gradient_stored(parameter, arrived)

    def reset(self, *, expects_backward: bool = False) -> None:
        self.expects_backward, self.has_begun = expects_backward, False
        self.missing = [set(map(id, bucket)) for bucket in self.buckets]
        self.sent: list[Callable[[], None]] = []
        self.stale = [False] * len(self.buckets)  # a gradient grew after its bucket had left

    def arrive(self, number: int, key: int) -> None:
        if not self.has_begun:
            self.has_begun = True
            after_backward(self.finish)
        self.stale[number] |= number < len(self.sent)
        self.missing[number].discard(key)
        while len(self.sent) < len(self.buckets) and not self.missing[len(self.sent)]:
            self.sent.append(_start_averaging(self.group, self.buckets[len(self.sent)]))

    def finish(self) -> None:
        sent, stale = self.sent, self.stale
        self.reset()
        sent += [_start_averaging(self.group, bucket) for bucket in self.buckets[len(sent) :]]
        if self.paths_differ:
            stale = reduced_over(self.group, tensor(stale, dtype=native.int32)).tolist()
        for store, bucket, is_stale in zip(sent, self.buckets, stale):
            (_start_averaging(self.group, bucket) if is_stale else store)()

    def __reduce__(self) -> Any:
        return type(None), ()  # a copy of the model watches its own parameters


def _gradient_arrived(reference: Any, number: int, key: int) -> None:
    averager = reference()
    if averager is not None and averager.expects_backward:
        averager.arrive(number, key)
