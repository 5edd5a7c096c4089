"""Walk through the edits of a migration in the terminal, and remember which were accepted."""

from __future__ import annotations

import difflib
import os
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from migrator.project.entries import digest_of
from migrator.project.manifest import State
from migrator.project.outcome import Migration
from migrator.report.edits import KINDS, Edit, Explanation, edits_of, explain, lines_of
from migrator.report.terminal import KIND_STYLES, conflict_lines, counted, visible

_FILE = "review.json"
_CONTEXT_LINES = 3
_LIKE_EDITS_SHOWN = 4
_KIND_NAMES = {"marked": "mark", "support": "support call", "native": "rename", "other": "other edit"}
_KEYS = {"a": "accept", "e": "edit", "s": "skip", "b": "back", "A": "accept all {kind}s", "q": "quit"}
_WORDS = re.compile(r"\w+|\s+|.")


@dataclass
class Step:
    path: str
    edit: Edit
    before: list[str]  # the whole file
    after: list[str]
    explanations: list[Explanation]
    key: str = ""  # It names the edit by its text, so that it outlasts a re-run that moves lines.

    @property
    def old_lines(self) -> list[str]:
        return self.before[self.edit.old.start : self.edit.old.stop]

    @property
    def new_lines(self) -> list[str]:
        return self.after[self.edit.new.start : self.edit.new.stop]


def steps_of(migration: Migration) -> list[Step]:
    """List the edits in the order of the review: marks, then support calls, then renames."""
    steps = []
    for change in migration.changes:
        before, after = lines_of(change.before), lines_of(change.after)
        for edit in edits_of(change):
            why = explain(edit, change, migration, after[edit.new.start : edit.new.stop])
            steps.append(Step(change.path, edit, before, after, why))
    placed = {(each.path, each.code, each.hint) for step in steps for each in step.edit.findings}
    for finding in migration.findings:
        if (finding.path, finding.code, finding.hint) not in placed:
            lines = range(finding.line - 1, finding.line - 1)
            reason = "\n".join([*conflict_lines(migration, finding), finding.hint])
            why = [Explanation("marked", f"{finding.code} {finding.message}", reason)]
            steps.append(Step(finding.path, Edit(lines, lines, [], [finding]), [], [], why))
    seen: Counter[str] = Counter()
    for step in steps:
        identity = ascii([step.path, step.old_lines, step.new_lines, step.explanations[0].rule])
        seen[identity] += 1
        step.key = digest_of(f"{identity}{seen[identity]}".encode())[:16]
    return sorted(steps, key=lambda step: KINDS.index(step.edit.kind))


def grouped(steps: list[Step]) -> list[list[Step]]:
    """An edit whose rules an earlier edit of its kind has shown goes with that one. Marks stand alone."""
    groups: list[list[Step]] = []
    first_with: dict[tuple[str, str], list[Step]] = {}
    for step in steps:
        rules = [(step.edit.kind, each.rule) for each in step.explanations]
        if step.edit.kind != "marked" and all(rule in first_with for rule in rules):
            first_with[rules[0]].append(step)
        else:
            groups.append([step])
            for rule in rules:
                first_with.setdefault(rule, groups[-1])
    return groups


def _like_edits(steps: list[Step]) -> Text:
    text = Text(f"Accepting also takes {counted(len(steps), 'like edit')}; x shows them one by one.", "bold")
    for step in steps[:_LIKE_EDITS_SHOWN]:
        line = "".join(step.new_lines[:1] or step.old_lines[:1]).strip()
        text.append(
            visible(f"{step.path}:{step.edit.new.start + 1}  {line}")[:200].join(("\n", "")), "not bold dim"
        )
    return text


class Review:
    def __init__(self, out: Path, migration: Migration, console: Console, *, restart: bool) -> None:
        self.out = out
        self.console = console
        self.state = State(out)
        self.steps = steps_of(migration)
        saved = None if restart else self.state.read_json(_FILE)
        self.accepted: set[str] = set(saved.get("accepted", ())) if saved else set()
        self.notice = ""

    def open_steps(self) -> list[Step]:
        return [step for step in self.steps if step.key not in self.accepted]

    def run(self, read_key: Callable[[], str]) -> None:
        groups, index = grouped(self.open_steps()), 0
        while index < len(groups):
            step, *others = groups[index]
            self.console.clear()
            self.console.print(self._screen(step, others))
            key, self.notice = read_key(), ""
            if key == "q":
                break
            if key in ("a", "\r", "\n", "A"):
                alike = [group for group in groups[index:] if group[0].edit.kind == step.edit.kind]
                chosen = alike if key == "A" else [groups[index]]
                self.accepted.update(each.key for group in chosen for each in group)
                self.state.write_json(_FILE, {"accepted": sorted(self.accepted)})
                index += len(chosen)
            elif key in ("s", "b"):
                index = max(0, index + (1 if key == "s" else -1))
            elif key == "x":
                groups[index : index + 1] = [[each] for each in groups[index]]
            elif key == "e":
                self._open_editor(step)

    def print_status(self) -> None:
        left = Counter(step.edit.kind for step in self.open_steps())
        done = len(self.steps) - left.total()
        self.console.print(Text(f"Accepted {done:,} of {counted(len(self.steps), 'edit')}.", "bold"))
        if left:
            self.console.print(
                f"Left: {', '.join(counted(n, _KIND_NAMES[kind]) for kind, n in left.items())}."
            )

    def _on_disk(self, step: Step) -> tuple[list[str], range]:
        """The file as it is now, and where the edit stands in it after the user's own changes."""
        path, place = self.out / step.path, step.edit.new
        if not step.after or step.path.endswith(".ipynb") or not path.is_file():
            return step.after, place
        # Bytes outside ASCII are blanked on both sides, so the file's encoding does not matter.
        now = lines_of(path.read_text("utf-8-sig", "replace"))
        written, current = (
            [re.sub(r"[^\0-\x7f]+", "?", line) for line in each] for each in (step.after, now)
        )
        if written == current:
            return step.after, place
        start, stop = len(now), 0
        for tag, first, last, low, high in difflib.SequenceMatcher(None, written, current).get_opcodes():
            if first < max(place.stop, place.start + 1) and last > place.start:
                if tag == "equal":
                    low, high = low + max(place.start - first, 0), high - max(last - place.stop, 0)
                start, stop = min(start, low), max(stop, high)
        return now, range(start, max(start, stop))

    def _open_editor(self, step: Step) -> None:
        editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
        path, line = self.out / step.path, self._on_disk(step)[1].start + 1
        try:
            command = shlex.split(editor)
            name = Path(command[0]).name
            if name in ("code", "codium", "cursor"):
                command += ["--goto", f"{path}:{line}"]
            elif name in ("subl", "zed", "hx"):
                command.append(f"{path}:{line}")
            else:
                command += [f"+{line}", str(path)]
            subprocess.run(command, check=False)
        except (OSError, ValueError, IndexError) as error:
            self.notice = f"Could not start the editor `{editor}`: {error}. Set EDITOR."

    def _screen(self, step: Step, others: list[Step]) -> RenderableType:
        kind = step.edit.kind
        lines, place = self._on_disk(step)
        title = Text.assemble((visible(step.path), "bold"), (f":{place.start + 1}", "dim"))
        if lines[place.start : place.stop] != step.new_lines:
            title.append("  edited by you", "cyan")
        reasons = Text("\n").join(
            Text.assemble(
                (visible(each.rule), f"bold {KIND_STYLES[each.kind]}"), "\n", _paragraph(each.reason)
            )
            for each in step.explanations
        )
        body = Group(_code(step, lines, place), "", reasons) if step.before or step.after else reasons
        if others:
            body = Group(body, "", _like_edits(others))
        keys = Text("  ").join(
            Text.assemble((f" {key} ", "reverse"), " " + action.format(kind=_KIND_NAMES[kind]))
            for key, action in _KEYS.items()
        )
        panel = Panel(body, title=title, title_align="left", border_style=KIND_STYLES[kind], padding=(1, 2))
        return Group(
            Text("   ").join(self._tallies(step)), "", panel, keys, Text(visible(self.notice), "red")
        )

    def _tallies(self, current: Step) -> Iterator[Text]:
        for kind in KINDS:
            if steps := [step for step in self.steps if step.edit.kind == kind]:
                done = sum(step.key in self.accepted for step in steps)
                style = (
                    f"bold reverse {KIND_STYLES[kind]}" if kind == current.edit.kind else KIND_STYLES[kind]
                )
                yield Text(f" {_KIND_NAMES[kind]}s {done}/{len(steps)} ", style)


def _paragraph(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def _code(step: Step, lines: list[str], place: range) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", style="dim", no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    old, new = step.old_lines, lines[place.start : place.stop]

    def add_context(indexes: range) -> None:
        for index in indexes:
            table.add_row(str(index + 1), " ", Text(visible(lines[index]), "dim"))

    add_context(range(max(place.start - _CONTEXT_LINES, 0), place.start))
    for line in old if old != new else ():
        table.add_row("", Text("-", "red"), _stressed(line, new, "red"))
    for index, line in zip(place, new):
        sign = Text("+", "green") if old != new else Text(">", "yellow")
        table.add_row(str(index + 1), sign, _stressed(line, old, "green" if old != new else ""))
    add_context(range(place.stop, min(place.stop + _CONTEXT_LINES, len(lines))))
    return table


def _stressed(line: str, other_side: list[str], colour: str) -> Text:
    """The line, with the words that its counterpart lacks in bold."""
    words = _WORDS.findall(line)
    counterpart = difflib.get_close_matches(line, other_side[:20], 1, 0.4)
    matcher = difflib.SequenceMatcher(None, words, _WORDS.findall(counterpart[0] if counterpart else line))
    text = Text(style=colour)
    for tag, start, end, _, _ in matcher.get_opcodes():
        text.append(visible("".join(words[start:end])), "" if tag == "equal" else "bold underline")
    return text
