"""A seeded slice of PyTorch's operator samples, and the sweep's own judgement."""

import dataclasses
import functools
import random

import numpy as np
import pytest

from conformance.harness import TARGETS
from conformance.op_db import coverage
from conformance.op_db.cases import Case, Library, Operator
from conformance.op_db.native import native_results
from conformance.op_db.sweep import sweep
from migrator.environments import interpreter

OPERATORS, SAMPLES_EACH, CASES_EACH = 120, 3, 10


@functools.cache
def chosen_operators():
    library = Library(SAMPLES_EACH)
    names = random.Random(0).sample(sorted(library.names()), OPERATORS)
    return [library.load(name).sampled(CASES_EACH) for name in names]


@pytest.mark.parametrize("target", TARGETS)
def test_slice_is_equal_or_listed(target):
    results = list(sweep(chosen_operators(), target, interpreter(target)))
    assert sum(result.counts["equal"] for result in results) > OPERATORS * CASES_EACH / 2
    surprises = {
        result.name: result.failures[:2]
        for result in results
        if result.failures and not coverage.is_expected(result, target)
    }
    assert surprises == {}


@pytest.mark.parametrize("target", TARGETS)
def test_listed_exceptions_are_still_unequal(target):
    library = Library()
    names = [name for name in library.names() if coverage.exception(name, target)]
    operators = [library.load(name) for name in random.Random(0).sample(names, min(len(names), 6))]
    results = sweep([operator for operator in operators if operator.cases], target, interpreter(target))
    assert {result.verdict for result in results} == {"marked"}


@pytest.mark.parametrize("target", TARGETS)
def test_native_spellings_are_right_or_raise(target):
    library = Library(SAMPLES_EACH)
    names = library.names("clamp gather masked_fill exp log sin where *.normalize *.mse_loss".split())
    results = list(native_results([library.load(name) for name in names], target))
    assert sum(result.counts["equal"] for result in results) > 50
    assert [failure for result in results for failure in result.failures if failure[0] == "wrong"] == []


def packed(values, dtype="float32"):
    array = np.asarray(values, dtype)
    return {"dtype": dtype, "stored": dtype, "shape": array.shape, "bytes": array.tobytes()}


def test_each_kind_of_failure_gets_its_verdict():
    doubled, slopes = packed([2, 4]), packed(2 * np.cos([0, 1]))
    inputs = [packed([1, 2]) | {"requires_grad": True}]
    right = Case(
        "function", "float32", ("return t0 * 2",), inputs, [[doubled], [doubled, [slopes]]], None, False
    )
    bodies = {
        "return t0 * 2": "equal",
        "return t0 * 2.001": "wrong",
        "return t0.double() * 2": "wrong",
        "return t0[None] * 2": "wrong",
        "return t0 + t0.detach()": "wrong",
        "return t0.no_such_method()": "error",
        "return __import__('os').abort()": "error",
        "return torch.no_such_function(t0)": "marked",
    }
    operators = [Operator(body, True, [dataclasses.replace(right, lines=(body,))], 0) for body in bodies]
    results = sweep(operators, "paddle", interpreter("paddle"))
    assert {result.name: result.verdict for result in results} == bodies
