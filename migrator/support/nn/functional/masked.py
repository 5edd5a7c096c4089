"""`torch.masked`: reductions over the elements where a mask is True."""

from __future__ import annotations

import math
from typing import Any, Callable

from ...backend import Tensor, cast, native
from ...core.conversion import is_floating_point
from ...core.dtypes import as_dtype, as_float, iinfo
from ...numerics.linalg_norms import norm
from ...operators.arithmetic import logaddexp, true_divide
from ...operators.comparison import logical_not
from ...operators.cumulative import cumprod, cumsum
from ...operators.gathering import masked_fill
from ...operators.operands import constant_result
from ...operators.reductions import amax, amin, argmax, argmin, logsumexp, prod, sum
from ...operators.rounding import clamp, neg, square
from ...operators.shapes import expand
from ...operators.statistics import nanmedian, root_of_spread
from .activations import log_softmax, softmax


def _hidden_as(value: Any, input: Tensor, mask: Tensor | None, dtype: Any = None) -> Tensor:
    """Put `value` where the mask is False. An infinity stands for that end of the dtype's range."""
    input = input if dtype is None else cast(input, as_dtype(dtype))
    if math.isinf(value) and input.dtype == native.bool:
        value = value > 0
    elif math.isinf(value) and not is_floating_point(input):
        value = iinfo(input.dtype).max if value > 0 else iinfo(input.dtype).min
    return input if mask is None else masked_fill(input, logical_not(mask), value)


def _masking(reduce: Callable[..., Tensor], neutral: float) -> Callable[..., Tensor]:
    """An operator of `torch.masked`: the hidden elements take a value that leaves the result as it is."""

    def masked(
        input: Tensor, dim: Any = None, *, dtype: Any = None, mask: Any = None, **options: Any
    ) -> Tensor:
        result = reduce(_hidden_as(neutral, input, mask, dtype), dim, **options)
        if dtype is None and reduce in (argmax, argmin, logsumexp):  # these too keep the dtype of the input
            dtype = input.dtype
        return result if dtype is None else cast(result, as_dtype(dtype))

    return masked


masked_sum = _masking(sum, 0)
masked_prod = _masking(prod, 1)
masked_cumsum = _masking(cumsum, 0)
masked_cumprod = _masking(cumprod, 1)
masked_amax = _masking(amax, -math.inf)
masked_amin = _masking(amin, math.inf)
masked_argmax = _masking(argmax, -math.inf)
masked_argmin = _masking(argmin, math.inf)
masked_logsumexp = _masking(logsumexp, -math.inf)
masked_softmax = _masking(softmax, -math.inf)
masked_log_softmax = _masking(log_softmax, -math.inf)
masked_softmin = _masking(lambda input, dim: softmax(neg(input), dim), math.inf)


def _shown_count(input: Tensor, dim: Any, keepdim: bool, mask: Tensor | None) -> Tensor:
    shown = constant_result(input, [], True, native.bool) if mask is None else mask
    return sum(expand(shown, input.shape), dim, keepdim)


def masked_mean(
    input: Tensor, dim: Any = None, *, keepdim: bool = False, dtype: Any = None, mask: Any = None
) -> Tensor:
    """The mean of the shown elements."""
    total = masked_sum(input, dim, keepdim=keepdim, dtype=dtype, mask=mask)
    return true_divide(total, _shown_count(input, dim, keepdim, mask))


def masked_median(
    input: Tensor, dim: int = -1, *, keepdim: bool = False, dtype: Any = None, mask: Any = None
) -> Tensor:
    """The median of the shown elements."""
    result = nanmedian(_hidden_as(math.nan, as_float(input), mask), dim, keepdim).values
    return cast(result, as_dtype(dtype) or input.dtype)


def masked_var(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: Any = None,
    mask: Any = None,
) -> Tensor:
    """The variance of the shown elements."""
    values = as_float(_hidden_as(0, input, None, dtype))
    squares = square(values - masked_mean(values, dim, keepdim=True, mask=mask))
    taken = correction if correction is not None else int(unbiased is None or unbiased)
    freedom = clamp(cast(_shown_count(input, dim, keepdim, mask), values.dtype) - taken, 0)
    return true_divide(masked_sum(squares, dim, keepdim=keepdim, mask=mask), freedom)


def masked_std(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """The standard deviation of the shown elements."""
    return root_of_spread(masked_var(input, *args, **kwargs))


def masked_norm(
    input: Tensor, ord: float, dim: Any = None, *, keepdim: bool = False, dtype: Any = None, mask: Any = None
) -> Tensor:
    """The vector norm of the shown elements."""
    return norm(_hidden_as(math.inf if ord == -math.inf else 0, input, mask, dtype), ord, dim, keepdim)


def masked_normalize(
    input: Tensor, ord: float, dim: int, *, eps: float = 1e-12, dtype: Any = None, mask: Any = None
) -> Tensor:
    """Divide the shown elements by their norm."""
    size = masked_norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return true_divide(_hidden_as(0, input, mask, dtype), clamp(size, eps))


def masked_logaddexp(
    input: Tensor, other: Tensor, *, dtype: Any = None, input_mask: Any = None, other_mask: Any = None
) -> Tensor:
    """`logaddexp` of the shown elements."""
    return logaddexp(
        _hidden_as(-math.inf, input, input_mask, dtype), _hidden_as(-math.inf, other, other_mask, dtype)
    )
