"""Checkpoints pass between PyTorch, migrated code, `migrate weights` and the targets' own loaders."""

import argparse
import io
import os
import tracemalloc
import zipfile

import pytest
import torch
from click.testing import CliRunner

from conformance.checkpoint_samples import sample_files, saved, training_state, whole_model
from conformance.fuzz_checkpoints import fuzz
from conformance.harness import TARGETS, assert_same, assert_same_outcome, migrated, run_cases
from conformance.probe import encode, plain
from migrator.commands.weights import weights
from migrator.model import MigrateError
from migrator.weights import convert_weights

FILES = sample_files()
STATES = [name for name in FILES if not name.startswith("whole")]
PROGRAM = """
import importlib, io, pickle
import torch
from torch import nn

LAYERS = nn.Sequential, nn.Conv1d, nn.BatchNorm1d, nn.ReLU, nn.Linear

def read(name, **options):
    return torch.load(f"{FOLDER}/{name}", **options)

def failure(name):
    try:
        read(name)
    except Exception as error:
        return str(error)

def case_whole():
    return [read(name, weights_only=False)(torch.ones(1, 2, 3)) for name in ("whole.pt", "whole_stream.pt")]

def case_one_after_another():
    file = io.BytesIO(open(f"{FOLDER}/stream.pt", "rb").read() * 2)
    return torch.load(file, weights_only=False)["notes"], torch.load(file, weights_only=False)["views"]

def case_write():
    torch.save(read("zip.pt"), f"{FOLDER}/written.pt")

def case_results():
    found = read("results.pt")
    torch.save([torch.__version__, found["best"], found["base"], found["base"][1]], f"{FOLDER}/again.pt")
    again = read("again.pt")
    # A plain pickle of a port whose support code was one file names this.
    assert callable(pickle.loads(f"c{TARGET}_compat\\n_rebuild_pickled_parameter\\n.".encode()))
    return str(found["version"]), found["version"] > "2.9", again[1].indices, again[0] > "2.9"

def case_converted():
    path = f"{FOLDER}/converted"
    return torch.load(path), importlib.import_module(TARGET).load(path)

def case_failures():
    return {name: failure(name) for name in BAD}
"""


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def zipped(name, data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return file.getvalue()


BAD = {
    **{
        f"cut-{name}": (FILES[name][: len(FILES[name]) // 4], "truncated")
        for name in STATES
        if name != "tar.pth"
    },
    "cut-data": (FILES["stream.pt"][:-3], "truncated"),
    "empty": (b"", "empty"),
    "page": (b"\n<!DOCTYPE html>", "web page"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "archive": (zipped("a.txt", "text"), "not a PyTorch checkpoint"),
    "script": (zipped("model/constants.pkl", ""), "TorchScript"),
    "pickle": (b"\x80\x02}q\x00.", "plain pickle"),
}


def run_program(folder, framework):
    text = f"FOLDER, TARGET, BAD = {str(folder)!r}, {framework!r}, {[*BAD, 'code']!r}\n{PROGRAM}"
    for number, name in enumerate(STATES):
        # The tar format and NumPy scalars are beyond PyTorch's own allow-list.
        trust = ", weights_only=False" * (framework == "torch")
        text += f"\ndef case_{number}():\n    return dict(read({name!r}{trust}))\n"
    names = [*range(len(STATES)), "whole", "one_after_another"]
    files = {"program.py": text}
    if framework != "torch":
        names, files = [*names, "results", "write", "converted", "failures"], migrated(files, framework)
    return run_cases(files, [f"program:case_{name}" for name in names], framework)


def folder_of_samples(factory):
    folder = factory.mktemp("checkpoints")
    bad = {name: data for name, (data, _) in BAD.items()}
    for name, data in {**FILES, **bad, "code": saved([torch.ones(1), MakesFolder(folder / "ran")])}.items():
        (folder / name).write_bytes(data)
    base = torch.arange(6.0).view(2, 3)
    torch.save({"version": torch.__version__, "best": base.max(1), "base": base}, folder / "results.pt")
    return folder


@pytest.fixture(scope="module")
def wanted(tmp_path_factory):
    return run_program(folder_of_samples(tmp_path_factory), "torch")


@pytest.fixture(scope="module", params=TARGETS)
def run(request, tmp_path_factory):
    folder = folder_of_samples(tmp_path_factory)
    convert_weights(folder / "stream.pt", request.param, folder / "converted")
    return folder, run_program(folder, request.param)


def value_of(outcome):
    assert "value" in outcome, outcome["error"]
    return outcome["value"]


@pytest.mark.parametrize("case", [*range(len(STATES)), "whole", "one_after_another"])
def test_load_reads_what_pytorch_wrote(wanted, run, case):
    assert_same_outcome(wanted[f"program:case_{case}"], run[1][f"program:case_{case}"])


def test_pytorch_reads_what_save_wrote(run):
    value_of(run[1]["program:case_write"])
    written = torch.load(run[0] / "written.pt", weights_only=False)
    assert_same(encode(plain(training_state(), torch)), encode(plain(written, torch)))
    assert isinstance(written["views"][-1], torch.nn.Parameter)


def test_versions_named_results_and_views_pass_both_ways_without_trust(run):
    indices = encode(plain(torch.tensor([2, 2]), torch))
    assert_same([str(torch.__version__), True, indices, True], value_of(run[1]["program:case_results"]))
    version, best, base, row = torch.load(run[0] / "again.pt", weights_only=False)
    assert (type(version), type(best)) == (type(torch.__version__), torch.return_types.max)
    assert row.data_ptr() == base[1].data_ptr()


def test_both_loaders_read_converted_weights(run):
    state = training_state()
    if (run[0] / "converted").is_dir():
        state["dtypes"] = [held.float() if held.dtype == torch.bfloat16 else held for held in state["dtypes"]]
    assert_same([encode(plain(state, torch))] * 2, value_of(run[1]["program:case_converted"]))


def test_load_names_the_cause_and_runs_no_code(run):
    messages = value_of(run[1]["program:case_failures"])
    assert [name for name, (_, cause) in BAD.items() if cause not in messages[name].split(name, 1)[1]] == []
    assert "weights_only=False" in messages["code"]
    assert not (run[0] / "ran").exists()


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_leaves_the_earlier_result(tmp_path, name):
    (tmp_path / "in").write_bytes(BAD[name][0])
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(MigrateError) as failure:
        convert_weights(tmp_path / "in", "paddle", tmp_path / "out")
    assert BAD[name][1] in str(failure.value).replace(str(tmp_path), "")
    assert (tmp_path / "out").read_text() == "earlier"


def test_the_command_accounts_for_every_key(tmp_path):
    content = {
        "net": whole_model(),
        "args": argparse.Namespace(lr=1),
        "\x1b[2Jcode": MakesFolder(tmp_path / "ran"),
        "wave": torch.ones(1, dtype=torch.complex64),
        "epoch": 3,
    }
    (tmp_path / "in.pt").write_bytes(saved(content))
    arguments = [str(tmp_path / "in.pt"), "--target", "oneflow", "--out", str(tmp_path / "out"), "--list"]
    for _ in ("first run", "over the first result"):
        result = CliRunner().invoke(weights, arguments)
        assert result.exit_code == 1
    assert [line.split()[0] for line in result.output.splitlines()[:9]] == [
        f"net/{key}" for key in whole_model().state_dict()
    ]
    assert "Left out args: it is a argparse.Namespace" in result.output
    assert "Left out wave: OneFlow has no complex64" in result.output
    assert "9 tensors (0.0 MiB) and 1 other value" in result.output and "left out 3 keys" in result.output
    assert "\x1b" not in result.output and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("target", TARGETS)
def test_other_files_are_not_overwritten(tmp_path, target):
    (tmp_path / "in.pt").write_bytes(FILES["zip.pt"])
    for out in (tmp_path / "in.pt", tmp_path):
        with pytest.raises(MigrateError, match="choose another"):
            convert_weights(tmp_path / "in.pt", target, out)


@pytest.mark.parametrize("target", TARGETS)
def test_memory_stays_near_the_largest_tensor(tmp_path, target):
    (tmp_path / "in.pt").write_bytes(saved({str(key): torch.zeros(2**18) for key in range(20)}))
    tracemalloc.start()
    convert_weights(tmp_path / "in.pt", target, tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 2**20


def test_damaged_files_are_converted_or_refused():
    counts, faults = fuzz(0, lambda done: done < 300)
    assert faults == []
    assert counts["converted"] and counts["refused"]
