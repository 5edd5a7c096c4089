"""Pair the tensors of a module that was ported directly with the original's, by name, shape and order.

A wrong pairing can only cause a mismatch: any pairing under which all results agree shows a correct port.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple, Tuple

import numpy as np

from .entry import Entry
from .values import TensorValue

Shape = Tuple[int, ...]


class Source(NamedTuple):
    """Where the port keeps one of the original's tensors."""

    names: tuple[str, ...]
    is_parameter: bool
    rows: tuple[int, int] | None = None
    transposed: bool = False
    shape: Shape | None = None

    def __str__(self) -> str:
        rows = f"[{self.rows[0]}:{self.rows[1]}]" if self.rows else ""
        return (
            " + ".join(self.names) + rows + " transposed" * self.transposed + " reshaped" * bool(self.shape)
        )


def pair(
    own: dict[str, Entry], parameters: dict[str, TensorValue], others: dict[str, TensorValue]
) -> tuple[dict[str, Source], list[str]]:
    """The source of each tensor that the port keeps in another way, and the names that these replace."""
    wanted = {name: value.array.shape for name, value in parameters.items()}
    held = {name: entry.shape for name, entry in own.items() if entry.kind == "parameter" or name in wanted}
    sources = _pair_parameters(wanted, held)
    used = {name for source in sources.values() for name in source.names}
    # Paddle code keeps state in frozen parameters where PyTorch code has buffers.
    rest = {
        name: entry
        for name, entry in own.items()
        if name not in used and not (name in held and entry.framework.needs_gradient(entry.tensor))
    }
    for name in held:
        if name not in used and name not in rest:  # it is reported as existing only in the port
            sources[f"{name} (the port's)" if name in sources else name] = Source((name,), True)
    sources.update(_pair_others(others, rest, sources))
    same = {
        name
        for name, source in sources.items()
        if source == Source((name,), own[source.names[0]].kind == "parameter")
    }
    return {n: source for n, source in sources.items() if n not in same}, [n for n in own if n not in same]


def _pair_parameters(wanted: dict[str, Shape], held: dict[str, Shape]) -> dict[str, Source]:
    wanted, held, sources = dict(wanted), dict(held), {}

    def take(name: str, source: Source) -> None:
        sources[name] = source
        del wanted[name]
        for each in source.names:
            held.pop(each, None)

    renumbered = {plain: name for name, plain in _renumbered(list(held)).items()}
    for name, plain in _renumbered(list(wanted)).items():
        own = name if set(wanted) == set(held) else renumbered.get(plain, "")
        source = _fit(own, held[own], wanted[name]) if own in held else None
        if source:
            take(name, source)
    for name in list(wanted):  # one matrix, split in the port
        pieces = _pieces(name, wanted[name], held)
        if pieces:
            take(name, Source(pieces, True))
    for own in list(held):  # several, fused in the port
        start = 0
        for name in _pieces(own, held[own], wanted):
            rows = start, start + wanted[name][0]
            take(name, Source((own,), True, rows))
            start = rows[1]
    for name, own in _by_likeness(list(wanted), list(held)):
        source = _fit(own, held[own], wanted[name]) if name in wanted and own in held else None
        if source:
            take(name, source)
    for name in [name for name in wanted if name in held]:  # so that its shape is reported
        take(name, Source((name,), True))
    return sources


def _pair_others(
    wanted: dict[str, TensorValue], held: dict[str, Entry], parameters: dict[str, Source]
) -> dict[str, Source]:
    """Buffers go with their module. One of another shape or dtype, such as a mask, is the port's own."""
    owners = {_owner(name): _owner(source.names[0]) for name, source in parameters.items()}
    moved = [
        (name, ".".join(filter(None, (owners.get(_owner(name), _owner(name)), _leaf(name)))))
        for name in wanted
    ]
    sources, held = {}, dict(held)
    for name, own in [*moved, *_by_likeness([n for n, own in moved if own not in held], list(held))]:
        if name not in sources and own in held and _leaf(name) == _leaf(own):
            entry, value = held[own], wanted[name]
            if (entry.shape, entry.framework.dtype(entry.tensor)) == (value.array.shape, value.dtype):
                sources[name] = Source((own,), False)
                del held[own]
    return sources


def _fit(name: str, shape: Shape, wanted: Shape) -> Source | None:
    """A square matrix of the port's own is never transposed: nothing tells that from a fault."""
    if shape == wanted:
        return Source((name,), True)
    is_flat = len(shape) == 1 and shape[0] == np.prod(wanted)
    if is_flat or [size for size in shape if size != 1] == [size for size in wanted if size != 1]:
        return Source((name,), True, shape=wanted)
    return Source((name,), True, transposed=True) if len(shape) == 2 and shape[::-1] == wanted else None


def _renumbered(names: list[str]) -> dict[str, str]:
    """Count only the layers that have weights, since a port may add or drop a `Flatten` or a `ReLU`."""
    numbers: dict[str, dict[str, int]] = {}
    plain = {}
    for name in names:
        parts = name.split(".")
        for index, part in enumerate(parts):
            if part.isdigit():
                siblings = numbers.setdefault(".".join(parts[:index]), {})
                parts[index] = str(siblings.setdefault(part, len(siblings)))
        plain[name] = ".".join(parts)
    return plain


def _pieces(name: str, shape: Shape, others: dict[str, Shape]) -> tuple[str, ...]:
    """Neighbours whose rows add up to a tensor that has no counterpart of its own size."""
    if not shape or any(_fit("", other, shape) for other in others.values()):
        return ()
    alike = [
        other
        for other, size in others.items()
        if size and size[1:] == shape[1:] and ("bias" in _leaf(other)) == ("bias" in _leaf(name))
    ]
    runs = [
        tuple(alike[start : start + count])
        for start in range(len(alike))
        for count in (2, 3, 4)
        if alike[start + count - 1 :] and sum(others[n][0] for n in alike[start : start + count]) == shape[0]
    ]
    best = max(runs, key=lambda run: (_is_attention(run), min(_likeness(name, n) for n in run)), default=())
    return tuple(sorted(best, key=lambda n: "qkv".index(_role(n)))) if _is_attention(best) else best


def _role(name: str) -> str:
    found = re.findall(r"(?i)(?:^|[._])w?(?:(q)(?:uery|ueries)?|(k)(?:eys?)?|(v)(?:alues?)?)(?=$|[._])", name)
    return "".join(found[-1]).lower() if found else ""


def _is_attention(names: tuple[str, ...]) -> bool:
    """Projections of one module are fused as query, key, value, in whatever order they were declared."""
    roles = {_role(name) for name in names}
    return "" not in roles and len(roles) == len(names) and len({_owner(_owner(n)) for n in names}) == 1


def _by_likeness(wanted: list[str], held: list[str]) -> Iterator[tuple[str, str]]:
    """All pairs, those with the most words in common first, and otherwise in order."""
    return iter(sorted(((name, own) for name in wanted for own in held), key=lambda two: -_likeness(*two)))


def _likeness(first: str, second: str) -> int:
    return len(set(re.split("[._]", first)) & set(re.split("[._]", second)))


def _owner(name: str) -> str:
    return name.rpartition(".")[0]


def _leaf(name: str) -> str:
    return name.rpartition(".")[2]
