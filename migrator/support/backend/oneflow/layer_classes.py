"""OneFlow's own layers. Ours derive from them, so that OneFlow's tools and `isinstance` recognise them."""

from __future__ import annotations

import oneflow as flow

NativeConv1d = flow.nn.Conv1d
NativeConv2d = flow.nn.Conv2d
NativeConv3d = flow.nn.Conv3d
NativeConvTranspose1d = flow.nn.ConvTranspose1d
NativeConvTranspose2d = flow.nn.ConvTranspose2d
NativeConvTranspose3d = flow.nn.ConvTranspose3d
NativeBatchNorm1d = flow.nn.BatchNorm1d
NativeBatchNorm2d = flow.nn.BatchNorm2d
NativeBatchNorm3d = flow.nn.BatchNorm3d
NativeEmbedding = flow.nn.Embedding
NativeGroupNorm = flow.nn.GroupNorm
NativeLayerNorm = flow.nn.LayerNorm
NativeLinear = flow.nn.Linear
