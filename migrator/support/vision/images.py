"""torchvision's conversions between Pillow images, arrays and tensors, and its image files."""

from __future__ import annotations

import enum
import math
from typing import Any

import numpy as np

from ..backend import TENSOR_TYPES, Tensor, cast, native, place_of, to_numpy
from ..core.conversion import is_floating_point
from ..core.dtypes import get_default_dtype, iinfo
from ..core.from_data import tensor
from ..core.writes import assign
from ..nn.functional.padding import pad
from ..operators.arithmetic import floor_divide
from ..operators.joining import cat, stack
from ..operators.rounding import clamp
from ..unsafe.errors import refuse

VISION_VERSION = "0.29.1"  # the release whose behaviour the support code has


class InterpolationMode(enum.Enum):
    """torchvision's names for the ways to resample."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


_PILLOW_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # in Pillow's numbering


def resampling(interpolation: Any) -> str:
    return (
        _PILLOW_FILTERS[interpolation]
        if isinstance(interpolation, int)
        else InterpolationMode(interpolation).value
    )


def pillow_filter(interpolation: Any) -> int:
    return _PILLOW_FILTERS.index(resampling(interpolation).partition("-")[0])


def is_pillow(img: Any) -> bool:
    """Tell a Pillow image from a tensor, and reject anything else."""
    if not isinstance(img, TENSOR_TYPES) and not hasattr(img, "getbands"):
        raise TypeError(f"img should be a PIL Image or a Tensor. Got {type(img)}")
    return not isinstance(img, TENSOR_TYPES)


def vision_get_dimensions(img: Any) -> list[int]:
    """The channels, height and width of a Pillow image or a tensor."""
    return [len(img.getbands()), img.height, img.width] if is_pillow(img) else [1, *img.shape][-3:]


def vision_get_image_size(img: Any) -> list[int]:
    """The width and height of a Pillow image or a tensor."""
    return vision_get_dimensions(img)[:0:-1]


def vision_get_image_num_channels(img: Any) -> int:
    """The channels of a Pillow image or a tensor."""
    return vision_get_dimensions(img)[0]


def _channels_first(pic: Any) -> np.ndarray:
    if not isinstance(pic, np.ndarray) and not hasattr(pic, "getbands"):
        raise TypeError(f"pic should be PIL Image or ndarray. Got {type(pic)}")
    array = np.asarray(pic)
    if array.ndim not in (2, 3):
        raise ValueError(f"pic should be 2/3 dimensional. Got {array.ndim} dimensions.")
    array = array.astype(np.int32) if array.dtype == np.uint16 else array  # the targets have no uint16
    return np.array(np.atleast_3d(array).transpose(2, 0, 1), order="C")


def vision_pil_to_tensor(pic: Any) -> Tensor:
    """A Pillow image's values as they are, channels first."""
    return tensor(_channels_first(pic))


def vision_to_tensor(pic: Any) -> Tensor:
    """An image with channels first. Only bytes are scaled to the unit interval."""
    array = _channels_first(pic)
    if getattr(pic, "mode", None) == "1":
        array = (array != 0) * np.uint8(255)
    if array.dtype != np.uint8:
        return tensor(array)
    dtype = get_default_dtype()
    return tensor(array / (np.float64 if dtype == native.float64 else np.float32)(255), dtype=dtype)


def vision_to_image(inpt: Any) -> Tensor:
    """An image as a plain tensor, channels first. There is no `tv_tensors.Image` class."""
    if isinstance(inpt, TENSOR_TYPES):
        return inpt.unsqueeze(0) if inpt.ndim == 2 else inpt
    return vision_pil_to_tensor(inpt)


def vision_to_pil_image(pic: Any, mode: str | None = None) -> Any:
    """A Pillow image from a tensor with channels first, or from an array with channels last."""
    from PIL import Image

    if isinstance(pic, TENSOR_TYPES):
        pic = np.moveaxis(to_numpy(pic), 0, -1) if pic.ndim == 3 else to_numpy(pic)
    if not isinstance(pic, np.ndarray):
        raise TypeError(f"pic should be Tensor or ndarray. Got {type(pic)}.")
    if pic.ndim not in (2, 3) or np.atleast_3d(pic).shape[-1] > 4:
        raise ValueError(f"pic should have 2 or 3 dimensions and at most 4 channels. Got {pic.shape}.")
    if pic.dtype.kind == "f" and mode != "F":
        pic = (pic * 255).astype(np.uint8)
    image = Image.fromarray(pic[..., 0] if pic.ndim == 3 and pic.shape[-1] == 1 else pic)
    if mode is None or mode == image.mode:
        return image
    if Image.getmodebands(mode) != len(image.getbands()) or len(image.getbands()) == 1:
        raise ValueError(f"The mode {mode} does not fit an image of {pic.dtype} {pic.shape}.")
    return Image.frombytes(mode, image.size, image.tobytes())


def white_level(dtype: Any) -> int:
    return 1 if "float" in str(dtype).lower() else iinfo(dtype).max


def vision_convert_image_dtype(image: Tensor, dtype: Any = native.float32) -> Tensor:
    """Convert an image and rescale it to the range of the new dtype."""
    old, new = white_level(image.dtype), white_level(dtype)
    if new == 1:
        return cast(image, dtype) if old == 1 else cast(image, dtype) / old
    if old == 1:
        return cast(native.floor(image * (new + 0.999)), dtype)
    wide = cast(image, native.int64)
    return cast(
        floor_divide(wide, (old + 1) // (new + 1)) if old > new else wide * ((new + 1) // (old + 1)), dtype
    )


def vision_to_dtype(inpt: Tensor, dtype: Any = native.float32, scale: bool = False) -> Tensor:
    """Convert an image, and rescale it only when asked."""
    return vision_convert_image_dtype(inpt, dtype) if scale else cast(inpt, dtype)


def channel_values(values: Any, like: Tensor) -> Tensor:
    if isinstance(values, TENSOR_TYPES):
        values = to_numpy(values)
    array = np.asarray(values, np.float64)
    return tensor(
        array.reshape(-1, 1, 1) if array.ndim == 1 else array, dtype=like.dtype, device=place_of(like)
    )


def vision_normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """Subtract and divide, channel by channel."""
    if is_pillow(tensor) or not is_floating_point(tensor):
        raise TypeError("normalize needs a float tensor; convert the image first.")
    if tensor.ndim < 3 or not np.all(to_numpy(std) if isinstance(std, TENSOR_TYPES) else std):
        raise ValueError("normalize needs a tensor of (..., C, H, W), and no zero in std.")
    result = (tensor - channel_values(mean, tensor)) / channel_values(std, tensor)
    if tuple(result.shape) != tuple(tensor.shape):
        raise RuntimeError(f"mean and std do not fit an image of the shape {tuple(tensor.shape)}.")
    return assign(tensor, result) if inplace else result


def make_grid(
    tensor: Any,
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: Any = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
    **old_options: Any,
) -> Tensor:
    """Lay images out in rows. The range to normalise may have its old name, `range`."""
    value_range = old_options.pop("range", value_range)
    if old_options:
        raise TypeError(f"make_grid() got unexpected keyword arguments {sorted(old_options)}")
    images = (stack(tensor) if isinstance(tensor, list) else tensor).detach()
    images = images.reshape([*[1] * (4 - images.ndim), *images.shape])
    images = cat([images] * 3, 1) if images.shape[1] == 1 else images

    def stretched(part: Tensor) -> Tensor:
        low, high = value_range or (part.min().item(), part.max().item())
        return (clamp(part, low, high) - low) / max(high - low, 1e-5)

    count, channels, height, width = images.shape
    if normalize:
        images = stack([stretched(images[i]) for i in range(count)]) if scale_each else stretched(images)
    if count == 1:
        return images[0]
    columns = min(nrow, count)
    rows = math.ceil(count / columns)
    cells = pad(images, (padding, 0, padding, 0, 0, 0, 0, rows * columns - count), value=pad_value)
    cells = cells.reshape([rows, columns, channels, height + padding, width + padding]).permute(
        [2, 0, 3, 1, 4]
    )
    return pad(
        cells.reshape([channels, rows * (height + padding), -1]), (0, padding, 0, padding), value=pad_value
    )


def save_image(tensor: Any, fp: Any, format: str | None = None, **grid_options: Any) -> None:
    """Write a grid of images with Pillow."""
    pixels = np.clip(to_numpy(make_grid(tensor, **grid_options)) * 255 + 0.5, 0, 255).astype(np.uint8)
    vision_to_pil_image(pixels.transpose(1, 2, 0)).save(fp, format=format)


class ImageReadMode(enum.Enum):
    """The channels that `read_image` gives."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4


def read_image(
    path: Any, mode: Any = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> Tensor:
    """Read an image file with Pillow."""
    from PIL import Image, ImageOps

    if isinstance(path, TENSOR_TYPES):
        refuse("Images are decoded from a path here, not from a tensor of bytes.")
    bands = (None, "L", "LA", "RGB", "RGBA")[
        (ImageReadMode[mode.upper()] if isinstance(mode, str) else mode).value
    ]
    with Image.open(path) as opened:
        image: Any = ImageOps.exif_transpose(opened) if apply_exif_orientation else opened
        return vision_pil_to_tensor(image.convert(bands) if bands else image)
