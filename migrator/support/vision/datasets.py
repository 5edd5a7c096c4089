"""torchvision's common datasets, on the same files and folders."""

from __future__ import annotations

import gzip
import hashlib
import os
import pickle
import shutil
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import to_numpy
from ..core.from_data import tensor
from ..core.sampling import Generator, randint, randn
from ..data.datasets import Dataset
from .images import vision_to_pil_image

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def has_file_allowed_extension(filename: str, extensions: Any) -> bool:
    """Test a file name's ending, in any case."""
    return filename.lower().endswith(extensions if isinstance(extensions, str) else tuple(extensions))


def is_image_file(filename: str) -> bool:
    """Say whether `ImageFolder` takes a file."""
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def pil_loader(path: Any) -> Any:
    """Read an image as RGB."""
    from PIL import Image

    with Image.open(path) as image:
        return image.convert("RGB")


def find_classes(directory: Any) -> tuple[list[str], dict[str, int]]:
    """Number the subfolders in order of name."""
    classes = sorted(entry.name for entry in os.scandir(directory) if entry.is_dir())
    if not classes:
        raise FileNotFoundError(f"Couldn't find any class folder in {directory}.")
    return classes, {name: index for index, name in enumerate(classes)}


def make_dataset(
    directory: Any,
    class_to_idx: Any = None,
    extensions: Any = None,
    is_valid_file: Any = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """List each class folder's files with its number, in torchvision's order."""
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("Give either extensions or is_valid_file.")
    directory, samples = os.path.expanduser(directory), []
    is_valid = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions))
    for name, index in sorted((class_to_idx or find_classes(directory)[1]).items()):
        folders = sorted(os.walk(os.path.join(directory, name), followlinks=True))
        paths = [os.path.join(folder, file) for folder, _, files in folders for file in sorted(files)]
        found = [(path, index) for path in paths if is_valid(path)]
        if not found and not allow_empty:
            raise FileNotFoundError(f"Found no valid file for the class {name}.")
        samples += found
    return samples


class VisionDataset(Dataset):
    """A dataset with a root and transforms."""

    def __init__(
        self, root: Any = None, transforms: Any = None, transform: Any = None, target_transform: Any = None
    ) -> None:
        separate = transform is not None or target_transform is not None
        if transforms is not None and separate:
            raise ValueError("Only transforms or transform/target_transform can be passed as argument")
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform, self.target_transform = transform, target_transform
        self.transforms = self._transformed if separate else transforms

    def _transformed(self, sample: Any, target: Any) -> tuple[Any, Any]:
        sample = sample if self.transform is None else self.transform(sample)
        return sample, target if self.target_transform is None else self.target_transform(target)


class DatasetFolder(VisionDataset):
    """The files below a folder, with one subfolder for each class."""

    make_dataset = staticmethod(make_dataset)
    find_classes = staticmethod(find_classes)

    def __init__(
        self,
        root: Any,
        loader: Any,
        extensions: Any = None,
        transform: Any = None,
        target_transform: Any = None,
        is_valid_file: Any = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(self.root, self.class_to_idx, extensions, is_valid_file, allow_empty)
        self.targets = [target for _, target in self.samples]

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self._transformed(self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """Images with their folder's class. Paddle's class of this name gives no labels."""

    def __init__(
        self,
        root: Any,
        transform: Any = None,
        target_transform: Any = None,
        loader: Any = pil_loader,
        is_valid_file: Any = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(root, loader, extensions, transform, target_transform, is_valid_file, allow_empty)
        self.imgs = self.samples


class FakeData(VisionDataset):
    """Random images and labels that depend only on the index."""

    def __init__(
        self,
        size: int = 1000,
        image_size: Any = (3, 224, 224),
        num_classes: int = 10,
        transform: Any = None,
        target_transform: Any = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(None, None, transform, target_transform)
        self.size, self.image_size, self.num_classes, self.random_offset = (
            size,
            image_size,
            num_classes,
            random_offset,
        )

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if index >= self.size:
            raise IndexError("FakeData index out of range")
        draws = Generator().manual_seed(int(index) + self.random_offset)
        image = vision_to_pil_image(randn(self.image_size, generator=draws))
        return self._transformed(image, randint(self.num_classes, (1,), generator=draws).item())

    def __len__(self) -> int:
        return self.size


def _is_intact(path: Path, md5: str | None) -> bool:
    return path.is_file() and md5 in (None, hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest())


def _download_checked(urls: list[str], path: Path, md5: str | None) -> None:
    """Fetch a file from the first address that gives the right bytes. A wrong one is not kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, failures = path.with_name(f"{path.name}.{os.getpid()}.part"), []
    for url in () if _is_intact(path, md5) else urls:
        try:
            urllib.request.urlretrieve(url, partial)
            if _is_intact(partial, md5):
                partial.replace(path)
                return
            failures.append(f"{url}: wrong checksum")
        except OSError as error:
            failures.append(f"{url}: {error}")
        partial.unlink(missing_ok=True)
    if failures:
        raise RuntimeError(f"Error downloading {path.name}:\n" + "\n".join(failures))


class _StoredImages(VisionDataset):
    """Images in `data` and labels in `targets`, which users may replace or filter."""

    _is_present: Any
    download: Any
    _load: Any

    data: Any
    targets: Any
    classes: list[str]

    def __init__(
        self,
        root: Any,
        train: bool = True,
        transform: Any = None,
        target_transform: Any = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.train = train
        if download and not self._is_present():
            self.download()
        if not self._is_present():
            raise RuntimeError("Dataset not found or corrupted. You can use download=True to download it")
        self._load()

    class_to_idx = property(lambda self: {name: index for index, name in enumerate(self.classes)})

    def __len__(self) -> int:
        return len(self.data)


def _read_idx(path: Path) -> np.ndarray:
    content = path.read_bytes()
    try:
        shape = np.frombuffer(content, ">i4", content[3], 4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (IndexError, ValueError):
        raise RuntimeError(f"{path} is cut short or is no IDX file; delete it and download again.") from None


def _idx_resources(*checksums: str) -> list[tuple[str, str]]:
    names = [
        f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
    ]
    return list(zip(names, checksums))


class MNIST(_StoredImages):
    """Handwritten digits, with torchvision's folder layout, attributes and integer labels."""

    mirrors = ["https://ossci-datasets.s3.amazonaws.com/mnist/"]
    resources = _idx_resources(
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    )
    classes = [
        f"{digit} - {word}"
        for digit, word in enumerate(
            ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
        )
    ]

    raw_folder = property(lambda self: os.path.join(self.root, type(self).__name__, "raw"))
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    def _unpacked(self) -> list[Path]:
        return [Path(self.raw_folder, name).with_suffix("") for name, _ in self.resources]

    def _is_present(self) -> bool:
        return all(path.is_file() for path in self._unpacked())

    def download(self) -> None:
        for (name, md5), path in zip(self.resources, self._unpacked()):
            _download_checked([mirror + name for mirror in self.mirrors], path.with_name(name), md5)
            path.write_bytes(gzip.decompress(path.with_name(name).read_bytes()))

    def _load(self) -> None:
        images, labels = map(_read_idx, self._unpacked()[:2] if self.train else self._unpacked()[2:])
        self.data, self.targets = tensor(images, device="cpu"), tensor(labels.astype(np.int64), device="cpu")

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        index = int(index)
        return self._transformed(vision_to_pil_image(to_numpy(self.data[index])), int(self.targets[index]))


class FashionMNIST(MNIST):
    """Pictures of clothing in MNIST's format."""

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = _idx_resources(
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    )
    classes = [
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]


class KMNIST(MNIST):
    """Japanese characters in MNIST's format."""

    mirrors = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources = _idx_resources(
        "bdb82020997e1d708af4cf47b453dcf7",
        "e144d726b3acfaa3e44228e80efcd344",
        "5c965bf0a639b31b8f53240b1b52f4d7",
        "7320c461ea6c1c855c0b718fb2a4b134",
    )
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]


class CIFAR10(_StoredImages):
    """Small colour images, with torchvision's folder layout and attributes."""

    base_folder = "cifar-10-batches-py"
    filename = "cifar-10-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list = [
        ["data_batch_1", "c99cafc152244af753f735de768cd75f"],
        ["data_batch_2", "d4bba439e000b95fd0a9bffe97cbabec"],
        ["data_batch_3", "54ebc095f3ab1f0389bbae665268c751"],
        ["data_batch_4", "634d18415352ddfa80567beed471001a"],
        ["data_batch_5", "482c414d41f54cd18b22e5b47cb7c3cb"],
    ]
    test_list = [["test_batch", "40351d587109b95175f43aff81a1287e"]]
    meta = {"filename": "batches.meta", "key": "label_names", "md5": "5ff9c542aee3614f3951f8cda6e48888"}

    def _is_present(self) -> bool:
        """The files are pickles, so only the known ones are opened."""
        files = [*self.train_list, *self.test_list, [self.meta["filename"], self.meta["md5"]]]
        return all(_is_intact(Path(self.root, self.base_folder, name), md5) for name, md5 in files)

    def download(self) -> None:
        _download_checked([self.url], Path(self.root, self.filename), self.tgz_md5)
        shutil.unpack_archive(Path(self.root, self.filename), self.root)

    def _read(self, name: str) -> Any:
        return pickle.loads(Path(self.root, self.base_folder, name).read_bytes(), encoding="latin1")

    def _load(self) -> None:
        batches = [self._read(name) for name, _ in (self.train_list if self.train else self.test_list)]
        self.data = (
            np.vstack([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        )
        self.targets = [label for batch in batches for label in batch.get("labels") or batch["fine_labels"]]
        self.classes = self._read(self.meta["filename"])[self.meta["key"]]

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self._transformed(vision_to_pil_image(self.data[int(index)]), self.targets[int(index)])


class CIFAR100(CIFAR10):
    """CIFAR with a hundred classes."""

    base_folder = "cifar-100-python"
    filename = "cifar-100-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    train_list = [["train", "16019d7e3df5f24257cddd939b257f8d"]]
    test_list = [["test", "f0ef6b0ae62326f3e7ffdfab6717acfc"]]
    meta = {"filename": "meta", "key": "fine_label_names", "md5": "7973b15100ade9c7d40fb424638fde48"}
