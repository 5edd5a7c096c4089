"""The QR, singular value and eigenvalue decompositions, and what follows from them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..autograd.formula_gradients import via_numpy, with_gradient
from ..backend import Tensor, cast, native, place_of, to_numpy
from ..core.conversion import is_complex
from ..core.creation import empty
from ..core.dispatch import op
from ..core.dtypes import finfo
from ..core.from_data import tensor
from ..operators.arithmetic import maximum
from ..operators.diagonals import diagonal, tril, triu
from ..operators.gathering import where
from ..operators.joining import cat
from ..operators.operands import named_result
from ..operators.products import matmul
from ..operators.reductions import sum
from .linalg_kernels import (
    conjugate,
    conjugate_transpose,
    identity_like,
    matrix_kernel,
    product,
    real_part,
    require_matrices,
    same_batch,
)
from .linalg_solvers import solve_columns

_QrResult = named_result("linalg_qr", "Q", "R")
_SvdResult = named_result("linalg_svd", "U", "S", "Vh")
_EigResult = named_result("linalg_eig", "eigenvalues", "eigenvectors")
_LstsqResult = named_result("linalg_lstsq", "solution", "residuals", "rank", "singular_values")


def _diagonal_matrix(entries: Tensor) -> Tensor:
    return entries.unsqueeze(-2) * identity_like(entries)


def _qr_gradient(grad_q: Tensor, grad_r: Tensor, matrix: Tensor, q: Tensor, r: Tensor) -> Tensor:
    rows, columns = tuple(matrix.shape)[-2:]
    if q.shape[-1] > columns:
        raise RuntimeError("The complete QR decomposition of a tall matrix has no gradient.")
    if columns > rows:  # the columns past the leading square are Q^H A
        beyond = grad_r[..., rows:]
        grad_q = grad_q + matmul(matrix[..., rows:], conjugate_transpose(beyond))
        square = _qr_gradient(grad_q, grad_r[..., :rows], matrix[..., :rows], q, r[..., :rows])
        return cat([square, matmul(q, beyond)], -1)
    inner = matmul(triu(grad_r), conjugate_transpose(r)) - matmul(conjugate_transpose(q), grad_q)
    middle = cast(_diagonal_matrix(real_part(diagonal(inner, 0, -2, -1))), inner.dtype)
    mirrored = triu(inner, 1) + conjugate_transpose(triu(inner, 1)) + middle
    return conjugate_transpose(solve_columns(r, conjugate_transpose(grad_q + matmul(q, mirrored)), True))


@op
def linalg_qr(A: Tensor, mode: str = "reduced") -> Any:
    """The QR decomposition, with gradients for every shape. OneFlow has none."""
    require_matrices("qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: the mode is 'reduced', 'complete' or 'r', not {mode!r}.")
    wanted: Any = "reduced" if mode == "r" else mode

    def compute(a: Tensor) -> Any:
        return matrix_kernel("qr", lambda array: tuple(np.linalg.qr(array, wanted)), a, options=(wanted,))

    q, r = with_gradient(compute, _qr_gradient, A)
    return _QrResult(empty(0, dtype=A.dtype, device=place_of(A)) if mode == "r" else q, r)


def _over_gaps(numerator: Tensor, gaps: Tensor) -> Tensor:
    """Divide by gaps in a spectrum. Equal values do no harm where the result does not depend on them."""
    unused = native.logical_and(gaps.detach().abs() == 0, numerator.detach().abs() == 0)
    return numerator / cast(where(unused, 1.0, gaps), numerator.dtype)


def _off_diagonal(matrix: Tensor) -> Tensor:
    return tril(matrix, -1) + triu(matrix, 1)


def _skew(basis: Tensor, grad: Tensor) -> Tensor:
    inner = matmul(conjugate_transpose(basis), grad)
    return inner - conjugate_transpose(inner)


def _svd_gradient(
    grad_u: Tensor, grad_s: Tensor, grad_vh: Tensor, a: Tensor, u: Tensor, s: Tensor, vh: Tensor
) -> Tensor:
    size = s.shape[-1]
    if size == 0:
        return a * 0
    u, grad_u, v, grad_v = (
        part[..., :size] for part in (u, grad_u, conjugate_transpose(vh), conjugate_transpose(grad_vh))
    )
    s = cast(s, a.dtype)
    across, down = s.unsqueeze(-2), s.unsqueeze(-1)
    turn = _skew(u, grad_u) * across + down * _skew(v, grad_v)
    inner = _over_gaps(_off_diagonal(turn), across * across - down * down) + _diagonal_matrix(
        cast(grad_s, a.dtype)
    )
    if is_complex(a):
        inner = inner + _diagonal_matrix(_over_gaps(diagonal(_skew(u, grad_u), 0, -2, -1), 2 * s))
    result = product(u, inner, conjugate_transpose(v))
    if a.shape[-2] > size:
        outside = grad_u - product(u, matmul(conjugate_transpose(u), grad_u))
        result = result + matmul(_over_gaps(outside, across), conjugate_transpose(v))
    if a.shape[-1] > size:
        outside = grad_v - product(v, matmul(conjugate_transpose(v), grad_v))
        result = result + matmul(u, conjugate_transpose(_over_gaps(outside, across)))
    return result


@op
def linalg_svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> Any:
    """The singular value decomposition. Paddle's is reduced by default, and OneFlow has none."""
    require_matrices("svd", A)

    def on_host(array: Any) -> Any:
        return tuple(np.linalg.svd(array, full_matrices))

    def compute(a: Tensor) -> Any:
        return matrix_kernel("svd", on_host, a, options=(bool(full_matrices),))

    return _SvdResult(*with_gradient(compute, _svd_gradient, A))


@op
def linalg_svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values, with a gradient also where some are equal. OneFlow has none."""
    return linalg_svd(A, False).S


def _eigh_gradient(
    grad_values: Tensor, grad_vectors: Tensor, a: Tensor, values: Tensor, vectors: Tensor
) -> Tensor:
    turn = _over_gaps(
        0.5 * _off_diagonal(_skew(vectors, grad_vectors)), values.unsqueeze(-2) - values.unsqueeze(-1)
    )
    return product(vectors, turn + _diagonal_matrix(cast(grad_values, a.dtype)), conjugate_transpose(vectors))


@op
def linalg_eigh(input: Tensor, UPLO: str = "L") -> Any:
    """The eigenvalues and eigenvectors of symmetric matrices, with PyTorch's gradient. OneFlow has none."""
    require_matrices("eigh", input, square=True)
    triangle: Any = UPLO.upper()

    def compute(a: Tensor) -> Any:
        return matrix_kernel(
            "eigh", lambda array: tuple(np.linalg.eigh(array, triangle)), a, options=(triangle,)
        )

    return _EigResult(*with_gradient(compute, _eigh_gradient, input))


@op
def linalg_eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of symmetric matrices, with PyTorch's gradient. OneFlow has none."""
    return linalg_eigh(input, UPLO).eigenvalues


def _eig_gradient(
    grad_values: Tensor, grad_vectors: Tensor, a: Tensor, values: Tensor, vectors: Tensor
) -> Tensor:
    inner = matmul(conjugate_transpose(vectors), grad_vectors)
    stretch = cast(real_part(diagonal(inner, 0, -2, -1)), inner.dtype).unsqueeze(-2)
    inner = _off_diagonal(inner - matmul(conjugate_transpose(vectors), vectors * stretch))
    inner = _over_gaps(inner, conjugate(values.unsqueeze(-2) - values.unsqueeze(-1))) + _diagonal_matrix(
        grad_values
    )
    result = solve_columns(conjugate_transpose(vectors), matmul(inner, conjugate_transpose(vectors)))
    return result if is_complex(a) else real_part(result)


def _host_eig(array: Any) -> tuple[Any, ...]:
    return tuple(part.astype(np.result_type(array, np.complex64)) for part in np.linalg.eig(array))


@op
def linalg_eig(input: Tensor) -> Any:
    """The complex eigenvalues and eigenvectors of square matrices."""
    require_matrices("eig", input, square=True)
    return _EigResult(*with_gradient(functools.partial(via_numpy, _host_eig), _eig_gradient, input))


@op
def linalg_eigvals(input: Tensor) -> Tensor:
    """The complex eigenvalues of square matrices."""
    return linalg_eig(input).eigenvalues


def _significant(singular: Tensor, matrix: Tensor, atol: Any, rtol: Any) -> Tensor:
    """Say which singular values count as not zero."""
    if rtol is None:
        default = finfo(singular.dtype).eps * max(tuple(matrix.shape)[-2:])
        rtol = (
            default
            if atol is None
            else where(tensor(to_numpy(atol) if hasattr(atol, "shape") else atol) > 0, 0.0, default)
        )
    absolute, relative = (
        cast(
            limit
            if hasattr(limit, "unsqueeze")
            else tensor(limit, dtype=singular.dtype, device=place_of(matrix)),
            singular.dtype,
        )
        for limit in (0.0 if atol is None else atol, rtol)
    )
    singular = singular.detach()
    return singular > maximum(absolute.unsqueeze(-1), relative.unsqueeze(-1) * singular[..., :1])


def _mirrored(matrix: Tensor) -> Tensor:
    return tril(matrix) + conjugate_transpose(tril(matrix, -1))


@op
def linalg_matrix_rank(
    input: Tensor, tol: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None
) -> Tensor:
    """The numerical rank, with PyTorch's tolerances. OneFlow has none."""
    if tol is not None:
        atol, rtol = tol, 0.0
    matrix = input.detach()
    return sum(
        _significant(linalg_svdvals(_mirrored(matrix) if hermitian else matrix), input, atol, rtol), -1
    )


def _pinv_gradient(grad: Tensor, a: Tensor, inverse: Tensor) -> Tensor:
    back, flipped = conjugate_transpose(inverse), conjugate_transpose(grad)
    left, right = product(flipped, inverse, back), product(back, inverse, flipped)
    outside = left - product(a, matmul(inverse, left)) + right - product(right, inverse, a)
    return outside - product(back, grad, back)


@op
def linalg_pinv(
    input: Tensor, rcond: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None
) -> Tensor:
    """The pseudo-inverse, with PyTorch's tolerances. OneFlow has none."""

    def compute(a: Tensor) -> Tensor:
        u, s, vh = linalg_svd(_mirrored(a) if hermitian else a, False)
        scale = where(_significant(s, a, atol, rtol if rcond is None else rcond), 1 / s, 0.0)
        return matmul(conjugate_transpose(vh) * cast(scale, a.dtype).unsqueeze(-2), conjugate_transpose(u))

    return with_gradient(compute, _pinv_gradient, input)


@op
def linalg_lstsq(input: Tensor, b: Tensor, rcond: Any = None, *, driver: str | None = None) -> Any:
    """The least-squares solution of least norm, with the extra results that PyTorch's driver gives."""
    require_matrices("lstsq", input)
    driver = (driver or "gelsy").lower()
    is_vector = b.ndim == 1 or tuple(b.shape) == tuple(input.shape)[:-1]
    matrix, columns = same_batch(input, b.unsqueeze(-1) if is_vector else b)
    rcond = 0.0 if driver == "gels" else None if rcond is None or rcond < 0 else rcond
    solution = matmul(linalg_pinv(matrix, rcond), columns)
    singular = linalg_svdvals(matrix.detach())
    rank = sum(_significant(singular, matrix, None, rcond), -1)
    residuals = nothing = empty(0, dtype=singular.dtype, device=place_of(input))
    if (
        matrix.shape[-2] > matrix.shape[-1]
        and driver != "gelsy"
        and (to_numpy(rank) == matrix.shape[-1]).all()
    ):
        error = matmul(matrix, solution) - columns
        residuals = sum(real_part(error * conjugate(error)), -2)
    rank = cast(nothing, native.int64) if driver == "gels" else rank
    solution = solution.squeeze(-1) if is_vector else solution
    return _LstsqResult(solution, residuals, rank, singular if driver in ("gelsd", "gelss") else nothing)


def reflected(reflectors: Tensor, tau: Tensor, columns: Tensor) -> Tensor:
    """Multiply by the product of Householder reflections."""
    vectors = tril(reflectors, -1)
    for k in reversed(range(tau.shape[-1])):
        vector = vectors[..., k : k + 1] + identity_like(reflectors, -2)[:, k : k + 1]
        columns = columns - tau[..., k : k + 1].unsqueeze(-1) * vector * matmul(
            conjugate_transpose(vector), columns
        )
    return columns


@op
def linalg_householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of a product of Householder reflections. OneFlow has none."""
    require_matrices("householder_product", input)
    return reflected(input, tau, input * 0 + identity_like(input, -2)[:, : input.shape[-1]])
