"""Unpickling a checkpoint without running code from it. Needs no framework: `migrate weights` imports it."""

from __future__ import annotations

import collections
import contextlib
import pickle
import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, Callable, ClassVar

import numpy as np


class CheckpointError(RuntimeError):
    """A file is damaged, or is no checkpoint."""


class RefusedPickle(pickle.UnpicklingError):
    """A checkpoint holds an object that is not on the allow-list."""


@contextlib.contextmanager
def damage_explained(name: str) -> Iterator[None]:
    """Bad bytes can raise almost anything in a decoder, so name the file and the likely cause."""
    try:
        yield
    except (RefusedPickle, ImportError):
        raise
    except CheckpointError as error:
        raise CheckpointError(f"{name} cannot be read: {error}") from None
    except Exception as error:
        if isinstance(error, NotImplementedError) and str(error).startswith("TODO(migrate)"):
            raise
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise CheckpointError(
            f"{name} is truncated or damaged, or holds what cannot be rebuilt ({cause})"
        ) from error


class AwaitsState:
    """An object that a pickle first makes and then fills. It is replaced by `build(state)`."""

    def __init__(self, build: Callable[[Any], Any]) -> None:
        self.build = build


def _guarded_dtype(code: Any, *flags: Any) -> AwaitsState:
    """NumPy trusts a dtype's pickled state, so only the byte order is taken from it."""
    plain = np.dtype(code if re.fullmatch(r"[biufcSU]\d{1,4}", code) else object)
    return AwaitsState(lambda state: plain.newbyteorder(">" if state[1] == ">" else "<"))


def _array_of_bytes(data: Any, dtype: np.dtype, shape: Any = (), order: Any = "C") -> np.ndarray:
    if dtype.kind == "O":
        raise RefusedPickle("The file holds a NumPy array of objects, which only weights_only=False reads")
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, dtype).reshape(shape, order=order).astype(dtype.newbyteorder("="))


def _empty_array(*unused: Any) -> AwaitsState:
    return AwaitsState(lambda state: _array_of_bytes(state[4], state[2], state[1], "F" if state[3] else "C"))


# Where the real callable could be made to do harm, a stand-in takes only what honest pickles pass.
PLAIN_GLOBALS: dict[str, Any] = {
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "builtins.complex": complex,
    "builtins.bytes": lambda: b"",
    "builtins.bytearray": lambda data=b"": bytearray(memoryview(data)),
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),
    "numpy.dtype": _guarded_dtype,
    "numpy.ndarray": None,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.multiarray.scalar": lambda dtype, data: _array_of_bytes(data, dtype)[()],
    "numpy.core.numeric._frombuffer": _array_of_bytes,
}


def plain_global_name(module: str, name: str) -> str:
    """One name for a global, whichever Python and NumPy wrote it."""
    return f"{module.replace('__builtin__', 'builtins').replace('numpy._core', 'numpy.core')}.{name}"


class GuardedUnpickler(pickle._Unpickler):
    """Asks `resolve` for every global, and sets state only on objects that `may_fill` approves."""

    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    memo: Any

    def __init__(
        self, file: BinaryIO, resolve: Callable[..., Any], may_fill: Callable[[Any], bool], **options: Any
    ) -> None:
        super().__init__(file, **{"encoding": "utf-8", **options})
        self.file, self.resolve, self.may_fill = file, resolve, may_fill

    def find_class(self, module: str, name: str) -> Any:
        return self.resolve(module, name, super().find_class)

    def _load_newobj(self) -> None:
        arguments, maker = self.stack.pop(), self.stack.pop()
        self.stack.append(maker.__new__(maker, *arguments) if isinstance(maker, type) else maker(*arguments))

    def _load_build(self) -> None:
        target = self.stack[-2]
        if isinstance(target, AwaitsState):
            built = self.stack[-1] = target.build(self.stack.pop())
            for key in reversed(self.memo):
                if self.memo[key] is target:
                    self.memo[key] = built
                    break
        elif self.may_fill(target):
            super().load_build()  # type: ignore[misc]
        else:
            raise RefusedPickle(f"The file sets the state of a {type(target).__name__}, which is not allowed")

    def _load_bytearray(self) -> None:
        (size,) = struct.unpack("<Q", self.read(8))  # type: ignore[attr-defined]
        self.stack.append(bytearray(self.read(size)))  # type: ignore[attr-defined]

    dispatch.update(
        {pickle.NEWOBJ[0]: _load_newobj, pickle.BUILD[0]: _load_build, pickle.BYTEARRAY8[0]: _load_bytearray}
    )


class Inert:
    """Stands for an object of any class: it keeps what the pickle gives it, and runs nothing."""

    origin = ""
    state: Any = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        vars(self).update(arguments=args, entries={}, items=[])
        return self

    def __call__(self, *args: Any) -> Any:
        return type(self)(*args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        vars(self)["entries"][key] = value

    def append(self, item: Any) -> None:
        vars(self)["items"].append(item)


def inert_class(origin: str) -> type[Inert]:
    return type("Inert", (Inert,), {"origin": origin})
