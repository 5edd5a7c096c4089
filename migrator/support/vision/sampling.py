"""torchvision's operators that read feature maps at computed places."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import Tensor, cast, native, place_of, to_numpy
from ..backend.common.sizes import as_contiguous
from ..core.creation import zeros
from ..core.stand_ins import unsupported
from ..nn.functional.padding import pad
from ..nn.layers.convolution import Conv2d
from ..nn.modules.module import Module
from ..operators.gathering import gather, index_select
from ..operators.joining import cat
from ..operators.products import matmul
from ..operators.rounding import clamp
from ..operators.shapes import reshape
from ..sparse.tensor import SparseTensor
from .geometry import two_sizes


def _host_regions(boxes: Any) -> np.ndarray:
    """Rows of an image's index and four corners."""
    if not isinstance(boxes, (list, tuple)):
        if boxes.ndim != 2 or boxes.shape[1] != 5:
            raise AssertionError("The boxes must be one K x 5 tensor, or a list of L x 4 tensors.")
        return to_numpy(boxes)
    return np.concatenate([np.insert(to_numpy(part), 0, index, axis=1) for index, part in enumerate(boxes)])


def _bin_weights(start: float, length: float, bins: int, samples: int, size: int) -> np.ndarray:
    """How much each pixel along one axis adds to each bin's mean of interpolated samples."""
    samples = samples if samples > 0 else max(math.ceil(length / bins), 0)
    places = start + (np.arange(bins * samples) + 0.5) * length / max(bins * samples, 1)
    tents = (1 - abs(places.clip(0, size - 1)[:, None] - np.arange(size))).clip(0)
    tents[(places < -1) | (places > size)] = 0
    return tents.reshape(bins, samples, size).sum(1) / max(samples, 1)


def roi_align(
    input: Tensor,
    boxes: Any,
    output_size: Any,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """Average interpolated samples in each bin of each box. The boxes may be in any order."""
    (count, channels, height, width), (rows, columns) = input.shape, two_sizes(output_size)
    regions, places, weights = _host_regions(boxes), [], []
    if not len(regions):
        return zeros((0, channels, rows, columns), dtype=input.dtype, device=place_of(input))
    for number, region in enumerate(regions):
        if not 0 <= region[0] < count:
            raise IndexError(f"A box names image {region[0]:g} of a batch of {count}.")
        left, top, right, bottom = region[1:] * spatial_scale - (0.5 if aligned else 0)
        least = -math.inf if aligned else 1
        down = _bin_weights(top, max(bottom - top, least), rows, sampling_ratio, height)
        across = _bin_weights(left, max(right - left, least), columns, sampling_ratio, width)
        (row, y), (column, x) = np.nonzero(down), np.nonzero(across)
        cells = np.add.outer((number * rows + row) * columns, column)
        pixels = np.add.outer((int(region[0]) * height + y) * width, x)
        places.append(np.stack([cells.ravel(), pixels.ravel()]))
        weights.append(np.outer(down[row, y], across[column, x]).ravel())
    parts = array_beside(np.hstack(places), input), array_beside(np.hstack(weights), input, input.dtype)
    pooling = SparseTensor(*parts, (len(regions) * rows * columns, count * height * width))
    pooled = pooling.mm(input.permute([0, 2, 3, 1]).reshape([-1, channels]))
    return as_contiguous(pooled.reshape([-1, rows, columns, channels]).permute([0, 3, 1, 2]))


def _pool_bins(first: int, last: int, bins: int, size: int) -> list[range]:
    edges = np.arange(bins + 1, dtype=np.float32) * (np.float32(max(last - first + 1, 1)) / np.float32(bins))
    return [
        range(max(first + math.floor(a), 0), min(first + math.ceil(b), size))
        for a, b in zip(edges, edges[1:])
    ]


def roi_pool(input: Tensor, boxes: Any, output_size: Any, spatial_scale: float = 1.0) -> Tensor:
    """Take the largest value in each bin of each box. The boxes may be in any order."""
    values, regions, (rows, columns) = to_numpy(input), _host_regions(boxes), two_sizes(output_size)
    _, channels, height, width = values.shape
    chosen = np.full((len(regions), channels, rows, columns), values.size)  # one past the end: a zero
    for number, region in enumerate(regions):
        corners = region[1:] * spatial_scale
        left, top, right, bottom = np.trunc(corners + np.copysign(0.5, corners)).astype(int).tolist()
        planes = (int(region[0]) * channels + np.arange(channels)) * height * width
        bins = (
            enumerate(_pool_bins(top, bottom, rows, height)),
            enumerate(_pool_bins(left, right, columns, width)),
        )
        for (row, ys), (column, xs) in itertools.product(*bins):
            if ys and xs:
                window = values[int(region[0]), :, ys.start : ys.stop, xs.start : xs.stop]
                y, x = divmod(window.reshape(channels, -1).argmax(1), len(xs))
                chosen[number, :, row, column] = planes + (ys.start + y) * width + xs.start + x
    picked = index_select(pad(input.reshape([-1]), (0, 1)), 0, array_beside(chosen.ravel(), input))
    return reshape(picked, chosen.shape)


class RoIAlign(Module):
    """`roi_align` as a layer."""

    def __init__(self, output_size: Any, spatial_scale: float, sampling_ratio: int, aligned: bool = False):
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale
        self.sampling_ratio, self.aligned = sampling_ratio, aligned

    def forward(self, input: Tensor, rois: Any) -> Tensor:
        return roi_align(input, rois, self.output_size, self.spatial_scale, self.sampling_ratio, self.aligned)


class RoIPool(Module):
    """`roi_pool` as a layer."""

    def __init__(self, output_size: Any, spatial_scale: float) -> None:
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale

    def forward(self, input: Tensor, rois: Any) -> Tensor:
        return roi_pool(input, rois, self.output_size, self.spatial_scale)


class MultiScaleRoIAlign(Module):
    """`roi_align` on the pyramid level that suits each box's size."""

    def __init__(
        self,
        featmap_names: Any,
        output_size: Any,
        sampling_ratio: int,
        *,
        canonical_scale: int = 224,
        canonical_level: int = 4,
    ) -> None:
        super().__init__()
        self.featmap_names, self.output_size = featmap_names, two_sizes(output_size)
        self.sampling_ratio, self.canonical_scale, self.canonical_level = (
            sampling_ratio,
            canonical_scale,
            canonical_level,
        )

    def forward(self, x: Any, boxes: Any, image_shapes: Any) -> Tensor:
        maps = [feature for name, feature in x.items() if name in self.featmap_names]
        levels = [
            -round(math.log2(feature.shape[-2] / max(shape[0] for shape in image_shapes))) for feature in maps
        ]
        regions = _host_regions(boxes)
        with np.errstate(divide="ignore"):
            octaves = np.log2(np.sqrt((regions[:, 3:] - regions[:, 1:3]).prod(1)) / self.canonical_scale)
        chosen = np.floor(self.canonical_level + octaves + 1e-6).clip(levels[0], levels[-1]) - levels[0]
        parts = [
            roi_align(
                feature,
                array_beside(regions[chosen == at], feature),
                self.output_size,
                2.0**-level,
                self.sampling_ratio,
            )
            for at, (feature, level) in enumerate(zip(maps, levels))
        ]
        return index_select(cat(parts), 0, array_beside(chosen.argsort(kind="stable").argsort(), maps[0]))


def _bilinear_neighbours(place: Tensor, size: int) -> list[tuple[Tensor, Tensor]]:
    """The two pixels around each place along one axis, with weights that are zero outside."""
    below = native.floor(place.detach())
    pairs = [(below, 1 - (place - below)), (below + 1, place - below)]
    inside = [clamp(pixel, 0, size - 1) for pixel, _ in pairs]
    return [
        (cast(kept, native.int64), weight * cast(kept == pixel, place.dtype))
        for kept, (pixel, weight) in zip(inside, pairs)
    ]


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    mask: Any = None,
) -> Tensor:
    """A convolution whose taps are moved by offsets. Paddle's needs the group counts."""
    count, channels, *sizes = input.shape
    outputs, group_channels, *kernel = weight.shape
    steps = list(zip(sizes, kernel, *map(two_sizes, (stride, padding, dilation))))
    shape = [
        (size + 2 * margin - gap * (taps - 1) - 1) // step + 1 for size, taps, step, margin, gap in steps
    ]
    taps, cells = math.prod(kernel), math.prod(shape)
    offset_groups, rest = divmod(offset.shape[1], 2 * taps)
    if rest or not offset_groups or list(offset.shape)[2:] != shape:
        raise RuntimeError(
            f"An offset of {tuple(offset.shape)} does not fit a kernel {kernel} and an output {shape}."
        )
    moves, grid = offset.reshape([count, offset_groups, 1, taps, 2, cells]), np.indices((*kernel, *shape))
    neighbours = []
    for axis, (size, _, step, margin, gap) in enumerate(steps):
        regular = (grid[axis] * gap + grid[axis + 2] * step - margin).reshape(taps, cells)
        place = moves[:, :, :, :, axis] + array_beside(regular, input, input.dtype)
        neighbours.append(_bilinear_neighbours(place.reshape([count, offset_groups, 1, -1]), size))
    planes = input.reshape([count, offset_groups, channels // offset_groups, -1])
    wanted = [*tuple(planes.shape)[:3], taps * cells]
    columns: Any = sum(
        gather(planes, -1, (y * sizes[1] + x).expand(wanted)) * (weight_y * weight_x)
        for (y, weight_y), (x, weight_x) in itertools.product(*neighbours)
    )
    columns = columns if mask is None else columns * mask.reshape([count, offset_groups, 1, -1])
    groups = channels // group_channels
    result = matmul(
        weight.reshape([groups, outputs // groups, -1]), reshape(columns, (count, groups, -1, cells))
    )
    result = result.reshape([count, outputs, *shape])
    return result if bias is None else result + bias.reshape([-1, 1, 1])


class DeformConv2d(Module):
    """`deform_conv2d` as a layer, with a convolution's parameters and initial values."""

    stride: Any
    padding: Any
    dilation: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__()
        plain = Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias)
        for name in (
            "in_channels",
            "out_channels",
            "kernel_size",
            "stride",
            "padding",
            "dilation",
            "groups",
            "weight",
            "bias",
        ):
            setattr(self, name, getattr(plain, name))

    def forward(self, input: Tensor, offset: Tensor, mask: Any = None) -> Tensor:
        return deform_conv2d(
            input, offset, self.weight, self.bias, self.stride, self.padding, self.dilation, mask
        )


def vision_roi_align(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    height: int,
    width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    """torchvision's compiled operator, by its own order of arguments."""
    return roi_align(input, rois, (height, width), spatial_scale, sampling_ratio, aligned)


def vision_roi_pool(input: Tensor, rois: Tensor, spatial_scale: float, height: int, width: int) -> Any:
    """torchvision's compiled operator. Its second result, the places of the maxima, fails when it is used."""
    return roi_pool(input, rois, (height, width), spatial_scale), unsupported("the indices of roi_pool")


def vision_deform_conv2d(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Any, *sizes: Any
) -> Any:
    """torchvision's compiled operator, by its own order of arguments."""
    stride, padding, dilation, use_mask = sizes[0:2], sizes[2:4], sizes[4:6], sizes[8]
    return deform_conv2d(input, offset, weight, bias, stride, padding, dilation, mask if use_mask else None)
