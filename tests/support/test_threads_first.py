"""A port whose first tensors are made in threads."""

from conformance.harness import migrated, run_cases

PROGRAM = """
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch


def case_first_use():
    with ThreadPoolExecutor(4) as pool:
        tensors = list(pool.map(torch.tensor, np.ones((16, 200, 200), "float32")))
    return torch.stack(tensors).mean().item()
"""


def test_oneflow_does_not_deadlock():
    found = run_cases(migrated({"first.py": PROGRAM}, "oneflow"), ["first:case_first_use"], "oneflow")
    assert found == {"first:case_first_use": {"value": 1.0}}
