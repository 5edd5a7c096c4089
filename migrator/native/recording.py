"""Run the instrumented original, and add what it showed to the evidence."""

from __future__ import annotations

import ast
import contextlib
import copy
import re
from pathlib import Path
from typing import Any

from migrator.analysis.evidence import Evidence, UnitEvidence
from migrator.model import MigrateError
from migrator.native.instrumenting import Address, instrument
from migrator.verify.plan import Plan
from migrator.verify.processes import WorkerLost
from migrator.verify.recordings import follow
from migrator.verify.session import Session
from migrator.verify.settings import Settings
from migrator.verify.sides import Side
from migrator.verify.subjects import Subject
from migrator.verify.worker.describing import FILE_PREFIX
from migrator.verify.worker.values import Variant

_LINE = re.compile(r"(\d+) (\w[\w ]*)\n")
_NOTHING_WRITTEN = "Nothing was written."


def record(source: Path, port: Path, texts: dict[str, str], settings: Settings, evidence: Evidence) -> None:
    """`texts` are the source's files in current PyTorch. Any port of the source will do as `port`."""
    addresses: list[Address] = []
    instrumented = {path: instrument(path, ast.parse(text), addresses) for path, text in texts.items()}
    with contextlib.closing(Session(Plan(source, port, settings))) as session:
        with contextlib.closing(_with_texts(session.original, instrumented)) as side:
            if settings.command:
                _run_command(session, side, settings.command)
            else:
                _run_found_inputs(session, side)
        files = [*side.scratch.glob(f"{FILE_PREFIX}*"), *side.scratch.glob(f"*/{FILE_PREFIX}*")]
        lines = [line for file in files for line in _LINE.findall(file.read_text())]
    for number, description in lines:
        add_to_evidence(evidence, addresses[int(number)], description)


def add_to_evidence(evidence: Evidence, address: Address, description: str) -> None:
    path, key, index = address
    seen = evidence.files.setdefault(path, {}).setdefault(key, UnitEvidence()).seen
    if description != "code":
        seen[index] = sorted({*seen.get(index, ()), description})


def _with_texts(original: Side, texts: dict[str, str]) -> Side:
    side = copy.copy(original)
    side.tree = copy.copy(original.tree)
    side.tree.replaced = texts
    side.scratch, side.workers = original.scratch.with_name("instrumented"), {}
    side.scratch.mkdir()
    return side


def _run_command(session: Session, side: Side, command: tuple[str, ...], **options: Any) -> None:
    recording = follow(side, command, **options)
    if recording.failure and not recording.tests:
        # The instrumented copy has other line numbers, so the plain one gives the traceback.
        failure = (
            follow(session.modern() or session.original, command, **options).failure or recording.failure
        )
        details = "\n".join(failure.details.splitlines()[-12:])
        raise MigrateError(
            f"The original cannot run `{' '.join(command)}`: {failure}\n{details}\n{_NOTHING_WRITTEN}"
        )


def _run_found_inputs(session: Session, side: Side) -> None:
    subjects, found = session.plan.subjects, session.finder.found
    if inputs := session.plan.inputs:
        _run_command(session, side, (str(inputs),), written=str(inputs))
    session.finder.find(subjects)
    if not inputs and not any(found[subject].cases for subject in subjects):
        reasons = (
            f" {subject.name}: {found[subject].reason}" for subject in subjects if found[subject].reason
        )
        raise MigrateError(
            f"No part of the original ran with found inputs.{next(reasons, '')}\n"
            f"Give a command, as in: --native -- train.py. {_NOTHING_WRITTEN}"
        )

    def run(lane: int, subject: Subject) -> None:
        for case in found[subject].cases:
            with contextlib.suppress(WorkerLost):  # what it showed until then is written already
                side.worker(lane).ask("run", case, None, Variant())

    session.lanes.each(subjects, run)
