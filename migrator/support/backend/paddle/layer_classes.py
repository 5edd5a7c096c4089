"""Paddle's own layers. Ours derive from them, so that Paddle's tools and `isinstance` recognise them."""

from __future__ import annotations

import sys
from typing import Any, Callable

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


class _ForPaddle:
    """An attribute that only Paddle's own code sees, so that a subclass is free to use the name."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read = read

    def __set_name__(self, owner: Any, name: str) -> None:
        self.name = name

    def __get__(self, layer: Any, owner: Any) -> Any:
        caller = sys._getframe(1)  # Paddle's `__getattr__` asks again on behalf of any code.
        is_paddle = caller.f_globals.get("__name__", "").startswith("paddle.")
        if layer is not None and is_paddle and caller.f_code.co_name != "__getattr__":
            return self.read(layer)
        if layer is None or self.name not in vars(layer):
            raise AttributeError(self.name)
        return vars(layer)[self.name]

    def __set__(self, layer: Any, value: Any) -> None:
        vars(layer)[self.name] = value


class _BatchNormSettings:
    """What `convert_sync_batchnorm` reads."""

    _data_format, _name = "NCHW", None
    _num_features = _ForPaddle(lambda self: self.num_features)
    _epsilon = _ForPaddle(lambda self: self.eps)
    _momentum = _ForPaddle(lambda self: 1 - self.momentum)
    _weight_attr = _bias_attr = property(lambda self: None if self.affine else False)
    _mean = _ForPaddle(lambda self: _statistic(self.running_mean))
    _variance = _ForPaddle(lambda self: _statistic(self.running_var))


class NativeBatchNorm1d(_BatchNormSettings, paddle.nn.BatchNorm1D):
    pass


class NativeBatchNorm2d(_BatchNormSettings, paddle.nn.BatchNorm2D):
    pass


class NativeBatchNorm3d(_BatchNormSettings, paddle.nn.BatchNorm3D):
    pass
