"""A best-first search for choices with which the original runs."""

from __future__ import annotations

import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, Iterator

from .moves import Move, lighter, moves
from .trial import BUILT, Problem, Trial

LIGHT = 500_000  # the bulk of a trial that is not worth making smaller
_MOST_TRIALS = 1200
_NOT_THE_INPUTS = ("ImportError", "ModuleNotFoundError", "NameError", "PermissionError", "FileNotFoundError")
_ALIKE = 3  # how many trials that fail in the same way are followed up


@dataclass
class _Lead:
    trial: Trial
    moves: Iterator[Move]
    cost: float  # grows with each move that is tried


def search(problem: Problem, start: dict[str, Any], seconds: float) -> tuple[Trial, list[Trial]]:
    """Search best-first for choices with which the subject runs.

    Returns the trial that worked, else the one that got furthest, and those that the code itself rejected.
    """
    leads: list[_Lead] = []
    rejected: list[Trial] = []
    tried: set[str] = set()
    endings: Counter[Any] = Counter()
    best = trial = Trial(problem, start).run()
    deadline = time.process_time() + seconds  # the first trial may have had libraries to load
    last = _MOST_TRIALS
    while True:
        if trial.failure is None and not trial.flaw:
            return _tidy(trial), rejected
        if trial.failure is None and best.failure is not None or len(tried) == 0 and trial.failure is None:
            best, last = trial, len(tried) + 30  # a flawed result will do, if no better one is near
        elif best.failure is not None and trial.progress > best.progress:
            best = trial
        if trial is best and trial.failure and trial.failure.kind in _NOT_THE_INPUTS:
            last = min(last, len(tried) + 30)
        if trial.deliberate:
            rejected.append(trial)
        ending = trial.progress, re.sub(r"\d+", "", str(trial.failure))[:60]
        endings[ending] += 1
        if endings[ending] <= _ALIKE:
            leads.append(_Lead(trial, moves(trial), 0.06 * (endings[ending] - 1) + 0.02 * len(trial.choices)))
        choices = _next_choices(leads, tried)
        if choices is None or len(tried) > last or time.process_time() > deadline:
            return best, rejected
        trial = Trial(problem, choices).run()


def _tidy(trial: Trial) -> Trial:
    """Undo each change that was made on the way and is not needed, as first guesses are the most natural."""
    for path in list(trial.choices) if len(trial.choices) > 1 else ():
        simpler = Trial(
            trial.problem, {key: value for key, value in trial.choices.items() if key != path}
        ).run()
        if simpler.failure is None and not simpler.flaw and simpler.bulk <= max(trial.bulk, LIGHT):
            trial = simpler
    return trial


def lighten(trial: Trial, seconds: float) -> Trial:
    """Shrink a working trial as long as it runs the same lines.

    Real sizes prove no more than small ones, and a comparison runs each case many times.
    """
    deadline, failed = time.process_time() + seconds, []
    while trial.bulk > LIGHT:
        for move in lighter(trial):
            if time.process_time() > deadline:
                return trial
            if move and move not in failed:
                other = Trial(trial.problem, {**trial.choices, **move}).run()
                works = other.failure is None and not other.flaw and other.covered >= trial.covered
                if works and other.bulk < 0.9 * trial.bulk:
                    trial = other
                    break
                failed.append(move)
        else:
            break
    return trial


def _next_choices(leads: list[_Lead], tried: set[str]) -> dict[str, Any] | None:
    while leads:
        furthest = {
            built: max([1] + [lead.trial.progress % BUILT for lead in leads if lead.trial.built == built])
            for built in (False, True)
        }

        def promise(lead: _Lead, furthest: dict[bool, int] = furthest) -> float:
            trial = lead.trial
            return (
                0.8 * trial.built
                + trial.progress % BUILT / furthest[trial.built]
                + (trial.failure is None)
                - lead.cost
            )

        lead = max(leads, key=promise)
        move = next(lead.moves, None)
        if move is None:
            leads.remove(lead)
            continue
        choices = {**lead.trial.choices, **move}
        key = repr(sorted(choices.items(), key=lambda item: item[0]))
        if move and key not in tried:
            tried.add(key)
            lead.cost += 0.012
            return choices
    return None
