"""Common divisors and multiples."""

from __future__ import annotations

from ..backend import Tensor
from ..core.dispatch import op
from .arithmetic import fmod, rounded_quotient
from .comparison import holds_everywhere
from .gathering import where
from .operands import run_pair
from .shapes import broadcast_tensors


def _common_divisor(left: Tensor, right: Tensor) -> Tensor:
    left, right = broadcast_tensors(left.abs(), right.abs())
    while not holds_everywhere(right == 0):
        done = right == 0
        left, right = where(done, left, right), where(done, 0, fmod(left, where(done, 1, right)))
    return left


def _common_multiple(left: Tensor, right: Tensor) -> Tensor:
    divisor = _common_divisor(left, right)
    return (rounded_quotient(left, where(divisor == 0, 1, divisor), "trunc") * right).abs()


@op
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor, for any integer dtypes."""
    return run_pair(_common_divisor, input, other)


@op
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple, for any integer dtypes."""
    return run_pair(_common_multiple, input, other)
