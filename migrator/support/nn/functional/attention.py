"""Attention."""

from __future__ import annotations

import math
from typing import Any

from ...backend import (
    Tensor,
    cast,
    causal_bias,
    fused_attention,
    fused_product,
    native,
    on_accelerator,
    split_heads,
)
from ...backend.common.features import SECOND_DERIVATIVES
from ...backend.common.fusing import fusable
from ...backend.common.grad_modes import needs_grad
from ...core.creation import zeros_like
from ...operators.enumerating import repeat_interleave
from ...operators.gathering import masked_fill
from ...operators.joining import cat
from ...operators.products import matmul
from ...operators.reductions import amax
from ...operators.shapes import permute, transpose, unflatten
from .activations import softmax
from .basics import along
from .convolution import linear
from .dropout import dropout
from .padding import pad_constant


def additive(mask: Tensor, dtype: object, *, true_is_kept: bool) -> Tensor:
    """A mask as the values that are added to the scores."""
    if mask.dtype != native.bool:
        return cast(mask, dtype)
    banned = native.logical_not(mask) if true_is_kept else mask
    return masked_fill(zeros_like(mask, dtype=dtype), banned, -math.inf)


def _batch_product(left: Tensor, right: Tensor, transposed: bool) -> Tensor:
    result = fused_product(left, right, transposed)
    return matmul(left, transpose(right, -1, -2) if transposed else right) if result is None else result


def _attention_weights(query: Tensor, key: Tensor, bias: Tensor | None, scale: float, p: float) -> Tensor:
    scores = _batch_product(query * scale, key, True)
    return dropout(softmax(scores if bias is None else scores + cast(bias, scores.dtype), -1), p)


def _without_blind_rows(bias: Tensor) -> tuple[Tensor, Tensor | None]:
    """A bias in which each query sees some key, and which queries did so before."""
    if 0 in bias.shape:
        return bias, None
    blind = amax(bias.detach(), -1, True) == -math.inf
    return masked_fill(bias, blind, 0), native.logical_not(blind)


def _attention_on_accelerator(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, p: float, causal: bool, scale: float
) -> Tensor | None:
    """Bring the operands to the form that fused kernels take, if they have one."""
    if not (
        query.ndim == key.ndim == value.ndim
        and query.ndim in (3, 4)
        and query.dtype == key.dtype == value.dtype
    ):
        return None
    if query.ndim == 3:
        result = _attention_on_accelerator(query[None], key[None], value[None], bias, p, causal, scale)
        return None if result is None else result.squeeze(0)
    sizes, key_sizes = list(query.shape), list(key.shape)
    if 0 in (*sizes, *key_sizes, *value.shape) or key_sizes[:3] != list(value.shape)[:3] or p >= 1:
        return None
    if key_sizes[0] != sizes[0] or key_sizes[3] != sizes[3] or sizes[1] % key_sizes[1]:
        return None
    if bias is not None:
        if needs_grad(bias) or bias.ndim > 4:
            return None
        bias = cast(bias, query.dtype).reshape([1] * (4 - bias.ndim) + list(bias.shape))
    factor = scale * math.sqrt(sizes[3])
    return fused_attention(query if math.isclose(factor, 1) else query * factor, key, value, bias, p, causal)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Heads come before time, and a query whose keys are all masked gives zeros."""
    if scale is None:
        scale = 1 / math.sqrt(query.shape[-1] or 1)
    fuses = on_accelerator(query) and fusable(query)
    # Kernels align their causal mask with the last key, and PyTorch with the first.
    causal_in_kernel = bool(fuses and is_causal and attn_mask is None and query.shape[-2] == key.shape[-2])
    bias = causal_bias(query, key) if is_causal and not causal_in_kernel else None
    seeing = result = None
    if attn_mask is not None:
        given = additive(attn_mask, query.dtype, true_is_kept=True)
        bias, seeing = _without_blind_rows(given if bias is None else given + bias)
    if fuses and (enable_gqa or list(query.shape)[:-2] == list(key.shape)[:-2]):
        result = _attention_on_accelerator(query, key, value, bias, dropout_p, causal_in_kernel, scale)
    if result is None:
        if enable_gqa and query.shape[-3] != key.shape[-3]:
            key, value = (
                repeat_interleave(part, query.shape[-3] // part.shape[-3], -3) for part in (key, value)
            )
        bias = causal_bias(query, key) if causal_in_kernel else bias
        result = _batch_product(_attention_weights(query, key, bias, scale, dropout_p), value, False)
    return result if seeing is None else result * cast(seeing, result.dtype)


def project_inputs(
    sources: list[Tensor], packed: Tensor | None, weights: list[Tensor | None], bias: Tensor | None
) -> list[Tensor]:
    width = sources[0].shape[-1]
    spans = [(part * width, (part + 1) * width) for part in range(3)]
    if packed is not None and sources[0] is sources[1] is sources[2] and not SECOND_DERIVATIVES:
        return list(native.chunk(linear(sources[0], packed, bias), 3, sources[0].ndim - 1))
    if packed is not None:
        weights = [along(packed, 0, *span) for span in spans]
    biases = [None if bias is None else along(bias, 0, *span) for span in spans]
    parts: Any = zip(sources, weights, biases)
    return [linear(*part) for part in parts]


def _check_mask(name: str, mask: Tensor, *allowed: list[int]) -> None:
    shape = list(mask.shape)
    traced = any(size < 0 for sizes in (shape, *allowed) for size in sizes)
    if not traced and shape not in allowed:
        raise RuntimeError(f"The shape of {name} is {shape}, but should be {' or '.join(map(str, allowed))}.")


def _merged_masks(
    attn_mask: Tensor | None, key_padding_mask: Tensor | None, query: Tensor, keys: int, extra: int
) -> Tensor | None:
    """One additive mask for `[batch, head, query, key]`, where `extra` appended keys are always seen."""
    batch, heads, queries, _ = query.shape
    bias = None
    if attn_mask is not None:
        _check_mask("attn_mask", attn_mask, [queries, keys], [batch * heads, queries, keys])
        bias = additive(attn_mask, query.dtype, true_is_kept=False)
        if bias.ndim == 3:
            bias = unflatten(bias, 0, (-1, heads))
    if key_padding_mask is not None:
        _check_mask("key_padding_mask", key_padding_mask, [batch, keys])
        padding = additive(key_padding_mask, query.dtype, true_is_kept=False).unsqueeze(1).unsqueeze(1)
        bias = padding if bias is None else bias + padding
    return pad_constant(bias, [(0, extra)], 0) if extra and bias is not None else bias


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Multi-head attention as a function of its weights. `True` in a mask bans a position."""
    if query.ndim not in (2, 3) or key.ndim != query.ndim or value.ndim != query.ndim:
        raise AssertionError("query, key and value should all be unbatched 2D or batched 3D tensors")
    if query.shape[-1] != embed_dim_to_check or embed_dim_to_check % num_heads:
        raise AssertionError(
            f"was expecting embedding dimension of {embed_dim_to_check}, divisible by {num_heads} heads, "
            f"but got {query.shape[-1]}"
        )
    if is_causal and attn_mask is None:
        raise RuntimeError("Need attn_mask if specifying the is_causal hint.")
    packed = None if use_separate_proj_weight else in_proj_weight
    separate = [q_proj_weight, k_proj_weight, v_proj_weight]
    parts = project_inputs([query, key, value], packed, separate, in_proj_bias)
    unbatched = query.ndim == 2
    if unbatched:
        parts = [part.unsqueeze(1) for part in parts]
        key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)
    keys = key.shape[0] if static_k is None else static_k.shape[1]
    if bias_k is not None and bias_v is not None:
        for place, learned in ((1, bias_k), (2, bias_v)):
            parts[place] = cat([parts[place], zeros_like(parts[place][:1]) + learned], 0)
    q, k, v = (permute(split_heads(part, num_heads), 1, 2, 0, 3) for part in parts)
    k = k if static_k is None else unflatten(static_k, 0, (-1, num_heads))
    v = v if static_v is None else unflatten(static_v, 0, (-1, num_heads))
    if add_zero_attn:
        k, v = (pad_constant(part, [(0, 1), (0, 0)], 0) for part in (k, v))
    p = dropout_p if training else 0.0
    weights = None
    if is_causal and key_padding_mask is None and not need_weights:
        mixed = scaled_dot_product_attention(q, k, v, None, p, True)
    else:
        bias = _merged_masks(attn_mask, key_padding_mask, q, keys, (bias_k is not None) + bool(add_zero_attn))
        if need_weights:
            weights = _attention_weights(q, k, bias, 1 / math.sqrt(q.shape[-1]), p)
            mixed = _batch_product(weights, v, False)
            weights = weights.mean(1) if average_attn_weights else weights
        else:
            mixed = scaled_dot_product_attention(q, k, v, bias, p)
    result = linear(permute(mixed, 2, 0, 1, 3).flatten(2), out_proj_weight, out_proj_bias)
    if unbatched:
        return result.squeeze(1), None if weights is None else weights.squeeze(0)
    return result, weights
