"""What a migration did. Every report is drawn from these values."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from migrator import codes
from migrator.model import Finding, MigrateError, Site
from migrator.project.manifest import State

_FILE = "changes.json"


@dataclass
class Change:
    """One file as a person reads it: a notebook is its code cells. Lines count in `before`."""

    path: str
    before: str
    after: str
    sites: list[Site] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    reason: str = ""  # for edits that come from no rule, such as those to requirements


@dataclass
class Migration:
    """The result of `migrator.migrate`. Paths are relative to the source's root, with forward slashes."""

    name: str
    target: str
    source_version: str
    source_version_basis: str
    files_read: int
    changed: list[str]  # the paths whose bytes differ from the source's, and new ones
    changes: list[Change]  # the files that have an edit, a site or a finding
    findings: list[Finding]
    reasons: dict[str, str]  # for each `Site.api` that became a support call, why
    support_files: list[str]
    left_out: dict[str, str]  # the reason, by path
    hand_edits: dict[str, str] = field(default_factory=dict)  # kept, merged, deleted or conflict, by path
    out: Path | None = None  # None when nothing was written

    @property
    def site_counts(self) -> dict[str, int]:
        found = Counter(site.kind for change in self.changes for site in change.sites)
        return {"native": found["native"], "support": found["support"], "marked": found["marked"]}

    @property
    def needs_person(self) -> bool:
        return any(finding.code not in codes.NOTES for finding in self.findings)


def save_migration(migration: Migration, state: State) -> set[str]:
    """Keep what `migrate review` and later reports show. Returns the digests of the stored texts."""
    changes: list[dict[str, Any]] = [
        vars(change)
        | {
            "before": state.store(change.before.encode("utf-8", "surrogatepass")),
            "after": state.store(change.after.encode("utf-8", "surrogatepass")),
            "sites": [tuple(vars(site).values()) for site in change.sites],
            "findings": [vars(finding) for finding in change.findings],
        }
        for change in migration.changes
    ]
    findings = [vars(finding) for finding in migration.findings]
    state.write_json(_FILE, vars(migration) | {"changes": changes, "findings": findings, "out": None})
    return {change[side] for change in changes for side in ("before", "after")}


def load_migration(out: str | Path) -> Migration:
    """The last migration that was written to the folder `out`."""
    state = State(Path(out).resolve())
    document = state.read_json(_FILE)
    if document is None:
        raise MigrateError(f"{out} holds no finished migration. Run: migrate SRC --target T --out {out}")

    def text(digest: str) -> str:
        data = state.fetch(digest)
        if data is None:
            raise state.damaged("objects", f"{digest} is missing")
        return data.decode("utf-8", "surrogatepass")

    try:
        changes = [
            Change(
                change["path"],
                text(change["before"]),
                text(change["after"]),
                [Site(*site) for site in change["sites"]],
                [Finding(**finding) for finding in change["findings"]],
                change["reason"],
            )
            for change in document["changes"]
        ]
        findings = [Finding(**finding) for finding in document["findings"]]
        document.update(changes=changes, findings=findings, out=state.root)
        migration = Migration(**document)
    except (KeyError, TypeError) as error:
        raise state.damaged(_FILE, error) from error
    state.check_paths(_FILE, [item.path for item in changes] + [item.path for item in findings])
    return migration
