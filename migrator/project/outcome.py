"""What a migration did. Every report is drawn from these values."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from migrator import codes
from migrator.model import Finding, MigrateError, Site
from migrator.project.entries import entry_at
from migrator.project.manifest import State, check_types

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
    dependencies: list[str] = field(default_factory=list)  # the folders and modules that `--with` brought
    is_native: bool = False  # made with recorded facts
    exact_families: dict[str, str] = field(default_factory=dict)  # those that fell back as a whole, and why

    @property
    def dependency_findings(self) -> dict[str, list[Finding]]:
        """Those in the code of each package that `--with` brought."""
        found: dict[str, list[Finding]] = {}
        for finding in self.findings:
            if home := self._dependency_of(finding):
                found.setdefault(home, []).append(finding)
        return found

    @property
    def own_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not self._dependency_of(finding)]

    def _dependency_of(self, finding: Finding) -> str | None:
        """What the user has to act on, such as a package that is still missing, counts as their own."""
        if finding.code in (codes.VENDORED, codes.CONFLICT, codes.NEEDS_PYTORCH):
            return None
        return next((home for home in self.dependencies if f"{finding.path}/".startswith(f"{home}/")), None)

    @property
    def site_counts(self) -> dict[str, int]:
        found = Counter(site.kind for change in self.changes for site in change.sites)
        return {"native": found["native"], "support": found["support"], "marked": found["marked"]}

    @property
    def needs_person(self) -> bool:
        return any(finding.code not in codes.NOTES for finding in self.findings)


def save_migration(migration: Migration, state: State, is_private: Callable[[str], bool]) -> None:
    """Keep what `migrate review` and later reports show. An unchanged file is read from the output."""

    def texts(change: Change) -> dict[str, Any]:
        if change.before == change.after:
            return {"before": None, "after": None}
        private = is_private(change.path)
        return {"private": private} | {
            side: state.store(getattr(change, side).encode("utf-8", "surrogatepass"), private=private)
            for side in ("before", "after")
        }

    changes: list[dict[str, Any]] = [
        vars(change)
        | texts(change)
        | {
            "sites": [tuple(vars(site).values()) for site in change.sites],
            "findings": [vars(finding) for finding in change.findings],
        }
        for change in migration.changes
    ]
    findings = [vars(finding) for finding in migration.findings]
    state.write_json(_FILE, vars(migration) | {"changes": changes, "findings": findings, "out": None})


def _current_text(root: Path, change: dict[str, Any]) -> str:
    """The file as the output has it now, with at least the lines that its sites and findings name."""
    from migrator.project.documents import Document, Refusal, is_code

    path, text = change["path"], ""
    if (entry := entry_at(root / path)) and not entry.is_link:
        with contextlib.suppress(Refusal):
            document = Document(path, entry, is_code=is_code(path, entry))
            text = document.notebook.unmask(document.code) if document.notebook else document.text
    lines = [site[0] for site in change["sites"]] + [finding["line"] for finding in change["findings"]]
    missing = max(lines, default=0) - len(text.splitlines())
    return text + "\n" * (missing + 1 if missing > 0 else 0)


def load_migration(out: str | Path) -> Migration:
    """The last migration that was written to the folder `out`."""
    state = State(Path(out).resolve())
    document = state.read_json(_FILE)
    if document is None:
        raise MigrateError(f"{out} holds no finished migration. Run: migrate SRC --target T --out {out}")

    def text(change: dict[str, Any], side: str) -> str:
        if (digest := change[side]) is None:
            return _current_text(state.root, change)
        data = state.fetch(digest)
        if data is None:
            raise state.damaged("objects", f"{digest} is missing")
        return data.decode("utf-8", "surrogatepass")

    try:
        state.check_paths(_FILE, [item["path"] for item in document["changes"] + document["findings"]])
        changes = [
            Change(
                change["path"],
                text(change, "before"),
                text(change, "after"),
                [Site(*site) for site in change["sites"]],
                [Finding(**finding) for finding in change["findings"]],
                change["reason"],
            )
            for change in document["changes"]
            # A clone of the output lacks the private texts.
            if not change.get("private") or state.fetch(change["after"]) is not None
        ]
        findings = [Finding(**finding) for finding in document["findings"]]
        document.update(changes=changes, findings=findings, out=state.root)
        migration = Migration(**document)
        for item in (migration, *changes, *findings, *(i for c in changes for i in (*c.sites, *c.findings))):
            check_types(item)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise state.damaged(_FILE, error) from error
    return migration
