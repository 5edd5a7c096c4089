"""Paddle's mixed precision, with PyTorch's lists of operators."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import paddle

# Some operators go by an older name in these lists, or by both.
_IN_HALF = """
    addmm baddbmm bmm conv2d conv2d_transpose conv3d conv3d_transpose depthwise_conv2d
    depthwise_conv2d_transpose einsum flash_attn linear_v2 matmul matmul_v2 multi_dot mv prelu
"""
_IN_FLOAT32 = """
    acos asin bicubic_interp_v2 bilinear_interp_v2 cosh cross_entropy_with_softmax cumprod cumsum dist
    elementwise_pow erfinv exp expm1 frobenius_norm group_norm huber_loss kldiv_loss layer_norm
    linear_interp_v2 log log10 log1p log2 log_softmax logsumexp nearest_interp_v2 nll_loss p_norm pow
    reciprocal reduce_prod reduce_sum renorm rsqrt sigmoid_cross_entropy_with_logits sinh softmax
    softmax_with_cross_entropy softplus square tan trilinear_interp_v2
"""


@contextlib.contextmanager
def native_autocast(enabled: bool, dtype: Any) -> Iterator[None]:
    """Paddle's own `auto_cast` does nothing while the CPU is the default place, so this sets what it sets."""
    core = paddle.base.core
    state = core._get_amp_attrs()
    before, lists = (state._amp_level, state._amp_dtype), core._get_amp_op_list()
    if enabled:
        core._set_amp_op_list(set(_IN_HALF.split()), set(_IN_FLOAT32.split()))
        state._amp_level = core.AmpLevel.O1
        state._amp_dtype = "bfloat16" if dtype == paddle.bfloat16 else "float16"
    else:
        state._amp_level, state._amp_dtype = core.AmpLevel.O0, "float32"
    try:
        yield
    finally:
        state._amp_level, state._amp_dtype = before
        core._set_amp_op_list(*lists)
