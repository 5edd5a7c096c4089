"""Embedding look-ups and one-hot codes."""

from __future__ import annotations

import numpy as np

from ...backend import Tensor, cast, fail_on_device, fused_embedding, native, on_accelerator, to_numpy
from ...backend.common.features import SECOND_DERIVATIVES, UNNAMED_OPTIONS, uses
from ...backend.common.fusing import host_range
from ...backend.common.grad_modes import needs_grad, no_grad
from ...backend.common.registry import optional
from ...core.conversion import is_floating_point
from ...core.creation import like, zeros
from ...core.ranges import arange
from ...core.writes import assign
from ...numerics.linalg_norms import linalg_vector_norm
from ...operators.gathering import gather, index_select, masked_fill
from ...operators.rounding import clamp
from ...operators.scatter_reduce import scatter_reduce
from ...operators.scattering import index_add
from ...operators.sorting import searchsorted
from .basics import empty_result, table_for


def _row_number(padding_idx: int | None, weight: Tensor) -> int | None:
    rows = weight.shape[0]
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise AssertionError("Padding_idx must be within num_embeddings")
    return None if padding_idx is None else int(padding_idx) % rows


def _uses_of_each_row(input: Tensor, weight: Tensor) -> Tensor:
    flat = input.reshape([-1])
    counts = zeros([weight.shape[0]], **like(weight, {}))
    return index_add(counts, 0, flat, cast(flat >= 0, weight.dtype))


def embedding_renorm_(weight: Tensor, input: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Shortens the rows that are looked up, in place."""
    with no_grad():
        norms = linalg_vector_norm(weight, norm_type, 1)
        untouched = native.logical_or(_uses_of_each_row(input, weight) == 0, norms <= max_norm)
        assign(weight.detach(), weight * masked_fill(max_norm / (norms + 1e-7), untouched, 1).unsqueeze(1))
    return weight


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Returns the padding row as it is stored, and raises on an index out of range."""
    if weight.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    if input.dtype != native.int64 and input.dtype != native.int32:
        raise RuntimeError(f"Expected indices of type Long or Int, but got {input.dtype}")
    if 0 in input.shape or 0 in weight.shape:
        return empty_result([*input.shape, weight.shape[1]], weight)
    bounds = host_range(input)
    if bounds is not None and (bounds[0] < 0 or bounds[1] >= weight.shape[0]):
        raise IndexError("index out of range in self")
    if max_norm is not None:
        optional(embedding_renorm_, uses("max_norm") or UNNAMED_OPTIONS)(weight, input, max_norm, norm_type)
    if SECOND_DERIVATIVES or input.ndim == 0 or not is_floating_point(weight):
        rows = index_select(weight, 0, input.reshape([-1])).reshape([*input.shape, weight.shape[1]])
    else:
        rows = fused_embedding(input, weight)
    padding_idx = _row_number(padding_idx, weight)
    if (padding_idx is None and not scale_grad_by_freq) or not needs_grad(rows):
        return rows
    fixed = rows.detach()
    if scale_grad_by_freq:
        count = optional(_uses_of_each_row, uses("scale_grad_by_freq") or UNNAMED_OPTIONS)
        rows = fixed + (rows - fixed) / embedding(input, count(input, weight).unsqueeze(1))
    if padding_idx is not None:
        rows = native.where((input == padding_idx).unsqueeze(-1), fixed, rows)
    return rows


def torch_embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The `torch` form takes the weight first."""
    return embedding(indices, weight, None if padding_idx < 0 else padding_idx, None, 2.0, scale_grad_by_freq)


def _bag_maxima(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """Each bag's largest values; the first of equal ones gets the gradient, and an empty bag gives zeros."""
    length, width = rows.shape
    targets = bags.unsqueeze(1).expand([length, width])
    blank = zeros([count + 1, width], **like(rows, {}))
    peaks = scatter_reduce(blank, 0, targets, rows.detach(), "amax", include_self=False)
    places = arange(length, **like(rows, {"dtype": native.float64})).unsqueeze(1).expand([length, width])
    places = masked_fill(places, rows < index_select(peaks, 0, bags), length)
    first = cast(
        scatter_reduce(cast(blank, native.float64) + length, 0, targets, places, "amin"), native.int64
    )
    return masked_fill(gather(rows, 0, clamp(first, max=length - 1)), first == length, 0)


def _bag_starts(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> tuple[Tensor, int]:
    """Where the bags start in the flattened input, and how many there are."""
    if input.ndim == 2:
        if offsets is not None:
            raise ValueError("if input is 2D, then offsets has to be None, as each row is a bag")
        return table_for(input, np.arange(input.shape[0]) * input.shape[1]), input.shape[0]
    if input.ndim != 1:
        raise ValueError(f"input has to be 1D or 2D Tensor, but got Tensor of dimension {input.ndim}")
    if offsets is None or offsets.ndim != 1:
        raise ValueError("offsets has to be a 1D Tensor")
    return offsets, offsets.shape[0] - bool(include_last_offset)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Sums, means or maxima of bags of rows, which the target has no operator for."""
    if mode not in ("sum", "mean", "max"):
        raise ValueError("mode has to be one of sum, mean or max")
    if per_sample_weights is not None and mode != "sum":
        raise NotImplementedError("embedding_bag: per_sample_weights is only supported for mode='sum'")
    starts, count = _bag_starts(input, offsets, include_last_offset)
    if 0 in input.shape or count == 0:
        return empty_result([count, weight.shape[1]], weight, per_sample_weights)
    flat = input.reshape([-1])
    rows = embedding(flat, weight, None, max_norm, norm_type, scale_grad_by_freq)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape([-1, 1])
    places = arange(flat.shape[0], **like(flat, {"dtype": native.int64}))
    bags = searchsorted(cast(starts, native.int64), places, right=True) - 1
    if padding_idx is not None:  # padding goes to one more bag, which is dropped
        bags = masked_fill(bags, flat == _row_number(padding_idx, weight), count)
    if mode == "max":
        return _bag_maxima(rows, bags, count)[:count]
    blank = zeros([count + 1, weight.shape[1]], **like(rows, {}))
    totals = index_add(blank, 0, bags, rows)
    if mode == "mean":
        totals = totals / clamp(_uses_of_each_row(bags, blank), min=1).unsqueeze(1)
    return totals[:count]


def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """The result is int64, and a class out of range raises."""
    if input.dtype != native.int64:
        raise RuntimeError("one_hot is only applicable to index tensor of type LongTensor.")
    if 0 in input.shape:
        if num_classes <= 0:
            raise RuntimeError("Can not infer total number of classes from empty tensor.")
        return empty_result([*input.shape, num_classes], input)
    num_classes = int(to_numpy(input).max()) + 1 if num_classes == -1 else int(num_classes)
    bounds = host_range(input)
    error = RuntimeError("Class values must be non-negative and smaller than num_classes.")
    if bounds is not None and (bounds[0] < 0 or bounds[1] >= num_classes):
        raise error
    if on_accelerator(input):
        fail_on_device(native.logical_or(input < 0, input >= num_classes), error)
    return cast(
        input.unsqueeze(-1) == arange(num_classes, **like(input, {"dtype": native.int64})), native.int64
    )
