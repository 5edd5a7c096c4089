"""Work out the whole result of a migration. Nothing is written here."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from migrator import codes
from migrator.convert import convert
from migrator.environments import cache_folder
from migrator.model import Conversion, FileResult, Finding, Options
from migrator.project import search_paths
from migrator.project.dependencies import dependency_format
from migrator.project.dependencies.pins import governing_pin, overruled_pins
from migrator.project.dependencies.platforms import cuda_pins, may_pin_python, python_pins
from migrator.project.dependencies.replacer import Pin, Replacer
from migrator.project.discovery import Tree
from migrator.project.documents import MAX_TEXT_BYTES, Document, Refusal, is_code
from migrator.project.entries import Entry, digest_of
from migrator.project.kept_support import KeptSupport
from migrator.project.launchers import is_shell_script, rewrite_launchers
from migrator.project.libraries import find_libraries, uses_models, wheels_in
from migrator.project.notices import checkpoint_notice, find_notices, has_notices
from migrator.project.outcome import Change, Migration
from migrator.project.settings import Settings
from migrator.project.stored_facts import StoredFacts
from migrator.project.text import position, restore_line_ends, skipped_lines, with_line_feeds
from migrator.targets import TARGETS

Progress = Callable[[int, int], None]

_MODULE_LIST = re.compile(r"py[_-]modules|packages\s*=(?!\s*\{?\s*[\w.]*find)")
_PACKAGING_FILES = ("setup.py", "setup.cfg", "pyproject.toml")
_CACHED_SOURCES = 20
_MAY_MATTER = re.compile(r"torch|Torch|TORCH|ATen|c10|TH|- python\b")
_DEPENDENCY_REASON = "The migrated code needs the target, and not PyTorch."
_LAUNCHER_REASON = "The target starts its processes with its own launcher."


@dataclass
class Plan:
    sources: dict[str, Entry]
    entries: dict[str, Entry]  # the whole result
    empty_folders: list[str]
    support_classes: list[str]
    migration: Migration
    tree: Tree
    facts: StoredFacts | None = None  # those that hold for this code

    def is_private(self, path: str) -> bool:
        """Say whether what is stored about this file has to stay out of git, and from other users."""
        source = self.sources.get(path)
        is_guarded = source is not None and not source.mode & stat.S_IROTH and self._has_public_files
        return is_guarded or self.tree.is_ignored(path)

    @cached_property
    def _has_public_files(self) -> bool:
        """Say whether others may read any file. Under a strict umask, a file's mode tells nothing."""
        return any(entry.mode & stat.S_IROTH for entry in self.sources.values() if not entry.is_link)


def make_plan(settings: Settings, tree: Tree, kept: KeptSupport, progress: Progress | None) -> Plan:
    return _Planner(settings, tree).run(kept, progress)


class _Planner:
    def __init__(self, settings: Settings, tree: Tree) -> None:
        self.settings = settings
        self.tree = tree
        self.entries = dict(tree.entries)
        self.findings = list(tree.findings)
        self.changes: dict[str, Change] = {}
        self.documents: dict[str, Document] = {}
        self.code: dict[str, str] = {}
        self.pins: list[Pin] = []
        self.facts: StoredFacts | None = None
        self.wheels = wheels_in(settings.wheels, settings.target) if settings.wheels else {}
        self.dependencies: list[str] = []
        self.replacements: dict[str, list[str]] = {}
        self.is_installable = self.lists_modules = False

    def run(self, kept: KeptSupport, progress: Progress | None) -> Plan:
        if self.settings.with_packages:
            self._bring_packages()
        others = [
            path for path, entry in self.entries.items() if not entry.is_link and not self._read_code(path)
        ]
        self._choose_replacements()
        for path in others + [path for path in self.code if path.rpartition("/")[2] == "setup.py"]:
            self._migrate_other_file(path)

        pins = [] if self.settings.source_version else self.pins
        pin = governing_pin(pins, self.code)
        conversion = convert(self.code, self._options(pin, kept), progress)
        self.findings += overruled_pins(pins, conversion.source_version)
        if facts := self.settings.facts:
            self.facts = facts.only_for({path: each.units for path, each in conversion.files.items()})
        for result in conversion.files.values():
            self._take_result(result)
        for path, text in conversion.support_files.items():
            existing = self.entries.get(path)
            self.entries[path] = Entry(text.encode(), existing.mode if existing else 0o644)
        self._check_module_lists(conversion)
        migration = self._summary(conversion, pin)
        classes = sorted(conversion.support_classes)
        return Plan(
            self.tree.entries,
            self.entries,
            self.tree.empty_folders,
            classes,
            migration,
            self.tree,
            self.facts,
        )

    def _bring_packages(self) -> None:
        from migrator.project.vendoring import bring_packages

        vendored = bring_packages(self.settings, self.tree.entries)
        self.entries |= vendored.entries
        self.findings += vendored.findings
        self.replacements |= vendored.replacements
        self.dependencies = vendored.homes

    def _read_code(self, path: str) -> bool:
        """Say whether the file is code, and read it if it is."""
        entry = self.entries[path]
        if not is_code(path, entry):
            return False
        try:
            document = self.documents[path] = Document(path, entry)
        except Refusal as refusal:
            self.findings.append(refusal.finding)
            return True
        self.code[path] = document.code
        found = (
            search_paths.in_code(path, document.code, self.settings.root)
            if not self.settings.in_place
            else []
        )
        self.findings += map(document.notebook.in_file, found) if document.notebook else found
        if document.notebook:
            is_needless = {codes.NOTEBOOK_MAGIC} if self.settings.target == "torch" else set()
            self.findings += [each for each in document.notebook.findings if each.code not in is_needless]
        return True

    def _choose_replacements(self) -> None:
        if self.settings.target == "torch":
            return
        uses_tensorboard = any("torch.utils.tensorboard" in text for text in self.code.values())
        extra = ["tensorboardX"] if uses_tensorboard else []
        self.replacements |= {
            "torch": [*TARGETS[self.settings.target].requirements, *extra],
            "torchvision": ["pillow"],
            "torch-npu": [],
        }
        if "torchvision" not in self.settings.with_packages and any(map(uses_models, self.code.values())):
            del self.replacements["torchvision"]  # It stays, and is reported until it has a wheel.

    def _migrate_other_file(self, path: str) -> None:
        entry, target = self.entries[path], self.settings.target
        head = entry.read(100)
        if target != "torch":
            self.findings += checkpoint_notice(path, head, target)
        is_script, is_declaration = (
            is_shell_script(path, head),
            dependency_format(path, "") or may_pin_python(path),
        )
        if not (is_declaration or is_script or has_notices(path)):
            return
        if not is_declaration and (entry.size > MAX_TEXT_BYTES or not _may_matter(entry)):
            return
        try:
            document = self.documents.get(path) or Document(path, entry, is_code=False)
        except Refusal as refusal:
            self.findings.append(refusal.finding)
            return
        before = text = with_line_feeds(document.text)
        findings: list[Finding] = []
        skipped = skipped_lines(text)
        if rewrite := dependency_format(path, text):
            replacer = Replacer(path, target, self.replacements, skipped)
            if self.settings.wheels:
                replacer.wheels = {name: version for name, (version, _) in self.wheels.items()}
                replacer.wheel_folder = os.path.relpath(
                    self.settings.wheels, (self.settings.out / path).parent
                )
            text, findings = rewrite(text, replacer), replacer.findings
            self.pins += replacer.pins
            self.is_installable |= _declares_packages(path, text)
            self.lists_modules |= path in _PACKAGING_FILES and _MODULE_LIST.search(text) is not None
        elif target != "torch":
            if is_script:
                text, findings = rewrite_launchers(path, text, target)
            findings += find_notices(path, before, target)
            if is_script and not self.settings.in_place:
                findings += search_paths.in_script(path, before, self.settings.root)
        findings += python_pins(path, before, TARGETS[target])
        if rewrite and text != before:
            findings += cuda_pins(path, before, TARGETS[target])
        findings = [each for each in findings if each.line not in skipped]
        if (text == before and not findings) or "# migrate: skip-file" in before:
            return
        after = document.text if text == before else restore_line_ends(document.text, text)
        reason = _DEPENDENCY_REASON if rewrite else _LAUNCHER_REASON
        self.changes[path] = Change(path, document.text, after, [], findings, reason)
        self.findings += findings
        if path in self.code:
            self.code[path] = after
        elif text != before:
            self.entries[path] = document.with_code(after)

    def _options(self, pin: Pin | None, kept: KeptSupport) -> Options:
        settings = self.settings
        is_package = settings.source.is_dir() and "__init__.py" in self.entries
        return Options(
            target=settings.target,
            source_version=pin.version if pin else settings.source_version,
            version_is_pinned=pin is not None,
            jobs=settings.jobs,
            rule_files=settings.rule_files,
            keep_support=kept.classes,
            earlier_support=kept.modules,
            hand_written=kept.hand_written,
            package_name=settings.source.name if is_package else None,
            installable=self.is_installable,
            lists_modules=self.lists_modules,
            cache=_cache_for(settings.source),
            evidence=settings.facts.evidence if settings.facts else None,
            libraries=find_libraries(settings, self.code, self.wheels),
        )

    def _take_result(self, result: FileResult) -> None:
        path, document = result.path, self.documents[result.path]
        notebook = document.notebook
        if result.text != document.code:
            try:
                self.entries[path] = document.with_code(result.text)
            except Refusal as refusal:
                self.findings.append(refusal.finding)
                return
        self.findings += map(notebook.in_file, result.findings) if notebook else result.findings
        if result.text != document.code or result.sites or result.findings:
            before, after = document.code, result.text
            if notebook:
                before, after = notebook.unmask(before), notebook.unmask(after)
            change = self.changes.setdefault(path, Change(path, before, after))
            change.after, change.sites, change.findings = (
                after,
                result.sites,
                change.findings + result.findings,
            )

    def _check_module_lists(self, conversion: Conversion) -> None:
        """Report a `py_modules` list that lacks the support module, which would then not be installed."""
        name = TARGETS[self.settings.target].support_module
        at_the_top = (f"{name}.py", f"{name}/__init__.py")
        for path in _PACKAGING_FILES if not conversion.support_files.keys().isdisjoint(at_the_top) else ():
            entry = self.entries.get(path)
            text = entry.read().decode(errors="replace") if entry and not entry.is_link else ""
            if name not in text and (found := re.search("py[_-]modules", text)):
                message = f"an installed copy would lack `{name}`"
                self.findings.append(
                    Finding(
                        path, *position(text, found.start()), codes.DEPENDENCY, message, "add it to this list"
                    )
                )

    def _summary(self, conversion: Conversion, pin: Pin | None) -> Migration:
        def reported(findings: list[Finding]) -> list[Finding]:
            wanted = {finding for finding in findings if finding.code not in self.settings.ignore}
            return sorted(wanted, key=lambda finding: tuple(vars(finding).values()))

        sources = self.tree.entries
        changed = [
            path
            for path, entry in sorted(self.entries.items())
            if entry is not sources.get(path)
            and (path not in sources or entry.digest != sources[path].digest)
        ]
        return Migration(
            name=self.settings.source.name,
            target=self.settings.target,
            source_version=conversion.source_version,
            source_version_basis=f"`{pin.text}` in {pin.path}:{pin.line}"
            if pin
            else conversion.source_version_basis,
            files_read=len(self.entries.keys() - conversion.support_files.keys()),
            changed=changed,
            changes=[
                replace(each, findings=reported(each.findings)) for _, each in sorted(self.changes.items())
            ],
            findings=reported(self.findings),
            reasons=dict(sorted(conversion.reasons.items())),
            support_files=sorted(conversion.support_files),
            left_out=self.tree.left_out,
            is_native=self.settings.facts is not None,
            exact_families=dict(self.settings.facts.evidence.exact_families) if self.settings.facts else {},
            dependencies=self.dependencies,
        )


def _cache_for(source: Path) -> Path:
    """Give the cache folder of a source, and evict the least recently used ones."""
    folder = cache_folder() / "conversions" / digest_of(os.fsencode(source))[:16]
    with contextlib.suppress(OSError):  # The cache is only a shortcut.
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        for stale in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_CACHED_SOURCES]:
            shutil.rmtree(stale)
    return folder


def _may_matter(entry: Entry) -> bool:
    """Say quickly whether a file may need a finding. Nulls are dropped so that UTF-16 is noticed."""
    return bool(_MAY_MATTER.search(entry.read().replace(b"\0", b"").decode("latin-1")))


def _declares_packages(path: str, text: str) -> bool:
    if path == "pyproject.toml":
        return bool(re.search(r"(?m)^\[(project|build-system|tool\.poetry)\]", text))
    return path == "setup.py" or (path == "setup.cfg" and "[options" in text)
