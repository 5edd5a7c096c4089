"""Norms, distances, and the products of `torch.linalg`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import Tensor, cast, native, to_numpy
from ..backend.common.features import UNNAMED_OPTIONS, uses
from ..backend.common.long_sums import for_long_sum, terms_along
from ..backend.common.registry import optional
from ..core.conversion import is_complex, is_floating_point
from ..core.creation import ones_like
from ..core.dispatch import op
from ..operators.arithmetic import add, mul, pow, sub, true_divide
from ..operators.comparison import gt
from ..operators.diagonals import diagonal
from ..operators.elementwise import sqrt
from ..operators.gathering import index_select, where
from ..operators.joining import stack, unbind
from ..operators.operands import axis_index, run_wide
from ..operators.products import matmul
from ..operators.reductions import amax, amin, sum
from ..operators.shapes import broadcast_tensors, movedim
from .linalg_kernels import conjugate, identity_like, require_matrices
from .linalg_solvers import linalg_inv, linalg_inv_ex
from .linalg_spectral import linalg_svdvals


def _norm_input(name: str, input: Tensor, dtype: Any) -> Tensor:
    if not (is_floating_point(input) or is_complex(input)):
        raise RuntimeError(f"linalg.{name}: expected a floating point or complex tensor, not {input.dtype}.")
    return input if dtype is None else cast(input, dtype)


def power_from_zero(base: Tensor, exponent: float) -> Tensor:
    """A power whose gradient at zero is zero, where the targets give NaN."""
    is_zero = base == 0
    safe = where(is_zero, 1.0, base)
    return where(
        is_zero,
        0.0 if exponent > 0 else math.inf,
        sqrt(safe) if exponent == 0.5 else pow(safe, exponent),
    )


@op
def linalg_vector_norm(
    x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A vector norm over any axes, whose gradient at zero is zero."""
    x = _norm_input("vector_norm", x, dtype)
    axes = tuple(range(x.ndim)) if dim is None or dim in ((), []) else dim
    if ord == 2 and not is_complex(x):
        return power_from_zero(sum(x * x, axes, keepdim), 0.5)
    size = x.abs()
    if abs(ord) == math.inf:
        return (amax if ord > 0 else amin)(size, axes, keepdim)
    if ord == 0:
        return sum(where(size == 0, size, 1.0), axes, keepdim)
    return (
        sum(size, axes, keepdim)
        if ord == 1
        else power_from_zero(sum(power_from_zero(size, ord), axes, keepdim), 1 / ord)
    )


@op
def linalg_matrix_norm(
    input: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A matrix norm over two axes. The targets differ in the orders 1 and 2, or lack them."""
    require_matrices("matrix_norm", input)
    input, axes = _norm_input("matrix_norm", input, dtype), tuple(axis % input.ndim for axis in dim)
    if len(set(axes)) != 2 or ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"linalg.matrix_norm: there is no norm of order {ord!r} over the axes {dim}.")
    if ord == "fro":
        return linalg_vector_norm(input, 2, axes, keepdim)
    matrices = movedim(input, axes, (-2, -1))
    parts = (
        linalg_svdvals(matrices)
        if ord in ("nuc", 2, -2)
        else sum(matrices.abs(), -2 if abs(ord) == 1 else -1)
    )
    reduce = sum if ord == "nuc" or (ord > 0 and parts.shape[-1] == 0) else amax if ord > 0 else amin
    result = reduce(parts, -1)
    return (
        result.reshape([1 if axis in axes else n for axis, n in enumerate(input.shape)])
        if keepdim
        else result
    )


@op
def linalg_norm(
    input: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A matrix norm over two axes, else a vector norm. Paddle flattens a matrix for the orders 1 and 2."""
    count = input.ndim if dim is None else len(dim) if isinstance(dim, (tuple, list)) else 1
    if ord is not None and count not in (1, 2):
        raise RuntimeError(f"linalg.norm: an order needs one or two axes, not {count}.")
    if ord is not None and (count == 2 or isinstance(ord, str)):
        return linalg_matrix_norm(input, ord, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    return linalg_vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


@op
def linalg_cond(input: Tensor, p: Any = None) -> Tensor:
    """The condition number. OneFlow has none."""
    if 0 in tuple(input.shape):
        return sum(input.abs(), (-2, -1))
    if p in (None, 2, -2):
        singular = linalg_svdvals(input)
        return singular[..., -1] / singular[..., 0] if p == -2 else singular[..., 0] / singular[..., -1]
    inverse, info = linalg_inv_ex(input)
    inverse = where((info != 0).reshape([*info.shape, 1, 1]), 0.0, inverse)
    return where(info != 0, math.inf, linalg_matrix_norm(input, p) * linalg_matrix_norm(inverse, p))


@op
def cdist(
    x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary"
) -> Tensor:
    """All distances between two sets of rows, with a zero gradient between equal rows. OneFlow has none."""
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1] or p < 0:
        raise RuntimeError(
            f"cdist needs matrices of one width and p >= 0, not {tuple(x1.shape)} and {tuple(x2.shape)}."
        )
    if x1.shape[-1] == 0:
        p = 1
    many = compute_mode == "use_mm_for_euclid_dist" or max(x1.shape[-2], x2.shape[-2]) > 25
    if p == 2 and many and compute_mode != "donot_use_mm_for_euclid_dist":
        lengths = sum(x1 * x1, -1).unsqueeze(-1) + sum(x2 * x2, -1).unsqueeze(-2)
        squares = lengths - 2 * matmul(x1, x2.transpose(-1, -2))
        return power_from_zero(where(squares < 0, 0.0, squares), 0.5)
    return linalg_vector_norm(sub(x1.unsqueeze(-2), x2.unsqueeze(-3)), p, -1)


@op
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The distances between all pairs of rows, each pair once. OneFlow has none."""
    first, second = (array_beside(rows, input) for rows in np.triu_indices(input.shape[0], 1))
    gaps = sub(index_select(input, 0, first), index_select(input, 0, second))
    return linalg_vector_norm(gaps, p if input.shape[1] else 1, -1)


@op
def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product, which broadcasts and takes the last axis by default."""
    if input.ndim != other.ndim or input.shape[dim] != 3 or other.shape[dim] != 3:
        raise RuntimeError(f"linalg.cross: both inputs need as many axes, and length 3 on the axis {dim}.")
    a, b = (unbind(value, dim) for value in broadcast_tensors(input, other))
    return stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], dim)


@op
def linalg_vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The dot products along an axis. OneFlow has none."""
    return sum(mul(conjugate(x), y), dim)


@op
def linalg_diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """The diagonal of the last two axes by default."""
    return diagonal(A, offset, dim1, dim2)


@op
def linalg_multi_dot(tensors: Any) -> Tensor:
    """A chain of matrix products, with the cheapest product first. OneFlow has none."""
    chain = list(tensors)
    if len(chain) < 2:
        raise RuntimeError(f"multi_dot needs at least 2 tensors, not {len(chain)}.")
    while len(chain) > 1:
        at = min(
            range(len(chain) - 1), key=lambda i: math.prod((*chain[i].shape[:-1], *chain[i + 1].shape[1:]))
        )
        chain[at : at + 2] = [matmul(chain[at], chain[at + 1])]
    return chain[0]


@op
def linalg_vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """A Vandermonde matrix with rising powers, for batches too."""
    x = x if is_floating_point(x) or is_complex(x) else cast(x, native.int64)
    x = x if x.ndim else x.unsqueeze(0)
    powers = [ones_like(x)]
    for _ in range(1, x.shape[-1] if N is None else N):
        powers.append(powers[-1] * x)
    return stack(powers, -1)


@op
def linalg_matrix_power(input: Tensor, n: int) -> Tensor:
    """An integer power of matrices, for integer ones too. OneFlow has none."""
    if input.ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"linalg.matrix_power: the matrices must be square, not {tuple(input.shape)}.")
    if n < 0:
        return linalg_matrix_power(linalg_inv(input), -n)
    if n <= 1:
        return input.clone() if n else where(ones_like(input, dtype=native.bool), identity_like(input), input)
    half = linalg_matrix_power(matmul(input, input), n // 2)
    return matmul(half, input) if n % 2 else half


@op
def linalg_matrix_exp(input: Tensor) -> Tensor:
    """The matrix exponential, by scaling, a Taylor series and squaring. OneFlow has none."""
    require_matrices("matrix_exp", input, square=True)
    sizes = np.abs(to_numpy(input)).sum(-1)
    halvings = max(0, math.frexp(float(sizes.max(initial=0, where=np.isfinite(sizes))))[1] + 1)
    small = (input if is_complex(input) else cast(input, native.float64)) * 0.5**halvings
    result = identity = identity_like(small)
    for order in range(14, 0, -1):
        result = identity + matmul(small, result) / order
    for _ in range(halvings):
        result = matmul(result, result)
    return cast(result, input.dtype)


@op
def norm(
    input: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """PyTorch's `norm` flattens the axes for every order but "nuc", and has a gradient of 0 at 0."""
    if p == "nuc":
        matrix_norm = optional(linalg_matrix_norm, uses("nuc", "nuclear_norm") or UNNAMED_OPTIONS)
        return matrix_norm(input, p, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    order = 2 if p is None or p == "fro" else float(p)
    if is_complex(input) or dtype is not None:
        return linalg_vector_norm(input, order, dim, keepdim, dtype=dtype)
    if not is_floating_point(input):
        raise RuntimeError(
            f"norm(): the input dtype should be floating point or complex, and is {input.dtype}"
        )
    return run_wide(linalg_vector_norm, input, order, dim, keepdim)


@op
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """PyTorch's `cross` takes the first axis of length 3 by default."""
    return linalg_cross(input, other, dim=list(input.shape).index(3) if dim is None else dim)


@op
def dist(input: Tensor, other: Tensor, p: Any = 2) -> Tensor:
    """The norm of a difference."""
    return norm(sub(input, other), p)


@op
def renorm(input: Tensor, p: Any, dim: int, maxnorm: float) -> Tensor:
    """Shrink the slices along an axis whose norm is above `maxnorm`."""
    axes = [axis for axis in range(input.ndim) if axis != axis_index(dim, input.ndim)]
    wide = for_long_sum(input, terms_along(input, axes))
    norms = norm(wide, p, axes, True)
    return cast(mul(wide, where(gt(norms, maxnorm), true_divide(maxnorm, add(norms, 1e-7)), 1)), input.dtype)
