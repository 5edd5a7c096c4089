"""The engine: a project's source text in, the migrated text and its support module out."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Callable
from dataclasses import replace

from migrator.analysis.dependents import needs_pytorch
from migrator.analysis.modules import Project
from migrator.analysis.second_derivatives import differentiates_gradients
from migrator.analysis.source_version import guess_version, parse_version
from migrator.analysis.summary import Summary, summarise
from migrator.cache import Cache
from migrator.model import Conversion, FileResult, Finding, MigrateError, Options
from migrator.rewrite.bundle import (
    SECOND_DERIVATIVES,
    Needs,
    build_bundle,
    docstring,
    module_name,
)
from migrator.rewrite.file import SKIP_FILE, Job, Outcome, rewrite_file
from migrator.rewrite.parsing import MAX_FILE_CHARACTERS, RECURSION_LIMIT, Refused, parse_source
from migrator.rewrite.placement import Placer
from migrator.rewrite.table import Table, load_table, target_rule_paths
from migrator.workers import map_files, rare_collections

__all__ = ["MAX_FILE_CHARACTERS", "convert"]

Progress = Callable[[int, int], None]


@rare_collections()
def convert(sources: dict[str, str], options: Options, progress: Progress | None = None) -> Conversion:
    """Migrate Python files, given as text by their paths. Nothing is read from disk, and nothing is run."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    cache = Cache(options)
    table = cache.get("table", lambda: load_table([*target_rule_paths(options.target), *options.rule_files]))
    files = {path: FileResult(path, text) for path, text in sources.items()}
    summaries: dict[str, Summary] = {}
    for path, summary in zip(
        sources, map_files(_summarise, list(sources.items()), None, options.jobs, cache)
    ):
        if isinstance(summary, Finding):
            files[path].findings.append(summary)
        else:
            summaries[path] = summary
    project = Project(summaries, table, options.package_name)
    version, basis = options.source_version, "given"
    if version is None:
        version, basis = guess_version(
            {path: sources[path] for path in summaries if project.imports_torch(path)}
        )

    placer, needs = Placer(project, options.installable), Needs()
    folders: set[str] = set()
    cache.depend_on(summaries, sources)
    finished: set[str] = set()
    # A file that imports no PyTorch is migrated once another is seen to hand it tensors.
    seeds = {path for path in summaries if project.imports_torch(path) or _imports_dependent(path, project)}
    wave = seeds | placer.users(seeds)
    while wave:
        paths = [
            path for path in sorted(wave) if not _is_left_alone(path, sources[path], project, options.target)
        ]
        places = {path: placer.place(path) for path in paths}
        jobs = [
            Job(path, sources[path], options.target, parse_version(version), places[path].level)
            for path in paths
        ]
        reached = set()
        outcome: Outcome
        for done, outcome in enumerate(map_files(rewrite_file, jobs, project, options.jobs, cache), 1):
            path = outcome.result.path
            files[path] = outcome.result
            needs.update(outcome.needs)
            folders.update(places[path].folders if outcome.imports_support else ())
            reached |= {project.files[module] for module in outcome.reached if module in project.files}
            if progress:
                progress(len(finished) + done, max(len(sources), 1))
        finished |= wave
        wave = reached - finished

    apis = {site.api for result in files.values() for site in result.sites if site.kind == "support"}
    if any(differentiates_gradients(sources[path], options.target) for path in finished):
        needs.names.add(SECOND_DERIVATIVES)
    name = f"{module_name(options.target)}.py"
    in_source = [
        (path, text) for path, text in sources.items() if folders and posixpath.basename(path) == name
    ]
    for path, text in [*in_source, *options.earlier_support]:
        # Each copy goes on serving the files that were migrated earlier, or edited by hand.
        if earlier := Needs.recorded_in(text):
            needs.update(earlier)
            folders.add(posixpath.dirname(path))
        elif path in sources and posixpath.dirname(path) in folders:
            raise MigrateError(f"The support module would replace your file {path}. Rename that file.")
    text, classes, reasons = "", options.keep_support, {}
    # Kept classes are mostly there anyway, and then the module of the last run is still in the cache.
    for kept in (frozenset[str](), options.keep_support) if folders else ():
        needs.names |= kept
        key = [sorted(values) for values in (*vars(needs).values(), apis)]
        text, classes, reasons = cache.get(key, lambda: _support(options.target, needs, apis, table))
        if options.keep_support <= classes:
            break
    support_files = {posixpath.join(folder, name): text for folder in sorted(folders)}
    cache.save()
    return Conversion(files, support_files, classes, reasons, version, basis)


def _summarise(source: tuple[str, str], _: None) -> Summary | Finding:
    try:
        return summarise(parse_source(*source)[1])
    except Refused as refusal:
        return refusal.finding


def _imports_dependent(path: str, project: Project) -> bool:
    """A package such as timm gives tensors, and its import needs a mark."""
    roots = {
        source.module.partition(".")[0] for source in project.summaries[path].imports if not source.level
    }
    return any(needs_pytorch(root) and project.find_top(path, root) is None for root in roots)


def _is_left_alone(path: str, text: str, project: Project, target: str) -> bool:
    """A file that asks for it, or one that is written for the target already."""
    roots = {
        (source.module or source.name or "").partition(".")[0] for source in project.summaries[path].imports
    }
    is_migrated = not roots.isdisjoint({target, module_name(target)}) and not project.imports_torch(path)
    return is_migrated or ("skip-file" in text and SKIP_FILE.search(text) is not None)


def _support(
    target: str, needs: Needs, apis: set[str], table: Table
) -> tuple[str, frozenset[str], dict[str, str]]:
    bundle = build_bundle(target, needs, table)
    reasons = {api: docstring(target, rule.support) for api in apis if (rule := table.longest(api)[0])}
    record = replace(needs, names=needs.names | bundle.classes).record()
    return bundle.text + record, bundle.classes, reasons
