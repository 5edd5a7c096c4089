"""A verification for a terminal, as JSON and as JUnit XML."""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from xml.etree import ElementTree

from rich.console import Console
from rich.text import Text

from migrator.model import MigrateError
from migrator.project.entries import Entry, write_atomically
from migrator.report.machine import plain
from migrator.report.portable import portable
from migrator.report.terminal import counted, visible
from migrator.verify.results import STATUSES, Check, Mark, Side, Verification

JSON_VERSION = 1
SUFFIXES = (".json", ".xml", ".html")

_STYLES = {"match": "green", "mismatch": "bold red", "error": "bold red", "unverified": "yellow"}
_REACHED = {
    "command": "Marks that the command reached in the original; resolve these first",
    "checks": "Marks that only calls of single modules and functions reached",
    "nothing": "Marks that no run of the original reached",
}
_MOST_FILES = 15
_MOST_DIFFERENCES = 3


def _rows(check: Check) -> list[tuple[str, str]]:
    rows = []
    if location := check.location:
        step = f"step {location.step}" if location.step else ""
        inside = [
            step,
            location.function or "",
            f"submodule {location.submodule}" if location.submodule else "",
        ]
        rows.append(("in", ", ".join(filter(None, inside))))
        rows += [
            (label, f"{line}  {line.text}")
            for label, line in (("original", location.source), ("port", location.port))
            if line
        ]
    rows += [("also", f"{each.what} {each.message}") for each in check.differences[1:_MOST_DIFFERENCES]]
    if check.status in ("mismatch", "error"):
        rows += [("called as", text) for text in check.inputs[:1] if check.kind != "script"]
    if check.fails(strict=False):
        rows += [("note", note) for note in check.notes]
        rows.append(("reproduce", check.reproduce))
    return [(label, text) for label, text in rows if text]


def check_text(check: Check) -> str:
    rows = [f"{label:<10} {text}" for label, text in _rows(check)]
    return "\n".join(map(visible, [f"{check.status}: {check.reason}", *rows, *check.details.splitlines()]))


def _ranges(numbers: list[int]) -> str:
    runs = [
        [n for _, n in run]
        for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _side(side: Side) -> str:
    return f"{side.framework} {side.version} on {side.device}"


def print_verification(console: Console, verification: Verification, *, verbose: bool = False) -> None:
    """Failures come last, next to the summary."""
    text = Text()
    order = ("match", "unverified", "error", "mismatch")
    for check in sorted(verification.checks, key=lambda check: order.index(check.status)):
        if check.status == "match" and not (
            verbose or check.kind == "script" or len(verification.checks) <= 30
        ):
            continue
        text.append(f"{check.status:<11}", _STYLES[check.status]).append(visible(check.name), "bold")
        if check.status == "match":
            error = f"largest error {check.largest_error or 0:.1e}"
            steps = f"{counted(len(check.losses.source), 'step')}, " if check.losses else ""
            text.append(f"  {steps}{counted(check.compared, 'value')}, {error}\n", "dim")
            for note in check.notes if check.kind == "script" else ():
                text.append(f"    {visible(note)}\n", "yellow" if check.cut_short else "dim")
            continue
        text.append(f"\n    {visible(check.reason)}\n")
        for label, value in _rows(check):
            text.append(f"    {label:<10} ", "dim").append(f"{visible(value)}\n")
        for line in check.details.splitlines() if verbose or len(verification.checks) == 1 else ():
            text.append(f"    {visible(line)}\n", "dim")
    missed = verification.not_executed
    if missed:
        text.append("\nRewritten lines that no check executed, in the port:\n")
        for path in list(missed)[: None if verbose else _MOST_FILES]:
            text.append(f"    {visible(path)}: {_ranges(missed[path])}\n")
        if len(missed) > _MOST_FILES and not verbose:
            text.append(
                f"    and in {counted(len(missed) - _MOST_FILES, 'more file')}; --verbose lists them\n", "dim"
            )
    text.append(_marks(verification.marks, verbose))
    console.print(text.append(_summary(verification)), soft_wrap=True, end="")


def _marks(marks: list[Mark], verbose: bool) -> Text:
    text = Text()
    for reach, group in itertools.groupby(marks, lambda mark: mark.reached):
        lines = [mark.line for mark in group]
        text.append(f"\n{_REACHED[reach]}:\n")
        for line in lines[: None if verbose else _MOST_FILES]:
            style = "dim" if reach == "nothing" else "yellow"
            text.append(f"    {visible(str(line))}", style).append(f"  {visible(line.text)}\n", "dim")
        if len(lines) > _MOST_FILES and not verbose:
            text.append(f"    and {len(lines) - _MOST_FILES} more; --verbose lists them\n", "dim")
    return text


def _summary(verification: Verification) -> Text:
    counts, total = verification.counts, verification.rewritten_lines
    nothing = not (counts["match"] or counts["mismatch"] or counts["error"])
    verdict = "Passed" if verification.passed else "Nothing was verified" if nothing else "Failed"
    text = Text("\n").append(f"{verdict}: ", "bold green" if verification.passed else "bold red")
    text.append(
        Text(", ").join(Text(f"{counts[s]} {s}", _STYLES[s] if counts[s] else "dim") for s in STATUSES)
    )
    rows = [("Original", _side(verification.source)), ("Port", _side(verification.port))]
    if total:
        missed = sum(map(len, verification.not_executed.values()))
        rows.append(
            (
                "Executed",
                f"{total - missed:,} of {counted(total, 'rewritten line')}",
            )
        )
    if marked := sum(check.marked for check in verification.checks):
        rows.append(("Marks", f"{counted(marked, 'check')} failed at a TODO(migrate) line"))
    text.append(f" in {verification.seconds:.0f} s\n")
    for label, value in [*rows, *(("Note", note) for note in verification.notes)]:
        text.append(f"  {label:<12}", "dim").append(f"{visible(value)}\n")
    return text


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise MigrateError(f"{path}: a report's name ends in one of {', '.join(SUFFIXES)}.")


def write_verification(path: Path, verification: Verification) -> None:
    """Write the format that the suffix names."""
    check_report_path(path)
    if path.suffix.lower() == ".html":
        from migrator.report.html import write_html

        write_html(path, verification=verification)
    elif path.suffix.lower() == ".xml":
        write_atomically(path, Entry(_junit(portable(verification))))
    else:
        head = {"version": JSON_VERSION, "passed": verification.passed, "counts": verification.counts}
        write_atomically(
            path, Entry(json.dumps(head | plain(portable(verification)), indent=1).encode() + b"\n")
        )


def _junit(verification: Verification) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="migrate verify", time=f"{verification.seconds:.3f}"
    )
    properties = ElementTree.SubElement(suite, "properties")
    facts = [("original", _side(verification.source)), ("port", _side(verification.port))]
    for name, value in [*facts, *(("note", note) for note in verification.notes)]:
        ElementTree.SubElement(properties, "property", name=name, value=visible(value))
    for check in verification.checks:
        module, _, name = ("command", "", check.name) if check.kind == "script" else check.name.partition(":")
        case = ElementTree.SubElement(
            suite, "testcase", classname=visible(module), name=visible(name), time=f"{check.seconds:.3f}"
        )
        if check.status != "match":
            tag = "error" if check.status == "error" else "failure"
            tag = tag if check.fails(verification.strict) else "skipped"
            ElementTree.SubElement(case, tag, message=visible(check.reason)).text = check_text(check)
    suite.set("tests", str(len(verification.checks)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
