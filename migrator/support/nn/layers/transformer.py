"""The Transformer and its parts."""

from __future__ import annotations

import copy
import math
from typing import Any, Callable

from ...backend import Tensor, as_callables, cast, native, place_of
from ...backend.common.grad_modes import is_grad_enabled
from ...core.creation import full, zeros_like
from ...operators.diagonals import triu
from ...operators.gathering import masked_fill
from ..functional.activations import gelu, relu
from ..functional.init import init_xavier_uniform_
from ..modules.containers import ModuleList
from ..modules.module import Module
from .activations import GELU, ReLU
from .attention import MultiheadAttention
from .linear import Linear
from .norms import LayerNorm
from .padding import Dropout


def _get_clones(module: Any, N: int) -> ModuleList:
    """A list of copies of a module."""
    return ModuleList(copy.deepcopy(module) for _ in range(N))


def _get_activation_fn(activation: str) -> Callable[[Tensor], Tensor]:
    """The function for an activation's name."""
    if activation not in ("relu", "gelu"):
        raise RuntimeError(f"activation should be relu/gelu, not {activation}")
    return relu if activation == "relu" else gelu


def _generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
    """An additive mask that hides later positions."""
    return triu(full((sz, sz), -math.inf, device=device, dtype=dtype), 1)


def _mask_as_scores(mask: Tensor | None, dtype: Any) -> Tensor | None:
    if mask is None or mask.dtype != native.bool:
        return mask
    return masked_fill(zeros_like(mask, dtype=dtype), mask, -math.inf)


def _causal_hint(layers: Any, mask: Tensor | None, is_causal: bool | None) -> bool:
    """Only a user's own layer can need the hint beside the mask, so only then is the mask read."""
    if is_causal is not None or mask is None or mask.ndim != 2:
        return bool(is_causal)
    if type(layers[0]) in (TransformerEncoderLayer, TransformerDecoderLayer) or not isinstance(mask, Tensor):
        return False
    causal = cast(_generate_square_subsequent_mask(mask.shape[0], place_of(mask)), mask.dtype)
    return mask.shape == causal.shape and bool((mask == causal).all())


class _TransformerLayer(Module):
    dropout1: Any
    self_attn: Any
    dropout2: Any
    norm1: Any
    norm2: Any
    multihead_attn: Any
    dropout3: Any
    norm3: Any
    _attention_names: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        common = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attention_names:
            setattr(
                self, name, MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **common)
            )
        self.linear1 = Linear(d_model, dim_feedforward, **common)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **common)
        self.norm_first = norm_first
        blocks = range(1, len(self._attention_names) + 2)
        for block in blocks:
            setattr(self, f"norm{block}", LayerNorm(d_model, layer_norm_eps, **common))
        for block in blocks:
            setattr(self, f"dropout{block}", Dropout(dropout))
        self.activation = _get_activation_fn(activation) if isinstance(activation, str) else activation

    def _residual(self, x: Tensor, norm: Any, block: Callable[..., Tensor], *args: Any) -> Tensor:
        return x + block(norm(x), *args) if self.norm_first else norm(x + block(x, *args))

    def _sa_block(self, x: Tensor, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False) -> Tensor:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask, "is_causal": is_causal}
        return self.dropout1(self.self_attn(x, x, x, need_weights=False, **masks)[0])

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_TransformerLayer):
    """Has PyTorch's keys, time-major default and masks."""

    _attention_names = ("self_attn",)

    def _ff_block(self, x: Tensor) -> Tensor:
        return self.dropout2(self._feed_forward(x))

    def forward(
        self, src: Tensor, src_mask: Any = None, src_key_padding_mask: Any = None, is_causal: bool = False
    ) -> Tensor:
        masks = (_mask_as_scores(src_mask, src.dtype), _mask_as_scores(src_key_padding_mask, src.dtype))
        x = self._residual(src, self.norm1, self._sa_block, *masks, is_causal)
        return self._residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_TransformerLayer):
    """Has PyTorch's keys, time-major default and masks."""

    _attention_names = ("self_attn", "multihead_attn")

    def _mha_block(
        self, x: Tensor, mem: Tensor, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False
    ) -> Tensor:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask, "is_causal": is_causal}
        return self.dropout2(self.multihead_attn(x, mem, mem, need_weights=False, **masks)[0])

    def _ff_block(self, x: Tensor) -> Tensor:
        return self.dropout3(self._feed_forward(x))

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x = self._residual(tgt, self.norm1, self._sa_block, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        x = self._residual(
            x, self.norm2, self._mha_block, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        return self._residual(x, self.norm3, self._ff_block)


def _can_skip_padding(layer: Any) -> bool:
    """Say whether PyTorch would run this layer on nested tensors, which hold no padded positions."""
    if not isinstance(layer, TransformerEncoderLayer) or layer.norm_first:
        return False
    attention, activation = layer.self_attn, layer.activation
    return bool(
        attention.batch_first
        and attention.in_proj_bias is not None
        and attention.num_heads % 2 == 0
        and (activation in (relu, gelu) or isinstance(activation, (ReLU, GELU)))
        and layer.norm1.eps == layer.norm2.eps
    )


class TransformerEncoder(Module):
    """Has PyTorch's keys and masks, and like PyTorch gives zeros at padded positions during inference."""

    def __init__(
        self,
        encoder_layer: Any,
        num_layers: int,
        norm: Any = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__()
        self.layers = _get_clones(encoder_layer, num_layers)
        self.num_layers = num_layers
        self.norm = norm
        self.enable_nested_tensor = enable_nested_tensor
        self.use_nested_tensor = enable_nested_tensor and _can_skip_padding(encoder_layer)
        self.mask_check = mask_check

    def _is_inferring(self, src: Tensor) -> bool:
        first = self.layers[0]
        if first.training or not self.use_nested_tensor or src.ndim != 3:
            return False
        return not (is_grad_enabled() and any(each.requires_grad for each in (src, *first.parameters())))

    def forward(
        self, src: Tensor, mask: Any = None, src_key_padding_mask: Any = None, is_causal: bool | None = None
    ) -> Tensor:
        mask, padding = _mask_as_scores(mask, src.dtype), _mask_as_scores(src_key_padding_mask, src.dtype)
        is_causal = _causal_hint(self.layers, mask, is_causal)
        output = src
        for layer in as_callables(self.layers):
            output = layer(output, src_mask=mask, is_causal=is_causal, src_key_padding_mask=padding)
        if padding is not None and mask is None and self._is_inferring(src):
            padded = cast(padding != 0, output.dtype)
            only_at_the_end = (native.cumsum(padded, 1) * (1 - padded)).sum() == 0
            output = masked_fill(output, native.logical_and(padding != 0, only_at_the_end).unsqueeze(-1), 0.0)
        return output if self.norm is None else self.norm(output)


class TransformerDecoder(Module):
    """Has PyTorch's keys, time-major default and masks."""

    def __init__(self, decoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        super().__init__()
        self.layers = _get_clones(decoder_layer, num_layers)
        self.num_layers = num_layers
        self.norm = norm

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        is_causal = _causal_hint(self.layers, tgt_mask, tgt_is_causal)
        for layer in as_callables(self.layers):
            tgt = layer(
                tgt,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=is_causal,
                memory_is_causal=memory_is_causal,
            )
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Module):
    """Has PyTorch's keys, initialisation, time-major default and masks."""

    generate_square_subsequent_mask = staticmethod(_generate_square_subsequent_mask)

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = relu,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()

        def build(stack: Any, layer: Any, count: int) -> Any:
            options = (activation, layer_norm_eps, batch_first, norm_first, bias, device, dtype)
            norm = LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
            return stack(layer(d_model, nhead, dim_feedforward, dropout, *options), count, norm)

        if custom_encoder is None:
            custom_encoder = build(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = build(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder = custom_encoder
        self.decoder = custom_decoder
        self._reset_parameters()
        self.d_model = d_model
        self.nhead = nhead
        self.batch_first = batch_first

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init_xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Any = None,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        src_key_padding_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        batch_axis = 0 if self.batch_first else 1
        if src.ndim == 3 and src.shape[batch_axis] != tgt.shape[batch_axis]:
            raise RuntimeError("the batch number of src and tgt must be equal")
        if src.shape[-1] != self.d_model or tgt.shape[-1] != self.d_model:
            raise RuntimeError("the feature number of src and tgt must be equal to d_model")
        return self.decoder(
            tgt,
            self.encoder(
                src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
            ),
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_is_causal=memory_is_causal,
            tgt_is_causal=tgt_is_causal,
        )
