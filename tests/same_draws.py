"""Train fixture repositories, with random draws that are the same on every framework.

Usage: python same_draws.py FRAMEWORK RESULTS FIXTURE_FOLDER...

PyTorch writes a checkpoint before and after 50 steps, and every framework trains on from both.
"""

import contextlib
import functools
import importlib
import os
import runpy
import sys
import traceback
import zlib
from pathlib import Path

import numpy as np

NAME, RESULTS, *FOLDERS = sys.argv[1:]
if NAME != "torch":
    sys.modules.update(torch=None, migrator=None)
framework = importlib.import_module(NAME)
ON_DEVICE = "TRAIN_ON_DEVICE" in os.environ
LABEL = "device" if ON_DEVICE else NAME


class Clock:
    """Draws depend only on the number of dropout masks so far, so a draw that one side adds shifts none."""

    masks = 0


def source(kind, shape):
    return np.random.RandomState(zlib.crc32(repr((kind, tuple(shape), Clock.masks)).encode()))


def like(tensor, values):
    array = np.asarray(values, str(tensor.dtype).rpartition(".")[2].lower())
    return framework.tensor(
        array, dtype=tensor.dtype, device=tensor.place if NAME == "paddle" else tensor.device
    )


def replace_sampler(owner, name, draw):
    real = getattr(owner, name, None)

    def sampler(*args, **kwargs):
        result = real(*args, **kwargs)
        return like(result, draw(source(name, result.shape), tuple(result.shape), args))

    if real:
        setattr(owner, name, sampler)


def dropout(input, p=0.5, training=True, inplace=False):
    if not training or not p:
        return input
    Clock.masks += 1
    return input * like(
        input, (source("dropout", input.shape).random_sample(tuple(input.shape)) > p) / (1 - p)
    )


def share_draws(owner, functional):
    replace_sampler(owner, "rand", lambda rng, shape, args: rng.random_sample(shape))
    replace_sampler(owner, "randn", lambda rng, shape, args: rng.standard_normal(shape))
    replace_sampler(owner, "randperm", lambda rng, shape, args: rng.permutation(shape[0]))
    replace_sampler(owner, "randint", lambda rng, shape, args: rng.randint(max(args[0], 1), size=shape))
    functional.dropout = dropout


def train(folder, log, *arguments):
    Clock.masks, sys.argv = 0, ["train.py", *map(str, arguments)]
    sys.argv += ["--workers", "1"] if ON_DEVICE and folder.name == "classifier" else []
    with open(log, "a") as file, contextlib.redirect_stdout(file):
        runpy.run_path(str(folder / "train.py"), run_name="__main__")


def support_modules():
    return [name for name in sys.modules if name.startswith(f"{NAME}_compat")]


def run(folder):
    sys.path[0], stem = str(folder), f"{RESULTS}/{folder.name}"
    if NAME == "torch":
        train(folder, os.devnull, "--steps", 0, "--save", f"{stem}-start.pt")
    else:
        importlib.import_module(f"{NAME}_compat")
        for support in {sys.modules[name] for name in support_modules()}:
            share_draws(support, support)
    train(folder, f"{stem}-{LABEL}-fresh.log", "--resume", f"{stem}-start.pt", "--save", f"{stem}-{LABEL}.pt")
    train(folder, f"{stem}-{LABEL}-resumed.log", "--resume", f"{stem}-torch.pt", "--steps", 10)


share_draws(framework, framework.nn.functional)
framework.nn.Dropout.forward = lambda layer, input: dropout(input, layer.p, layer.training)
if NAME == "torch":
    framework.utils.data.dataset.randperm = framework.randperm
    # PyTorch cannot start a second process group under one launcher.
    framework.distributed.init_process_group = functools.cache(framework.distributed.init_process_group)
    framework.distributed.destroy_process_group = framework.distributed.barrier
for folder in (Path(name).resolve() for name in FOLDERS):
    try:
        run(folder)
    except Exception:
        Path(RESULTS, f"{folder.name}-{LABEL}.error").write_text(traceback.format_exc())
    for name in [*(path.stem for path in folder.iterdir()), *support_modules()]:
        sys.modules.pop(name, None)  # the fixtures have modules of the same names
