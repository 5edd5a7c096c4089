"""Show a migration: terminal, patch, JSON, SARIF and HTML."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from migrator.model import MigrateError

if TYPE_CHECKING:
    from migrator.project.outcome import Migration
    from migrator.verify.results import Verification

SUFFIXES = (".json", ".html", ".sarif")


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise MigrateError(f"{path}: a report's name ends in one of {', '.join(SUFFIXES)}.")


def write_report(path: str | Path, migration: Migration, verification: Verification | None = None) -> None:
    """Write the format that the suffix names. The HTML page and the JSON also show `verification`."""
    from migrator.project.entries import Entry, write_atomically
    from migrator.report import html, machine

    path = Path(path)
    check_report_path(path)
    if path.suffix.lower() == ".html":
        html.write_html(path, migration=migration, verification=verification)
        return
    is_json = path.suffix.lower() == ".json"
    document = machine.as_json(migration, verification) if is_json else machine.as_sarif(migration)
    write_atomically(path, Entry(json.dumps(document, indent=1).encode() + b"\n"))
