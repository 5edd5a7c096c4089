"""The reports that other programs read."""

from __future__ import annotations

import dataclasses
import math
import os
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from migrator import codes
from migrator.model import Finding
from migrator.project.outcome import Migration
from migrator.report.portable import portable

if TYPE_CHECKING:
    from migrator.verify.results import Verification

JSON_VERSION = 1


def plain(value: Any) -> Any:
    """Dataclasses as dictionaries, and the numbers that JSON lacks as text."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def as_json(migration: Migration, verification: Verification | None = None) -> dict[str, Any]:
    changed = set(migration.changed)
    document = {
        "version": JSON_VERSION,
        "target": migration.target,
        "source_version": migration.source_version,
        "source_version_basis": migration.source_version_basis,
        "summary": {
            "files": migration.files_read,
            "files_changed": len(changed),
            "sites": migration.site_counts,
            "findings": len(migration.findings),
            "dependency_findings": {
                home: len(found) for home, found in migration.dependency_findings.items()
            },
        },
        "changed": migration.changed,
        "support_files": migration.support_files,
        "findings": [vars(finding) for finding in migration.findings],
        "files": [
            {"path": each.path, "changed": each.path in changed, "sites": [vars(site) for site in each.sites]}
            for each in migration.changes
        ],
        "reasons": migration.reasons,
        "left_out": migration.left_out,
        "hand_edits": migration.hand_edits,
    }
    return document | {"checks": plain(portable(verification).checks)} if verification else document


def as_sarif(migration: Migration) -> dict[str, Any]:
    used = sorted({finding.code for finding in migration.findings})
    rules = [{"id": code, "shortDescription": {"text": codes.TITLES[code]}} for code in used]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "migrate", "rules": rules}},
                "columnKind": "unicodeCodePoints",
                "results": [_result(finding, used.index(finding.code)) for finding in migration.findings],
            }
        ],
    }


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(finding.path)), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": max(finding.line, 1), "startColumn": max(finding.column, 1)},
    }
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": "note" if finding.code in codes.NOTES else "warning",
        "message": {"text": f"{finding.message}\n{finding.hint}".strip()},
        "locations": [{"physicalLocation": location}],
    }
