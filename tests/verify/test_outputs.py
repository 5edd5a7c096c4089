"""A command runs on to its end, and what it prints, saves and extracts is compared."""

import contextlib
import sys
import tempfile
from pathlib import Path

import pytest

from migrator.environments import interpreter
from migrator.verify import Settings, interpreters
from migrator.verify.command import CommandCheck
from migrator.verify.execution import original_side
from migrator.verify.lines import Lines
from migrator.verify.marks import marked_lines, rank_marks
from migrator.verify.outputs.printed import pair_printed, read_line
from migrator.verify.recordings import follow
from migrator.verify.results import Check, Verification
from migrator.verify.sides import Side
from migrator.verify.trees import CodeTree
from migrator.verify.worker.values import Observation, Variant
from tests.verify.trees import HEADER, ported, write

TRAIN = """
import json, logging, os, resource, time
import numpy as np

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(lineno)d %(message)s")
started = time.time()
x, y = torch.randn(32, 4), torch.randint(3, (32,))
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
print(net, torch.__version__, os.getcwd())
optimiser = torch.optim.Adam(net.parameters(), lr=0.05)
for step in range(1, 31):
    optimiser.zero_grad()
    loss = F.cross_entropy(net(x), y)
    loss.backward()
    optimiser.step()
    if step == 25:
        optimiser.param_groups[0]["lr"] = 0.01
    logging.info("step %d loss %.4f [%.3f]", step, loss.item(), time.time() - started)
if os.environ.get("NEVER"):
    print("unreached")
print("peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, "last", loss, net[2].bias)
hits = (net(x).argmax(1) == y).float().mean().item()
print(f"accuracy {hits:.3f}")
scores = net(x).detach().softmax(1).numpy()
json.dump({"worst": float(scores.min())}, open("metrics.json", "w"))
np.save("scores.npy", scores[:4])
torch.save({"model": net.state_dict(), "optimiser": optimiser.state_dict(), "step": step}, "last.pt")
torch.save({"cpu": torch.get_rng_state()}, "rng_state.pth")
for replacement in (False, True):
    seeded = torch.Generator().manual_seed(1)
    sampler = torch.utils.data.RandomSampler(range(40), replacement, generator=seeded)
    np.save(f"orders_{replacement}.npy", [list(sampler) for epoch in range(2)])
"""
FAULTS = [
    ("= 0.01", "= 0.02", "highest learning rate is 0.02, not 0.01"),
    ("{hits:.3f}", "{1 - hits:.3f}", "printed accuracy in"),
    ("scores.min()", "scores.max()", "worst in"),
    ("scores[:4]", "scores[1:5]", "saved scores.npy"),
    ('"step": step', '"step": step - 1', "step in the saved last.pt is 29, not 30"),
    (
        "net.state_dict()",
        '{k: v * 2 if k == "0.bias" else v for k, v in net.state_dict().items()}',
        "model/0.bias",
    ),
]


@contextlib.contextmanager
def leading(source, *command, most_bytes=2**31, **options):
    """Record the original once. Yields a function that judges a port by that run."""
    settings = Settings(command, **options)
    with original_side(source, settings) as original:
        leader = follow(original, command, most_bytes=most_bytes)

        def judge(port, target):
            tree, scratch = CodeTree(port, source), Path(tempfile.mkdtemp(dir=original.scratch))
            side = Side(tree, original.tree, target, settings, scratch, original.isolation)
            return CommandCheck(original, side, Lines(original.tree, tree), command, leader).run()[0]

        judge.leader = leader
        yield judge


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    source = write(tmp_path_factory.mktemp("outputs") / "repo", {"train.py": HEADER + TRAIN})
    with leading(source, "train.py", steps=2) as judge:
        yield source, judge


def test_times_memory_and_paths_are_passed_over(training):
    source, judge = training
    check = judge(ported(source, "paddle"), "paddle")
    assert (check.status, check.reason, check.cut_short) == ("match", "", False)
    assert len(check.losses.port) == 2 and check.compared > 200
    assert any("Passed over" in note and "loss" in note for note in check.notes)  # the time without a label


def test_faults_after_the_compared_steps_are_found(training, monkeypatch):
    monkeypatch.setattr("migrator.verify.command.MOST_DIFFERENCES", 1000)
    source, judge = training
    edits = [("train.py", old, new) for old, new, _ in FAULTS] + [("train.py", "detach()", "detach().neg()")]
    check = judge(ported(source, "oneflow", edits), "oneflow")
    found = "\n".join(f"{each.what} {each.message}" for each in check.differences)
    assert check.status == "mismatch"
    assert [text for *_, text in FAULTS if text not in found] == []
    assert "train.py:27 takes out of the framework" in found
    assert "printed loss" not in found and "optimiser/state" not in found, found


def test_marks_are_ranked_by_what_the_original_reached(training, tmp_path):
    source, judge = training
    text = HEADER + TRAIN
    for line in ('print("unreached")', 'print(f"accuracy {hits:.3f}")'):
        text = text.replace(line, line + "  # TODO(migrate): M101 look")
    port = write(tmp_path, {"train.py": "import os\n" + text})
    lines = Lines(CodeTree(source, port), CodeTree(port, source))
    marks = rank_marks(lines, marked_lines(lines, ["train.py"]), set(judge.leader.read("lines")), set())
    assert [(mark.line.number, mark.reached) for mark in marks] == [(27, "command"), (24, "nothing")]


ENDLESS = """
class Net(nn.Linear):
    def forward(self, x):
        return super().forward(x)

net = Net(2, 1)
optimiser = torch.optim.SGD(net.parameters(), lr=0.1)
for rows in (2, 3, 4, 5000):
    net(torch.ones(rows, 2))
while True:
    net(torch.ones(2)).sum().backward()
    optimiser.step()
"""


def test_an_endless_command_is_cut_short_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("migrator.verify.recordings._LEADERS_TIME", 0)
    source = write(tmp_path / "repo", {"train.py": HEADER + ENDLESS})
    with leading(source, "train.py", steps=3, most_bytes=0) as judge:
        check = judge(ported(source, "oneflow"), "oneflow")
        recorded = [case.calls[0].args[0].array.shape[0] for case in judge.leader.read("calls")]
    assert recorded == [2, 3, 5000]  # the first calls are replayed, and the largest
    assert (check.status, check.cut_short) == ("match", True)
    assert check.notes[0].startswith("Cut short after step 3")
    assert "fixed weights" in check.notes[1] and len(check.losses.port) == 1  # no room for further steps


def test_a_command_that_ends_unverified_does_not_pass():
    module = Check("ops:f", "function", "match")
    assert Verification(None, None, [module, Check("ops:g", "function", "unverified")]).passed
    assert not Verification(None, None, [module, Check("train.py", "script", "unverified")]).passed


# These commands import no framework, so they are quick on each target's interpreter.
@pytest.fixture(params=["paddle", "oneflow"])
def target(request):
    return request.param


def test_a_file_that_the_port_lacks_is_named(tmp_path, target):
    code = """
        import os, subprocess
        size = int(open("data/meta.txt").read()) if os.path.exists("data/meta.txt") else 50304
        subprocess.run(["cat", "data/by_child.bin"])
        open("out/made.txt", "w").write("new"); open("out/made.txt").read()
    """
    data = dict.fromkeys(["data/meta.txt", "data/by_child.bin", "data/unread.bin", "out/made.txt"], "65")
    source, port = (
        write(tmp_path / "repo", {"run.py": code} | data),
        write(tmp_path / "port", {"run.py": code}),
    )
    with leading(source, "run.py") as judge:
        check = judge(port, target)
    assert check.status == "error" and "data/meta.txt, which the port lacks" in check.reason
    assert "unread" not in check.reason and "made" not in check.reason
    if "noatime" not in Path("/proc/mounts").read_text():
        assert "data/by_child.bin" in check.reason


@pytest.mark.parametrize("route", ["{}/repo/lib", "../repo/lib"])
def test_a_port_that_loads_the_originals_code_fails(tmp_path, target, route):
    files = {
        "run.py": f"import sys\nsys.path.insert(0, {route.format(tmp_path)!r})\nimport util\n",
        "lib/util.py": "",
    }
    source, port = write(tmp_path / "repo", files), write(tmp_path / "port", files)
    with leading(source, "run.py") as judge:
        check = judge(port, target)
    assert check.status == "error" and "runs lib/util.py from the original" in check.reason


def test_a_missing_pytest_is_named(tmp_path):
    source = write(tmp_path / "repo", {"test_it.py": "def test_it(): pass\n"})
    with leading(source, "-m", "pytest", "-p", "no:cacheprovider") as judge:
        check = judge(write(tmp_path / "port", {"test_it.py": "def test_it(): pass\n"}), "oneflow")
    assert "has no pytest" in check.reason and "migrate env --target oneflow --with pytest" in check.reason


def test_the_order_of_a_set_is_named_as_the_cause(tmp_path):
    code = "words = list(set('the quick brown fox jumps over a lazy dog'.split()))\n"
    code += "print('indices', *map(words.index, sorted(words)))\n"
    source, port = (write(tmp_path / name, {"run.py": code}) for name in ("repo", "port"))
    with leading(source, "run.py") as judge:
        check = judge(port, "oneflow")
    assert check.status == "unverified" and "order of a set of strings" in check.reason


def test_both_sides_get_one_python_where_one_has_both_frameworks(tmp_path, monkeypatch):
    older = interpreter("oneflow")
    monkeypatch.setattr(
        interpreters, "interpreter", lambda name: sys.executable if name == "torch" else older
    )
    tree = CodeTree(write(tmp_path, {"ops.py": "import numpy\n"}), tmp_path)

    def chosen(target, **given):
        return interpreters.choose_interpreters(Settings(**given), tree, tree, target)

    assert chosen("paddle") == (sys.executable, sys.executable)
    assert chosen("paddle", target_python=older) == chosen("oneflow") == (sys.executable, older)


def test_safetensors_files_are_compared_and_no_module_is_asked_for_equality(tmp_path):
    text = """
from safetensors.torch import save_model

class Metric(nn.Linear):
    __hash__ = nn.Linear.__hash__

    def __eq__(self, other):
        return nn.Sequential(self, other)

net = nn.Sequential(Metric(2, 2))
net(torch.ones(2))
save_model(net, "model.safetensors")
"""
    source = write(tmp_path / "repo", {"train.py": HEADER + text})
    with leading(source, "train.py") as judge:
        check = judge(ported(source, "oneflow"), "oneflow")
    assert (check.status, check.reason) == ("match", "")


def test_programs_of_a_shell_script_are_told_apart_and_an_unseeded_one_gets_advice(tmp_path):
    files = {
        "first.py": "import numpy as np\nnp.save('w.npy', np.ones(3))\n",
        "second.py": "import numpy as np\nnp.save('w.npy', np.random.default_rng().normal(size=99))\n",
        "run.sh": "python first.py\npython second.py\n",
    }
    with leading(write(tmp_path / "repo", files), "run.sh") as judge:
        check = judge(write(tmp_path / "port", files), "oneflow")
        assert [each.program for each in sorted(judge.leader.observations, key=lambda o: o.program)] == [0, 1]
    assert check.status == "unverified" and "does not reproduce the tensor in the saved w.npy" in check.reason
    assert "give each generator a fixed seed" in check.reason


@pytest.mark.parametrize(
    ("line", "numbers"),
    [
        ("iter 10: loss 2.5e-01, time 33.20ms, mfu 3.1%", ["10", "2.5e-01"]),
        (
            "Epoch: [3][10/50] Time 0.12 (0.15) Loss 0.5 (0.6) Acc@1 -9.5",
            ["3", "10", "50", "0.5", "0.6", "1", "-9.5"],
        ),
        ("2026-01-02 03:04:05,678 saved runs/exp_3/ckpt-7.pt (12.5 MB) in 0:00:03", []),
        ("train/loss=0.25 at 812.5 samples/s on cuda:0, max mem: 2048, torch 2.13.0+cpu", ["0.25"]),
        ("test time accuracy 0.9, 3 s per epoch, ppl nan", ["0.9", "nan"]),
        ("time per epoch: 4.2, r 0.5 s 0.25", ["0.5", "0.25"]),
    ],
)
def test_results_are_told_from_measurements(line, numbers):
    assert [number.text for number in read_line(line)[1]] == numbers


@pytest.mark.parametrize(
    ("original", "port", "is_close"),
    [
        ("loss 0.123456", "loss 0.123457", True),
        ("loss 0.123456", "loss 0.1235", True),
        ("loss -0.000250", "loss -0.000251", True),
        ("loss -0.000250", "loss -0.000253", False),
        ("lr 1.0e-06", "lr 1.1e-06", False),
        ("Test accuracy: 0.875", "acc=0.8750", True),
        ("accuracy 0.5", "accuracy 0.6", False),
        ("accuracy 0.5", "accuracy 0.53125", False),
        ("correct 45/64", "correct 46/64", False),
        ("Test accuracy: 0.875", "acc=0.125", False),
        ("Test accuracy: 0.875", "done", False),
        ("loss 0.5 ppl 1.6", "loss 1.6 ppl 0.5", False),
    ],
)
def test_printed_numbers_are_compared_to_their_precision(original, port, is_close):
    ours, theirs = (
        [Observation("printed", 0, 0, 1, (2, 0), True, ("a.py", 1), "", 0, text)] for text in (original, port)
    )
    gaps = [pair.gap for pair in pair_printed(ours, theirs).values()]
    assert gaps and all(gap.is_close for gap in gaps) == is_close


LONG_SUMS = """
weight, first = nn.Parameter(torch.zeros(500_000)), nn.Parameter(torch.tensor([[12.0]]))
optimiser = torch.optim.SGD([weight, first], lr=0.1)
logits = torch.cat([first, torch.zeros(1, 200_000)], 1)
((weight * 0.1).sum() + F.cross_entropy(logits, torch.tensor([0]))).backward()
nn.utils.clip_grad_norm_([weight], 1.0)
optimiser.step()
"""


def test_pytorchs_own_errors_in_a_long_norm_and_a_long_softmax_are_no_faults(tmp_path):
    source = write(tmp_path / "repo", {"train.py": HEADER + LONG_SUMS})
    with leading(source, "train.py") as judge:
        check = judge(ported(source, "paddle"), "paddle")
    assert (check.status, check.reason) == ("match", "") and check.largest_error > 1e-8


FILLED_LATER = """
with torch.device("meta"):
    net = nn.Sequential(nn.Linear(1, 1, bias=False))
net.load_state_dict({"0.weight": torch.ones(1, 1)}, assign=True)
net(torch.ones(1))
"""


def test_weights_that_fill_a_meta_module_get_their_last_bits_changed(tmp_path):
    with original_side(write(tmp_path, {"run.py": HEADER + FILLED_LATER}), Settings()) as original:
        (stage,) = follow(original, ("run.py",), variant=Variant(noise=1)).values()
    assert abs(stage.values["output of call 1"].array.item() - 1) == 2.0**-23


def test_a_trace_has_the_settings_of_layers_but_not_inplace(tmp_path):
    """A port may drop it, and every mismatch would be laid at the first line that holds such a layer."""
    script = HEADER + "layer = nn.Dropout(0.5, inplace=True)\nnn.Sequential(layer)(torch.ones(1))\n"
    with original_side(write(tmp_path, {"run.py": script}), Settings()) as original:
        (stage,) = follow(original, ("run.py",), variant=Variant(trace=True), traced_step=1).values()
    assert {"layer.p", "layer.inplace"} & {event.name for event in stage.trace} == {"layer.p"}
