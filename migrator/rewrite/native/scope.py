"""The facts about a whole project that native spellings depend on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from migrator.analysis.evidence import FileEvidence
from migrator.rewrite.native.effects import ListedEffects
from migrator.table.native import NativeTable

GENERAL = "general"  # in `Scope.exact`: the port takes second derivatives, and has general definitions


@dataclass(frozen=True)
class Scope:
    """What one file's rewriting is told. `evidence` is None in the default mode."""

    traits: tuple[str, ...] = ()
    exact: tuple[str, ...] = ()  # families that take the general support definitions
    valued: tuple[str, ...] = ()  # families whose class is used as a value, so that all sites need that one
    overridden: tuple[str, ...] = ()  # names that the user's own rules spell
    effects: ListedEffects = ()
    evidence: FileEvidence | None = None


@dataclass
class Demands:
    """What a file's sites need of the families, which other files share."""

    general: set[str] = field(default_factory=set)  # some site takes the general definition
    own: set[str] = field(default_factory=set)  # some site takes a native spelling
    valued: set[str] = field(default_factory=set)
    tested: set[str] = field(default_factory=set)  # classes that `isinstance` is given

    def update(self, other: Demands) -> None:
        for name, values in vars(self).items():
            values.update(getattr(other, name))

    def exact(self, table: NativeTable, in_support: Iterable[str]) -> set[str]:
        """A class that is tested for must be one class everywhere, also inside the general support code."""
        named = self.tested | self.valued
        return (self.general & table.families.keys()) | (named & self.general.union(in_support))


def exact_by_traits(families: dict[str, tuple[str, ...]], traits: Iterable[str]) -> set[str]:
    return {family for family, reasons in families.items() if not set(reasons).isdisjoint(traits)}
