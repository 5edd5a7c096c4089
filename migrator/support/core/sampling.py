"""The four sources of random tensors, and generators."""

from __future__ import annotations

import abc
import math
import secrets
from typing import Any

import numpy as np

from ..backend import (
    ACCELERATOR_COUNT,
    Tensor,
    cast,
    get_rng_state,
    moved,
    native,
    place_index,
    randint_on,
    seed_default_generator,
    set_rng_state,
    to_numpy,
)
from ..backend.common.features import META, uses
from ..backend.common.meta import Meta, meta_tensor
from ..backend.common.sizes import sizes_of
from .creation import creation_dtype, finish_creation, like, zeros
from .devices import as_device, creation_place, device_at
from .dtypes import dtype_kind, finfo
from .from_data import tensor
from .scalars import as_number, as_sizes
from .twister import TwisterStream


class _DefaultGenerator:
    """The target's global stream."""

    stream = None
    last_seed = 67280421310721

    def __init__(self) -> None:
        if uses(".device"):
            self.device = device_at(as_device("cpu"))

    def manual_seed(self, seed: int) -> Any:
        _DefaultGenerator.last_seed = int(seed) % 2**64
        seed_default_generator(_DefaultGenerator.last_seed % 2**63)
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        return _DefaultGenerator.last_seed

    def get_state(self) -> Tensor:
        return get_rng_state()

    def set_state(self, new_state: Tensor) -> Any:
        set_rng_state(new_state)
        return self


class Generator(metaclass=abc.ABCMeta):  # noqa: B024
    """A stream of its own, which gives the draws of PyTorch's CPU generator on every device."""

    def __init__(self, device: Any = "cpu") -> None:
        self.device = device_at(as_device(device))
        self.manual_seed(67280421310721)

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        """The default generator is no subclass, so that a port which only seeds it needs no stream."""
        return (cls is Generator and other is _DefaultGenerator) or NotImplemented

    def manual_seed(self, seed: int) -> Generator:
        self._seed = int(seed) % 2**64
        self.stream = TwisterStream(self._seed)
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> Tensor:
        return tensor(np.frombuffer(self.stream.state(self._seed), "uint8"), device="cpu")

    def set_state(self, new_state: Tensor) -> Generator:
        self._seed = self.stream.restore(to_numpy(new_state).tobytes())
        return self


default_generator = _DefaultGenerator()


def manual_seed(seed: int) -> Any:
    """Takes any 64-bit seed, and returns the default generator."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seeds from the system and returns the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """Returns the last seed."""
    return default_generator.initial_seed()


def _draw_floats(name: str, sizes: list[Any], generator: Any, dtype: Any, options: dict[str, Any]) -> Tensor:
    dtype, device = creation_dtype(dtype, options), creation_place(options.pop("device", None))
    if dtype_kind(dtype) < 2:
        raise RuntimeError(f"{name} needs a floating dtype")
    if META and device is not None and device is Meta.device:
        return finish_creation(meta_tensor(sizes, dtype), **options)
    if dtype_kind(dtype) == 3:
        part = native.float64 if dtype == native.complex128 else native.float32
        pairs = _draw_floats(name, [*sizes, 2], generator, part, {"device": device})
        return finish_creation(
            native.as_complex(pairs * (math.sqrt(0.5) if name == "randn" else 1)), **options
        )
    drawn = native.float64 if dtype is native.float64 else native.float32
    if any(type(size) is int and size <= 0 for size in sizes):
        values = zeros(sizes, device=device)
    elif generator is not None and generator.stream is not None:
        draw = generator.stream.random if name == "rand" else generator.stream.standard_normal
        values = tensor(draw(sizes, "float64" if drawn is native.float64 else "float32"), device=device)
    elif device is None:
        values = getattr(native, name)(sizes, dtype=drawn)
    else:
        values = getattr(native, name)(sizes, dtype=drawn, device=device)
    if name == "rand" and dtype is not drawn:  # rounding to 16 bits must not reach 1
        values = values * (1 - finfo(dtype).eps / 2)
    return finish_creation(cast(values, dtype), **options)


def rand(*sizes: Any, size: Any = None, generator: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    """Takes a generator, any floating dtype and PyTorch's creation keywords."""
    return _draw_floats("rand", as_sizes(sizes if size is None else (size,)), generator, dtype, options)


def randn(*sizes: Any, size: Any = None, generator: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    """Takes a generator, any floating dtype and PyTorch's creation keywords."""
    return _draw_floats("randn", as_sizes(sizes if size is None else (size,)), generator, dtype, options)


def _is_accelerator(place: Any) -> bool:
    if not ACCELERATOR_COUNT or place is None or (META and place is Meta.device):
        return False
    return place_index(place) >= 0


def randint(
    *args: Any, generator: Any = None, dtype: Any = None, device: Any = None, **options: Any
) -> Tensor:
    """`low` may be left out, and the bounds may need 64 bits."""
    given = [*args, *(options.pop(name) for name in ("low", "high", "size") if name in options)]
    low, high, size = given if len(given) == 3 else (0, *given)
    low, high, sizes = int(as_number(low)), int(as_number(high)), as_sizes((size,))
    if low >= high:
        raise RuntimeError(f"randint expects 'low' to be less than 'high', but got {low} and {high}")
    if generator is not None and generator.stream is not None:
        values = tensor(generator.stream.integers(low, high, sizes))
    elif max(-low, high) >= 2**31 or not sizes or any(type(size) is int and size == 0 for size in sizes):
        entropy = native.randint(0, 2**31 - 1, (4,)).tolist()
        values = tensor(np.random.default_rng(entropy).integers(low, high, sizes))
    elif _is_accelerator(creation_place(device)):
        values = randint_on(creation_place(device), low, high, sizes)
    else:
        values = native.randint(low, high, tuple(sizes))
    values = cast(values, creation_dtype(dtype, options, native.int64))
    return finish_creation(moved(values, creation_place(device)), **options)


def randperm(
    n: Any, *, generator: Any = None, dtype: Any = None, device: Any = None, **options: Any
) -> Tensor:
    """Takes a generator and PyTorch's creation keywords."""
    (n,) = as_sizes((n,))
    if generator is not None and generator.stream is not None:
        values = tensor(generator.stream.permutation(n))
    elif n > 0 and _is_accelerator(creation_place(device)):
        values = native.randperm(n, device=creation_place(device))
    else:
        values = native.randperm(n) if n > 0 else zeros(n)
    values = cast(values, creation_dtype(dtype, options, native.int64))
    return finish_creation(moved(values, creation_place(device)), **options)


def rand_like(input: Tensor, **options: Any) -> Tensor:
    """Takes a generator and PyTorch's creation keywords."""
    return rand(sizes_of(input), **like(input, options))


def randn_like(input: Tensor, **options: Any) -> Tensor:
    """Takes a generator and PyTorch's creation keywords."""
    return randn(sizes_of(input), **like(input, options))


def randint_like(input: Tensor, *bounds: Any, **options: Any) -> Tensor:
    """`low` may be left out, and the result has the input's dtype."""
    return randint(*bounds, size=sizes_of(input), **like(input, options))
