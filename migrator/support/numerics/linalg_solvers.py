"""Inverses, linear systems, determinants, and the Cholesky and LU factorisations."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..autograd.formula_gradients import array_beside, via_numpy, with_gradient
from ..backend import Tensor, place_of, to_numpy
from ..backend.common.grad_modes import is_grad_enabled, needs_grad
from ..core.conversion import is_complex
from ..core.creation import empty
from ..core.dispatch import op
from ..operators.diagonals import tril, triu
from ..operators.gathering import where
from ..operators.joining import cat
from ..operators.operands import named_result
from ..operators.products import matmul
from ..operators.shapes import movedim
from ..unsafe.errors import refuse
from .linalg_kernels import (
    LinAlgError,
    conjugate,
    conjugate_transpose,
    host_failed_minor,
    host_lu,
    host_permutation,
    host_substitute,
    identity_like,
    matrix_kernel,
    product,
    require_matrices,
    same_batch,
)

_InvExResult = named_result("linalg_inv_ex", "inverse", "info")
_SolveExResult = named_result("linalg_solve_ex", "result", "info")
_CholeskyExResult = named_result("linalg_cholesky_ex", "L", "info")
_SlogdetResult = named_result("linalg_slogdet", "sign", "logabsdet")
_LuResult = named_result("linalg_lu", "P", "L", "U")
_LuFactorResult = named_result("linalg_lu_factor", "LU", "pivots")
_LuFactorExResult = named_result("linalg_lu_factor_ex", "LU", "pivots", "info")


def solve_columns(matrix: Tensor, columns: Tensor, upper: bool | None = None) -> Tensor:
    """Solve `matrix @ X = columns`. With `upper`, the matrix is triangular."""
    if matrix.shape[-1] != columns.shape[-2] or matrix.dtype != columns.dtype:
        raise RuntimeError(
            f"Cannot solve a system of {tuple(matrix.shape)} for {tuple(columns.shape)}, or across dtypes."
        )

    def compute(a: Tensor, b: Tensor) -> Tensor:
        if upper is None:
            return matrix_kernel("solve", np.linalg.solve, a, b)
        on_host = functools.partial(host_substitute, upper=upper)
        return matrix_kernel("triangular_solve", on_host, a, b, options=(upper,))

    def derive(grad: Tensor, a: Tensor, b: Tensor, solution: Tensor) -> tuple[Tensor, Tensor]:
        back = solve_columns(conjugate_transpose(a), grad, None if upper is None else not upper)
        return -matmul(back, conjugate_transpose(solution)), back

    return with_gradient(compute, derive, *same_batch(matrix, columns))


@op
def linalg_solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """Solve a linear system, with PyTorch's reading of vectors and its error for a singular matrix."""
    require_matrices("solve", A, square=True)
    if B.ndim == 1 or tuple(B.shape) == tuple(A.shape)[:-1]:
        return solve_columns(A, B.unsqueeze(-1)).squeeze(-1)
    return (
        solve_columns(A, B)
        if left
        else conjugate_transpose(solve_columns(conjugate_transpose(A), conjugate_transpose(B)))
    )


@op
def linalg_solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Solve a triangular system from either side."""
    require_matrices("solve_triangular", input, square=True)
    matrix = triu(input, int(unitriangular)) if upper else tril(input, -int(unitriangular))
    if unitriangular:
        matrix = matrix + identity_like(matrix)
    if left:
        return solve_columns(matrix, B, upper)
    return conjugate_transpose(solve_columns(conjugate_transpose(matrix), conjugate_transpose(B), not upper))


@op
def linalg_inv(A: Tensor) -> Tensor:
    """Invert matrices. A singular one raises `LinAlgError`, where OneFlow would end the process."""
    require_matrices("inv", A, square=True)
    return with_gradient(
        lambda a: matrix_kernel("inv", np.linalg.inv, a),
        lambda grad, a, inverse: -product(conjugate_transpose(inverse), grad, conjugate_transpose(inverse)),
        A,
    )


def _zero_pivot(matrix: Tensor) -> Tensor:
    """LAPACK's `info`: the place of each matrix's first zero pivot, from 1, or 0."""
    is_zero = np.diagonal(host_lu(to_numpy(matrix))[0], 0, -2, -1) == 0
    before = np.cumprod(~is_zero, -1).sum(-1)
    return array_beside(np.where(is_zero.any(-1), before + 1, 0).astype(np.int32), matrix)


def _despite_failures(function: Any, matrix: Tensor, info: Tensor, check_errors: bool) -> Tensor:
    """Apply a function that raises for some matrices; those give NaN, as their result is not defined."""
    if check_errors or not to_numpy(info).any():
        return function(matrix)
    failed = info != 0
    result = function(where(failed.reshape([*failed.shape, 1, 1]), identity_like(matrix), matrix))
    return where(failed.reshape([*failed.shape, *[1] * min(2, result.ndim - failed.ndim)]), math.nan, result)


@op
def linalg_inv_ex(A: Tensor, *, check_errors: bool = False) -> Any:
    """`inv`, with an error code for each matrix in place of an exception."""
    info = _zero_pivot(A)
    return _InvExResult(_despite_failures(linalg_inv, A, info, check_errors), info)


@op
def linalg_solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    """`solve`, with an error code for each matrix in place of an exception."""
    info = _zero_pivot(A)
    return _SolveExResult(
        _despite_failures(lambda a: linalg_solve(a, B, left=left), A, info, check_errors), info
    )


def _cholesky_gradient(grad: Tensor, matrix: Tensor, factor: Tensor) -> Tensor:
    inner = tril(matmul(conjugate_transpose(factor), tril(grad)))
    half = solve_columns(
        conjugate_transpose(factor), 0.5 * (inner + conjugate_transpose(tril(inner, -1))), True
    )
    return conjugate_transpose(solve_columns(conjugate_transpose(factor), conjugate_transpose(half), True))


@op
def linalg_cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """The Cholesky factor, with PyTorch's symmetric gradient. OneFlow has none."""
    require_matrices("cholesky", input, square=True)
    if upper:
        return conjugate_transpose(linalg_cholesky(conjugate_transpose(input)))
    return with_gradient(
        lambda a: matrix_kernel("cholesky", np.linalg.cholesky, a), _cholesky_gradient, input
    )


@op
def linalg_cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False) -> Any:
    """`cholesky`, with an error code for each matrix in place of an exception."""
    info = via_numpy(host_failed_minor, conjugate_transpose(input) if upper else input)
    factor = _despite_failures(lambda a: linalg_cholesky(a, upper=upper), input, info, check_errors)
    return _CholeskyExResult(factor, info)


def _inverse_or(fallback: float, matrix: Tensor) -> Tensor:
    try:
        return linalg_inv(matrix)
    except LinAlgError:
        inverse, info = linalg_inv_ex(matrix)
        return where((info != 0).reshape([*info.shape, 1, 1]), fallback, inverse)


def _det_gradient(grad: Tensor, matrix: Tensor, det: Tensor) -> Tensor:
    """As in PyTorch, the gradient is zero at a singular matrix."""
    if matrix.shape[-1] == 1:
        return grad.reshape(matrix.shape)
    return (grad * conjugate(det)).reshape([*grad.shape, 1, 1]) * conjugate_transpose(
        _inverse_or(0.0, matrix)
    )


@op
def linalg_det(A: Tensor) -> Tensor:
    """The determinant, with a finite gradient at singular matrices. OneFlow has none."""
    require_matrices("det", A, square=True)
    return with_gradient(lambda a: matrix_kernel("det", np.linalg.det, a), _det_gradient, A)


def _log_det_gradient(grad: Tensor, matrix: Tensor, result: Tensor) -> Tensor:
    return grad.reshape([*grad.shape, 1, 1]) * conjugate_transpose(_inverse_or(math.nan, matrix))


@op
def linalg_slogdet(A: Tensor) -> Any:
    """The determinant's sign and logarithm, as a pair. Paddle stacks them, and OneFlow has none."""
    require_matrices("slogdet", A, square=True)
    if is_complex(A) and needs_grad(A):
        refuse("slogdet of a complex matrix has no gradient here; use det.")
    sign, log_size = via_numpy(lambda a: tuple(np.linalg.slogdet(a)), A)
    return _SlogdetResult(sign, with_gradient(lambda a: log_size, _log_det_gradient, A))


def _lu_triangles(packed: Tensor) -> tuple[Tensor, Tensor]:
    size = min(tuple(packed.shape)[-2:])
    return tril(packed[..., :size], -1) + identity_like(packed, -2)[:, :size], triu(packed[..., :size, :])


def _lu_permutation(pivots: Tensor, packed: Tensor) -> Tensor:
    return array_beside(host_permutation(to_numpy(pivots), packed.shape[-2]), packed, packed.dtype)


def _lu_gradient(grad: Tensor, matrix: Tensor, packed: Tensor) -> Tensor:
    """The gradient for a matrix whose rows are in pivot order. The leading square decides the rest."""
    size = min(tuple(packed.shape)[-2:])
    lower, upper = _lu_triangles(packed[..., :size, :size])
    square, parts = grad[..., :size, :size], []
    if packed.shape[-1] > size:
        parts = [solve_columns(conjugate_transpose(lower), grad[..., size:], True)]
        square = square - tril(matmul(parts[0], conjugate_transpose(packed[..., size:])), -1)
    elif packed.shape[-2] > size:
        parts = [conjugate_transpose(solve_columns(upper, conjugate_transpose(grad[..., size:, :]), True))]
        square = square - triu(matmul(conjugate_transpose(packed[..., size:, :]), parts[0]))
    inner = tril(matmul(conjugate_transpose(lower), tril(square, -1)), -1) + triu(
        matmul(triu(square), conjugate_transpose(upper))
    )
    half = solve_columns(conjugate_transpose(lower), inner, True)
    return cat(
        [conjugate_transpose(solve_columns(upper, conjugate_transpose(half), True)), *parts],
        -1 if packed.shape[-1] > size else -2,
    )


@op
def linalg_lu_factor(A: Tensor, *, pivot: bool = True) -> Any:
    """The packed LU factors and their pivots, as LAPACK lays them out. OneFlow has none."""
    return _LuFactorResult(*linalg_lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


@op
def linalg_lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    """`lu_factor`, with an error code for each matrix in place of an exception."""
    require_matrices("lu_factor", A)
    if not pivot:
        refuse("LU factorisation without pivoting is not available; pass pivot=True.")
    values, pivots = via_numpy(host_lu, A)
    info = _zero_pivot(A)
    if check_errors and to_numpy(info).any():
        raise RuntimeError("linalg.lu_factor: a pivot is zero, so lu_solve would divide by zero.")
    packed = values
    if is_grad_enabled() and needs_grad(A):
        ordered = matmul(conjugate_transpose(_lu_permutation(pivots, values)), A)
        packed = with_gradient(lambda a: values, _lu_gradient, ordered)
    return _LuFactorExResult(packed, pivots, info)


@op
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> Any:
    """Split packed LU factors into P, L and U. A part that is not asked for is empty."""
    nothing = empty(0, dtype=LU_data.dtype, device=place_of(LU_data))
    permutation = _lu_permutation(LU_pivots, LU_data) if unpack_pivots else nothing
    return _LuResult(permutation, *(_lu_triangles(LU_data) if unpack_data else (nothing, nothing)))


@op
def linalg_lu(A: Tensor, *, pivot: bool = True) -> Any:
    """P, L and U. Paddle's function of this name gives the packed factors."""
    return lu_unpack(*linalg_lu_factor_ex(A, pivot=pivot)[:2])


@op
def linalg_lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """Solve a system from its packed LU factors."""
    if not left:
        return conjugate_transpose(linalg_lu_solve(LU, pivots, conjugate_transpose(B), adjoint=not adjoint))
    permutation, lower, upper = lu_unpack(LU, pivots)
    if adjoint:
        half = solve_columns(conjugate_transpose(upper), B, False)
        return matmul(permutation, solve_columns(conjugate_transpose(lower), half, True))
    return solve_columns(
        upper, solve_columns(lower, matmul(conjugate_transpose(permutation), B), False), True
    )


@op
def linalg_tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """The inverse under `tensordot` over `ind` axes, which the targets lack."""
    first, rest = tuple(input.shape)[:ind], tuple(input.shape)[ind:]
    return linalg_inv(input.reshape([math.prod(first), math.prod(rest)])).reshape([*rest, *first])


@op
def linalg_tensorsolve(input: Tensor, other: Tensor, dims: Any = None) -> Tensor:
    """Solve `tensordot(input, X) = other`, which the targets lack."""
    if dims:
        input = movedim(input, tuple(dims), tuple(range(-len(dims), 0)))
    shape = tuple(input.shape)[other.ndim :]
    size = math.prod(shape)
    return linalg_solve(input.reshape([size, size]), other.reshape([size])).reshape(list(shape))
