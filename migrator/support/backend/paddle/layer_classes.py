"""Paddle's own layers. Ours derive from them, so that Paddle's tools and `isinstance` recognise them."""

from __future__ import annotations

from typing import Any

import paddle

NativeConv1d = paddle.nn.Conv1D
NativeConv2d = paddle.nn.Conv2D
NativeConv3d = paddle.nn.Conv3D
NativeConvTranspose1d = paddle.nn.Conv1DTranspose
NativeConvTranspose2d = paddle.nn.Conv2DTranspose
NativeConvTranspose3d = paddle.nn.Conv3DTranspose
NativeEmbedding = paddle.nn.Embedding
NativeGroupNorm = paddle.nn.GroupNorm
NativeLayerNorm = paddle.nn.LayerNorm
NativeLinear = paddle.compat.nn.Linear


def _statistic(buffer: Any) -> Any:
    return paddle.nn.Parameter(buffer.detach(), requires_grad=False)


class _BatchNormSettings:
    """What `convert_sync_batchnorm` reads."""

    _data_format, _name = "NCHW", None
    _num_features = property(lambda self: self.num_features)
    _epsilon = property(lambda self: self.eps)
    _momentum = property(lambda self: 1 - self.momentum)
    _weight_attr = _bias_attr = property(lambda self: None if self.affine else False)
    _mean = property(lambda self: _statistic(self.running_mean))
    _variance = property(lambda self: _statistic(self.running_var))


class NativeBatchNorm1d(_BatchNormSettings, paddle.nn.BatchNorm1D):
    pass


class NativeBatchNorm2d(_BatchNormSettings, paddle.nn.BatchNorm2D):
    pass


class NativeBatchNorm3d(_BatchNormSettings, paddle.nn.BatchNorm3D):
    pass
