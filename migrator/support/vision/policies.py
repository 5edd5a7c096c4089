"""torchvision's policies that choose among transforms."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

from .augmentation import draw_below, unchanged
from .color import (
    vision_adjust_brightness,
    vision_adjust_contrast,
    vision_adjust_saturation,
    vision_adjust_sharpness,
    vision_autocontrast,
    vision_equalize,
    vision_posterize,
    vision_solarize,
)
from .geometry import vision_affine, vision_rotate
from .images import InterpolationMode, is_pillow, vision_get_dimensions, white_level
from .transforms import ImageTransform, in_turn


class RandAugment(ImageTransform):
    """Apply a number of random operations at one strength."""

    num_magnitude_bins: Any
    interpolation: Any
    fill: Any
    magnitude: Any
    num_ops: Any

    # At full strength: shear, degrees, change of an enhancement factor, and bits removed.
    _limits = (0.3, 30.0, 0.9, 4)

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Any = None,
    ) -> None:
        self._keep(
            num_ops=num_ops,
            magnitude=magnitude,
            num_magnitude_bins=num_magnitude_bins,
            interpolation=interpolation,
            fill=fill,
        )

    def _largest_shift(self, size: int) -> float:
        return 150 / 331 * size

    def _operation(self, img: Any, magnitude: int) -> Callable[[Any], Any]:
        strength, (shear, degrees, change, bits) = magnitude / (self.num_magnitude_bins - 1), self._limits
        signed, (_, height, width) = strength * (1 - 2 * draw_below(2)), vision_get_dimensions(img)
        lean, factor = math.degrees(math.atan(shear * signed)), 1 + change * signed
        white, options = (
            255 if is_pillow(img) else white_level(img.dtype),
            {"interpolation": self.interpolation, "fill": self.fill},
        )
        warp = functools.partial(vision_affine, angle=0, translate=(0, 0), scale=1, shear=0, **options)
        operations: list[Callable[[Any], Any]] = [
            unchanged,
            functools.partial(warp, shear=(lean, 0), center=(0, 0)),
            functools.partial(warp, shear=(0, lean), center=(0, 0)),
            functools.partial(warp, translate=(int(self._largest_shift(width) * signed), 0)),
            functools.partial(warp, translate=(0, int(self._largest_shift(height) * signed))),
            functools.partial(vision_rotate, angle=degrees * signed, **options),
            functools.partial(vision_adjust_brightness, brightness_factor=factor),
            functools.partial(vision_adjust_saturation, saturation_factor=factor),
            functools.partial(vision_adjust_contrast, contrast_factor=factor),
            functools.partial(vision_adjust_sharpness, sharpness_factor=factor),
            functools.partial(vision_posterize, bits=8 - round(bits * strength)),
            functools.partial(vision_solarize, threshold=white * (1 - strength)),
            vision_autocontrast,
            vision_equalize,
        ]
        return operations[draw_below(len(operations))]

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        steps = [self._operation(img, self.magnitude) for _ in range(self.num_ops)]
        return lambda image: in_turn(steps, (image,))


class TrivialAugmentWide(RandAugment):
    """Apply one random operation at a random strength."""

    num_magnitude_bins: Any

    _limits = (0.99, 135.0, 0.99, 6)

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Any = InterpolationMode.NEAREST, fill: Any = None
    ) -> None:
        self._keep(num_magnitude_bins=num_magnitude_bins, interpolation=interpolation, fill=fill)

    def _largest_shift(self, size: int) -> float:
        return 32.0

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        return self._operation(img, draw_below(self.num_magnitude_bins))
