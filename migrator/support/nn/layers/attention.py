"""Multi-head attention as a layer."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor
from ..functional.attention import multi_head_attention_forward
from ..functional.init import init_xavier_normal_, init_xavier_uniform_, init_zeros_
from ..modules.module import Module
from ..modules.parameter import new_parameter
from .linear import NonDynamicallyQuantizableLinear

_SEPARATE_PROJECTIONS = ("q_proj_weight", "k_proj_weight", "v_proj_weight")


class MultiheadAttention(Module):
    """Has PyTorch's packed `in_proj_weight`, initialisation and time-major default; True in a mask hides."""

    in_proj_bias: Any
    in_proj_weight: Any

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(
                f"embed_dim and num_heads must be greater than 0, got {embed_dim} and {num_heads}"
            )
        if embed_dim % num_heads:
            raise AssertionError("embed_dim must be divisible by num_heads")
        super().__init__()
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self._qkv_same_embed_dim = packed = self.kdim == self.vdim == embed_dim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.batch_first = batch_first
        self.add_zero_attn = add_zero_attn
        for name, width in zip(_SEPARATE_PROJECTIONS, (embed_dim, self.kdim, self.vdim)):
            self.register_parameter(name, new_parameter((embed_dim, width), device, dtype, not packed))
        self.register_parameter(
            "in_proj_weight", new_parameter((3 * embed_dim, embed_dim), device, dtype, packed)
        )
        self.register_parameter("in_proj_bias", new_parameter((3 * embed_dim,), device, dtype, bias))
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self.bias_k = new_parameter((1, 1, embed_dim), device, dtype, add_bias_kv)
        self.bias_v = new_parameter((1, 1, embed_dim), device, dtype, add_bias_kv)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name in ("in_proj_weight",) if self._qkv_same_embed_dim else _SEPARATE_PROJECTIONS:
            init_xavier_uniform_(getattr(self, name))
        if self.in_proj_bias is not None:
            init_zeros_(self.in_proj_bias)
            init_zeros_(self.out_proj.bias)
        for extra in (self.bias_k, self.bias_v):
            if extra is not None:
                init_xavier_normal_(extra)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        swapped = self.batch_first and query.ndim == 3
        if swapped:  # inputs that are one object stay one, so that they are projected together
            time_major = {id(each): each.permute(1, 0, 2) for each in (query, key, value)}
            query, key, value = (time_major[id(each)] for each in (query, key, value))
        separate = (
            {} if self._qkv_same_embed_dim else {name: getattr(self, name) for name in _SEPARATE_PROJECTIONS}
        )
        output, weights = multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            training=self.training,
            key_padding_mask=key_padding_mask,
            need_weights=need_weights,
            attn_mask=attn_mask,
            use_separate_proj_weight=bool(separate),
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
            **separate,
        )
        return output.permute(1, 0, 2) if swapped else output, weights
