"""Load published weights into migrated timm, and compare the logits with PyTorch's.

python -m conformance.timm_weights paddle|oneflow
"""

from __future__ import annotations

import subprocess
import sys
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from conformance.libraries_used import installed, migrated, reference_python
from conformance.timm_models import PROBE, TIMM
from migrator.environments import interpreter

MODEL = "resnet18.a1_in1k"
TOLERANCE = 1e-4


def logits(python: str, framework: str, code: Path, weights: Path) -> np.ndarray:
    folder = weights.parent
    subprocess.run([python, PROBE, framework, code, folder, folder, weights.name], check=True)
    return np.load(folder / "logits.npy")


def main(target: str) -> None:
    source = installed(TIMM)
    with TemporaryDirectory() as folder:
        weights = Path(folder, f"{MODEL}.safetensors")
        urllib.request.urlretrieve(
            f"https://huggingface.co/timm/{MODEL}/resolve/main/model.safetensors", weights
        )
        want = logits(reference_python(), "torch", source, weights)
        got = logits(interpreter(target), target, migrated(source, target), weights)
    error = np.abs(got - want).max()
    print(f"{MODEL} on {target}: logits up to {np.abs(want).max():.1f} differ by at most {error:.1e}")
    sys.exit(not error < TOLERANCE)


if __name__ == "__main__":
    main(*sys.argv[1:])
