"""The list of exceptions, and the coverage page."""

from __future__ import annotations

import fnmatch
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import tomli

from conformance.op_db.sweep import VERDICTS, Result

PAGE = Path(__file__).parents[2] / "docs" / "dev" / "coverage.md"
_EXCEPTIONS = tomli.loads(Path(__file__).with_name("exceptions.toml").read_text(encoding="utf-8"))
_TITLES = {"paddle": "Paddle", "oneflow": "OneFlow"}

_INTRODUCTION = """\
# Operator coverage

`python -m conformance.op_db --write` generates this page from all samples in `op_db` of PyTorch {version}, on
the CPU. It shows each operator's latest stored result: a full run, updated by later runs of some operators.
[Figures](figures.md) describes the sweep and its verdicts.

An operator counts if it runs on the CPU in float32 and no part of its name starts with an underscore. Its
verdict is the worst among its cases. A case is one sample in one form and dtype.
"""


def exception(name: str, target: str) -> str | None:
    """Why an operator is allowed to be unequal on a target."""
    listed = _EXCEPTIONS["both"] | _EXCEPTIONS[target]
    return next((reason for glob, reason in listed.items() if fnmatch.fnmatch(name, glob)), None)


def is_expected(result: Result, target: str) -> bool:
    return result.verdict == ("marked" if exception(result.name, target) else "equal")


def tally(results: Sequence[Result]) -> tuple[Counter[str], Counter[str]]:
    """The verdicts of the operators that count, and of their cases."""
    scored = [result for result in results if result.scored and result.counts]
    return Counter(result.verdict for result in scored), sum((result.counts for result in scored), Counter())


def summary(counts: Counter[str]) -> str:
    parts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS)
    return f"{parts} ({counts['equal'] / max(counts.total(), 1):.1%} equal)"


def page(results: dict[str, list[Result]]) -> str:
    lines = [
        _INTRODUCTION.format(version=version("torch")),
        "| Target | Operators | Cases |",
        "|---|---|---|",
    ]
    for target, found in results.items():
        lines.append(f"| {_TITLES[target]} | {' | '.join(map(summary, tally(found)))} |")
    without = [f"`{one.name}`" for one in next(iter(results.values())) if not one.counts]
    lines += [
        "",
        f"Not counted, for want of a public call with CPU samples in these dtypes: {', '.join(without)}.",
    ]
    for target, found in results.items():
        groups = defaultdict(list)
        for result in found:
            if result.verdict != "equal":
                share = f"`{result.name}` ({result.counts['equal']}/{result.counts.total()})"
                groups[result.verdict, exception(result.name, target) or "Open fault"].append(share)
        lines += ["", f"## Not equal on {_TITLES[target]}", ""]
        lines += ["| Verdict | Reason | Operators (equal cases/all) |", "|---|---|---|"]
        lines += [
            f"| {verdict} | {reason} | {', '.join(names)} |" for (verdict, reason), names in groups.items()
        ]
    return "\n".join(lines) + "\n"
