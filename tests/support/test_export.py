"""Migrated models export, train and nest under the targets' own tools, with PyTorch's results."""

import functools
from pathlib import Path

import pytest

from conformance.harness import PRELUDE, TARGETS, assert_same_outcome, case_names, migrated, run_cases

FOLDER = Path(__file__).parent / "export"
CASES = case_names("driver", (FOLDER / "on_torch.py").read_text())


# One expression a line, as models are written. `layer @ arguments` calls a layer that the model holds.
IDIOMS = (FOLDER / "idioms.txt").read_text().splitlines()


def idioms_source():
    """One model that computes them all, since each export has a high fixed cost."""
    layers, results = [], []
    for number, line in enumerate(IDIOMS):
        layer, _, expression = line.rpartition(" @ ")
        layers.append(layer or "None")
        arguments = expression if expression[0] == "(" else f"({expression})"
        results.append(f"first(self.layers[{number}]{arguments})" if layer else expression)
    text = (FOLDER / "networks.py").read_text()
    return text.replace("[]  # layers", f"[{', '.join(layers)}]").replace(
        "[]  # results", f"[{', '.join(results)}]"
    )


@functools.cache
def outcomes(framework):
    files = {"prelude.py": PRELUDE, "networks.py": idioms_source()}
    if framework != "torch":
        files = migrated(files, framework, source_version="2.13")
    return run_cases(files | {"driver.py": (FOLDER / f"on_{framework}.py").read_text()}, CASES, framework)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_native_tools(target, case):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])
