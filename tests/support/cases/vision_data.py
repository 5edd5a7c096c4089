import contextlib
import functools
import gzip
import hashlib
import http.server
import os
import pickle
import struct
import tarfile
import tempfile
import threading
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from prelude import raises, sample
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter
from torchvision import datasets, transforms
from torchvision.transforms import functional as TF
from torchvision.transforms import v2

KNOWN = {"case_version_2_with_two_tensors": {"paddle": "no tv_tensors", "oneflow": "no tv_tensors"}}


def pixels(*shape, seed=0):
    return np.random.RandomState(seed).randint(0, 256, shape).astype("uint8")


def md5(path):
    return hashlib.md5(Path(path).read_bytes()).hexdigest()


@contextlib.contextmanager
def local_mirror():
    """A folder, and the address of a server on loopback that hands out its files."""
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as folder:
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield folder, f"http://127.0.0.1:{server.server_port}/"
            server.shutdown()


def case_image_folder_through_a_loader():
    steps = [
        transforms.Resize(8),
        transforms.CenterCrop(7),
        transforms.ToTensor(),
        transforms.Normalize(0.5, 0.2),
    ]
    with tempfile.TemporaryDirectory() as root:
        for seed, name in enumerate(["dog/b.PNG", "dog/a.bmp", "chat é/deep/c.png", "chat é/d.png"]):
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels(9 + seed, 14, seed=seed)).save(Path(root, name))
        Path(root, "dog/notes.txt").write_text("no image")
        data = datasets.ImageFolder(root, transforms.Compose(steps))
        names = [os.path.relpath(path, root) for path, _ in data.imgs]
        batches = list(DataLoader(data, 3)), list(DataLoader(data, 3, num_workers=1))
        Path(root, "empty").mkdir()
        return names, data.class_to_idx, batches, raises(lambda: datasets.ImageFolder(root))


def case_mnist_from_a_local_mirror():
    with local_mirror() as (mirror, address), tempfile.TemporaryDirectory() as root:
        for seed, (name, _) in enumerate(datasets.MNIST.resources):
            array = pixels(5, 28, 28, seed=seed) if "images" in name else pixels(5, seed=seed) % 10
            header = struct.pack(f">{array.ndim + 1}i", 0x800 + array.ndim, *array.shape)
            Path(mirror, name).write_bytes(gzip.compress(header + array.tobytes()))

        class Digits(datasets.MNIST):
            mirrors = [address]
            resources = [(name, md5(Path(mirror, name))) for name, _ in datasets.MNIST.resources]

        class Damaged(Digits):
            resources = [(name, "0" * 32) for name, _ in Digits.resources]

        train, test = Digits(root, transform=transforms.ToTensor(), download=True), Digits(root, train=False)
        failure = raises(lambda: Damaged(root, download=True))
        return train[3], len(test), test.data, test.targets, test[0][0].mode, train.classes, failure


def case_cifar_from_a_local_archive():
    with local_mirror() as (mirror, address), tempfile.TemporaryDirectory() as root:
        folder = Path(mirror, datasets.CIFAR10.base_folder)
        folder.mkdir()
        for seed, name in enumerate(("one", "two", "names")):
            batch = {"data": pixels(2, 3072, seed=seed), "labels": [seed, 1], "label_names": ["a", "b"]}
            (folder / name).write_bytes(pickle.dumps(batch))
        with tarfile.open(Path(mirror, "all.tar.gz"), "w:gz") as archive:
            archive.add(folder, folder.name)

        class Small(datasets.CIFAR10):
            url, tgz_md5 = address + "all.tar.gz", md5(Path(mirror, "all.tar.gz"))
            train_list = test_list = [[name, md5(folder / name)] for name in ("one", "two")]
            meta = {"filename": "names", "key": "label_names", "md5": md5(folder / "names")}

        data = Small(root, transform=transforms.ToTensor(), download=True)
        return data[2], data.data.shape, data.targets, data.class_to_idx


def case_geometry_on_larger_images():
    results = []
    for image in (Image.fromarray(pixels(21, 30, 3)), sample(2, 3, 21, 30).sigmoid()):
        made = [TF.resize(image, size) for size in (8, (40, 11), [33])]
        made += [TF.center_crop(image, size) for size in (10, (24, 35), (11, 33))]
        made += [TF.pad(image, [3, -2, -1, 4], padding_mode=mode) for mode in ("constant", "symmetric")]
        made += [TF.pad(image, 2, padding_mode=mode) for mode in ("edge", "reflect")]
        made += [TF.rotate(image, angle, expand=True, fill=1) for angle in (90, 17.0, -140.0)]
        made += [TF.rotate(image, 17.0, transforms.InterpolationMode.BILINEAR, center=[3, 4])]
        made += [TF.affine(image, 11.0, [2, -3], 0.8, 7.0, center=[5, 6])]
        results.append([one if torch.is_tensor(one) else np.array(one) for one in made])
    return results


def case_random_transforms_have_the_right_statistics():
    image = sample(3, 20, 30).sigmoid()
    boxes = np.array(
        [transforms.RandomResizedCrop.get_params(image, (0.2, 0.6), (0.5, 2)) for _ in range(400)]
    )
    corners = {transforms.RandomCrop.get_params(image, (19, 28))[:2] for _ in range(150)}
    flips = [transforms.RandomHorizontalFlip(0.25)(image)[0, 0, 0].item() for _ in range(300)]
    ones = torch.ones(3, 1, 1) / 2
    factors = [transforms.ColorJitter(0.4)(ones)[0].item() * 2 for _ in range(200)]
    policies = (transforms.RandAugment(), transforms.TrivialAugmentWide())
    kinds = {policy(Image.fromarray(pixels(8, 8, 3))).mode for policy in policies for _ in range(60)}
    as_bytes = torch.tensor(pixels(3, 8, 8))
    return (
        abs((boxes[:, 2] * boxes[:, 3]).mean() / 600 - 0.4) < 0.03,
        sorted(corners),
        abs(flips.count(image[0, 0, -1].item()) / 300 - 0.25) < 0.09,
        (0.6 <= min(factors) < 0.65, 1.35 < max(factors) <= 1.4),
        sorted(kinds),
        list({policy(as_bytes).dtype for policy in policies for _ in range(40)}),
    )


def case_version_2_draws_once_for_a_sample():
    image = Image.fromarray(pixels(9, 9, 3))
    result = v2.RandomCrop(4)({"first": image, "second": image, "label": 3})
    return np.array_equal(result["first"], result["second"]), result["label"]


def case_version_2_with_two_tensors():
    return v2.RandomHorizontalFlip(1)(sample(3, 2, 2), sample(2, 4))


def case_tensorboard_events():
    from tensorboardX.proto.event_pb2 import Event

    with tempfile.TemporaryDirectory() as root:
        with SummaryWriter(root) as writer:
            writer.add_scalar("train/loss", sample(3).requires_grad_().sum(), 7)
            writer.add_scalar("top 1 (%)", 0.5, global_step=8)
            writer.add_histogram("weights", sample(50).requires_grad_(), 9)
            writer.add_image("picture", sample(3, 4, 5).sigmoid(), 10)
        content, events = next(Path(root).iterdir()).read_bytes(), []
    while content:
        (length,) = struct.unpack("<Q", content[:8])
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        events += [
            (event.step, v.tag, v.simple_value, v.histo.sum, v.image.width) for v in event.summary.value
        ]
    return events
