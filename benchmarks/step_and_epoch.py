"""Time an optimiser step and a loader epoch: the support module's against the target's own.

Usage: python -m benchmarks.step_and_epoch [TARGET...]

Times are CPU seconds of all threads and workers, the best of five, so a busy machine disturbs them little.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.harness import TARGETS, write_tree
from migrator.environments import interpreter
from migrator.rewrite.bundle import bundle

PROBE = """
import resource, time
import numpy as np
import compat

paddle = hasattr(compat, "paddle")
native = compat.paddle if paddle else compat.flow
data = native.io if paddle else native.utils.data


def now():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def compare(name, repeats, *functions):
    times = [[], []]
    for _ in range(5):
        for function, taken in zip(functions, times):
            start = now()
            for _ in range(repeats):
                function()
            paddle or compat.finish_pending_work()
            taken.append((now() - start) / repeats * 1000)
    ours, theirs = map(min, times)
    print(f"{compat.TARGET_NAME} {name}: {ours:.2f} ms, native {theirs:.2f} ms, {ours / theirs:.2f}x")


def parameters():
    layers = native.nn.Sequential(*(native.nn.Linear(128, 128) for _ in range(20)))
    layers(native.ones([2, 128])).sum().backward()
    return list(layers.parameters())


for name, options in (("SGD", {"momentum": 0.9}), ("Adam", {}), ("AdamW", {"weight_decay": 0.01})):
    if paddle:
        kind = getattr(native.optimizer, name.replace("SGD", "Momentum"))
        theirs = kind(parameters=parameters(), **options)
    else:
        theirs = getattr(native.optim, name)(parameters(), 0.001, **options)
    compare(f"{name} step", 10, getattr(compat, name)(parameters(), **options).step, theirs.step)


class Images(data.Dataset):
    image = np.ones((3, 64, 64), "float32")

    def __len__(self):
        return 1024

    def __getitem__(self, index):
        return self.image + index, index


for workers in (0, 2):
    options = {"batch_size": 32, "shuffle": True, "num_workers": workers}
    loaders = (kind(Images(), **options) for kind in (compat.DataLoader, data.DataLoader))
    compare(f"epoch, {workers} workers", 1, *(lambda each=each: sum(1 for _ in each) for each in loaders))
"""


def main():
    for target in sys.argv[1:] or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            files = {"compat.py": bundle(target, ["SGD", "AdamW", "DataLoader"]), "probe.py": PROBE}
            subprocess.run([interpreter(target), write_tree(Path(folder), files) / "probe.py"], check=True)


if __name__ == "__main__":
    main()
