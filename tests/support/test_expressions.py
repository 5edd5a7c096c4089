"""Random expressions that mix dtypes, operators and subscripts give PyTorch's results and gradients.

MIGRATE_EXPRESSIONS sets how many of each kind are drawn.
"""

import os
import random

import pytest

from conformance.harness import PRELUDE, TARGETS, assert_same_outcome, case_names, migrated, run_cases

COUNT = int(os.environ.get("MIGRATE_EXPRESSIONS", "60"))
HEADER = '''
import numpy as np
import torch
from prelude import gradients, sample


def made(dtype, *shape):
    """Small values without zeros, which every dtype holds exactly."""
    values = np.resize([3, -2, 5, 1, -4, 2, 7], shape)
    usual = values / 2 if dtype.is_floating_point else values
    return torch.tensor({torch.bool: values > 1, torch.uint8: abs(values)}.get(dtype, usual), dtype=dtype)
'''
DTYPES = ["float32", "float32", "float64", "int64", "int64", "int32", "uint8", "bool"]
SHAPES = ["", "3", "1", "2, 3", "2, 1"]
NUMBERS = ["2", "-3", "0.5", "-1.5", "True", "np.float64(2.5)", "np.int64(2)"]
ARITHMETIC = ["+", "-", "*", "/", "//", "%", "&", "|", "^"]
COMPARISONS = ["==", "!=", "<", ">="]
INDICES = [
    *["0", "-1", "np.int64(1)", "torch.tensor(1)", "None", "...", "True"],
    *[":", ":", "1:", ":-1", "::2", "5:", "torch.tensor(1):"],
    *["[0, 2]", "[-1]", "[]", "np.array([2, 0])", "torch.tensor([1, 0], dtype=torch.int32)"],
    *["torch.tensor([[0], [2]])", "[True, False, True]", "made(torch.bool, 3)", "made(torch.bool, 3, 3)"],
]


def operand(rng):
    return f"made(torch.{rng.choice(DTYPES)}, {rng.choice(SHAPES)})"


def expression(rng, depth=2):
    if depth == 0:
        return operand(rng)
    left = expression(rng, rng.randrange(depth))
    if rng.random() < 0.15:
        return rng.choice(["(-{})", "(~{})", "abs({})", "({} ** 2)", "(2.0 ** {})", "{}[None, ...]"]).format(
            left
        )
    sides = [left, rng.choice(NUMBERS) if rng.random() < 0.4 else expression(rng, rng.randrange(depth))]
    rng.shuffle(sides)
    return f"({sides[0]} {rng.choice(ARITHMETIC + COMPARISONS)} {sides[1]})"


def key(rng):
    items = rng.choices(INDICES, k=rng.randint(1, 4))
    return ", ".join(item for place, item in enumerate(items) if item != "..." or "..." not in items[:place])


def computing(rng):
    return [f"return {expression(rng)}"]


def updating(rng):
    other = rng.choice([operand(rng), rng.choice(NUMBERS)])
    target = rng.choice(["a", "a[1]", "a.t()[1:]", "a[:, 0]"])
    return [
        f"a = made(torch.{rng.choice(DTYPES)}, 2, 3)",
        f"b = {target}",
        f"b {rng.choice(ARITHMETIC)}= {other}",
        "return a",
    ]


def reading(rng):
    source, subscript = rng.choice(["a", "a.transpose(0, 2)"]), key(rng)
    return [
        f"read = lambda a: {source}[{subscript}]",
        f"return read(made(torch.{rng.choice(DTYPES)}, 3, 3, 3)), gradients(read, sample(3, 3, 3))",
    ]


def writing(rng):
    target, subscript = rng.choice(["z", "z", "z.transpose(0, 2)", "z[None][0]"]), key(rng)
    dtype = rng.choice(DTYPES)
    value = rng.choice(["2", "b[0, 0, 0]", f"b[{subscript}]", f"b[{subscript}].flatten()[:1]"])
    return [
        "def write(a, b):",
        "    z = a.clone()",
        f"    {target}[{subscript}] = {value}",
        "    return z, b.clone()",
        f"return write(made(torch.{dtype}, 3, 3, 3), made(torch.{dtype}, 3, 3, 3).flip(0)), "
        "gradients(write, sample(3, 3, 3), sample(3, 3, 3, seed=1))",
    ]


KINDS = [computing, updating, reading, writing]
BODIES = {
    f"{kind.__name__}_{seed}": "\n    ".join(kind(random.Random(seed)))
    for kind in KINDS
    for seed in range(COUNT)
}
TEXT = HEADER + "".join(f"\n\ndef case_{name}():\n    {body}\n" for name, body in BODIES.items())
FILES = {"prelude.py": PRELUDE, "drawn.py": TEXT}


@pytest.fixture(scope="module")
def expected():
    """The outcomes of the expressions that PyTorch accepts."""
    outcomes = run_cases(FILES, case_names("drawn", TEXT), "torch")
    return {case: outcome for case, outcome in outcomes.items() if "value" in outcome}


@pytest.mark.parametrize("target", TARGETS)
def test_random_expressions(expected, target):
    assert len(expected) > len(BODIES) / 2
    failures = []
    for case, got in run_cases(
        migrated(FILES, target, source_version="2.13"), list(expected), target
    ).items():
        try:
            assert_same_outcome(expected[case], got)
        except AssertionError as error:
            failures.append(
                f"{BODIES[case.partition('case_')[2]]}\n  -> {' '.join(str(error).split())[-200:]}"
            )
    assert not failures, f"{len(failures)} of {len(expected)} differ:\n" + "\n".join(failures)
