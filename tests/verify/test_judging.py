"""The parts of a verdict that need no framework."""

import numpy as np
import pytest

from migrator.model import MigrateError
from migrator.verify import Check, Settings, Verification, verify
from migrator.verify.cases import _translation
from migrator.verify.comparison import Comparison
from migrator.verify.initialisation import distribution_fault
from migrator.verify.lines import Lines
from migrator.verify.tolerance import array_gap
from migrator.verify.trees import CodeTree
from migrator.verify.worker.stage_files import read_stage, write_stage
from migrator.verify.worker.values import Ref, Stage, TensorValue
from tests.verify.trees import write

VALUES = np.random.RandomState(0).randn(50).astype("float32")


def test_masked_values_do_not_hide_an_error_beside_them():
    wanted = np.where(np.arange(50) % 2, VALUES, -1e9).astype("float32")
    assert not array_gap(wanted, wanted + np.float32(1e-3), "float32").is_close
    assert array_gap(wanted, np.nextafter(wanted, 0), "float32").is_close


@pytest.mark.parametrize(("error", "faults"), [(1e-8, 0), (1e-6, 1)])
def test_running_mean_near_zero_is_judged_by_the_spread_of_its_terms(error, faults):
    def run(mean):
        values = {"running_mean": np.full(4, mean, "float32"), "running_var": np.ones(4, "float32")}
        return {"1": Stage("train", {key: TensorValue(array, "float32") for key, array in values.items()})}

    assert len(Comparison(run(1e-10), run(error)).faults) == faults


def test_nan_equals_only_nan():
    with_nan = np.array([1.0, np.nan], "float32")
    assert array_gap(with_nan, with_nan * np.float32(1.0000001), "float32").is_close
    assert "nan" in array_gap(with_nan, np.ones(2, "float32"), "float32").message


@pytest.mark.parametrize(("drift", "faults"), [(1e-7, 1), (1e-3, 0)])
def test_tolerance_follows_the_originals_own_drift(drift, faults):
    def run(offset):
        return {"1": Stage("train", {"output": TensorValue(VALUES + np.float32(offset), "float32")})}

    comparison = Comparison(run(0), run(1e-3))
    comparison.calibrate(lambda variant: run(drift))
    assert (len(comparison.faults), len(comparison.unstable)) == (faults, 0)


@pytest.mark.parametrize(
    ("size", "drift", "error", "faults"),
    [(1e-3, 1e-3, 2e-2, 0), (1e-3, 1e-3, 0.2, 1), (1e-3, 1e-5, 2e-2, 1), (1.0, 1.0, 20.0, 1)],
)
def test_gradient_that_is_only_rounding_must_stay_negligible(size, drift, error, faults):
    def run(offset):
        arrays = {"gradient of weight": 100 * VALUES, "gradient of bias": np.float32([size + offset])}
        return {"1": Stage("train", {key: TensorValue(array, "float32") for key, array in arrays.items()})}

    comparison = Comparison(run(0), run(error))
    comparison.calibrate(lambda variant: run(drift))
    assert len(comparison.faults) == faults


@pytest.mark.parametrize(("scale", "faults"), [(1, 0), (1.0002, 1)])
def test_long_sum_may_be_added_one_term_at_a_time(scale, faults):
    terms = np.random.RandomState(0).randn(200_000, 32).astype("float32")

    def run(total):
        arrays = {"output": terms, "gradient of bias": total.astype("float32")}
        return {"1": Stage("train", {key: TensorValue(array, "float32") for key, array in arrays.items()})}

    exact, one_by_one = terms.sum(0, dtype="float64"), terms.cumsum(0)[-1]
    assert not array_gap(exact.astype("float32"), one_by_one, "float32").is_close
    assert len(Comparison(run(exact), run(one_by_one * scale)).faults) == faults


def test_initial_values_are_judged_by_their_distribution():
    source = np.random.RandomState(1)

    def drawn(scale=1.0, draw=source.standard_normal):
        return [scale * draw(size=2000) for _ in range(2)]

    assert [distribution_fault(drawn(), drawn()) for _ in range(200)] == [""] * 200
    assert distribution_fault(drawn(), drawn(1.15))
    assert distribution_fault(drawn(), drawn(3**0.5, lambda size: source.uniform(-1, 1, size)))
    shared = drawn()
    assert distribution_fault(shared, [1.01 * each for each in shared])


@pytest.mark.parametrize(
    ("got", "is_fault"),
    [([0, 0, 0], True), ([0.1, 0.1, 0.1], True), ([0.2, -0.6, 0.5], True), ([0.2, 0.1, -0.3], False)],
)
def test_a_few_initial_values_are_judged_where_chance_is_ruled_out(got, is_fault):
    wanted = [np.array([0.1, -0.3, 0.25]), np.array([-0.2, 0.15, 0.05])]
    assert bool(distribution_fault(wanted, [np.array(got, float)])) is is_fault


@pytest.mark.parametrize(("direct", "faults"), [(True, 0), (False, 1)])
def test_the_targets_own_long_sums_are_passed_over_in_a_direct_port(direct, faults):
    runs = (
        {"1": Stage("call", {"output": TensorValue(VALUES * np.float32(k), "float32")})} for k in (1, 1.01)
    )
    comparison = Comparison(*runs)
    comparison.forgive_long_sums(direct=direct)
    assert (len(comparison.faults), len(comparison.notes)) == (faults, 1 - faults)


def test_lines_are_paired_across_added_imports(tmp_path):
    old = "import torch\n\ndef f(x):\n    y = torch.relu(x)\n    return torch.max(\n        y, 1)\n"
    new = "import paddle\nimport paddle_compat as compat\n" + old.partition("\n")[2].replace(
        "torch", "compat"
    )
    source, port = write(tmp_path / "a", {"m.py": old}), write(tmp_path / "b", {"m.py": new})
    lines = Lines(CodeTree(source, port), CodeTree(port, source))
    location = lines.location(("m.py", 4))
    assert (location.port.number, location.port.text, location.function) == (5, "y = compat.relu(x)", "m:f")
    assert lines.not_executed(["m.py"], {("m.py", 7)}) == ({"m.py": [5]}, 2)


@pytest.mark.parametrize(
    ("statuses", "strict", "passed"),
    [
        ([], False, False),
        (["unverified"], False, False),
        (["match", "unverified"], False, True),
        (["match", "unverified"], True, False),
        (["match", "error"], False, False),
    ],
)
def test_unverified_is_never_a_pass(statuses, strict, passed):
    checks = [Check("m:f", "function", status) for status in statuses]
    assert Verification(None, None, checks, strict=strict).passed is passed


@pytest.mark.parametrize(
    ("port", "settings", "message"),
    [
        ("a", Settings(), "are the same"),
        ("c", Settings(), "does not exist"),
        ("b", Settings(only=("nothing",)), "No check has a name like nothing"),
        ("b", Settings(source_python="no-such-python"), "not a program"),
        ("b", Settings(source_python="false"), "cannot run torch"),
    ],
)
def test_bad_requests_get_a_clear_error(tmp_path, port, settings, message):
    write(tmp_path, {"a/m.py": "import torch\n", "b/m.py": "import torch\n"})
    with pytest.raises(MigrateError, match=message):
        verify(tmp_path / "a", tmp_path / port, settings)


@pytest.mark.parametrize("place", [0, 70_000, 199_999])
def test_one_wrong_value_anywhere_in_a_large_tensor_is_found(place):
    wanted = np.random.default_rng(0).normal(size=200_000).astype("float32")
    got = np.nextafter(wanted, 9)
    assert array_gap(wanted, got, "float32").is_close
    got[place] += 0.01
    assert array_gap(wanted, got, "float32").error == pytest.approx(0.01, rel=1e-3)
    got[place - 1] = np.inf
    assert "has inf" in array_gap(wanted, got, "float32").message


def test_a_stored_stage_comes_back_and_writes_to_it_stay_in_memory(tmp_path):
    large = np.arange(60_000.0).reshape(200, 300)
    arrays = {"large": large, "odd": np.ones(70_001, bool), "strided": large.T, "small": large[0]}
    with (tmp_path / "stage").open("wb") as file:
        write_stage(Stage("s", {name: TensorValue(array, "") for name, array in arrays.items()}), file)
    for _ in range(2):
        for name, value in read_stage(tmp_path / "stage").values.items():
            np.testing.assert_array_equal(value.array, arrays[name], strict=True)
            value.array[...] = 0


@pytest.mark.parametrize("is_native", [False, True])
def test_classes_that_are_passed_to_a_native_port_bring_no_patches(is_native):
    text, support = _translation((Ref("torch.nn", "ELU"), Ref("torch.nn", "GRU")), "paddle", is_native)
    assert ("    install_patches()" in "".join(support.values())) != is_native
    assert "values = [compat.ELU, compat.GRU]" in text
