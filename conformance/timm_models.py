"""Migrate timm, and compare the smallest model of each of its model files with PyTorch's.

python -m conformance.timm_models paddle|oneflow [MODEL_FILE...]
"""

from __future__ import annotations

import difflib
import io
import json
import subprocess
import sys
import tokenize
from collections import Counter
from pathlib import Path

import numpy as np

from conformance.libraries_used import WORK, installed, migrated, reference_python
from conformance.timm_probe import IN_FLOAT64
from migrator.environments import interpreter
from migrator.model import MARK

TIMM = "timm==1.0.31"
PROBE = Path(__file__).with_name("timm_probe.py")
TOLERANCE = 1e-3  # of each tensor's norm
FLOAT64_TOLERANCE, FLOAT64_FLOOR = 1e-6, 1e-13
DRIFT_ALLOWANCE = 20  # times the change in PyTorch's own result when the input changes in its last digits


def probe(python: str, framework: str, code: Path, results: Path, models: list[str]) -> None:
    """Run the models that have no result yet; a crash costs one model."""
    results.mkdir(parents=True, exist_ok=True)
    command = [python, str(PROBE), framework, str(code), str(WORK / "timm" / "torch"), str(results)]
    if not (results / "imports.json").exists():
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    while left := [name for name in models if not any(results.glob(f"{name}.[ne]*"))]:
        subprocess.run([*command, *left], capture_output=True)


def verdict(name: str, reference: Path, results: Path) -> tuple[str, str]:
    if (reference / f"{name}.error").exists():
        return "not run by PyTorch", (reference / f"{name}.error").read_text()
    if (error := results / f"{name}.error").exists():
        return "marked" if MARK in error.read_text() else "error", error.read_text()
    want, nudged = np.load(reference / f"{name}.npz"), np.load(reference / f"{name}.nudged.npz")
    got = np.load(results / f"{name}.npz")
    if set(got) != set(want):
        return "mismatch", f"other parameters: {sorted(set(got) ^ set(want))[:4]}"
    tolerance, floor = (FLOAT64_TOLERANCE, FLOAT64_FLOOR) if name.endswith(IN_FLOAT64) else (TOLERANCE, 0)
    for key, expected in want.items():
        if got[key].shape != expected.shape:
            return "mismatch", f"{key} has shape {got[key].shape}, not {expected.shape}"
        size, error, drift = (
            np.linalg.norm(expected.astype("float64") - other) for other in (0, got[key], nudged[key])
        )
        if not error <= tolerance * size + DRIFT_ALLOWANCE * drift + floor:
            return "mismatch", f"{key} is off by {error:.2g}, with norm {size:.2g} and drift {drift:.2g}"
    return "match", ""


def describe_diff(source: Path, port: Path) -> str:
    def comments(text: str) -> Counter[str]:
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        found = (
            token.string.partition(f"# {MARK}")[0].strip()
            for token in tokens
            if token.type == tokenize.COMMENT
        )
        return Counter(filter(None, found))

    totals: Counter[str] = Counter()
    for path in source.rglob("*.py"):
        before, after = path.read_text(), (port / path.relative_to(source)).read_text()
        compile(after, str(path), "exec")
        lines = before.splitlines()
        kept = difflib.SequenceMatcher(None, lines, after.splitlines(), autojunk=False).get_matching_blocks()
        totals.update(files=1, lines=len(lines), changed=len(lines) - sum(block.size for block in kept))
        totals.update(comments=comments(before).total(), lost=(comments(before) - comments(after)).total())
    return (
        f"{totals['files']} files parse; "
        f"{totals['changed'] / totals['lines']:.1%} of {totals['lines']} lines changed; "
        f"{totals['lost']} of {totals['comments']} comments lost"
    )


def compared(target: str, source: Path, port: Path, models: list[str]) -> dict[str, tuple[str, str]]:
    reference, results = WORK / "timm" / "torch", WORK / "timm" / target
    probe(reference_python(), "torch", source, reference, models)
    for stale in (path for name in models for path in results.glob(f"{name}.*")):
        stale.unlink()
    probe(interpreter(target), target, port, results, models)
    return {name: verdict(name, reference, results) for name in models}


def main(target: str, *files: str) -> None:
    source, reference, results = installed(TIMM), WORK / "timm" / "torch", WORK / "timm" / target
    probe(reference_python(), "torch", source, reference, [])
    listed = json.loads((reference / "imports.json").read_text())
    models = [name for file, name in listed["models"].items() if not files or file in files]
    port = migrated(source, target)
    if not files:
        (results / "imports.json").unlink(missing_ok=True)
    verdicts = compared(target, source, port, models)
    # Rounding can flip a ReLU, or fill a gradient that is zero on paper. A fault shows in float64 too.
    doubtful = [name + IN_FLOAT64 for name, (kind, _) in verdicts.items() if kind == "mismatch"]
    precise = compared(target, source, port, doubtful)
    counts: Counter[str] = Counter()
    for name, (kind, detail) in verdicts.items():
        again, why = precise.get(name + IN_FLOAT64, ("", ""))
        counts["match only in float64" if again == "match" else kind] += 1
        if kind != "match":
            print(f"{kind}: {name}: {detail.strip().splitlines()[-1][:200]}")
        if again:
            print(f"    in float64: {again} {why.strip()[-200:]}")
    failed = json.loads((results / "imports.json").read_text())["failed"]
    print(
        "Modules that import on PyTorch only:",
        {key: failed[key] for key in failed.keys() - listed["failed"].keys()},
    )
    if not files:
        print(describe_diff(source, port))
    print(f"{counts['match']} of {len(models)} models match on {target}: {dict(counts)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
