"""One self-contained page. The data is embedded as JSON, and the script draws one file at a time."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from migrator import codes
from migrator.model import MigrateError
from migrator.project.entries import Entry, write_atomically
from migrator.project.outcome import Migration, load_migration
from migrator.report.edits import Explanation, edits_of, explain, lines_of, support_reason
from migrator.report.machine import plain
from migrator.report.native import summary_rows
from migrator.report.portable import portable
from migrator.targets import TARGETS

if TYPE_CHECKING:
    from migrator.verify.results import Verification

_ASSETS = Path(__file__).with_name("page")
_SCRIPTS = ("elements.js", "diff.js", "verification.js", "page.js")


def write_html(
    path: Path, *, migration: Migration | None = None, verification: Verification | None = None
) -> None:
    """Write the HTML report. Given only a verification, it also shows the migration that the port holds."""
    if migration is None and verification is not None:
        try:
            migration = load_migration(verification.port.root)
        except MigrateError:
            migration = None  # Any two trees can be verified.
    data = {
        "migration": _migration_data(migration) if migration else None,
        "verification": verification and plain(portable(verification)) | {"passed": verification.passed},
    }
    script = "\n".join((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS)
    page = (
        (_ASSETS / "page.html")
        .read_text("utf-8")
        .format(
            style=(_ASSETS / "page.css").read_text("utf-8"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        )
    )
    write_atomically(path, Entry(page.encode()))


def _migration_data(migration: Migration) -> dict[str, Any]:
    explanations: dict[Explanation, int] = {}  # Each is stored once, and edits hold its index.
    files = []
    for change in migration.changes:
        after = lines_of(change.after)
        edits = []
        for edit in edits_of(change):
            lines = after[edit.new.start : edit.new.stop]
            why = [
                explanations.setdefault(each, len(explanations))
                for each in explain(edit, change, migration, lines)
            ]
            edits.append(
                {"start": edit.old.start, "end": edit.old.stop, "lines": lines, "kind": edit.kind, "why": why}
            )
        if edits:
            files.append({"path": change.path, "lines": lines_of(change.before), "edits": edits})
    uses = Counter(site.api for each in migration.changes for site in each.sites if site.kind == "support")
    return {
        "name": migration.name,
        "target": TARGETS[migration.target].title,
        "sourceVersion": f"{migration.source_version} ({migration.source_version_basis})",
        "filesRead": migration.files_read,
        "filesChanged": len(set(migration.changed) - set(migration.support_files)),
        "sites": migration.site_counts,
        "findings": [vars(each) | {"note": each.code in codes.NOTES} for each in migration.findings],
        "titles": codes.TITLES,
        "support": [[api, count, support_reason(migration, api)] for api, count in sorted(uses.items())],
        "native": list(summary_rows(migration)),
        "leftOut": migration.left_out,
        "files": files,
        "explanations": [vars(each) for each in explanations],
    }
