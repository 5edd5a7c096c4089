"""On both targets: a correct port matches, and a planted fault is found at its line."""

import shutil

import pytest

from conformance.verify_mutants.__main__ import is_located, plant_in_files
from conformance.verify_mutants.faults import IN_MODULES
from migrator import migrate
from migrator.verify import Settings, verify
from tests.verify.trees import FIXTURES, write

PLANTED = [
    "mean(-2,",
    "rsqrt(square.detach() +",
    "mask[:, None, :, None]",
    "9000.0",
    "std=0.021",
    "momentum=0.051",
    "bernoulli_(0.79)",
    "each.double().mean()",
    "randint(1, 6,",
    "x.sub_(x.mean(dim=-1, keepdim=True))",
    "print(",
    "gamma <= 0",
    "dim=1), persistent=False)",
]
FAULTS = [next(fault for fault in IN_MODULES if fault.new == new) for new in PLANTED]
ORIGINAL = """
    import torch
    from torch import nn

    class Head(nn.Module):
        def __init__(self, dim, act_layer):
            super().__init__()
            self.fc = nn.Linear(dim, 5)
            self.act = act_layer()

        def forward(self, x):
            return self.act(self.fc(x))

    def marked(x):
        return torch.relu(x)

    def average(x):
        return x.flatten().mean()

    def hungry(x):
        return x.flatten().mean()

    def borrows(x):
        return torch.relu(x)
"""
# PyTorch's own float32 norm of so many values is further from the truth than a correct port's.
LARGE_NORM = """
    import torch

    def large_norm(x):
        return torch.relu(x) * torch.norm(torch.full((2048, 2048), 0.1))

    class Growing(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.unused = torch.nn.Parameter(torch.ones(0))
            self.register_buffer("last", torch.zeros(1))

        def forward(self, x):
            self.last.resize_(x.shape[-1] + 1).fill_(1)
            return torch.relu(x) + self.last.sum() + self.unused.sum()
"""
BY_HAND = {
    "paddle": """
        import paddle

        class Head(paddle.nn.Layer):
            def __init__(self, dim, act_layer):
                super().__init__()
                start = paddle.nn.initializer.Uniform(-dim**-0.5, dim**-0.5)
                self.fc = paddle.nn.Linear(dim, 5, start, start)
                self.act = act_layer()
    """,
    "oneflow": """
        import oneflow as flow

        class Head(flow.nn.Module):
            def __init__(self, dim, act_layer):
                super().__init__()
                self.fc = flow.nn.Linear(dim, 5)
                self.act = act_layer()
    """,
}
REST = """
            def forward(self, x):
                return self.act(self.fc(x))

        def marked(x):
            raise NotImplementedError("TODO(migrate): M101 it has no equivalent")

        def average(x):
            return x.flatten()[:1_000_000].mean()

        def hungry(x):
            bytearray(2**60 if x.flatten().shape[0] > 1_000_000 else 0)
            return x.flatten().mean()

        def borrows(x):
            return __import__("runpy").run_path(HELPER)["positive"](x)
"""


@pytest.fixture(scope="module", params=["paddle", "oneflow"])
def outcome(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    planted = plant_in_files(FAULTS, folder)
    for side in ("original", "faulty"):
        shutil.copy(FIXTURES / "research" / "blocks.py", folder / side)
        write(folder / side, {"large.py": LARGE_NORM})
    migrate(folder / "faulty", request.param, out=folder / "port", jobs=1)
    shutil.rmtree(folder / "port" / ".migrate")
    write(
        folder / "original", {"by_hand.py": ORIGINAL, "helper.py": "positive = lambda x: (x + abs(x)) / 2\n"}
    )
    rest = REST.replace("HELPER", repr(str(folder / "original" / "helper.py")))
    write(folder / "port", {"by_hand.py": BY_HAND[request.param].rstrip(" ") + rest})
    only = ("blocks:*", "by_hand:*", "large:*", *(name for name, _ in planted))
    result = verify(folder / "original", folder / "port", Settings(only=only, jobs=1))
    return {check.name: check for check in result.checks}, planted, result


def test_correct_port_matches_with_inputs_that_were_found(outcome):
    checks = [check for name, check in outcome[0].items() if name.startswith("blocks:")]
    assert len(checks) == 17
    assert [(check.name, check.reason) for check in checks if check.status != "match"] == []


def test_found_inputs_cover_configurations_token_ids_and_lists(outcome):
    calls = {name: " ".join(check.inputs) for name, check in outcome[0].items()}
    assert "Namespace(vocab_size=" in calls["blocks:Tagger"] and "int64[2, 6]" in calls["blocks:Tagger"]
    assert "forward([float32[" in calls["blocks:Pyramid"]
    assert "float32[2, 1, 28, 28]" in calls["blocks:Digits"]
    assert "bool[2, 6]" in calls["blocks:SelfAttention"]


@pytest.mark.parametrize("number", range(len(FAULTS)), ids=PLANTED)
def test_fault_is_caught_and_located(outcome, number):
    name, line = outcome[1][number]
    check = outcome[0][name]
    assert check.status == ("error" if FAULTS[number].kind == "boundary" else "mismatch")
    assert is_located(FAULTS[number], check)
    assert abs(check.location.source.number - line) <= (FAULTS[number].kind in ("exception", "boundary"))
    assert check.location.port.path == check.location.source.path
    assert f"--only {name}" in check.reproduce


def test_mismatch_names_the_submodule_and_lists_each_layer(outcome):
    check = outcome[0][outcome[1][0][0]]
    assert check.location.submodule == "norm"
    wrong = [layer.name for layer in check.layers if layer.error > layer.tolerance]
    assert check.layers[0].name == "positions" and wrong[0] == "norm"


def test_port_written_by_hand_with_native_layers_matches(outcome):
    check = outcome[0]["by_hand:Head"]
    assert (check.status, check.reason) == ("match", "")


def test_rounding_of_the_originals_own_norm_is_no_mismatch(outcome):
    check = outcome[0]["large:large_norm"]
    assert (check.status, check.reason) == ("match", "")


def test_buffer_can_be_resized_after_it_was_read(outcome):
    check = outcome[0]["large:Growing"]
    assert (check.status, check.reason) == ("match", "")


def test_fault_that_only_a_large_input_shows_is_caught(outcome):
    check = outcome[0]["by_hand:average"]
    assert check.status == "mismatch" and "[:1_000_000]" in check.location.port.text


def test_running_out_of_memory_on_a_stretched_input_is_only_noted(outcome):
    check = outcome[0]["by_hand:hungry"]
    assert check.status == "match" and any("--memory" in note for note in check.notes)


def test_call_that_runs_code_of_the_original_fails(outcome):
    check = outcome[0]["by_hand:borrows"]
    assert check.status == "error" and "runs helper.py from the original" in check.reason


def test_mark_is_an_error_that_says_so(outcome):
    check = outcome[0]["by_hand:marked"]
    assert (check.status, check.marked) == ("error", True)
    assert "marked line" in check.reason and not outcome[2].passed
