"""Padding."""

from __future__ import annotations

from typing import Any

from ...backend import ON_PADDLE, TENSOR_TYPES, Tensor, cast, fused_pad, fused_pad_constant, native
from ...backend.common.fusing import fusable
from ...core.creation import full
from ...operators.gathering import flip
from ...operators.joining import cat
from .basics import along, empty_result


def _crop(input: Tensor, pairs: list[tuple[int, int]]) -> Tensor:
    """Apply the negative amounts among (before, after) pairs for the last axes."""
    for axis, (before, after) in enumerate(pairs, input.ndim - len(pairs)):
        if before < 0 or after < 0:
            start, stop = max(-before, 0), input.shape[axis] + min(after, 0)
            if input.shape[axis] >= 0 and stop < start:
                raise RuntimeError(f"Padding ({before}, {after}) removes more than axis {axis} holds")
            input = along(input, axis, start, after if after < 0 else None)
    return input


def _growth(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    return [(max(before, 0), max(after, 0)) for before, after in pairs]


def pad_constant(input: Tensor, pairs: list[tuple[int, int]], value: float) -> Tensor:
    input = _crop(input, pairs)
    pairs = [(0, 0)] * (input.ndim - len(pairs)) + _growth(pairs)
    if not any(map(any, pairs)):
        return input
    if 0 in input.shape:
        shape = [size + before + after for size, (before, after) in zip(input.shape, pairs)]
        return empty_result(shape, input) + full([], value, dtype=input.dtype)
    if input.dtype in (native.float32, native.float64, native.int32, native.int64, native.float16):
        return fused_pad_constant(input, pairs, value)
    if input.dtype == native.bool:
        value = int(bool(value))
    return cast(fused_pad_constant(cast(input, native.float32), pairs, value), input.dtype)


def _border(input: Tensor, axis: int, count: int, mode: str, at_start: bool) -> list[Tensor]:
    """The pieces that go on one side of an axis."""
    if count == 0:
        return []
    if mode == "replicate":
        return [along(input, axis, 0, 1) if at_start else along(input, axis, -1, None)] * count
    if mode == "circular":
        return [along(input, axis, -count, None) if at_start else along(input, axis, 0, count)]
    inner = along(input, axis, 1, count + 1) if at_start else along(input, axis, -count - 1, -1)
    return [flip(inner, [axis])]


def _pad_from_itself(input: Tensor, pairs: list[tuple[int, int]], mode: str) -> Tensor:
    for size, pair in zip(input.shape[-len(pairs) :], pairs):
        if mode != "replicate" and 0 <= size < max(pair) + (mode == "reflect"):
            raise RuntimeError(f"Padding {pair} is too large for {mode} padding of an axis of size {size}")
    if 0 in input.shape:
        return pad_constant(input, pairs, 0)
    if mode != "circular" and input.dtype == native.float32 and fusable(input):
        result = fused_pad(input, pairs, mode)
        if result is not None:
            return result
    for axis, (before, after) in enumerate(pairs, input.ndim - len(pairs)):
        head, tail = _border(input, axis, before, mode, True), _border(input, axis, after, mode, False)
        input = cat([*head, input, *tail], axis)
    return input


def _pad_by_open_amounts(input: Tensor, amounts: list[Any], mode: str, value: float) -> Tensor:
    """Pad by amounts that are known only when a traced program runs, by looking up each position's source."""
    for axis, before, after in zip(range(input.ndim - 1, -1, -1), amounts[::2], amounts[1::2]):
        if type(before) is type(after) is int and not (before or after):
            continue
        size = native.shape(input)[axis]
        places = native.arange(0, size + before + after, 1, native.int64) - before
        if mode == "constant":  # the value goes behind the last entry
            input = pad_constant(input, [(0, 1)] + [(0, 0)] * (input.ndim - axis - 1), value)
            early, late = size, size
        elif mode == "reflect":
            early, late = -places, 2 * (size - 1) - places
        elif mode == "replicate":
            early, late = size * 0, size - 1
        else:
            early, late = places + size, places - size
        places = native.where(places < 0, early, native.where(places < size, places, late))
        input = native.index_select(input, places, axis)
    return input


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float | None = None) -> Tensor:
    """Always counts from the last axis; takes negative amounts, bool and unbatched inputs."""
    if ON_PADDLE and not isinstance(input, Tensor) and any(isinstance(n, native.pir.Value) for n in pad):
        return _pad_by_open_amounts(input, list(pad), mode, value or 0)
    amounts = [int(amount) for amount in pad]
    if len(amounts) % 2 or len(amounts) > 2 * input.ndim:
        raise RuntimeError(
            f"Padding length must be even and at most twice the input's {input.ndim} dimensions, "
            f"but got {len(amounts)}"
        )
    pairs = list(zip(amounts[::2], amounts[1::2]))[::-1]
    if mode == "constant":
        fill = value.item() if isinstance(value, TENSOR_TYPES) else value or 0
        result = pad_constant(input, pairs, fill)
    elif value:
        raise RuntimeError(f'Padding mode "{mode}" doesn\'t take in value argument')
    elif mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(f"Unrecognised padding mode {mode}")
    elif not 1 <= len(pairs) <= 3 or input.ndim - len(pairs) not in (1, 2):
        raise NotImplementedError(f"{mode} padding of {len(pairs)} axes does not fit a {input.ndim}D input")
    elif mode == "circular":
        result = _pad_from_itself(_crop(input, pairs), _growth(pairs), mode)
    else:
        result = _crop(_pad_from_itself(input, _growth(pairs), mode), pairs)
    return result if min(amounts, default=0) >= 0 and result is not input else result.clone()


def constant_pad_nd(input: Tensor, pad_sizes: Any = None, value: float = 0, **named: Any) -> Tensor:
    """Neither target has this name for `pad`."""
    return pad(input, named["pad"] if pad_sizes is None else pad_sizes, "constant", value)
