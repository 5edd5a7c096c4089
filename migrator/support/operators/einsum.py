"""`einsum`, as a chain of matrix products."""

from __future__ import annotations

import functools
import string
from collections.abc import Sequence
from typing import Any

from ..backend import Tensor
from ..core.promotion import promote
from .diagonals import diagonal
from .products import contract_pair, summed_to

_SUBSCRIPT_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _subscript_labels(term: str, spread: int) -> tuple[Any, ...]:
    """One label for each axis: a letter, or under the ellipsis the place from its end."""
    before, dots, after = term.partition("...")
    if not set(before + after) <= set(_SUBSCRIPT_LETTERS):
        raise RuntimeError(f"einsum(): invalid subscript in {term!r}; subscripts must be in [a-zA-Z]")
    return (*before, *(range(-spread, 0) if dots else ()), *after)


@functools.lru_cache(maxsize=1024)
def _read_equation(equation: str, ranks: tuple[int, ...]) -> tuple[list[tuple[Any, ...]], tuple[Any, ...]]:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    spreads = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    labels = [_subscript_labels(term, spread) for term, spread in zip(terms, spreads)]
    if len(terms) != len(ranks) or tuple(map(len, labels)) != ranks:
        raise RuntimeError(f"einsum(): {equation!r} does not fit operands with {ranks} dimensions")
    if not arrow:
        output = "..." + "".join(letter for letter in _SUBSCRIPT_LETTERS if inputs.count(letter) == 1)
    result = _subscript_labels(output, max(spreads))
    if len(set(result)) < len(result) or not set(result) <= set().union(*labels):
        raise RuntimeError(f"einsum(): the output of {equation!r} repeats a subscript, or has a new one")
    return labels, result


def _equation_from_sublists(arguments: Sequence[Any]) -> tuple[str, Sequence[Tensor]]:
    def term(sublist: Sequence[Any]) -> str:
        return "".join("..." if label is Ellipsis else _SUBSCRIPT_LETTERS[label] for label in sublist)

    output = f"->{term(arguments[-1])}" if len(arguments) % 2 else ""
    return ",".join(map(term, arguments[1::2])) + output, arguments[:-1:2]


def _without_repeats(tensor: Tensor, labels: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    """Take the diagonal where an operand repeats a subscript."""
    left = list(labels)
    for label in labels:
        if left.count(label) > 1:
            first = left.index(label)
            second = left.index(label, first + 1)
            tensor = diagonal(tensor, 0, first, second)
            left = [*left[:first], *left[first + 1 : second], *left[second + 1 :], label]
    return tensor, left


def einsum(*arguments: Any) -> Tensor:
    """PyTorch's `einsum` broadcasts, and takes repeated subscripts, sublists and any dtype."""
    operands: Sequence[Any]
    if isinstance(arguments[0], str):
        equation, operands = arguments[0], arguments[1:]
        if len(operands) == 1 and isinstance(operands[0], (list, tuple)):
            operands = operands[0]
    else:
        equation, operands = _equation_from_sublists(arguments)
    labels, output = _read_equation(equation, tuple(operand.ndim for operand in operands))
    pending = list(map(_without_repeats, promote(*operands), labels))
    result, held = pending.pop(0)
    while pending:
        # An operand that shares a subscript goes first, which avoids large outer products.
        linked = next((at for at, (_, own) in enumerate(pending) if set(own) & set(held)), 0)
        operand, own = pending.pop(linked)
        needed = set(output).union(*(later for _, later in pending))
        kept = [label for label in dict.fromkeys(held + own) if label in needed]
        result, held = contract_pair(result, held, operand, own, kept), kept
    return summed_to(result, held, output)
