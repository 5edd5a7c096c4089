"""List the port's `TODO(migrate)` marks, those that the original's runs reached first."""

from __future__ import annotations

from collections.abc import Iterable

from migrator.model import MARK
from migrator.verify.lines import Lines
from migrator.verify.results import REACHES, Line, Mark
from migrator.verify.worker.values import Place


def marked_lines(lines: Lines, paths: Iterable[str]) -> list[Line]:
    """Each line of the port that has a mark, with the mark's text."""
    return [
        Line(path, number, text.partition(f"# {MARK}:")[2].strip()[:300])
        for path in sorted(paths)
        for number, text in enumerate(lines.port.texts.get(path, "").split("\n"), 1)
        if f"# {MARK}:" in text
    ]


def rank_marks(lines: Lines, marked: list[Line], by_command: set[Place], by_checks: set[Place]) -> list[Mark]:
    """The sets hold the lines of the original that its command, and its other checks, executed."""
    executed = [{lines.statement(lines.source, place) for place in each} for each in (by_command, by_checks)]
    marks = []
    for line in marked:
        source = lines.nearest_in_source(lines.statement(lines.port, (line.path, line.number)))
        statement = source and lines.statement(lines.source, source)
        reached = next(
            (reach for reach, places in zip(REACHES, executed) if statement in places), REACHES[-1]
        )
        marks.append(Mark(line, reached))
    return sorted(marks, key=lambda mark: REACHES.index(mark.reached))
