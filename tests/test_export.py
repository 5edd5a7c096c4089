"""Migrated models export, train and nest under the targets' own tools, with PyTorch's results."""

import functools
import re

import pytest

from tests.harness import PRELUDE, TARGETS, TESTS, assert_same_outcome, case_names, migrated, run_cases

FOLDER = TESTS / "export"
CASES = case_names("driver", (FOLDER / "on_torch.py").read_text())


# One expression a line, as models are written. `layer @ arguments` calls a layer that the model holds.
IDIOMS = (FOLDER / "idioms.txt").read_text().splitlines()
IDIOM = """

class Idiom{number}(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = {layer}

    def forward(self, {names}):
        return {expression}


def idiom_{number}(batch):
    return filled(Idiom{number}()), inputs_named("{names}")
"""


def idiom_source(number, line):
    layer, _, expression = line.rpartition(" @ ")
    names = ", ".join(dict.fromkeys(re.findall(r"\b(?:image|seq|keep|tokens)\b", expression)))
    if layer:
        expression = f"self.layer{expression}" if expression[0] == "(" else f"self.layer({expression})"
    return IDIOM.format(number=number, layer=layer or None, names=names, expression=expression)


@functools.cache
def outcomes(framework):
    networks = (FOLDER / "networks.py").read_text() + "".join(map(idiom_source, range(len(IDIOMS)), IDIOMS))
    files = {"prelude.py": PRELUDE, "networks.py": networks}
    if framework != "torch":
        files = migrated(files, framework, source_version="2.13")
    driver = (FOLDER / f"on_{framework}.py").read_text()
    for number in range(len(IDIOMS)):
        driver += f"\n\ndef case_{number}():\n    return exported(networks.idiom_{number})\n"
    return run_cases(files | {"driver.py": driver}, case_names("driver", driver), framework)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_native_tools(target, case):
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])


@pytest.mark.parametrize("number", range(len(IDIOMS)))
@pytest.mark.parametrize("target", TARGETS)
def test_idiom_exports(target, number):
    case = f"driver:case_{number}"
    assert_same_outcome(outcomes("torch")[case], outcomes(target)[case])
