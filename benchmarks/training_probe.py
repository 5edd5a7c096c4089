"""Time one training step, or one epoch of the loader, for each line of standard input.

Usage: python training_probe.py FRAMEWORK FOLDER
"""

from __future__ import annotations

import functools
import importlib
import sys
import time
from collections.abc import Callable

import numpy as np

sys.path[0] = sys.argv[2]
framework, models = importlib.import_module(sys.argv[1]), importlib.import_module("models")
tensor = getattr(framework, "to_tensor", framework.tensor)
random = np.random.RandomState(0)


@functools.cache
def prepared(job: str) -> Callable[[], object]:
    if job == "loader":
        loader = models.loader(random.rand(4096, 3, 32, 32).astype("float32"))
        return lambda: [images for images, _ in loader][-1].numpy()
    if job == "resnet18":
        inputs, targets = random.rand(16, 3, 64, 64).astype("float32"), random.randint(10, size=16)
    elif job == "tiny":
        inputs, targets = random.randint(16, size=(2, 2, 4))
    else:
        inputs, targets = random.randint(1000, size=(2, 16, 64))
    model, optimiser = getattr(models, job)()
    last = list(model.parameters())[-1]
    # Reading a parameter waits for the update, which OneFlow runs in the background.
    return lambda: (models.step(model, optimiser, tensor(inputs), tensor(targets)), last.numpy())


for line in sys.stdin:
    work = prepared(line.strip())
    start = time.perf_counter()
    work()
    print("seconds", time.perf_counter() - start, flush=True)
