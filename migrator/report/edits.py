"""Cut a changed file into edits, each with the sites and findings that explain it."""

from __future__ import annotations

import bisect
import difflib
from dataclasses import dataclass, field

from migrator.model import Finding, Site
from migrator.project.outcome import Change, Migration
from migrator.rewrite.marks import split_lines

KINDS = ("marked", "support", "native", "other")  # in the order in which they deserve a look
_NATIVE_REASON = "The target's own spelling gives the same result here."
_SUPPORT_REASON = "The support module gives it PyTorch's behaviour."


@dataclass
class Edit:
    """A changed range of lines, as indexes from 0. Around a finding that changed nothing, both are equal."""

    old: range
    new: range
    sites: list[Site] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def kind(self) -> str:
        kinds = {"marked"} if self.findings else {site.kind for site in self.sites}
        return next((kind for kind in KINDS if kind in kinds), "other")


@dataclass(frozen=True)
class Explanation:
    kind: str
    rule: str  # such as `torch.cat → compat.cat`, or a finding's code and message
    reason: str


def lines_of(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in split_lines(text)]


def edits_of(change: Change) -> list[Edit]:
    before, after = lines_of(change.before), lines_of(change.after)
    edits: list[Edit] = []
    found_at = {finding.line - 1 for finding in change.findings}
    for tag, start, end, low, high in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            lines = sorted(found_at.intersection(range(start, end)))
            pieces = [Edit(range(n, n + 1), range(n - start + low, n - start + low + 1)) for n in lines]
        elif end - start == high - low:  # Line for line, so each line can have its own reason.
            pieces = [
                Edit(range(n, n + 1), range(m, m + 1)) for n, m in zip(range(start, end), range(low, high))
            ]
        else:
            pieces = [Edit(range(start, end), range(low, high))]
        edits += pieces
    ends = [edit.old.stop for edit in edits]

    def edit_at(line: int) -> Edit:
        """Find the edit at or below a line, since a call may start above the line that changed."""
        return edits[min(bisect.bisect_left(ends, line), len(edits) - 1)]

    for finding in change.findings if edits else ():
        edit_at(finding.line).findings.append(finding)
    for site in change.sites if edits else ():
        if site.edited:
            edit_at(site.line).sites.append(site)
    return edits


def support_reason(migration: Migration, api: str) -> str:
    return migration.reasons.get(api) or _SUPPORT_REASON


def explain(edit: Edit, change: Change, migration: Migration, new_lines: list[str]) -> list[Explanation]:
    found = [Explanation("marked", f"{each.code} {each.message}", each.hint) for each in edit.findings]
    for site in sorted(edit.sites, key=lambda site: KINDS.index(site.kind)):
        if site.kind != "marked":
            reason = support_reason(migration, site.api) if site.kind == "support" else _NATIVE_REASON
            evidence = f"\nEvidence: {site.evidence}." if site.evidence else ""
            found.append(Explanation(site.kind, f"{site.api} → {site.spelling}", reason + evidence))
    if found:
        return list(dict.fromkeys(found))
    if change.reason and not any("import " in line for line in new_lines):
        return [Explanation("other", "Project files", change.reason)]
    if not new_lines or any("import " in line for line in new_lines):
        return [Explanation("other", "Imports", "They follow the names that the migrated code uses.")]
    return [Explanation("other", "Continued", "This is part of a rewritten statement.")]
