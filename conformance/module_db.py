"""Run PyTorch's own `module_db` samples through `migrate`, and compare each target with PyTorch.

Usage: python -m conformance.module_db [--target T] [--samples N] [--verbose] [PATTERN]...
"""

from __future__ import annotations

import collections
import fnmatch
import hashlib
import importlib.metadata
import pickle
from pathlib import Path
from typing import Any

import click
import numpy as np

from conformance import module_samples
from conformance.harness import PRELUDE, TARGETS, assert_same, case_names, run_cases
from migrator.convert import convert
from migrator.environments import cache_folder
from migrator.model import MARK, Options

VERDICTS = ("wrong", "error", "marked", "rounding", "equal")  # a module has its samples' first

Verdicts = dict[str, list[tuple[str, str]]]  # by module, each sample's verdict and what went wrong


def _cases_of(files: dict[str, str]) -> list[str]:
    sources = {path.removesuffix(".py"): text for path, text in files.items() if path.endswith(".py")}
    return [case for module, text in sources.items() for case in case_names(module, text)]


def references(patterns: tuple[str, ...], limit: int | None, cache: Path) -> dict[str, Any]:
    """For each module, its files and PyTorch's outcome of each case in them."""
    recipe = Path(module_samples.__file__).read_text() + PRELUDE + importlib.metadata.version("torch")
    path = cache / f"{hashlib.sha256(f'{recipe}{limit}'.encode()).hexdigest()[:16]}.pickle"
    known = (
        pickle.loads(path.read_bytes())
        if path.exists()
        else {name: {"files": files} for name, files in module_samples.sources(limit).items()}
    )
    chosen = {name: known[name] for name in known if any(fnmatch.fnmatch(name, each) for each in patterns)}
    if missing := [entry for entry in chosen.values() if "outcomes" not in entry]:
        files = _all_files(missing)
        outcomes = run_cases(files, _cases_of(files), "torch")
        for entry in missing:
            entry["outcomes"] = {case: outcomes[case] for case in _cases_of(entry["files"])}
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(known))
    return chosen


def _all_files(entries: Any) -> dict[str, str]:
    shared = {"prelude.py": PRELUDE, "driver.py": module_samples.DRIVER}
    return shared | {path: text for entry in entries for path, text in entry["files"].items()}


def _judge(want: Any, got: Any, is_marked: bool) -> tuple[str, str]:
    if "error" in got:
        return "marked" if MARK in got["error"] else "error", got["error"]
    try:
        assert_same(want["value"], got["value"])
    except AssertionError as difference:
        return "marked" if is_marked else "wrong", str(difference)
    return "equal", ""


def _converted(files: dict[str, str], target: str) -> tuple[dict[str, str], set[str]]:
    """The migrated files, and the paths of those that have a mark."""
    code = {path: text for path, text in files.items() if path.endswith(".py")}
    conversion = convert(code, Options(target, source_version="2.13"))
    texts = {path: result.text for path, result in conversion.files.items()}
    marked = {path for path, result in conversion.files.items() if result.findings}
    return files | texts | conversion.support_files, marked


def _is_near(want: Any, got: Any) -> bool:
    if type(want) is not type(got) or not isinstance(want, tuple | dict | list):
        return want == got
    if isinstance(want, tuple):
        arrays = [np.frombuffer(each[2][2], each[2][0]) for each in (want, got)]
        return want[2][:2] == got[2][:2] and np.allclose(arrays[1], arrays[0], 1e-3, 1e-4, equal_nan=True)
    if isinstance(want, dict):
        return list(want) == list(got) and _is_near(list(want.values()), list(got.values()))
    return len(want) == len(got) and all(map(_is_near, want, got))


def _equal_in_float64(chosen: dict[str, Any], cases: list[str], target: str) -> set[str]:
    """Rounding shrinks with the precision, and another formula does not."""
    files = _all_files(chosen[name] for name in {case.partition(":")[0] for case in cases})
    files["driver.py"] = files["driver.py"].replace("PRECISION = torch.float32", "PRECISION = torch.float64")
    want, got = run_cases(files, cases, "torch"), run_cases(_converted(files, target)[0], cases, target)
    return {
        case for case in cases if "value" in want[case] and _judge(want[case], got[case], False)[0] == "equal"
    }


def sweep(chosen: dict[str, Any], target: str) -> Verdicts:
    files, marked = _converted(_all_files(chosen.values()), target)
    wanted = {
        name: {case: outcome for case, outcome in entry["outcomes"].items() if "value" in outcome}
        for name, entry in chosen.items()
    }
    got = run_cases(files, [case for cases in wanted.values() for case in cases], target)
    found, near = {}, []
    for name, cases in wanted.items():
        for case, want in cases.items():
            found[case] = _judge(want, got[case], f"{name}.py" in marked)
            if found[case][0] != "equal" and _is_near(want["value"], got[case].get("value")):
                near.append(case)
    for case in _equal_in_float64(chosen, near, target) if near else ():
        found[case] = ("rounding", found[case][1])
    return {
        name: [(found[case][0], f"{case}\n{found[case][1]}") for case in cases]
        for name, cases in wanted.items()
    }


def _report(target: str, verdicts: Verdicts, verbose: bool) -> bool:
    modules: collections.Counter[str] = collections.Counter()
    for name, samples in verdicts.items():
        counts = collections.Counter(verdict for verdict, _ in samples)
        worst = min(counts, key=VERDICTS.index, default="error")
        modules[worst] += 1
        if worst != "equal":
            click.echo(f"{target} {name}: {dict(counts)}")
            if verbose:
                click.echo(next((detail for verdict, detail in samples if verdict == worst), "no samples"))
    tally = ", ".join(f"{modules[verdict]} {verdict}" for verdict in reversed(VERDICTS))
    click.echo(f"{target}: {len(verdicts)} modules, {sum(map(len, verdicts.values()))} samples: {tally}")
    return not (modules["wrong"] or modules["error"])


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--target", "targets", type=click.Choice(TARGETS), multiple=True, default=TARGETS)
@click.option("--samples", type=click.IntRange(1), help="Take a seeded choice of this many for each module.")
@click.option("--verbose", "-v", is_flag=True, help="Show the first failure of each module.")
def main(patterns: tuple[str, ...], targets: tuple[str, ...], samples: int | None, verbose: bool) -> None:
    """Compare the modules whose names match a pattern, such as 'Conv*'."""
    chosen = references(patterns or ("*",), samples, cache_folder() / "module_db")
    if not chosen:
        raise click.UsageError("No module has such a name.")
    passed = [_report(target, sweep(chosen, target), verbose) for target in targets]
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
