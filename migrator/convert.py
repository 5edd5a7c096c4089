"""The engine: a project's source text in, the migrated text and its support module out."""

from __future__ import annotations

import contextlib
import functools
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from migrator.analysis.dependents import gives_tensors
from migrator.analysis.habits import Habits, habits_of
from migrator.analysis.modules import Project
from migrator.analysis.second_derivatives import find_second_derivatives
from migrator.analysis.source_version import Dating, date_by_pin, date_by_spellings
from migrator.analysis.summary import Summary, root_logger_uses, summarise
from migrator.cache import Cache
from migrator.model import Conversion, FileResult, Finding, MigrateError, Options
from migrator.rewrite import layout, lookups, newer_numpy
from migrator.rewrite.bundle import build_bundle, docstring
from migrator.rewrite.class_members import ANY_MEMBER, members_in
from migrator.rewrite.file import SKIP_FILE, Job, Outcome, rewrite_file
from migrator.rewrite.hand_written import needs_of_hand_written
from migrator.rewrite.native.families import first_scope, meets_unseen_code, next_scope
from migrator.rewrite.native.scope import Demands, Scope
from migrator.rewrite.needs import Needs
from migrator.rewrite.parsing import MAX_FILE_CHARACTERS, RECURSION_LIMIT, Refused, parse_source
from migrator.rewrite.placement import Placement, Placer
from migrator.rewrite.switches import asked_spellings
from migrator.rewrite.usage import usage_of_project, words_in
from migrator.table import Table, load_table, target_rule_paths
from migrator.table.entries import read_rules
from migrator.targets import FRAMEWORKS, TARGETS
from migrator.workers import Workers, keep, rare_collections

__all__ = ["MAX_FILE_CHARACTERS", "convert"]

_BY_NAME = re.compile(
    r"""(import\w*|find_spec|version|modules(\.get)?)[(\[]\s*['"](einops\.layers\.)?torch['".]"""
    r"""|['"]torch[\w.]*['"]\s+(not\s+)?in\s+sys\.modules"""
)
_QUOTED_TORCH = re.compile(r"""\(["']torch\b""")

_INSTALLED = Placement((), 0)

Progress = Callable[[int, int], None]


class _Support(NamedTuple):
    files: dict[str, str]
    classes: frozenset[str]
    reasons: dict[str, str]


@rare_collections()
def convert(sources: dict[str, str], options: Options, progress: Progress | None = None) -> Conversion:
    """Migrate Python files, given as text by their paths. Nothing is read from disk, and nothing is run."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    converter = _Converter(sources, options)
    with contextlib.closing(converter.workers):
        return converter.run(progress)


class _Converter:
    def __init__(self, sources: dict[str, str], options: Options) -> None:
        self.sources, self.options = sources, options
        self.cache = Cache(options)
        self.workers = Workers(options.jobs, self.cache)
        self.files = {path: FileResult(path, text) for path, text in sources.items()}
        self.needs, self.demands = Needs(), Demands()
        self.target = TARGETS[options.target]
        self.support_folders: Counter[str] = Counter()  # with the number of files that each serves

    @functools.cached_property
    def table(self) -> Table:
        rule_files = [*target_rule_paths(self.options.target), *self.options.rule_files]
        return self.cache.get("table", lambda: load_table(rule_files))

    @functools.cached_property
    def words(self) -> set[str]:
        """Those that the support code asks about, and that some file has."""
        asked = self.cache.get("asked spellings", lambda: asked_spellings(self.options.target))
        return words_in(self._own_texts(), asked)

    def run(self, progress: Progress | None) -> Conversion:
        # First, so that forked workers find the native spellings loaded.
        scope = first_scope(self.options, self.sources.values())
        project = Project(self._summaries(), self.table, self.options.package_name, self.options.libraries)
        self.cache.depend_on(project.summaries, self.sources)
        with_torch = {path: self.sources[path] for path in project.summaries if project.imports_torch(path)}
        dating = self._dating(with_torch, project)
        seeds = {
            path
            for path in project.summaries
            if path in with_torch or _imports_dependent(path, project) or _names_torch(self.sources[path])
        }
        if self.options.evidence:
            seeds |= self.options.evidence.files_with_tensors() & project.summaries.keys()
        placer = Placer(project, self.options.installable)
        self._rewrite(project, placer, seeds, dating, scope, progress)
        while (settled := self._next_scope(scope)) != scope:
            scope, self.needs, self.support_folders = settled, Needs(), Counter()
            self._rewrite(project, placer, seeds, dating, scope, progress)
        self._note_words(scope)
        self._keep_earlier_support()
        if self.options.hand_written and self.support_folders:
            self._serve_hand_written(project)
            self._note_words(scope)
        files, classes, reasons = self._support_module()
        copies = self._placed(files, placer)
        self.cache.save()
        return Conversion(self.files, copies, classes, reasons, dating.version, dating.basis)

    def _dating(self, with_torch: dict[str, str], project: Project) -> Dating:
        given = self.options.source_version
        if given is None:
            return date_by_spellings(with_torch, project.imported_files)
        return date_by_pin(given, with_torch if self.options.version_is_pinned else {})

    def _next_scope(self, scope: Scope) -> Scope:
        """A site that takes a general definition may rule out native spellings in other files."""
        general = set(self.needs.names) if self.options.evidence else set()
        if general and (self.demands.tested or self.demands.valued):
            self._note_words(scope)
            general |= self._cached_support().classes
        return next_scope(scope, self.options, self.demands, general)

    def _summaries(self) -> dict[str, Summary]:
        """A file that cannot be parsed gets a finding instead."""
        summaries = {}
        found = self.workers.map(_summarise, list(self.sources.items()), meanwhile=lambda: self.table)
        for path, summary in zip(self.sources, found):
            if isinstance(summary, Finding):
                self.files[path].findings.append(summary)
            else:
                summaries[path] = summary
        return summaries

    def _rewrite(
        self,
        project: Project,
        placer: Placer,
        seeds: set[str],
        dating: Dating,
        scope: Scope,
        progress: Progress | None,
    ) -> set[str]:
        """In waves: a file that imports no PyTorch follows once another is seen to hand it tensors."""
        sources, target, is_shared = self.sources, self.options.target, self.options.shared_support
        finished: set[str] = set()
        wave = seeds | placer.users(seeds)
        own = {path: sources[path] for path in project.summaries if not self.target.is_support_file(path)}
        habits = habits_of(own.values())
        if is_shared:  # Any other package may hand PyTorch's name to a library's helpers.
            habits = habits._replace(names_torch=True)
        has_tensors = True
        while wave or has_tensors:
            if not wave:
                # Last come the files that see no tensor, and only name something that the port lacks.
                wave = {
                    path for path in own.keys() - finished if _has_names_to_rewrite(own[path], habits, target)
                }
                has_tensors = False
            paths = [
                path for path in sorted(wave) if not _is_left_alone(path, sources[path], project, target)
            ]
            places = {path: _INSTALLED if is_shared else placer.place(path) for path in paths}
            jobs = [
                Job(
                    path,
                    sources[path],
                    target,
                    dating.reading(path),
                    *places[path][1:],
                    habits,
                    has_tensors,
                    self._scope_of(path, scope),
                )
                for path in paths
            ]
            rewrite = _rewrite_without_sites if is_shared else rewrite_file
            outcomes: Iterator[Outcome] = self.workers.map(rewrite, jobs, project, self._prepare_support)
            reached = set()
            for done, outcome in enumerate(outcomes, 1):
                path = outcome.result.path
                self.files[path] = outcome.result
                self.needs.update(outcome.needs)
                self.demands.update(outcome.demands)
                self.support_folders.update(places[path].folders if outcome.imports_support else ())
                reached |= {project.files[module] for module in outcome.reached if module in project.files}
                if progress:
                    progress(len(finished) + done, max(len(sources), 1))
            finished |= wave
            wave = reached - finished if has_tensors else set()
        return finished

    def _scope_of(self, path: str, scope: Scope) -> Scope:
        evidence = self.options.evidence
        return replace(scope, evidence=evidence.files.get(path, {})) if evidence else scope

    def _note_words(self, scope: Scope) -> None:
        if not self.support_folders:
            return
        if meets_unseen_code(self.options):
            members = {"unseen callers", ANY_MEMBER}
        else:
            members = (
                {ANY_MEMBER} if "module" in scope.exact else members_in(self._own_texts(), self.target.name)
            )
        self.needs.usage = usage_of_project(self.needs.usage | self.words | members)

    def _own_texts(self) -> Iterator[str]:
        files = [*self.sources.items(), *self.options.hand_written]
        return (text for path, text in files if not self.target.is_support_file(path))

    def _prepare_support(self) -> object:
        """Start on the support code while the files are rewritten. Finding the words parses all of it."""
        return self.options.target in FRAMEWORKS and not self.options.shared_support and self.words

    def _keep_earlier_support(self) -> None:
        """Each copy goes on serving the files that were migrated earlier, or edited by hand."""
        in_source = list(self.sources.items()) if self.support_folders else []
        for path, text in [*in_source, *self.options.earlier_support]:
            if (folder := self.target.support_folder(path)) is None:
                continue
            if earlier := Needs.recorded_in(text):
                self.needs.update(earlier)
            if earlier or layout.SUPPORT_HEADING in text[:200]:
                self.support_folders.setdefault(folder, 0)
            elif path in self.sources and folder in self.support_folders:
                raise MigrateError(f"The support module would replace your file {path}. Rename that file.")

    def _serve_hand_written(self, project: Project) -> None:
        """With `--native` only its words count: there are no patches, and `keep_support` has its names."""
        if not self.options.evidence:
            needs = needs_of_hand_written(dict(self.options.hand_written), project, self.options.target)
            needs.names -= self.needs.thin  # A general definition would take a thin helper's place.
            self.needs.update(needs)

    def _placed(self, files: dict[str, str], placer: Placer) -> dict[str, str]:
        placed: dict[str, str] = {}
        for folder, home in sorted(placer.homes(self.support_folders).items()) if files else ():
            if folder == home:
                placed |= {posixpath.join(folder, name): text for name, text in files.items()}
            else:
                stub = layout.stub(folder, posixpath.join(home, next(iter(files))), self.target)
                placed[posixpath.join(folder, f"{self.target.support_module}.py")] = stub
        return placed

    def _support_module(self) -> _Support:
        kept = self.options.keep_support
        if not self.support_folders:
            return _Support({}, kept, {})
        # Kept classes are mostly there anyway, and then the module of the last run is still in the cache.
        support = self._cached_support()
        if kept <= support.classes:
            return support
        self.needs.names |= kept
        return self._cached_support()

    def _cached_support(self) -> _Support:
        apis = {site.api for file in self.files.values() for site in file.sites if site.kind == "support"}
        key = self.needs.record(), sorted(apis)
        return self.cache.get(key, lambda: _support(self.options, self.needs, apis, self.table))


def _rewrite_without_sites(job: Job, project: Project) -> Outcome:
    """A library has up to a million, and nobody reviews them."""
    outcome = rewrite_file(job, project)
    outcome.result.sites = []
    return outcome


def _summarise(source: tuple[str, str], _: None) -> Summary | Finding:
    try:
        text, tree = parse_source(*source)
    except Refused as refusal:
        return refusal.finding
    keep(source[0], (text, tree), len(text))
    return replace(
        summarise(tree),
        takes_second_derivatives=find_second_derivatives(text, tree).elsewhere,
        root_logger_uses=root_logger_uses(text, tree),
    )


def _imports_dependent(path: str, project: Project) -> bool:
    """A package such as timm gives tensors, and its import needs a mark."""
    return any(
        gives_tensors(f"{source.module}.{source.name or ''}", project.libraries)
        and project.find_top(path, source.module.partition(".")[0]) is None
        for source in project.summaries[path].imports
        if not source.level
    )


def _names_torch(text: str) -> bool:
    """A file may reach PyTorch by its name alone, as in `find_spec("torch")`."""
    return "torch" in text and _BY_NAME.search(text) is not None


def _has_names_to_rewrite(text: str, habits: Habits, target: str) -> bool:
    if target not in FRAMEWORKS:
        return False
    if habits.names_torch and (lookups.MAY_LOOK_UP.search(text) or _QUOTED_TORCH.search(text)):
        return True
    if TARGETS[target].newest_numpy and "numpy" in text and newer_numpy.MAY_USE.search(text):
        return True
    return any(name in text for name in _newer_python_names(target))


@functools.cache
def _newer_python_names(target: str) -> list[str]:
    """Those that a file reaches as `module.name`. One that it imports makes it a file to migrate anyway."""
    rules = (rule for path in target_rule_paths(target) for rule in read_rules(path))
    return [rule.name for rule in rules]


def _is_left_alone(path: str, text: str, project: Project, target: str) -> bool:
    """A file that asks for it, or one that is written for the target already."""
    roots = {
        (source.module or source.name or "").partition(".")[0] for source in project.summaries[path].imports
    }
    is_migrated = not roots.isdisjoint(
        {target, TARGETS[target].support_module}
    ) and not project.imports_torch(path)
    is_support = TARGETS[target].is_support_file(path)
    return is_migrated or is_support or ("skip-file" in text and SKIP_FILE.search(text) is not None)


def _support(options: Options, needs: Needs, apis: set[str], table: Table) -> _Support:
    bundle = build_bundle(options.target, needs, table, may_split=not options.lists_modules)
    reasons = {
        api: docstring(options.target, rule.support) for api in apis if (rule := table.longest(api)[0])
    }
    return _Support(bundle.files, bundle.classes, reasons)
