"""Bunch and Kaufman's factorisation of symmetric matrices, in LAPACK's layout, without gradients."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..autograd.formula_gradients import via_numpy
from ..backend import Tensor, to_numpy
from ..core.conversion import is_complex
from ..core.dispatch import op
from ..operators.operands import named_result
from ..unsafe.errors import refuse
from .linalg_kernels import LinAlgError, require_matrices, same_batch

_LdlResult = named_result("linalg_ldl_factor", "LD", "pivots")
_LdlExResult = named_result("linalg_ldl_factor_ex", "LD", "pivots", "info")


def _ldl_pivot(rest: np.ndarray) -> tuple[int, int]:
    """The size of the next diagonal block, and the row that is swapped with its last one."""
    sizes, threshold = np.abs(rest), (1 + math.sqrt(17)) / 8
    if len(rest) == 1 or sizes[0, 0] >= threshold * sizes[1:, 0].max():
        return 1, 0
    row = 1 + int(sizes[1:, 0].argmax())
    largest_in_row = np.delete(sizes[row], row).max()
    if sizes[0, 0] * largest_in_row >= threshold * sizes[row, 0] ** 2:
        return 1, 0
    return 1 if sizes[row, row] >= threshold * largest_in_row else 2, row


def _host_ldl(matrices: np.ndarray) -> tuple[Any, Any, Any]:
    work = np.tril(matrices) + np.tril(matrices, -1).swapaxes(-1, -2)
    pivots, info = np.zeros(work.shape[:-1], np.int32), np.zeros(work.shape[:-2], np.int32)
    for index in np.ndindex(info.shape):
        k = 0
        while k < work.shape[-1]:
            rest = work[index][k:, k:]
            size, row = _ldl_pivot(rest)
            rest[[size - 1, row]] = rest[[row, size - 1]]
            rest[:, [size - 1, row]] = rest[:, [row, size - 1]]
            pivots[index][k : k + size] = (k + row + 1) * (1 if size == 1 else -1)
            if size == 1 and rest[0, 0] == 0:
                info[index] = info[index] or k + 1
            else:
                rest[size:, :size] = np.linalg.solve(rest[:size, :size], rest[:size, size:]).T
                rest[size:, size:] -= rest[size:, :size] @ rest[:size, size:]
            k += size
    return np.tril(work), pivots, info


def _host_ldl_product(packed: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """The matrices that were factorised, by undoing the steps from the last."""
    work = np.tril(packed) + np.tril(packed, -1).swapaxes(-1, -2)
    pivots = np.broadcast_to(pivots, work.shape[:-1])
    for index in np.ndindex(work.shape[:-2]):
        k = work.shape[-1]
        while k > 0:
            size = 1 if pivots[index][k - 1] > 0 else 2
            k -= size
            rest, row = work[index][k:, k:], abs(pivots[index][k]) - 1 - k
            rest[:size, size:] = rest[:size, :size] @ rest[size:, :size].T
            rest[size:, size:] += rest[size:, :size] @ rest[:size, size:]
            rest[size:, :size] = rest[:size, size:].T
            rest[[size - 1, row]] = rest[[row, size - 1]]
            rest[:, [size - 1, row]] = rest[:, [row, size - 1]]
    return work


def _require_real_symmetric(name: str, matrix: Tensor) -> None:
    require_matrices(name, matrix, square=True)
    if is_complex(matrix):
        refuse(f"linalg.{name} takes only real matrices here; use linalg.lu_factor and linalg.lu_solve.")


@op
def linalg_ldl_factor_ex(input: Tensor, *, hermitian: bool = False, check_errors: bool = False) -> Any:
    """`ldl_factor`, with an error code for each matrix in place of an exception."""
    _require_real_symmetric("ldl_factor", input)
    result = _LdlExResult(*via_numpy(_host_ldl, input))
    if check_errors and to_numpy(result.info).any():
        raise LinAlgError("linalg.ldl_factor: the matrix is singular.")
    return result


@op
def linalg_ldl_factor(input: Tensor, *, hermitian: bool = False) -> Any:
    """The packed factors of a symmetric matrix and their pivots, which the targets lack."""
    return _LdlResult(*linalg_ldl_factor_ex(input, check_errors=True)[:2])


@op
def linalg_ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    """Solve a system from the result of `ldl_factor`, which the targets lack."""
    _require_real_symmetric("ldl_solve", LD)

    def on_host(packed: np.ndarray, columns: np.ndarray) -> np.ndarray:
        matrices = _host_ldl_product(packed.astype(np.float64), to_numpy(pivots))
        return np.linalg.solve(matrices, columns).astype(columns.dtype)

    return via_numpy(on_host, *same_batch(LD, B))
