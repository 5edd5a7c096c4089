"""The linear algebra of `torch.*` and `Tensor.*`, which has older conventions than `torch.linalg`."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..autograd.formula_gradients import via_numpy, with_gradient
from ..backend import Tensor, place_of
from ..core.creation import empty, zeros_like
from ..core.dispatch import op
from ..core.sampling import randn
from ..operators.gathering import where
from ..operators.operands import named_result
from ..operators.products import matmul
from ..unsafe.errors import refuse
from .linalg_kernels import conjugate_transpose, identity_like, same_batch
from .linalg_norms import linalg_matrix_exp, linalg_matrix_power
from .linalg_solvers import (
    linalg_cholesky,
    linalg_det,
    linalg_inv,
    linalg_lu_factor_ex,
    linalg_lu_solve,
    linalg_slogdet,
    linalg_solve,
    linalg_solve_triangular,
)
from .linalg_spectral import (
    linalg_eigh,
    linalg_householder_product,
    linalg_matrix_rank,
    linalg_pinv,
    linalg_qr,
    linalg_svd,
    reflected,
)

_OldSolveResult = named_result("solve", "solution", "LU")
_OldSvdResult = named_result("svd", "U", "S", "V")
_TriangularSolveResult = named_result("triangular_solve", "solution", "cloned_coefficient")
_GeqrfResult = named_result("geqrf", "a", "tau")


@op
def inverse(input: Tensor) -> Tensor:
    """Invert matrices. A singular one raises `LinAlgError`, where OneFlow would end the process."""
    return linalg_inv(input)


@op
def det(input: Tensor) -> Tensor:
    """The determinant, with a finite gradient at singular matrices. OneFlow has none."""
    return linalg_det(input)


@op
def slogdet(input: Tensor) -> Any:
    """The determinant's sign and logarithm, as a pair. Paddle stacks them, and OneFlow has none."""
    return linalg_slogdet(input)


@op
def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant, which the targets lack."""
    sign, log_size = linalg_slogdet(input)
    return log_size + where(sign < 0, math.nan, zeros_like(sign))


@op
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """The Cholesky factor, with PyTorch's symmetric gradient. OneFlow has none."""
    return linalg_cholesky(input, upper=upper)


@op
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve a system from its Cholesky factor. OneFlow has none."""

    def compute(columns: Tensor, lower: Tensor) -> Tensor:
        half = linalg_solve_triangular(lower, columns, upper=False)
        return linalg_solve_triangular(conjugate_transpose(lower), half, upper=True)

    def derive(grad: Tensor, columns: Tensor, lower: Tensor, solution: Tensor) -> tuple[Tensor, Tensor]:
        # PyTorch's gradient also fills the triangle that is not read.
        back = cholesky_solve(grad, lower)
        outer = matmul(back, conjugate_transpose(solution))
        return back, -matmul(outer + conjugate_transpose(outer), lower)

    return with_gradient(
        compute, derive, *same_batch(input, conjugate_transpose(input2) if upper else input2)
    )


@op
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """Invert matrices from their Cholesky factors. OneFlow has none."""
    return cholesky_solve(identity_like(input), input, upper)


@op
def triangular_solve(
    input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    """Solve a triangular system, with the right-hand side first and a copy of the matrix in the result."""
    matrix = A.transpose(-1, -2) if transpose else A
    solution = linalg_solve_triangular(matrix, input, upper=upper != transpose, unitriangular=unitriangular)
    return _TriangularSolveResult(solution, same_batch(A, input)[0].clone())


@op
def qr(input: Tensor, some: bool = True) -> Any:
    """The QR decomposition, with gradients for every shape. OneFlow has none."""
    return linalg_qr(input, "reduced" if some else "complete")


@op
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    """The singular value decomposition with V, where Paddle gives its transpose. OneFlow has none."""
    u, s, vh = linalg_svd(input, not (some and compute_uv))
    if not compute_uv:
        return _OldSvdResult(zeros_like(u), s, zeros_like(vh))
    return _OldSvdResult(u, s, conjugate_transpose(vh))


@op
def symeig(input: Tensor, eigenvectors: bool = False, upper: bool = True) -> Any:
    """The eigenvalues of symmetric matrices as PyTorch 1.x gave them, read from the upper triangle."""
    result = linalg_eigh(input, "U" if upper else "L")
    return (
        result
        if eigenvectors
        else type(result)(result[0], empty(0, dtype=input.dtype, device=place_of(input)))
    )


def solve(input: Tensor, A: Tensor) -> Any:
    """Solve a system as PyTorch 1.x did: the right-hand side is first, and the LU factors come back too."""
    return _OldSolveResult(linalg_solve(A, input), linalg_lu_factor_ex(A)[0])


def matrix_rank(input: Tensor, tol: float | None = None, symmetric: bool = False) -> Tensor:
    """The rank as PyTorch 1.x gave it."""
    return linalg_matrix_rank(input, atol=tol, rtol=None if tol is None else 0.0, hermitian=symmetric)


@op
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The pseudo-inverse. OneFlow has none."""
    return linalg_pinv(input, rcond)


@op
def matrix_power(input: Tensor, n: int) -> Tensor:
    """An integer power of matrices, for integer ones too. OneFlow has none."""
    return linalg_matrix_power(input, n)


@op
def matrix_exp(input: Tensor) -> Tensor:
    """The matrix exponential. OneFlow has none."""
    return linalg_matrix_exp(input)


@op
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """The packed LU factors and their pivots. OneFlow has none."""
    return tuple(linalg_lu_factor_ex(A, pivot=pivot))[: 3 if get_infos else 2]


@op
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Solve a system from its packed LU factors, with the right-hand side first. OneFlow has none."""
    return linalg_lu_solve(LU_data, LU_pivots, input)


def _host_reflectors(array: Any) -> tuple[Any, Any]:
    packed, tau = np.linalg.qr(array, "raw")
    return packed.swapaxes(-1, -2), tau


@op
def geqrf(input: Tensor) -> Any:
    """The QR decomposition as Householder reflections, which the targets lack."""
    compute = functools.partial(via_numpy, _host_reflectors)
    return _GeqrfResult(
        *with_gradient(compute, lambda *saved: refuse("geqrf has no gradient; use linalg.qr."), input)
    )


@op
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """The first columns of a product of Householder reflections. OneFlow has none."""
    return linalg_householder_product(input, input2)


@op
def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """Multiply by a product of Householder reflections. OneFlow has none."""
    q = reflected(input, input2, identity_like(input, -2))
    q = conjugate_transpose(q) if transpose else q
    return matmul(q, input3) if left else matmul(input3, q)


def svd_lowrank(A: Tensor, q: int | None = 6, niter: int | None = 2, M: Any = None) -> tuple[Tensor, ...]:
    """Halko's randomised singular value decomposition. OneFlow has none."""
    matrix = A if M is None else A - M
    if matrix.shape[-2] < matrix.shape[-1]:
        return svd_lowrank(conjugate_transpose(matrix), q, niter)[::-1]
    probes = randn(matrix.shape[-1], 6 if q is None else q, dtype=A.dtype, device=place_of(A))
    basis = linalg_qr(matmul(matrix, probes)).Q
    for _ in range(2 if niter is None else niter):
        basis = linalg_qr(matmul(matrix, linalg_qr(matmul(conjugate_transpose(matrix), basis)).Q)).Q
    u, s, v = svd(matmul(conjugate_transpose(basis), matrix))
    return matmul(basis, u), s, v


def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Tensor, ...]:
    """Randomised principal components. OneFlow has none."""
    q = min(6, *tuple(A.shape)[-2:]) if q is None else q
    return svd_lowrank(A, q, niter, A.mean(-2, keepdim=True) if center else None)
