"""Each `case_*` function in `cases/` gives PyTorch's result on both targets.

A module lists its known differences as `KNOWN = {"case_name": {"target": "reason"}}`. Such a case must be
refused with a mark, never silently wrong.
"""

import ast
from pathlib import Path

import pytest

from conformance.harness import TARGETS, assert_same_outcome, case_names
from migrator.model import MARK
from tests.differential import Runs, parameter

# The suffix keeps a file such as `random.py` from hiding a standard module.
MODULES = {
    f"{path.stem}_cases": path.read_text() for path in sorted((Path(__file__).parent / "cases").glob("*.py"))
}
RUNS = Runs(MODULES)


def known_differences(text):
    for node in ast.parse(text).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "KNOWN":
            return ast.literal_eval(node.value)
    return {}


KNOWN = {
    f"{module}:{case}": reasons
    for module, text in MODULES.items()
    for case, reasons in known_differences(text).items()
}
CASES = [
    parameter(case, target, case.replace("_cases:case_", "-"), KNOWN.get(case, {}).get(target))
    for target in TARGETS
    for module, text in MODULES.items()
    for case in case_names(module, text)
]


@pytest.mark.parametrize(("case", "target"), CASES)
def test_case(request, case, target):
    got = RUNS.outcome(request, case, target)
    if target in KNOWN.get(case, {}) and MARK not in got.get("error", ""):
        return  # passing a strict expected failure fails the test: a known difference must be announced
    assert_same_outcome(RUNS.outcome(request, case, "torch"), got)


# A port that takes second derivatives anywhere runs other code for layers, views and patched methods.
UNFUSED = {
    name: MODULES[name] + "\n\ndef unused(y, x):\n    return torch.autograd.grad(y, x, create_graph=True)\n"
    for name in (
        "functional_layers_cases",
        "tensor_operators_cases",
        "view_writes_cases",
        "extreme_values_cases",
    )
}
UNFUSED_RUNS = Runs(UNFUSED)


@pytest.mark.parametrize(("case", "target"), [c for c in CASES if c.values[0].partition(":")[0] in UNFUSED])
def test_case_beside_second_derivatives(request, case, target):
    got = UNFUSED_RUNS.outcome(request, case, target)
    if target in KNOWN.get(case, {}) and MARK not in got.get("error", ""):
        return
    assert_same_outcome(UNFUSED_RUNS.outcome(request, case, "torch"), got)
