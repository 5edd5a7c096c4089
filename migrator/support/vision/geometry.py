"""torchvision's geometric transforms, for Pillow images and tensors."""

from __future__ import annotations

import math
import numbers
from typing import Any, Callable

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import Tensor, cast, native
from ..core.conversion import is_floating_point
from ..core.creation import ones_like
from ..core.writes import assign
from ..nn.functional.grids import grid_sample
from ..nn.functional.padding import pad
from ..nn.functional.resize import interpolate
from ..operators.gathering import flip, index_select, where
from ..operators.joining import cat
from ..operators.rounding import clamp
from .images import (
    InterpolationMode,
    channel_values,
    is_pillow,
    pillow_filter,
    resampling,
    vision_get_dimensions,
)


def two_sizes(size: Any) -> tuple[Any, Any]:
    sizes = (size,) if isinstance(size, numbers.Number) else tuple(size)
    if len(sizes) not in (1, 2):
        raise ValueError(f"Expected one size or two, not {size}.")
    return sizes[0], sizes[-1]


def as_float_batch(function: Callable[[Tensor], Tensor], img: Tensor) -> Tensor:
    """Run a function of float batches on an image of any dtype and rank."""
    batch = img.reshape([-1, *vision_get_dimensions(img)])
    result = function(batch if img.dtype == native.float64 else cast(batch, native.float32))
    if not is_floating_point(img):
        result = native.round(clamp(result, 0, 255) if img.dtype == native.uint8 else result)
    return cast(result, img.dtype).reshape([*tuple(img.shape)[:-2], *tuple(result.shape)[-2:]])


def _resized_shape(height: int, width: int, size: Any, max_size: int | None) -> tuple[int, int]:
    if size is not None and not isinstance(size, int) and len(size) != 1:
        if max_size is not None:
            raise ValueError("max_size goes only with one size, which is that of the smaller edge.")
        return two_sizes(size)
    short, long = sorted((height, width))
    if size is None and max_size is not None:
        new_short, new_long = int(max_size * short / long), max_size
    else:
        new_short = two_sizes(size)[0]
        new_long = int(new_short * long / short)
    if max_size is not None and new_long > max_size:
        new_short, new_long = int(max_size * new_short / new_long), max_size
    return (new_long, new_short) if width <= height else (new_short, new_long)


def vision_resize(
    img: Any,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: Any = True,
) -> Any:
    """Resize to a shape, or the smaller edge to a length, with torchvision's rounding and antialiasing."""
    _, height, width = vision_get_dimensions(img)
    shape, mode = _resized_shape(height, width, size, max_size), resampling(interpolation)
    if shape == (height, width):
        return img
    if is_pillow(img):
        return img.resize(shape[::-1], pillow_filter(interpolation))
    smooth = bool(antialias) and mode in ("bilinear", "bicubic")
    return as_float_batch(lambda batch: interpolate(batch, list(shape), mode=mode, antialias=smooth), img)


def vision_v2_resize(
    inpt: Any,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: Any = True,
) -> Any:
    """`resize`, which in version 2 rounds bytes between the horizontal and the vertical pass."""
    _, height, width = vision_get_dimensions(inpt)
    shape = _resized_shape(height, width, size, max_size)
    if not is_pillow(inpt) and inpt.dtype == native.uint8:
        inpt = vision_resize(inpt, (height, shape[1]), interpolation, None, antialias)
    return vision_resize(inpt, shape, interpolation, None, antialias)


def _pillow_color(fill: Any, img: Any) -> Any:
    values: list[Any] = [fill or 0] if fill is None or isinstance(fill, numbers.Number) else list(fill)
    values = [value if img.mode == "F" else int(value) for value in values]
    bands = len(img.getbands())
    return values[0] if bands == 1 else tuple(values * bands if len(values) == 1 else values)


def vision_pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """Pad left, top, right and bottom, in torchvision's order and modes. Negative amounts crop."""
    amounts = [int(amount) for amount in np.atleast_1d(padding)]
    if len(amounts) not in (1, 2, 4) or padding_mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError("padding has 1, 2 or 4 values; its mode is constant, edge, reflect or symmetric.")
    left, top, right, bottom = amounts * (4 // len(amounts))
    _, height, width = vision_get_dimensions(img)
    if padding_mode == "constant":
        if is_pillow(img):
            result = img.crop((-left, -top, width + right, height + bottom))
            result.paste(_pillow_color(fill, img), (0, 0, *result.size))
            result.paste(img, (left, top))
            return result
        if isinstance(fill, (tuple, list)):
            inside = pad(ones_like(img), (left, right, top, bottom)) > 0
            return where(inside, pad(img, (left, right, top, bottom)), channel_values(fill, img))
        return pad(img, (left, right, top, bottom), value=fill or 0)
    mode: Any = padding_mode
    rows, columns = (
        np.pad(np.arange(max(-before, 0), size + min(after, 0)), (max(before, 0), max(after, 0)), mode)
        for size, before, after in ((height, top, bottom), (width, left, right))
    )
    if not is_pillow(img):
        return index_select(index_select(img, -2, array_beside(rows, img)), -1, array_beside(columns, img))
    from PIL import Image

    result = img.crop((0, 0, len(columns), len(rows)))  # has the mode and the palette
    result.frombytes(Image.fromarray(np.asarray(img)[np.ix_(rows, columns)]).tobytes())
    return result


def vision_crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """Cut out a box. What lies outside the image is zero."""
    if is_pillow(img):
        return img.crop((left, top, left + width, top + height))
    before, above = max(-left, 0), max(-top, 0)
    margins = (before, max(left + width - img.shape[-1], 0), above, max(top + height - img.shape[-2], 0))
    img = pad(img, margins) if any(margins) else img
    return img[..., top + above : top + above + height, left + before : left + before + width]


def vision_center_crop(img: Any, output_size: Any) -> Any:
    """Cut out the centre, with torchvision's rounding. A small image is padded."""
    sizes = [int(size) for size in two_sizes(output_size)]
    spare = [have - want for have, want in zip(vision_get_dimensions(img)[1:], sizes)]
    top, left = (round(room / 2) if room >= 0 else -(-room // 2) for room in spare)
    return vision_crop(img, top, left, *sizes)


def vision_resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    antialias: Any = True,
) -> Any:
    """Crop, then resize."""
    return vision_resize(vision_crop(img, top, left, height, width), size, interpolation, None, antialias)


def vision_hflip(img: Any) -> Any:
    """Mirror left and right."""
    return img.transpose(0) if is_pillow(img) else flip(img, [-1])  # Pillow's FLIP_LEFT_RIGHT


def vision_vflip(img: Any) -> Any:
    """Mirror top and bottom."""
    return img.transpose(1) if is_pillow(img) else flip(img, [-2])  # Pillow's FLIP_TOP_BOTTOM


def vision_five_crop(img: Any, size: Any) -> tuple[Any, ...]:
    """The four corners and the centre."""
    (height, width), (_, full_height, full_width) = two_sizes(size), vision_get_dimensions(img)
    if height > full_height or width > full_width:
        raise ValueError(f"Requested crop size {size} is bigger than input size {(full_height, full_width)}")
    corners = [(top, left) for top in (0, full_height - height) for left in (0, full_width - width)]
    return (*(vision_crop(img, *corner, height, width) for corner in corners), vision_center_crop(img, size))


def vision_ten_crop(img: Any, size: Any, vertical_flip: bool = False) -> tuple[Any, ...]:
    """The five crops of an image and of its mirror image."""
    return vision_five_crop(img, size) + vision_five_crop(
        (vision_vflip if vertical_flip else vision_hflip)(img), size
    )


def vision_erase(img: Tensor, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Tensor:
    """Overwrite a box of a tensor."""
    result = img if inplace else img.clone()
    assign(result[..., i : i + h, j : j + w], v)
    return result


def _warp(img: Any, source_of: np.ndarray, interpolation: Any, fill: Any, shape: Any = None) -> Any:
    """Resample through a 3 x 3 matrix that maps output positions to source positions."""
    _, height, width = vision_get_dimensions(img)
    if is_pillow(img):
        is_affine = not source_of[2, :2].any()
        method, entries = (0, 6) if is_affine else (2, 8)  # Pillow's AFFINE and PERSPECTIVE
        data, resample = source_of.ravel()[:entries].tolist(), pillow_filter(interpolation)
        return img.transform(img.size, method, data, resample, fillcolor=_pillow_color(fill, img))
    # From centre to centre and in float32, so that places between two pixels fall as they do in PyTorch.
    new_height, new_width = shape or (height, width)
    centred = (
        _shift_matrix(-width / 2, -height / 2) @ source_of @ _shift_matrix(new_width / 2, new_height / 2)
    )
    scaled = centred.round(12).astype(np.float32).T / np.array([width / 2, height / 2, 1], np.float32)
    rows, columns = np.indices((new_height, new_width)) + 0.5
    places = np.stack([columns - new_width / 2, rows - new_height / 2, np.ones_like(rows)], -1)
    places = places.astype(np.float32) @ scaled
    grid = places[None, ..., :2] / places[None, ..., 2:]

    def sample(batch: Tensor) -> Tensor:
        points = array_beside(grid, batch, batch.dtype).expand([batch.shape[0], *grid.shape[1:]])
        both = grid_sample(
            cat([batch, ones_like(batch[:, :1])], 1), points, resampling(interpolation), "zeros", False
        )
        values, inside = both[:, :-1], both[:, -1:]
        return values if fill is None else values * inside + (1 - inside) * channel_values(fill, batch)

    return as_float_batch(sample, img)


def _shift_matrix(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def _undo_affine(
    img: Any, center: Any, angle: float, translate: Any = (0, 0), scale: float = 1, shear: Any = (0, 0)
) -> np.ndarray:
    _, height, width = vision_get_dimensions(img)
    x, y = (width / 2, height / 2) if center is None else center
    cos, sin = math.cos(math.radians(angle)) / scale, math.sin(math.radians(angle)) / scale
    lean_x, lean_y = np.tan(np.radians(shear))
    unshear = np.array([[1 + lean_x * lean_y, lean_x, 0], [lean_y, 1, 0], [0, 0, 1]])
    unturn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return _shift_matrix(x, y) @ unshear @ unturn @ _shift_matrix(-x - translate[0], -y - translate[1])


def vision_affine(
    img: Any,
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: Any = InterpolationMode.NEAREST,
    fill: Any = None,
    center: Any = None,
) -> Any:
    """Shear, scale, turn clockwise and shift an image about its centre."""
    if scale <= 0:
        raise ValueError("Argument scale should be positive")
    shear = (shear, 0) if isinstance(shear, numbers.Number) else two_sizes(shear)
    return _warp(img, _undo_affine(img, center, angle, translate, scale, shear), interpolation, fill)


def vision_rotate(
    img: Any,
    angle: float,
    interpolation: Any = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
) -> Any:
    """Turn an image anticlockwise."""
    if is_pillow(img):
        return img.rotate(
            angle, pillow_filter(interpolation), expand, center, fillcolor=_pillow_color(fill, img)
        )
    source_of, (height, width) = _undo_affine(img, center, -angle), tuple(img.shape)[-2:]
    if not expand:
        return _warp(img, source_of, interpolation, fill)
    corners = (source_of @ [[0, 0, width, width], [0, height, 0, height], [1, 1, 1, 1]])[:2].round(4)
    new_width, new_height = (np.ceil(corners.max(1)) - np.floor(corners.min(1))).astype(int)
    source_of = source_of @ _shift_matrix((width - new_width) / 2, (height - new_height) / 2)
    return _warp(img, source_of, interpolation, fill, (new_height, new_width))


def vision_perspective(
    img: Any,
    startpoints: Any,
    endpoints: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    fill: Any = None,
) -> Any:
    """Move four points of an image to four others."""
    equations = []
    for (x, y), (u, v) in zip(endpoints, startpoints):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    entries = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints), rcond=None)[0].astype(
        np.float32
    )
    return _warp(img, np.append(entries, 1).reshape(3, 3), interpolation, fill)
