"""torchvision's containers and fixed transforms. One class serves both versions of the interface."""

from __future__ import annotations

import random
from typing import Any, Callable

import numpy as np

from ..backend import TENSOR_TYPES, native
from ..core.sampling import rand
from ..nn.modules.module import Module
from ..unsafe.errors import refuse
from .color import vision_rgb_to_grayscale
from .geometry import (
    two_sizes,
    vision_center_crop,
    vision_five_crop,
    vision_pad,
    vision_resize,
    vision_ten_crop,
    vision_v2_resize,
)
from .images import (
    InterpolationMode,
    vision_convert_image_dtype,
    vision_normalize,
    vision_pil_to_tensor,
    vision_to_dtype,
    vision_to_image,
    vision_to_pil_image,
    vision_to_tensor,
)


def draw_between(low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * rand(1, device="cpu").item()


def _map_leaves(function: Callable[[Any], Any], sample: Any) -> Any:
    if isinstance(sample, dict):
        return {key: _map_leaves(function, item) for key, item in sample.items()}
    if type(sample) in (list, tuple):
        return type(sample)(_map_leaves(function, item) for item in sample)
    return function(sample)


class ImageTransform(Module):
    """Draws its settings once, and applies them to every image of a sample. Labels pass through."""

    _takes_arrays = False
    _function: Any

    def _keep(self, **settings: Any) -> None:
        Module.__init__(self)
        self.__dict__.update(settings, _settings=tuple(settings))

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        """The function that this call applies."""
        settings = [getattr(self, name) for name in vars(self).get("_settings", ())]
        return lambda image: self._function(image, *settings)

    def _is_image(self, value: Any) -> bool:
        if isinstance(value, TENSOR_TYPES) or (self._takes_arrays and isinstance(value, np.ndarray)):
            return value.ndim >= 2
        return hasattr(value, "getbands")

    def forward(self, *inputs: Any) -> Any:
        sample, leaves = inputs if len(inputs) > 1 else inputs[0], list[Any]()
        if not isinstance(sample, (dict, list, tuple)):
            return self._drawn(sample)(sample)
        _map_leaves(leaves.append, sample)
        images = [leaf for leaf in leaves if self._is_image(leaf)]
        if not images:
            raise TypeError(f"{type(self).__name__} found no image in the sample.")
        if len(images) > 1 and any(isinstance(image, TENSOR_TYPES) for image in images):
            refuse("Images cannot be told from masks or boxes here; use the functional transforms.")
        apply = self._drawn(images[0])
        return _map_leaves(lambda leaf: apply(leaf) if self._is_image(leaf) else leaf, sample)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in vars(self).get("_settings", ()))


def in_turn(transforms: Any, inputs: tuple[Any, ...]) -> Any:
    result = inputs if len(inputs) > 1 else inputs[0]
    for transform in transforms:
        result = transform(*result) if len(inputs) > 1 else transform(result)
    return result


class Compose:
    """Apply transforms in turn. Paddle's reads a tuple as several images."""

    def __init__(self, transforms: Any) -> None:
        self.transforms = transforms

    def __call__(self, *inputs: Any) -> Any:
        return in_turn(self.transforms, inputs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(" + "".join(f"\n    {step}" for step in self.transforms) + "\n)"


class v2_Compose(Module):
    """`Compose`, which in version 2 is a module."""

    def __init__(self, transforms: Any) -> None:
        super().__init__()
        self.transforms = transforms

    def forward(self, *inputs: Any) -> Any:
        return in_turn(self.transforms, inputs)


class RandomApply(v2_Compose):
    """Apply transforms in turn, with a probability."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = p

    def forward(self, *inputs: Any) -> Any:
        return in_turn(self.transforms if draw_between() < self.p else (), inputs)


class RandomChoice(Compose):
    """Apply one of several transforms."""

    def __init__(self, transforms: Any, p: Any = None) -> None:
        self.transforms, self.p = transforms, p

    def __call__(self, *inputs: Any) -> Any:
        return in_turn(random.choices(self.transforms, self.p), inputs)


class RandomOrder(Compose):
    """Apply transforms in a random order."""

    def __call__(self, *inputs: Any) -> Any:
        order = list(self.transforms)
        random.shuffle(order)
        return in_turn(order, inputs)


class Lambda:
    """A function as a transform."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)


class v2_Lambda(Lambda):
    """A function as a transform of each part of a sample that has one of the types."""

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        self.lambd, self.types = lambd, types or (object,)

    def __call__(self, *inputs: Any) -> Any:
        sample = inputs if len(inputs) > 1 else inputs[0]
        return _map_leaves(lambda leaf: self.lambd(leaf) if isinstance(leaf, self.types) else leaf, sample)


class ToPureTensor(Module):
    """Changes nothing, since images are plain tensors already."""

    def forward(self, *inputs: Any) -> Any:
        return in_turn((), inputs)


class ToTensor(ImageTransform):
    """An image with channels first. Only bytes are scaled to the unit interval."""

    _takes_arrays = True
    _function: Any = staticmethod(vision_to_tensor)


class v2_ToTensor(ToTensor):
    """`ToTensor`, which in version 2 lets tensors pass."""

    def _drawn(self, img: Any) -> Callable[[Any], Any]:
        return lambda image: image if isinstance(image, TENSOR_TYPES) else vision_to_tensor(image)


class PILToTensor(ImageTransform):
    """A Pillow image's values as they are, channels first."""

    _function = staticmethod(vision_pil_to_tensor)


class ToImage(ToTensor):
    """An image as a plain tensor, channels first. There is no `tv_tensors.Image` class."""

    _function = staticmethod(vision_to_image)


class ToPILImage(ToTensor):
    """A Pillow image from a tensor or an array."""

    _function = staticmethod(vision_to_pil_image)

    def __init__(self, mode: str | None = None) -> None:
        self._keep(mode=mode)


class ConvertImageDtype(ImageTransform):
    """Convert an image and rescale it to the range of the new dtype."""

    _function = staticmethod(vision_convert_image_dtype)

    def __init__(self, dtype: Any = native.float32) -> None:
        self._keep(target_dtype=dtype)


class ToDtype(ImageTransform):
    """Convert an image, and rescale it only when asked."""

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        if isinstance(dtype, dict):
            refuse("ToDtype takes one dtype here, as there are no tv_tensors classes.")
        self._keep(target_dtype=dtype, scale=scale)

    @staticmethod
    def _function(image: Any, dtype: Any, scale: bool) -> Any:
        return vision_to_dtype(image, dtype, scale) if isinstance(image, TENSOR_TYPES) else image


class Normalize(ImageTransform):
    """Subtract and divide, channel by channel."""

    _function = staticmethod(vision_normalize)

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        self._keep(mean=mean, std=std, inplace=inplace)


class Resize(ImageTransform):
    """Resize to a shape, or the smaller edge to a length, with torchvision's rounding and antialiasing."""

    _function: Any = staticmethod(vision_resize)

    def __init__(
        self,
        size: Any,
        interpolation: Any = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: Any = True,
    ) -> None:
        self._keep(size=size, interpolation=interpolation, max_size=max_size, antialias=antialias)


class v2_Resize(Resize):
    """`Resize`, which in version 2 rounds bytes between the horizontal and the vertical pass."""

    _function = staticmethod(vision_v2_resize)


class CenterCrop(ImageTransform):
    """Cut out the centre, with torchvision's rounding. A small image is padded."""

    _function: Any = staticmethod(vision_center_crop)

    def __init__(self, size: Any) -> None:
        self._keep(size=two_sizes(size))


class FiveCrop(CenterCrop):
    """The four corners and the centre."""

    _function = staticmethod(vision_five_crop)


class TenCrop(ImageTransform):
    """The five crops of an image and of its mirror image."""

    _function = staticmethod(vision_ten_crop)

    def __init__(self, size: Any, vertical_flip: bool = False) -> None:
        self._keep(size=two_sizes(size), vertical_flip=vertical_flip)


class Pad(ImageTransform):
    """Pad left, top, right and bottom, in torchvision's order and modes."""

    _function = staticmethod(vision_pad)

    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
        self._keep(padding=padding, fill=fill, padding_mode=padding_mode)


class Grayscale(ImageTransform):
    """The luma of an image, in one channel or three."""

    _function = staticmethod(vision_rgb_to_grayscale)

    def __init__(self, num_output_channels: int = 1) -> None:
        self._keep(num_output_channels=num_output_channels)
