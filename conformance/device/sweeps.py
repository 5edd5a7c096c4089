"""Run the rules' examples, `op_db` and `module_db` with their inputs on a given device.

PyTorch on the CPU gives the values and the gradients. `pretend_cuda` gives the device of each result.
"""

from __future__ import annotations

import dataclasses
import fnmatch
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomllib

from conformance import module_db, module_samples
from conformance.harness import PRELUDE, assert_same, case_names, migrated, run_cases
from conformance.op_db import coverage
from conformance.op_db.cases import Case, Library
from conformance.op_db.sweep import sweep
from conformance.rule_examples import example_modules
from migrator.environments import cache_folder, interpreter
from migrator.verify import worker

HERE = Path(__file__).parent
PRETEND_CUDA = Path(worker.__file__).with_name("pretend_cuda.py")
DEVICES = ("cpu", "cuda:0", "cuda:1")
Results = dict[str, str | None]  # by the name of an example, operator or module: what went wrong

# Both sides run each case through `placed`. The target is told which cases mix devices unless the default
# device is set, as they do in PyTorch.
_PLACING = """
import torch


def devices_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [device for item in value for device in devices_in(item)]
    return [device_of(value)] if isinstance(value, torch.Tensor) else []
"""
_PLACING_IN_PYTORCH = """
from pretend_cuda import PretendCuda


def device_of(tensor):
    return str(PretendCuda.device_of(tensor) or "unknown")


def placed(case, name):
    for default in ("cpu", DEVICE):
        torch.manual_seed(0)
        with PretendCuda(default) as machine:
            value = case()
            found = {"default": default, "devices": devices_in(value), "value": value}
        if not machine.mixed:
            break
    return found
"""
_PLACING_IN_PORT = """

def device_of(tensor):
    return str(tensor.device)

def placed(case, name):
    default = DEVICE if name in NEEDS_DEFAULT else "cpu"
    torch.set_default_device(default)
    try:
        value = case()
    finally:
        torch.set_default_device("cpu")
    return {"default": default, "devices": devices_in(value), "value": value}
"""


def _with_placing(module: str, text: str) -> str:
    wrappers = "".join(
        f"\n\ndef placed_{case.partition(':')[2]}():\n    return placed({case.partition(':')[2]}, {case!r})\n"
        for case in case_names(module, text)
    )
    return f"{text}\n\nfrom placing import placed\n{wrappers}"


def _compare(files: dict[str, str], cases: Sequence[str], target: str, device: str) -> dict[str, str | None]:
    """What is wrong with each case that PyTorch can run."""
    prelude = PRELUDE.replace('dtype="float32"))', f'dtype="float32"), device={device!r})')
    prelude = prelude.replace("named = dict(module.", f"named = dict(module.to({device!r}).")
    data = {path: text for path, text in files.items() if not path.endswith(".py")}
    code = {path: _with_placing(path[:-3], text) for path, text in files.items() if path not in data}
    code["prelude.py"], placing = prelude, f"{_PLACING}\n\nDEVICE = {device!r}\n"
    called = {case: case.replace(":", ":placed_") for case in cases}
    pretending = {"pretend_cuda.py": PRETEND_CUDA.read_text()}
    reference = code | data | pretending | {"placing.py": placing + _PLACING_IN_PYTORCH}
    wanted = dict(zip(cases, run_cases(reference, list(called.values()), "torch").values()))
    usable = [case for case in cases if "value" in wanted[case]]
    mixing = [case for case in usable if wanted[case]["value"]["default"] != "cpu"]
    code["placing.py"] = f"{placing}NEEDS_DEFAULT = {mixing!r}\n{_PLACING_IN_PORT}"
    port = migrated(code, target, source_version="2.13") | data
    found = run_cases(port, [called[case] for case in usable], target)
    problems = {case: _problem(wanted[case]["value"], found[called[case]]) for case in usable}
    return {
        case: problems.get(case, f"PyTorch cannot run it:\n{wanted[case].get('error')}") for case in cases
    }


def _problem(want: Any, got: dict[str, Any]) -> str | None:
    if "error" in got:
        return got["error"]
    found = got["value"]
    if len(want["devices"]) == len(found["devices"]):
        found["devices"] = [a if a == "unknown" else b for a, b in zip(want["devices"], found["devices"])]
    try:
        assert_same(want, found)
    except AssertionError as difference:
        return str(difference)
    return None


def _listed(kind: str, device: str, *, simulated: bool) -> set[str]:
    return {
        name
        for group in tomllib.loads((HERE / "known.toml").read_text())[kind]
        if (simulated or not group.get("plugin_only")) and device in group.get("devices", DEVICES[1:])
        for name in group["names"]
    }


def _worst(named: Iterator[tuple[str, str | None]]) -> Results:
    results: Results = {}
    for name, problem in named:
        results[name] = results.get(name) or problem
    return results


def _chosen(names: Sequence[str], patterns: Sequence[str], most: int | None) -> list[str]:
    matching = sorted({name for name in names if any(fnmatch.fnmatch(name, each) for each in patterns)})
    return matching if most is None or most >= len(matching) else random.Random(0).sample(matching, most)


def rules(target: str, device: str, patterns: Sequence[str] = ("*",), most: int | None = None) -> Results:
    """The examples of the rules that the target supports. torchvision's need an environment of their own."""
    modules, rule_of = example_modules()
    left_out = _listed("not_run", device, simulated=True)
    usable = {
        case: rule.entry
        for case, rule in rule_of.items()
        if not (rule.spelling(target, "unsupported") or case.startswith("vision") or rule.entry in left_out)
    }
    entries = set(_chosen(list(usable.values()), patterns, most))
    cases = [case for case, entry in usable.items() if entry in entries]
    made_by_hand = re.compile(r"^(    (?:pos|square|n|index|mask) = torch\.tensor\(.*)\)$", re.MULTILINE)
    files = {
        f"{module}.py": made_by_hand.sub(rf"\1, device={device!r})", modules[module])
        for module in {case.partition(":")[0] for case in cases}
    }
    return _worst((usable[case], problem) for case, problem in _compare(files, cases, target, device).items())


def modules(target: str, device: str, patterns: Sequence[str] = ("*",), most: int | None = None) -> Results:
    """Two seeded samples of each module, in training, in evaluation and frozen."""
    known = module_db.references(("*",), 2, cache_folder() / "module_db")
    chosen = {name: known[name] for name in _chosen(list(known), patterns, most)}
    driver = module_samples.DRIVER.replace(".reshape(shape))", f".reshape(shape), device={device!r})")
    files = {"driver.py": driver.replace("module.to(PRECISION)", f"module.to({device!r}, PRECISION)")}
    files |= {path: text for entry in chosen.values() for path, text in entry["files"].items()}
    cases = [case for entry in chosen.values() for case, seen in entry["outcomes"].items() if "value" in seen]
    found = _compare(files, cases, target, device)
    return _worst((case.partition(":")[0], problem) for case, problem in found.items())


def _expecting(value: Any, device: str) -> Any:
    if isinstance(value, list):
        return [_expecting(item, device) for item in value]
    return value | {"device": device} if isinstance(value, dict) else value


def _on_device(case: Case, device: str) -> Case:
    """The samples name the CPU where they name a device at all."""
    named = (re.sub(r"""(['"])cpu\1""", repr(device), line) for line in case.lines)
    lines = tuple(
        line.replace("torch.empty(0, dtype", f"torch.empty(0, device={device!r}, dtype") for line in named
    )
    inputs = [spec | {"device": device} for spec in case.inputs]
    result_device = device if inputs or lines != case.lines else "cpu"
    return dataclasses.replace(
        case, lines=lines, inputs=inputs, expected=_expecting(case.expected, result_device)
    )


def operators(target: str, device: str, patterns: Sequence[str] = ("*",), most: int | None = None) -> Results:
    """Ten seeded cases of each operator that is equal on the CPU."""
    library = Library(3)
    names = [name for name in library.names() if not coverage.exception(name, target)]
    loaded = (library.load(name).sampled(10) for name in _chosen(names, patterns, most))
    placed = (
        dataclasses.replace(one, cases=[_on_device(case, device) for case in one.cases]) for one in loaded
    )
    return {
        result.name: result.failures[0][1] if result.failures else None
        for result in sweep(placed, target, interpreter(target))
    }


SWEEPS = {"rules": rules, "op_db": operators, "module_db": modules}


def surprises(kind: str, results: Results, device: str, *, simulated: bool) -> dict[str, str]:
    """The failures that `known.toml` does not list, and the listed entries that pass."""
    known = _listed(kind, device, simulated=simulated)
    return {
        name: problem or "It is listed in known.toml, but passes."
        for name, problem in results.items()
        if (problem is None) == (name in known)
    }
