"""The values that pass between the engine, the project layer and the reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from migrator.analysis.evidence import Evidence

MARK = "TODO(migrate)"
NEVER_RAN, FELL_BACK = "never ran", "fell back"  # how the evidence of a site may start

SiteKind = Literal["native", "support", "marked"]


class MigrateError(Exception):
    """The job cannot be done. The message is written for the user."""


@dataclass(frozen=True)
class Libraries:
    """What is known of the packages that the code imports, by import name."""

    migrated: tuple[str, ...] = ()  # they come as wheels for the target
    needing_pytorch: tuple[str, ...] = ()  # the well-known ones need not be listed
    every: bool = False  # the code is itself a library, so any of them may have a wheel


@dataclass(frozen=True)
class Options:
    """What a conversion needs to know besides the source text."""

    target: str
    source_version: str | None = None  # from the flag or from pins; None: judge by the spellings
    jobs: int = 1
    rule_files: tuple[Path, ...] = ()
    keep_support: frozenset[str] = frozenset()  # classes of an earlier run, which saved models may name
    package_name: str | None = None  # the root's own import name, when the root is a package
    installable: bool = False  # packages must work without the files beside them
    lists_modules: bool = False  # its packaging names each package, and would leave out a new one
    cache: Path | None = None
    libraries: Libraries = Libraries()
    shared_support: bool = False  # files import the installed support module, and no sites are listed
    evidence: Evidence | None = None  # what runs of the original showed; None: the default mode
    earlier_support: tuple[tuple[str, str], ...] = ()  # paths and texts of support modules that edits rely on
    hand_written: tuple[tuple[str, str], ...] = ()  # paths and texts of the port's edited and added code
    version_is_pinned: bool = False  # it comes from pins, which a file's own spellings can refute


@dataclass(frozen=True)
class Site:
    """One use of a PyTorch name or tensor method. Lines and columns count from 1, in the source."""

    line: int
    column: int
    api: str
    kind: SiteKind
    spelling: str  # what it became, such as `paddle.randperm` or `compat.max`
    edited: bool
    evidence: str = ""  # with `--native`, what the runs showed of its arguments


@dataclass(frozen=True)
class Finding:
    """Something that needs a person. Lines and columns count from 1, in the source."""

    path: str
    line: int
    column: int
    code: str
    message: str
    hint: str


@dataclass
class FileResult:
    """One Python file after conversion. A file that was refused keeps its text and has a finding."""

    path: str
    text: str
    sites: list[Site] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    units: frozenset[str] = frozenset()  # with `--native`, the keys under which its evidence still holds


@dataclass
class Conversion:
    """A whole project after conversion. Paths are relative to its root, with forward slashes."""

    files: dict[str, FileResult]
    support_files: dict[str, str]  # the support code and the stubs that lead to it, by path
    support_classes: frozenset[str]  # the next run's `Options.keep_support`
    reasons: dict[str, str]  # for each `Site.api` that became a support call, why
    source_version: str
    source_version_basis: str  # such as "given" or "`volatile=` in train.py:12"
