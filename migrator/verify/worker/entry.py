"""A module's tensor as PyTorch would hold it, however the port stores it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .frameworks import Framework
from .values import TensorValue


@dataclass(eq=False)
class Entry:
    """A parameter, a buffer or a plain attribute. The subclasses rearrange other entries."""

    framework: Framework
    kind: str
    tensor: Any  # the first one, where several make up the entry

    @property
    def tensors(self) -> list[Any]:
        return [self.tensor]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    def value(self) -> TensorValue:
        return self.framework.value(self.tensor)

    def gradient(self) -> TensorValue | None:
        return gradients_of(self.framework, {"": self})[""]

    def write(self, array: np.ndarray, *, gradient: bool = False) -> None:
        tensor = self.framework.gradient(self.tensor) if gradient else self.tensor
        if tensor is not None and tuple(tensor.shape) == array.shape and not self.framework.is_sparse(tensor):
            self.framework.write(tensor, array)


class Rearranged(Entry):
    """Entries joined along their first axis; then some rows of that, its transpose, or another shape."""

    def __init__(
        self,
        parts: list[Entry],
        *,
        rows: tuple[int, int] | None = None,
        transposed: bool = False,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(parts[0].framework, parts[0].kind, parts[0].tensor)
        self.parts, self.rows, self.transposed, self.reshaped = parts, rows, transposed, shape

    @property
    def tensors(self) -> list[Any]:
        return [tensor for part in self.parts for tensor in part.tensors]

    @property
    def _stored_shape(self) -> tuple[int, ...]:
        first = self.parts[0].shape
        if self.rows:
            return (self.rows[1] - self.rows[0], *first[1:])
        return (sum(part.shape[0] for part in self.parts), *first[1:]) if self.parts[1:] else first

    @property
    def shape(self) -> tuple[int, ...]:
        if self.reshaped is not None:
            return self.reshaped
        return self._stored_shape[:: -1 if self.transposed else 1]

    def _joined(self, *, gradient: bool) -> TensorValue | None:
        values = [part.gradient() if gradient else part.value() for part in self.parts]
        first = next(filter(None, values), None)
        if first is None:
            return None
        arrays = [
            value.array if value else np.zeros(part.shape, first.array.dtype)
            for value, part in zip(values, self.parts)
        ]
        return TensorValue(
            np.concatenate(arrays) if arrays[1:] else arrays[0], first.dtype, device=first.device
        )

    def _arranged(self, joined: TensorValue) -> TensorValue:
        array = joined.array[slice(*self.rows)] if self.rows else joined.array
        return TensorValue(
            (array.T if self.transposed else array).reshape(self.shape), joined.dtype, device=joined.device
        )

    def value(self) -> TensorValue:
        joined = self._joined(gradient=False)
        assert joined
        return self._arranged(joined)

    def gradient(self) -> TensorValue | None:
        joined = self._joined(gradient=True)
        return self._arranged(joined) if joined else None

    def write(self, array: np.ndarray, *, gradient: bool = False) -> None:
        if array.shape != self.shape:
            return
        array = (array.T if self.transposed else array).reshape(self._stored_shape)
        if self.rows:
            whole = self._joined(gradient=gradient)
            if whole is None:
                return
            whole.array[slice(*self.rows)] = array
            array = whole.array
        ends = np.cumsum([part.shape[0] for part in self.parts[:-1]])
        for part, piece in zip(self.parts, np.split(array, ends) if self.parts[1:] else [array]):
            part.write(piece.copy(), gradient=gradient)


def values_of(framework: Framework, found: dict[str, Entry]) -> dict[str, TensorValue]:
    plain = framework.values({name: entry.tensor for name, entry in found.items() if type(entry) is Entry})
    return {name: plain.get(name) or entry.value() for name, entry in found.items()}


def gradients_of(framework: Framework, found: dict[str, Entry]) -> dict[str, TensorValue | None]:
    gradients = {name: None if type(entry) is Entry else entry.gradient() for name, entry in found.items()}
    tensors = {
        name: framework.gradient(entry.tensor)
        for name, entry in found.items()
        if type(entry) is Entry and 0 not in entry.shape
    }
    for name, value in framework.values({n: each for n, each in tensors.items() if each is not None}).items():
        # Whether an embedding's gradient is stored sparsely does not change its values.
        gradients[name] = TensorValue(value.array, value.dtype, device=value.device)
    return gradients
