"""`.migrate/facts.json`: what `--native` recorded: digests, kinds, dtypes and ranks, and no values."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from migrator.analysis.evidence import Evidence, UnitEvidence
from migrator.project.manifest import State

_FILE = "facts.json"


@dataclass
class StoredFacts:
    evidence: Evidence = field(default_factory=Evidence)
    verified_runs: list[str] = field(default_factory=list)  # a digest of the code and the command of each

    def only_for(self, units: dict[str, frozenset[str]]) -> StoredFacts:
        """Without the facts of code that changed or went."""
        files = {
            path: {key: unit for key, unit in found.items() if key in units.get(path, ())}
            for path, found in self.evidence.files.items()
        }
        return StoredFacts(Evidence(files, self.evidence.exact_families), self.verified_runs)


def is_native_port(out: Path) -> bool:
    """Such a port has the target's own kernels and optimisers."""
    return (State(out).folder / _FILE).is_file()


def load_facts(out: Path) -> StoredFacts | None:
    state = State(out)
    document = state.read_json(_FILE) if state.folder.is_dir() else None
    if document is None:
        return None
    try:
        words = [_text(each) for each in document["descriptions"]]
        files = {
            path: {key: _read_unit(unit, words) for key, unit in units.items()}
            for path, units in document["files"].items()
        }
        families = {name: _text(reason) for name, reason in document["exact_families"].items()}
        return StoredFacts(Evidence(files, families), [_text(each) for each in document["verified_runs"]])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise state.damaged(_FILE, error) from error


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise TypeError("a description is not text")
    return value


def _read_unit(unit: dict[str, Any], words: list[str]) -> UnitEvidence:
    entries = (entry.partition(":") for entry in unit["seen"].split())
    seen = {int(node): [words[int(each)] for each in numbers.split(",")] for node, _, numbers in entries}
    tables = (
        {int(node): _text(why) for node, why in unit.get(name, {}).items()}
        for name in ("fallbacks", "faults")
    )
    return UnitEvidence(seen, *tables)


def save_facts(out: Path, facts: StoredFacts) -> None:
    """Descriptions repeat, so each is written once and referred to by its number."""
    files = sorted(facts.evidence.files.items())
    words = sorted(
        {
            word
            for _, units in files
            for unit in units.values()
            for each in unit.seen.values()
            for word in each
        }
    )
    numbers = {word: str(number) for number, word in enumerate(words)}

    def written(unit: UnitEvidence) -> dict[str, Any]:
        seen = (
            f"{node}:{','.join(numbers[word] for word in sorted(each))}"
            for node, each in sorted(unit.seen.items())
        )
        tables = {"fallbacks": unit.fallbacks, "faults": unit.faults}
        return {"seen": " ".join(seen)} | {
            name: dict(sorted(table.items())) for name, table in tables.items() if table
        }

    document = {
        "descriptions": words,
        "files": {
            path: {key: written(unit) for key, unit in sorted(units.items())}
            for path, units in files
            if units
        },
        "exact_families": dict(sorted(facts.evidence.exact_families.items())),
        "verified_runs": sorted(set(facts.verified_runs)),
    }
    State(out).write_json(_FILE, document, indent=1)


def forget_facts(out: Path) -> None:
    (State(out).folder / _FILE).unlink(missing_ok=True)
