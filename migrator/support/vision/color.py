"""torchvision's colour transforms and filters, for Pillow images and tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import Tensor, cast, native, to_numpy
from ..core.conversion import is_floating_point
from ..core.creation import ones_like
from ..core.dtypes import as_float
from ..nn.functional.convolution import conv2d
from ..nn.functional.padding import pad
from ..operators.arithmetic import pow, remainder
from ..operators.gathering import where
from ..operators.joining import cat, stack, unbind
from ..operators.reductions import amax, amin, mean
from ..operators.rounding import clamp
from .geometry import as_float_batch, two_sizes
from .images import (
    is_pillow,
    vision_convert_image_dtype,
    vision_pil_to_tensor,
    vision_to_pil_image,
    white_level,
)


def _as_pixels(values: Tensor, like: Tensor) -> Tensor:
    """Clip to the range of an image's dtype, and convert to it."""
    values = clamp(values, 0, white_level(like.dtype))
    return cast(values if is_floating_point(like) else native.floor(values), like.dtype)


def _enhanced(img: Any, quality: str, factor: float, without: Any) -> Any:
    """Move away from `without(img)`, the image that has none of a quality."""
    if factor < 0:
        raise ValueError(f"The {quality.lower()} factor ({factor}) must not be negative.")
    if is_pillow(img):
        from PIL import ImageEnhance

        return getattr(ImageEnhance, quality)(img).enhance(factor)
    return _as_pixels(factor * as_float(img) + (1.0 - factor) * as_float(without(img)), img)


def vision_rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The luma of an image, in one channel or three."""
    if num_output_channels not in (1, 3):
        raise ValueError("num_output_channels should be either 1 or 3")
    if is_pillow(img):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if img.shape[-3] != 1:
        red, green, blue = unbind(as_float(img), -3)
        luma = (0.2989 * red + 0.587 * green + 0.114 * blue).unsqueeze(-3)
        img = luma if is_floating_point(img) else _as_pixels(luma, img)
    return cat([img] * num_output_channels, -3)


def vision_adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """Scale the distance from black."""
    return _enhanced(img, "Brightness", brightness_factor, lambda image: as_float(image) * 0)


def vision_adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """Scale the distance from the mean grey."""

    def mean_grey(image: Tensor) -> Tensor:
        return mean(as_float(vision_rgb_to_grayscale(image)), (-3, -2, -1), True)

    return _enhanced(img, "Contrast", contrast_factor, mean_grey)


def vision_adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """Scale the distance from the grey image."""
    if not is_pillow(img) and img.shape[-3] == 1:
        return img
    return _enhanced(img, "Color", saturation_factor, vision_rgb_to_grayscale)


def _filtered(img: Tensor, kernel: np.ndarray) -> Tensor:
    """Convolve each channel, with reflected borders."""
    rows, columns = kernel.shape[0] // 2, kernel.shape[1] // 2

    def convolve(batch: Tensor) -> Tensor:
        planes = pad(
            batch.reshape([-1, 1, *tuple(batch.shape)[-2:]]), (columns, columns, rows, rows), "reflect"
        )
        return conv2d(planes, array_beside(kernel[None, None], batch, batch.dtype)).reshape(batch.shape)

    return as_float_batch(convolve, img)


def vision_adjust_sharpness(img: Any, sharpness_factor: float) -> Any:
    """Scale the distance from a smoothed image. The border stays."""

    def smoothed(image: Tensor) -> Tensor:
        inner = pad(ones_like(as_float(image)[..., 1:-1, 1:-1]), (1, 1, 1, 1)) > 0
        return where(inner, _filtered(image, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13), image)

    if not is_pillow(img) and min(tuple(img.shape)[-2:]) <= 2:
        return img
    return _enhanced(img, "Sharpness", sharpness_factor, smoothed)


def vision_gaussian_blur(img: Any, kernel_size: Any, sigma: Any = None) -> Any:
    """Blur with a Gaussian of a given kernel size, which Pillow's own filter cannot."""
    if is_pillow(img):
        return vision_to_pil_image(
            vision_gaussian_blur(vision_pil_to_tensor(img), kernel_size, sigma), img.mode
        )
    sizes = two_sizes(kernel_size)
    widths = [0.15 * size + 0.35 for size in sizes] if sigma is None else two_sizes(sigma)
    if any(size % 2 == 0 or size < 0 for size in sizes) or min(widths) <= 0:
        raise ValueError(
            f"kernel_size must be odd and positive, and sigma positive. Got {kernel_size}, {sigma}"
        )
    across, down = (np.exp(-0.5 * ((np.arange(n) - n // 2) / width) ** 2) for n, width in zip(sizes, widths))
    return _filtered(img, np.outer(down / down.sum(), across / across.sum()))


def vision_adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turn the hue by a share of the colour circle."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor ({hue_factor}) is not in [-0.5, 0.5].")
    if is_pillow(img):
        if img.mode in ("L", "1", "I", "F"):
            return img
        from PIL import Image

        hue, *rest = img.convert("HSV").split()
        step = int(hue_factor * 255)
        return Image.merge("HSV", (hue.point(lambda level: (level + step) % 256), *rest)).convert(img.mode)
    if img.shape[-3] == 1:
        return img
    unit = vision_convert_image_dtype(img)
    (red, green, blue), value = unbind(unit, -3), amax(unit, -3)
    chroma = value - amin(unit, -3)
    span = where(chroma == 0, 1.0, chroma)
    others = where(value == green, 2 + (blue - red) / span, 4 + (red - green) / span)
    sixths = where(value == red, (green - blue) / span, others) + 6 * hue_factor
    phases = [remainder(sixths + start, 6) for start in (5, 3, 1)]
    channels = [value - chroma * clamp(2 - (phase - 2).abs(), 0, 1) for phase in phases]
    return vision_convert_image_dtype(stack(channels, -3), img.dtype)


def vision_adjust_gamma(img: Any, gamma: float, gain: float = 1) -> Any:
    """Raise the intensities to a power."""
    if gamma < 0:
        raise ValueError("Gamma should be a non-negative real number")
    if is_pillow(img):
        levels = [int(255.999 * gain * (level / 255) ** gamma) for level in range(256)]
        return img.convert("RGB").point(levels * 3).convert(img.mode)
    unit = img if is_floating_point(img) else vision_convert_image_dtype(img)
    return vision_convert_image_dtype(clamp(gain * pow(unit, gamma), 0, 1), img.dtype)


def _pillow_operation(name: str, img: Any, *args: Any) -> Any:
    from PIL import ImageOps

    return getattr(ImageOps, name)(img, *args)


def vision_invert(img: Any) -> Any:
    """The negative of an image."""
    return (
        _pillow_operation("invert", img)
        if is_pillow(img)
        else cast(white_level(img.dtype) - as_float(img), img.dtype)
    )


def vision_solarize(img: Any, threshold: float) -> Any:
    """Invert the intensities from a threshold up."""
    if is_pillow(img):
        return _pillow_operation("solarize", img, threshold)
    return where(as_float(img) >= threshold, vision_invert(img), img)


def vision_posterize(img: Any, bits: int) -> Any:
    """Keep the highest bits of each intensity."""
    if is_pillow(img):
        return _pillow_operation("posterize", img, bits)
    step = (1 if is_floating_point(img) else 256) / 2**bits
    return cast(clamp(native.floor(as_float(img) / step), 0, 2**bits - 1) * step, img.dtype)


def vision_autocontrast(img: Any) -> Any:
    """Stretch each channel to the whole range."""
    if is_pillow(img):
        return _pillow_operation("autocontrast", img)
    values = as_float(img)
    low, high = amin(values, (-2, -1), True), amax(values, (-2, -1), True)
    stretched = (values - low) * (1 / where(high == low, 1.0, high - low) * white_level(img.dtype))
    return _as_pixels(where(high == low, values, stretched), img)


def vision_equalize(img: Any) -> Any:
    """Flatten each channel's histogram, as Pillow does."""
    if is_pillow(img):
        return _pillow_operation("equalize", img)
    planes = to_numpy(vision_convert_image_dtype(img, native.uint8)).reshape(-1, *tuple(img.shape)[-2:])
    result = np.stack([np.asarray(vision_equalize(vision_to_pil_image(plane))) for plane in planes])
    return vision_convert_image_dtype(array_beside(result.reshape(tuple(img.shape)), img), img.dtype)
