"""torchvision's random transforms."""

from __future__ import annotations

import functools
import math
import numbers
from typing import Any, Callable

from ..core.sampling import randint, randn, randperm
from .color import (
    vision_adjust_brightness,
    vision_adjust_contrast,
    vision_adjust_hue,
    vision_adjust_saturation,
    vision_adjust_sharpness,
    vision_autocontrast,
    vision_equalize,
    vision_gaussian_blur,
    vision_invert,
    vision_posterize,
    vision_rgb_to_grayscale,
    vision_solarize,
)
from .geometry import (
    two_sizes,
    vision_affine,
    vision_crop,
    vision_erase,
    vision_hflip,
    vision_pad,
    vision_perspective,
    vision_resize,
    vision_rotate,
    vision_v2_resize,
    vision_vflip,
)
from .images import InterpolationMode, channel_values, vision_get_dimensions
from .transforms import ImageTransform, draw_between


def draw_below(count: int) -> int:
    return int(randint(0, count, (1,), device="cpu").item())


def _span(value: Any) -> list[float]:
    """A range, or the one from -value to value."""
    bounds: Any = (-value, value) if isinstance(value, (int, float)) else value
    if len(bounds) not in (2, 4) or (isinstance(value, numbers.Real) and value < 0):
        raise ValueError(f"Expected a range or a positive number, not {value}.")
    return [float(bound) for bound in bounds]


def unchanged(image: Any) -> Any:
    return image


class _Sometimes(ImageTransform):
    """Acts with the probability `p`."""

    p: Any
    _settings: Any

    def __init__(self, p: float = 0.5) -> None:
        self._keep(p=p)

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        return self._chosen(img) if draw_between() < self.p else unchanged

    def _chosen(self, img: Any) -> Callable[[Any], Any]:
        settings = [getattr(self, name) for name in self._settings if name != "p"]
        return lambda image: self._function(image, *settings)


class RandomHorizontalFlip(_Sometimes):
    """Mirror left and right, with a probability."""

    _function = staticmethod(vision_hflip)


class RandomVerticalFlip(_Sometimes):
    """Mirror top and bottom, with a probability."""

    _function = staticmethod(vision_vflip)


class RandomInvert(_Sometimes):
    """Give the negative, with a probability."""

    _function = staticmethod(vision_invert)


class RandomAutocontrast(_Sometimes):
    """Stretch each channel to the whole range, with a probability."""

    _function = staticmethod(vision_autocontrast)


class RandomEqualize(_Sometimes):
    """Flatten each channel's histogram, with a probability."""

    _function = staticmethod(vision_equalize)


class RandomSolarize(_Sometimes):
    """Invert the intensities from a threshold up, with a probability."""

    _function = staticmethod(vision_solarize)

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        self._keep(threshold=threshold, p=p)


class RandomPosterize(_Sometimes):
    """Keep the highest bits of each intensity, with a probability."""

    _function = staticmethod(vision_posterize)

    def __init__(self, bits: int, p: float = 0.5) -> None:
        self._keep(bits=bits, p=p)


class RandomAdjustSharpness(_Sometimes):
    """Sharpen or smooth, with a probability."""

    _function = staticmethod(vision_adjust_sharpness)

    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        self._keep(sharpness_factor=sharpness_factor, p=p)


class RandomGrayscale(_Sometimes):
    """Remove the colour and keep the number of channels, with a probability."""

    def __init__(self, p: float = 0.1) -> None:
        self._keep(p=p)

    @staticmethod
    def _function(image: Any) -> Any:
        return vision_rgb_to_grayscale(image, vision_get_dimensions(image)[0])


class RandomPerspective(_Sometimes):
    """Move the corners inwards at random, with a probability."""

    distortion_scale: Any
    interpolation: Any
    fill: Any

    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: Any = 0,
    ) -> None:
        self._keep(distortion_scale=distortion_scale, p=p, interpolation=interpolation, fill=fill)

    @staticmethod
    def get_params(width: int, height: int, distortion_scale: float) -> tuple[Any, Any]:
        def inwards(place: int, size: int) -> int:
            return abs(place - draw_below(int(distortion_scale * (size // 2)) + 1))

        corners = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
        return corners, [[inwards(x, width), inwards(y, height)] for x, y in corners]

    def _chosen(self, img: Any) -> Callable[[Any], Any]:
        _, height, width = vision_get_dimensions(img)
        start, end = self.get_params(width, height, self.distortion_scale)
        return lambda image: vision_perspective(image, start, end, self.interpolation, self.fill)


def _draw_box(height: int, width: int, scale: Any, ratio: Any, fits: Callable[[int, int], bool]) -> Any:
    """Try ten times for the two sides of a box with a share of the area, and their ratio, in ranges."""
    for _ in range(10):
        area = height * width * draw_between(*scale)
        aspect = math.exp(draw_between(math.log(ratio[0]), math.log(ratio[1])))
        sides = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if fits(*sides):
            return sides
    return None


class RandomErasing(_Sometimes):
    """Overwrite a random box of a tensor, with a probability."""

    scale: Any
    ratio: Any
    value: Any
    inplace: Any

    def __init__(
        self,
        p: float = 0.5,
        scale: Any = (0.02, 0.33),
        ratio: Any = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
    ) -> None:
        self._keep(p=p, scale=scale, ratio=ratio, value=value, inplace=inplace)

    def _chosen(self, img: Any) -> Callable[[Any], Any]:
        channels, height, width = tuple(img.shape)[-3:]
        box = _draw_box(height, width, self.scale, self.ratio, lambda h, w: h < height and w < width)
        if box is None:
            return unchanged
        h, w = box
        value = randn(channels, h, w) if isinstance(self.value, str) else channel_values(self.value, img)
        top, left = draw_below(height - h + 1), draw_below(width - w + 1)
        return lambda image: vision_erase(image, top, left, h, w, value, self.inplace)


class RandomCrop(ImageTransform):
    """Pad, then cut out a box at a random place."""

    padding: Any
    fill: Any
    padding_mode: Any
    size: Any
    pad_if_needed: Any

    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
    ) -> None:
        self._keep(
            size=two_sizes(size),
            padding=padding,
            pad_if_needed=pad_if_needed,
            fill=fill,
            padding_mode=padding_mode,
        )

    @staticmethod
    def get_params(img: Any, output_size: Any) -> tuple[int, int, int, int]:
        (_, height, width), (h, w) = vision_get_dimensions(img), output_size
        if height < h or width < w:
            raise ValueError(f"Required crop size {(h, w)} is larger than input image size {(height, width)}")
        return draw_below(height - h + 1), draw_below(width - w + 1), h, w

    def _padded(self, img: Any) -> Any:
        if self.padding is not None:
            img = vision_pad(img, self.padding, self.fill, self.padding_mode)
        lacking = [max(want - have, 0) for want, have in zip(self.size, vision_get_dimensions(img)[1:])]
        return vision_pad(img, lacking[::-1], self.fill, self.padding_mode) if self.pad_if_needed else img

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        padded = self._padded(img)
        box = self.get_params(padded, self.size)
        return lambda image: vision_crop(padded if image is img else self._padded(image), *box)


class RandomResizedCrop(ImageTransform):
    """Cut out a box of random area and shape, and resize it."""

    scale: Any
    ratio: Any
    size: Any
    interpolation: Any
    antialias: Any

    _function: Any = staticmethod(vision_resize)

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: Any = True,
    ) -> None:
        self._keep(
            size=two_sizes(size), scale=scale, ratio=ratio, interpolation=interpolation, antialias=antialias
        )

    @staticmethod
    def get_params(img: Any, scale: Any, ratio: Any) -> tuple[int, int, int, int]:
        _, height, width = vision_get_dimensions(img)
        box = _draw_box(height, width, scale, ratio, lambda w, h: 0 < w <= width and 0 < h <= height)
        if box is not None:
            w, h = box
            return draw_below(height - h + 1), draw_below(width - w + 1), h, w
        h, w = min(height, round(width / min(ratio))), min(width, round(height * max(ratio)))
        return (height - h) // 2, (width - w) // 2, h, w

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        box = self.get_params(img, self.scale, self.ratio)
        return lambda image: self._function(
            vision_crop(image, *box), self.size, self.interpolation, None, self.antialias
        )


class v2_RandomResizedCrop(RandomResizedCrop):
    """`RandomResizedCrop`, with version 2's rounding of bytes."""

    _function = staticmethod(vision_v2_resize)


class RandomRotation(ImageTransform):
    """Turn by a random angle."""

    degrees: Any
    interpolation: Any
    expand: Any
    center: Any
    fill: Any

    def __init__(
        self,
        degrees: Any,
        interpolation: Any = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Any = None,
        fill: Any = 0,
    ) -> None:
        self._keep(
            degrees=_span(degrees), interpolation=interpolation, expand=expand, center=center, fill=fill
        )

    @staticmethod
    def get_params(degrees: Any) -> float:
        return draw_between(*degrees)

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        angle = self.get_params(self.degrees)
        return lambda image: vision_rotate(
            image, angle, self.interpolation, self.expand, self.center, self.fill
        )


class RandomAffine(ImageTransform):
    """Shear, scale, turn and shift at random."""

    degrees: Any
    translate: Any
    scale: Any
    shear: Any
    interpolation: Any
    fill: Any
    center: Any

    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Any = 0,
        center: Any = None,
    ) -> None:
        ranges = {
            "degrees": _span(degrees),
            "translate": translate,
            "scale": scale,
            "shear": shear and _span(shear),
        }
        self._keep(**ranges, interpolation=interpolation, fill=fill, center=center)

    @staticmethod
    def get_params(degrees: Any, translate: Any, scale_ranges: Any, shears: Any, img_size: Any) -> Any:
        angle = draw_between(*degrees)
        shift = tuple(
            round(draw_between(-1, 1) * share * size) for share, size in zip(translate or (), img_size)
        )
        scale = draw_between(*scale_ranges) if scale_ranges else 1.0
        shear = tuple(draw_between(*shears[at : at + 2]) if shears and shears[at:] else 0.0 for at in (0, 2))
        return angle, shift or (0, 0), scale, shear

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        size = vision_get_dimensions(img)[:0:-1]
        angle, shift, scale, shear = self.get_params(
            self.degrees, self.translate, self.scale, self.shear, size
        )
        return lambda image: vision_affine(
            image, angle, shift, scale, shear, self.interpolation, self.fill, self.center
        )


class GaussianBlur(ImageTransform):
    """Blur with a Gaussian of random width."""

    kernel_size: Any
    sigma: Any

    def __init__(self, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> None:
        self._keep(kernel_size=two_sizes(kernel_size), sigma=two_sizes(sigma))

    get_params = staticmethod(draw_between)

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        return functools.partial(
            vision_gaussian_blur, kernel_size=self.kernel_size, sigma=self.get_params(*self.sigma)
        )


def _jitter_range(value: Any, neutral: float) -> Any:
    low, high = (
        (neutral + bound for bound in _span(value))
        if isinstance(value, numbers.Real)
        else value or (neutral, neutral)
    )
    return None if low == high == neutral else (max(low, 0.0) if neutral else low, high)


class ColorJitter(ImageTransform):
    """Change brightness, contrast, saturation and hue by random amounts, in a random order."""

    brightness: Any
    contrast: Any
    saturation: Any
    hue: Any

    def __init__(self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0) -> None:
        factors = {"brightness": brightness, "contrast": contrast, "saturation": saturation}
        self._keep(
            **{name: _jitter_range(value, 1.0) for name, value in factors.items()},
            hue=_jitter_range(hue, 0.0),
        )

    @staticmethod
    def get_params(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
        order = randperm(4, device="cpu")
        return order, *(span and draw_between(*span) for span in (brightness, contrast, saturation, hue))

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        order, *factors = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        steps = (
            vision_adjust_brightness,
            vision_adjust_contrast,
            vision_adjust_saturation,
            vision_adjust_hue,
        )

        def jitter(image: Any) -> Any:
            for step in order.tolist():
                image = image if factors[step] is None else steps[step](image, factors[step])
            return image

        return jitter
