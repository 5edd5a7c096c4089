"""The matrix kernels, on the host for a target that has none, and the helpers of `torch.linalg`."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..autograd.formula_gradients import via_numpy
from ..backend import Tensor, cast, device_kernel, native, place_of
from ..core.conversion import is_complex, is_floating_point
from ..core.ranges import eye
from ..operators.products import matmul
from ..operators.shapes import broadcast_shapes, expanded


class LinAlgError(RuntimeError):
    """PyTorch's error for a matrix that cannot be factorised."""


def matrix_kernel(name: str, on_host: Callable[..., Any], *tensors: Tensor, options: Any = ()) -> Any:
    result = device_kernel(name, *tensors, *options)
    try:
        return via_numpy(on_host, *tensors) if result is None else result
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{name}: {error}") from None


def host_substitute(matrix: Any, columns: Any, upper: bool) -> Any:
    result, size = np.zeros_like(columns), matrix.shape[-1]
    for i in reversed(range(size)) if upper else range(size):
        row = slice(i, i + 1)
        known = slice(i + 1, size) if upper else slice(0, i)
        rest = columns[..., row, :] - matrix[..., row, known] @ result[..., known, :]
        result[..., row, :] = rest / matrix[..., row, row]
    return result


def host_lu(matrices: Any) -> tuple[Any, Any]:
    """Eliminate with partial pivoting. The pivots count from 1, as in LAPACK."""
    *batch, rows, columns = matrices.shape
    count, steps = int(np.prod(batch)), min(rows, columns)
    work = matrices.reshape(count, rows, columns).copy()
    pivots, each = np.zeros((count, steps), np.int32), np.arange(count)
    for k in range(steps):
        best = k + np.argmax(abs(work[:, k:, k].real) + abs(work[:, k:, k].imag), axis=1)
        pivots[:, k] = best + 1
        work[each, k], work[each, best] = work[each, best], work[each, k]
        work[:, k + 1 :, k] /= np.where(work[:, k, k] == 0, 1, work[:, k, k])[:, None]
        work[:, k + 1 :, k + 1 :] -= work[:, k + 1 :, k, None] * work[:, None, k, k + 1 :]
    return work.reshape(matrices.shape), pivots.reshape(*batch, steps)


def host_permutation(pivots: Any, rows: int) -> Any:
    order = np.tile(np.arange(rows), (*pivots.shape[:-1], 1))
    for index in np.ndindex(pivots.shape):
        row, other = order[index[:-1]], pivots[index] - 1
        row[[index[-1], other]] = row[[other, index[-1]]]
    return np.eye(rows)[order].swapaxes(-1, -2)


def host_failed_minor(matrices: Any) -> Any:
    """The order of each matrix's first leading minor that is not positive definite, or 0."""
    work, failed = matrices.copy(), np.zeros(matrices.shape[:-2], np.int32)
    for k in range(matrices.shape[-1]):
        failed = np.where((failed == 0) & ~(work[..., k, k].real > 0), np.int32(k + 1), failed)
        column = work[..., k + 1 :, k] / np.sqrt(work[..., k, k, None])
        work[..., k + 1 :, k + 1 :] -= column[..., :, None] * column[..., None, :].conj()
    return failed


def conjugate(value: Tensor) -> Tensor:
    return native.conj(value) if is_complex(value) else value


def real_part(value: Tensor) -> Tensor:
    return native.real(value) if is_complex(value) else value


def conjugate_transpose(matrix: Tensor) -> Tensor:
    return conjugate(matrix).transpose(-1, -2)


def product(*matrices: Tensor) -> Tensor:
    result = matrices[0]
    for matrix in matrices[1:]:
        result = matmul(result, matrix)
    return result


def identity_like(matrix: Tensor, axis: int = -1) -> Tensor:
    return cast(eye(matrix.shape[axis], device=place_of(matrix)), matrix.dtype)


def require_matrices(name: str, matrix: Tensor, square: bool = False) -> None:
    if matrix.ndim < 2:
        raise RuntimeError(f"linalg.{name}: the input must have at least 2 dimensions.")
    if square and matrix.shape[-1] != matrix.shape[-2]:
        raise RuntimeError(f"linalg.{name}: the matrices must be square, not {tuple(matrix.shape)[-2:]}.")
    if not (is_floating_point(matrix) or is_complex(matrix)):
        raise RuntimeError(f"linalg.{name}: expected a floating point or complex tensor, not {matrix.dtype}.")


def same_batch(*matrices: Tensor) -> list[Tensor]:
    batch = broadcast_shapes(*(tuple(matrix.shape)[:-2] for matrix in matrices))
    return [expanded(matrix, (*batch, *tuple(matrix.shape)[-2:])) for matrix in matrices]
