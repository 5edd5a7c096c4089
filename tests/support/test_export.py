"""Migrated models export, train and nest under the targets' own tools, with PyTorch's results."""

import functools
from pathlib import Path

import pytest

from conformance.harness import PRELUDE, TARGETS, assert_same_outcome, case_names, migrated, run_cases

FOLDER = Path(__file__).parent / "export"
CASES = case_names("driver", (FOLDER / "on_torch.py").read_text())


# One expression a line, as models are written. `layer @ arguments` calls a layer that the model holds.
IDIOMS = (FOLDER / "idioms.txt").read_text().splitlines()
# paddle2onnx refuses Paddle's own operators for these.
BEYOND_ONNX = ("seq.flip(0)", "F.cross_entropy", "nn.RNN", "F.softplus")


def idioms_source():
    """One model that computes them all, since each export has a high fixed cost."""
    layers, results = [], []
    for number, line in enumerate(IDIOMS):
        layer, _, expression = line.rpartition(" @ ")
        layers.append(layer or "None")
        arguments = expression if expression[0] == "(" else f"({expression})"
        results.append(f"first(self.layers[{number}]{arguments})" if layer else expression)
    text = (FOLDER / "networks.py").read_text()
    convertible = [at for at, line in enumerate(IDIOMS) if not any(name in line for name in BEYOND_ONNX)]
    return (
        text.replace("[]  # layers", f"[{', '.join(layers)}]")
        .replace("[]  # results", f"[{', '.join(results)}]")
        .replace("[]), inputs  # convertible", f"{convertible}), inputs")
    )


@functools.cache
def outcomes(framework):
    files = {"prelude.py": PRELUDE, "networks.py": idioms_source()}
    if framework != "torch":
        files = migrated(files, framework, source_version="2.13")
    driver = (FOLDER / f"on_{framework}.py").read_text()
    return run_cases(files | {"driver.py": driver}, case_names("driver", driver), framework)


@pytest.mark.parametrize(
    ("target", "case"),
    [(t, case) for t in TARGETS for case in CASES if t == "paddle" or "paddle" not in case],
)
def test_native_tools(target, case):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])
