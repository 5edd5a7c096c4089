"""Sweep a list of one-line expressions: migrate them, and compare values and gradients with PyTorch's."""

import fnmatch
from collections.abc import Callable, Iterable
from typing import Any

import click

from conformance.harness import PRELUDE, TARGETS, migrated, run_cases

Outcomes = dict[str, dict[str, Any]]


def listed(text: str) -> list[str]:
    """The expressions in a text, which line ends and semicolons separate."""
    return [expression.strip() for line in text.strip().splitlines() for expression in line.split(";")]


def outcomes(header: str, calls: dict[str, str], framework: str) -> Outcomes:
    """Run each call in a module that starts with `header`, and give the outcomes by the calls' labels."""
    cases = "".join(f"\n\ndef case_{at}():\n    return {call}\n" for at, call in enumerate(calls.values()))
    files = {"prelude.py": PRELUDE, "swept.py": header + cases}
    if framework != "torch":
        files = migrated(files, framework, source_version="2.13")
    found = run_cases(files, [f"swept:case_{at}" for at in range(len(calls))], framework)
    return dict(zip(calls, found.values()))


def chosen(calls: dict[str, str], patterns: Iterable[str]) -> dict[str, str]:
    """The calls whose label holds one of the patterns."""
    globs = [f"*{pattern}*" for pattern in patterns] or ["*"]
    return {label: call for label, call in calls.items() if any(fnmatch.fnmatch(label, g) for g in globs)}


def faults(want: Outcomes, got: Outcomes, check: Callable[[Any, Any], None]) -> dict[str, str]:
    """What went wrong, by label. `check` asserts that a value agrees with PyTorch's."""
    found = {}
    for label, outcome in got.items():
        if "error" in want[label]:
            found[label] = "PyTorch: " + want[label]["error"].strip().splitlines()[-1]
        elif "error" in outcome:
            found[label] = " ".join(outcome["error"].split())[-400:]
        else:
            try:
                check(want[label]["value"], outcome["value"])
            except AssertionError as error:
                found[label] = " ".join(str(error).split())[:200]
    return found


def report(target: str, count: int, found: dict[str, str]) -> bool:
    """Print the faults, and say whether there are any."""
    for label, fault in found.items():
        click.echo(f"{target}: {label}\n    {fault}")
    click.echo(f"{target}: {count - len(found)} of {count} equal")
    return bool(found)


target_option = click.option("--target", "-t", "targets", multiple=True, default=TARGETS, show_default=True)
