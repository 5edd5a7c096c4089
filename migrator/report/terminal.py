"""Findings, the summary, diffs and progress, for a terminal. A user's text is never read as markup."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from migrator import codes
from migrator.model import Finding
from migrator.targets import TARGETS

if TYPE_CHECKING:
    from migrator.project.outcome import Migration

KIND_STYLES = {"native": "green", "support": "blue", "marked": "yellow", "other": "magenta"}


_INVISIBLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DIFF_STYLES = {"+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}
_HAND_EDIT_LABELS = {
    "kept": "kept",
    "merged": "merged with the source's changes",
    "deleted": "still deleted (--include restores)",
    "conflict": "in conflict",
}
_SECONDS_BEFORE_PROGRESS = 0.5
_BAR_WIDTH = 36
_CONFLICT_LINES = 24


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if hasattr(console.file, "reconfigure"):  # A name that the terminal's encoding lacks must not stop a run.
        console.file.reconfigure(errors="backslashreplace")
    return console


def visible(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def shown_path(path: Path) -> str:
    """Write a path as it can be typed in the current folder."""
    return visible(shlex.quote(min(os.path.relpath(path), str(path), key=len)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def findings_by_code(findings: list[Finding]) -> str:
    counts = sorted(Counter(finding.code for finding in findings).items())
    parts = ", ".join(f"{count:,} {code}" for code, count in counts)
    return f"{counted(len(findings), 'finding')} ({parts})" if findings else ""


@contextlib.contextmanager
def progress_bar(console: Console, label: str = "Migrating") -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on a terminal, once the run turns out to be long."""
    started = time.monotonic()
    bar = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and console.is_terminal and time.monotonic() - started > _SECONDS_BEFORE_PROGRESS:
            from rich.progress import Progress

            # No refresh thread, because the engine forks its workers.
            bar = Progress(console=console, transient=True, auto_refresh=False)
            bar.add_task(label)
            bar.start()
        if bar and 100 * done // max(total, 1) != int(bar.tasks[0].percentage):
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    try:
        yield advance
    finally:
        if bar:
            bar.stop()


@contextlib.contextmanager
def progress_log(console: Console, label: str, seconds: float = 20) -> Iterator[Callable[[int, int], None]]:
    """Print a line at intervals, for output that goes to a file or a CI log, where no bar is shown."""
    started, finished, share = time.monotonic(), threading.Event(), [0]

    def advance(done: int, total: int) -> None:
        share[0] = 100 * done // max(total, 1)

    def report() -> None:
        while not finished.wait(seconds):
            console.print(f"{label}: {share[0]}% after {time.monotonic() - started:.0f} s")

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield advance
    finally:
        finished.set()
        thread.join()


def print_patch(console: Console, lines: Iterable[bytes]) -> None:
    text = Text()
    for line in b"".join(lines).decode(errors="replace").split("\n")[:-1]:
        style = next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")
        text.append(visible(line.removesuffix("\r")) + "\n", style)
    console.print(text, soft_wrap=True, end="")


def print_findings(console: Console, migration: Migration) -> None:
    text = Text()
    for finding in migration.own_findings:
        text.append(visible(finding.path), "bold").append(f":{finding.line}:{finding.column} ")
        text.append(finding.code, "cyan" if finding.code in codes.NOTES else "bold yellow")
        text.append(f" {visible(finding.message)}\n")
        for line in conflict_lines(migration, finding):
            text.append(f"    {visible(line)}\n", "red" if line.startswith(("<<<<", "====", ">>>>")) else "")
        if finding.hint:
            text.append(f"    {visible(finding.hint)}\n", "dim")
    if text:
        console.print(text, soft_wrap=True)


def conflict_lines(migration: Migration, finding: Finding) -> list[str]:
    if finding.code != codes.CONFLICT or migration.out is None:
        return []
    from migrator.project.merging import CONFLICT_SUFFIX, first_conflict

    path = migration.out / (finding.path + CONFLICT_SUFFIX)
    lines = first_conflict(path.read_bytes()).splitlines() if path.is_file() else []
    return lines if len(lines) <= _CONFLICT_LINES else [*lines[:_CONFLICT_LINES], "..."]


def print_summary(console: Console, migration: Migration, next_commands: list[str]) -> None:
    verb = "Migrated" if migration.out else "Would migrate"
    text = Text.assemble((f"{verb} {visible(migration.name)} to {TARGETS[migration.target].title}", "bold"))
    if migration.out:
        text.append(" in ").append(shown_path(migration.out), "cyan")
    text.append("\n\n")
    for label, value in _summary_rows(migration, with_bar=console.is_terminal):
        text.append(f"  {label:<12}", "dim").append(value).append("\n")
    for index, command in enumerate(next_commands):
        text.append(f"\n  {'Next':<12}" if index == 0 else " " * 14, "dim").append(
            f"{command}\n", "bold cyan"
        )
    console.print(text, soft_wrap=True, end="")


def _summary_rows(migration: Migration, *, with_bar: bool) -> Iterator[tuple[str, str | Text]]:
    from migrator.report import native

    changed = len(set(migration.changed) - set(migration.support_files))
    files = f"{changed:,} of {migration.files_read:,} {'changed' if migration.out else 'would change'}"
    if migration.support_files:
        copies = (re.sub(r"(?<=_compat/)[^/]+$", "", path) for path in migration.support_files)
        files += f"; support code in {_some(list(dict.fromkeys(copies)))}"
    yield "Files", files
    counts = migration.site_counts
    total = sum(counts.values())
    parts = (Text(f"{count:,} {kind}", KIND_STYLES[kind] if count else "") for kind, count in counts.items())
    yield "Sites", Text(", ").join(parts)
    if total and with_bar:
        widths = {
            kind: max(round(_BAR_WIDTH * count / total), min(count, 1)) for kind, count in counts.items()
        }
        bar = Text.assemble(*(("━" * width, KIND_STYLES[kind]) for kind, width in widths.items()))
        yield "", bar.append(f" {counts['native'] / total:.0%} native", "dim")
    yield from ((label, visible(text)) for label, text in native.summary_rows(migration, most_files=6))
    yield "PyTorch", visible(f"{migration.source_version} ({migration.source_version_basis})")
    for label, by_path, names in (
        ("Left out", migration.left_out, {}),
        ("Your edits", migration.hand_edits, _HAND_EDIT_LABELS),
    ):
        for index, reason in enumerate(sorted(set(by_path.values()))):
            paths = [path for path, its_reason in by_path.items() if its_reason == reason]
            yield "" if index else label, f"{names.get(reason, reason)}: {_some(paths)}"
    in_dependencies = migration.dependency_findings
    for index, (home, findings) in enumerate(in_dependencies.items()):
        yield (
            "" if index else "Libraries",
            f"{visible(home)}: {findings_by_code(findings)}; --report lists them",
        )
    open_findings = sum(finding.code not in codes.NOTES for finding in migration.own_findings)
    if open_findings:
        yield "To do", Text(f"{counted(open_findings, 'finding')}, listed above", "bold yellow")
    elif in_dependencies:
        yield "To do", "nothing in your own code; a library's finding matters if your code reaches its line"
    else:
        yield "To do", Text("nothing needs a person", "green")


def _some(paths: list[str]) -> str:
    return visible(", ".join(paths[:3])) + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")
