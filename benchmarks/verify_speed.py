"""python -m benchmarks.verify_speed TARGET

Time `verify` on 100 small modules, from the start of its workers to the verdict.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path

from migrator import migrate
from migrator.verify import verify

HEADER = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"
MODULE = """

class Block{number}(nn.Module):
    def __init__(self, dim, dropout=0.1):
        super().__init__()
        self.first = {first}
        self.norm = {norm}
        self.drop = nn.Dropout(dropout)

    def forward(self, x):
        return self.drop(F.{activation}(self.norm(self.first(x)))) * {number} + x
"""
LAYERS = [
    ("nn.Linear(dim, dim)", "nn.LayerNorm(dim)"),
    ("nn.Conv2d(dim, dim, 3, padding=1)", "nn.BatchNorm2d(dim)"),
    ("nn.Conv1d(dim, dim, 1)", "nn.GroupNorm(4, dim)"),
    ("nn.Sequential(nn.Linear(dim, 8), nn.Tanh(), nn.Linear(8, dim))", "nn.Identity()"),
]
ACTIVATIONS = ["relu", "gelu", "silu", "elu", "softplus"]


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def main() -> None:
    target = sys.argv[1]
    with tempfile.TemporaryDirectory() as folder:
        source, port = Path(folder, "source"), Path(folder, "port")
        source.mkdir()
        for file in range(10):
            modules = (
                MODULE.format(
                    number=n + 1, first=LAYERS[n % 4][0], norm=LAYERS[n % 4][1], activation=ACTIVATIONS[n % 5]
                )
                for n in range(10 * file, 10 * file + 10)
            )
            (source / f"blocks{file}.py").write_text(HEADER + "".join(modules))
        migrate(source, target, out=port)
        started, used = time.monotonic(), _cpu_seconds()
        result = verify(source, port)
        seconds, used = time.monotonic() - started, _cpu_seconds() - used
    for check in result.checks:
        if check.status != "match":
            print(check.name, check.reason)
    print(f"{target}: {result.counts} in {seconds:.1f} s, {used:.1f} s of CPU; load {os.getloadavg()[0]:.1f}")
    sys.exit(seconds >= 60 or result.counts["match"] != 100)


if __name__ == "__main__":
    main()
