"""What hand-written attention layers borrow from PyTorch."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator
from typing import Any

from ...backend import Tensor, native
from ...backend.common.sizes import as_contiguous
from ...core.conversion import is_floating_point
from .attention import additive, project_inputs
from .convolution import linear


class SDPBackend(enum.Enum):
    """Attention has one implementation here, so the choice of a back end has no effect."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


@contextlib.contextmanager
def sdpa_kernel(backends: Any, set_priority: bool = False) -> Iterator[None]:
    """Attention has one implementation here, so the choice of a back end has no effect."""
    yield


def _none_or_dtype(input: Tensor | None) -> Any:
    """The dtype of a tensor, or None for None."""
    return None if input is None else input.dtype


def _canonical_mask(
    mask: Tensor | None,
    mask_name: str,
    other_type: Any,
    other_name: str,
    target_type: Any,
    check_other: bool = True,
) -> Tensor | None:
    """Turn a boolean mask into one that is added to the scores."""
    if mask is None or is_floating_point(mask):
        return mask
    if mask.dtype != native.bool:
        raise AssertionError(f"only bool and floating types of {mask_name} are supported")
    return additive(mask, target_type, true_is_kept=False)


def _in_projection_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: Tensor | None = None
) -> tuple[Tensor, ...]:
    """Project queries, keys and values with one packed weight."""
    return tuple(as_contiguous(part) for part in project_inputs([q, k, v], w, [], b))


def _in_projection(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w_q: Tensor,
    w_k: Tensor,
    w_v: Tensor,
    b_q: Tensor | None = None,
    b_k: Tensor | None = None,
    b_v: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Project queries, keys and values, each with its own weight."""
    return linear(q, w_q, b_q), linear(k, w_k, b_k), linear(v, w_v, b_v)
