"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..backend import ON_PADDLE, TENSOR_TYPES, Tensor, cast, native
from ..backend.common.dtype_groups import FULL_FLOATS, WHOLE_DTYPES
from ..backend.common.long_sums import LANES, would_drift
from ..core.dispatch import op
from .arithmetic import add, mul
from .conjugates import conj
from .operands import axis_index, constant_result, kernel_ready, run_wide, split_scales
from .reductions import sum
from .shapes import broadcast_shapes, permute, reshape, squeeze, unsqueeze


@op
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """PyTorch's `matmul` takes vectors, empty tensors and any dtype."""
    if getattr(type(other), "is_stand_in", False):  # sparse, or complex on OneFlow
        return other.__rmatmul__(input)
    rows, columns = list(input.shape), list(other.shape)
    left, right = len(rows), len(columns)
    if not left or not right:
        raise RuntimeError(
            f"both arguments to matmul need to be at least 1D, but they are {left}D and {right}D"
        )
    if (
        ON_PADDLE
        and left == right == 1
        and other.dtype == input.dtype
        and would_drift(input, rows[0] // LANES)
    ):
        return cast(matmul(cast(input, native.float64), cast(other, native.float64)), input.dtype)
    if right == 1:
        return squeeze(matmul(input, unsqueeze(other, 1)), -1)
    if left == 1:
        return squeeze(matmul(unsqueeze(input, 0), other), -2)
    if rows[-1] != columns[-2] and min(rows[-1], columns[-2]) >= 0:
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({rows} and {columns})")
    if 0 in rows or 0 in columns:
        shape = [*broadcast_shapes(rows[:-2], columns[:-2]), rows[-2], columns[-1]]
        return constant_result(input, shape) + constant_result(other, [])
    if left != right and min(left, right) > 2:  # Paddle's gradient needs equal ranks
        input = reshape(input, [1] * (right - left) + rows)
        other = reshape(other, [1] * (left - right) + columns)
    if input.dtype in FULL_FLOATS or input.dtype != other.dtype:  # mixed dtypes are left to autocast
        return native.matmul(input, other)
    return run_wide(native.matmul, input, kernel_ready(other))


def _product_of_ranks(name: str, left: Tensor, right: Tensor, ranks: tuple[int, int]) -> Tensor:
    if (left.ndim, right.ndim) != ranks:
        raise RuntimeError(f"{name} expects {ranks} dimensions, but got {(left.ndim, right.ndim)}")
    return matmul(left, right)


@op
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """PyTorch's `mm` takes empty tensors and any dtype."""
    return _product_of_ranks("mm", input, mat2, (2, 2))


@op
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """PyTorch's `bmm` takes empty tensors and any dtype."""
    return _product_of_ranks("bmm", input, mat2, (3, 3))


@op
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """PyTorch's `mv` takes empty tensors and any dtype."""
    return _product_of_ranks("mv", input, vec, (2, 1))


@op
def dot(input: Tensor, tensor: Any = None, *, other: Any = None) -> Tensor:
    """PyTorch's `dot` takes empty tensors and any dtype."""
    return _product_of_ranks("dot", input, other if tensor is None else tensor, (1, 1))


@op
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """`dot` with the conjugate of the first vector."""
    return dot(conj(input), other)


@op
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """PyTorch's `outer` promotes dtypes."""
    if (input.ndim, vec2.ndim) != (1, 1):
        raise RuntimeError("outer: Expected 1-D arguments")
    return mul(unsqueeze(input, 1), vec2)


@op
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Contract the last axes."""
    return tensordot(input, other, ([-1], [-1])) if input.ndim and other.ndim else mul(input, other)


def _added_product(product: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Tensor:
    """`beta * input + alpha * product`. Old code passes `beta`, and then `alpha`, by position."""
    beta, alpha = named.pop("beta", 1), named.pop("alpha", 1)
    leading = [named.pop("input")] if "input" in named else []
    (base, left, right), scales = split_scales(
        [*leading, *arguments, *(named[key] for key in sorted(named))], 3
    )
    beta, alpha = [*scales, *(beta, alpha)[len(scales) :]]
    result = product(left, right)
    if result.dtype in WHOLE_DTYPES:  # the scales take the dtype of the tensors
        beta, alpha = int(beta), int(alpha)
    if beta == 0:  # NaN in the input is then not passed on
        base = constant_result(base, [])
    total = add(base if beta == 1 else mul(base, beta), result, alpha=alpha)
    return total if result.dtype in FULL_FLOATS else cast(total, result.dtype)


@op
def addmm(*arguments: Any, **named: Any) -> Tensor:
    """PyTorch's `addmm` broadcasts the input, and old code passes the scales first."""
    return _added_product(mm, arguments, named)


@op
def addmv(*arguments: Any, **named: Any) -> Tensor:
    """`beta * input + alpha * mat @ vec`."""
    return _added_product(mv, arguments, named)


@op
def addr(*arguments: Any, **named: Any) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    return _added_product(outer, arguments, named)


@op
def baddbmm(*arguments: Any, **named: Any) -> Tensor:
    """PyTorch's `baddbmm` broadcasts the input, and old code passes the scales first."""
    return _added_product(bmm, arguments, named)


@op
def addbmm(*arguments: Any, **named: Any) -> Tensor:
    """`addmm` for the sum of a batch of products."""
    return _added_product(lambda left, right: sum(bmm(left, right), 0, dtype=left.dtype), arguments, named)


@op
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product, for any ranks."""
    rank = max(input.ndim, other.ndim)
    blocks, within = ([1] * (rank - one.ndim) + list(one.shape) for one in (input, other))
    left = reshape(input, [size for length in blocks for size in (length, 1)])
    right = reshape(other, [size for length in within for size in (1, length)])
    return reshape(mul(left, right), [one * two for one, two in zip(blocks, within)])


@op
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Contract the given axes, or the last `dims` of `a` with the first of `b`."""
    if isinstance(dims, TENSOR_TYPES):
        dims = dims.tolist() if math.prod(dims.shape) > 1 else int(dims.item())
    mine, theirs = (range(-dims, 0), range(dims)) if isinstance(dims, int) else dims
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for one, two in zip(mine, theirs):
        right[axis_index(two, b.ndim)] = left[axis_index(one, a.ndim)]
    kept = [label for label in left + right if (label in left) != (label in right)]
    return contract_pair(a, left, b, right, kept)


def summed_to(tensor: Tensor, labels: Sequence[Any], wanted: Sequence[Any]) -> Tensor:
    """Add up the axes whose labels are not wanted, and put the others in the wanted order."""
    extra = [axis for axis, label in enumerate(labels) if label not in wanted]
    if extra:
        tensor = sum(tensor, extra, dtype=tensor.dtype)
    left = [label for label in labels if label in wanted]
    return tensor if left == list(wanted) else permute(tensor, [left.index(label) for label in wanted])


def contract_pair(
    left: Tensor, mine: Sequence[Any], right: Tensor, theirs: Sequence[Any], wanted: Sequence[Any]
) -> Tensor:
    """Multiply two tensors with labelled axes, as one batch of matrix products."""
    one, two = dict(zip(mine, left.shape)), dict(zip(theirs, right.shape))
    for label in one.keys() & two.keys():
        if one[label] != two[label]:
            if 1 not in (one[label], two[label]):
                raise RuntimeError(
                    f"sizes {one[label]} and {two[label]} of subscript {label} do not broadcast"
                )
            del (one if one[label] == 1 else two)[label]  # the axis of size 1 is added up alone
    batch = [label for label in wanted if label in one and label in two]
    rows = [label for label in wanted if label in one and label not in two]
    columns = [label for label in wanted if label in two and label not in one]
    shared = [label for label in one if label in two and label not in wanted]
    sizes = {**one, **two}

    def folded(tensor: Tensor, labels: Sequence[Any], *groups: list[Any]) -> Tensor:
        ordered = summed_to(tensor, labels, [label for group in groups for label in group])
        return reshape(ordered, [math.prod(sizes[label] for label in group) for group in groups])

    multiply = matmul if shared else mul
    product = multiply(folded(left, mine, batch, rows, shared), folded(right, theirs, batch, shared, columns))
    labels = batch + rows + columns
    return summed_to(reshape(product, [sizes[label] for label in labels]), labels, wanted)
