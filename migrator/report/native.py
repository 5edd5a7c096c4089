"""What the reports say about a `--native` port. All of it is read from the sites' evidence."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator

from migrator.model import FELL_BACK, NEVER_RAN
from migrator.project.outcome import Migration

LICENCE = (
    "The target's own kernels may differ from PyTorch's for NaN or infinite inputs, in ties and in rounding."
)


def lines_never_run(migration: Migration) -> dict[str, list[int]]:
    """The source's lines that have a site and no recorded fact, by path."""
    found = {
        each.path: sorted({s.line for s in each.sites if s.evidence == NEVER_RAN})
        for each in migration.changes
    }
    return {path: lines for path, lines in found.items() if lines}


def fallbacks(migration: Migration) -> dict[str, dict[str, list[int]]]:
    """For each reason, the lines that took their exact spellings, by path."""
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for change in migration.changes:
        for line, evidence in sorted({(site.line, site.evidence) for site in change.sites}):
            if evidence.startswith(FELL_BACK):
                found[evidence.removeprefix(f"{FELL_BACK}: ")][change.path].append(line)
    return {reason: dict(places) for reason, places in found.items()}


def places(lines: dict[str, list[int]], most: int | None = None) -> str:
    """Such as `train.py:4-6,9 model.py:2`."""

    def ranges(numbers: list[int]) -> Iterator[str]:
        for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
            first, *rest = (number for _, number in run)
            yield f"{first}-{rest[-1]}" if rest else str(first)

    texts = [f"{path}:{','.join(ranges(numbers))}" for path, numbers in lines.items()]
    hidden = len(texts[most:]) if most else 0
    return " ".join(texts[:most]) + (f" and {hidden:,} more files, listed by --report" if hidden else "")


def summary_rows(migration: Migration, most_files: int | None = None) -> Iterator[tuple[str, str]]:
    if not migration.is_native:
        return
    yield "Native", f"No patches. {LICENCE}"
    reasons = [f"{places(lines, most_files)}: {reason}" for reason, lines in fallbacks(migration).items()]
    reasons += [f"all of `{family}`: {reason}" for family, reason in migration.exact_families.items()]
    for index, reason in enumerate(reasons):
        yield "" if index else "Fell back", reason
    if never_run := lines_never_run(migration):
        yield "Never ran", f"{places(never_run, most_files)} (these lines are right or raise)"
