"""Write a migration over its source.

The originals are stored before the first file is replaced. A run that follows an interrupted one reads
them in place of the replaced files, so it gives what the first would have given.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from migrator.convert import convert
from migrator.model import MigrateError, Options
from migrator.project import git
from migrator.project.discovery import Tree
from migrator.project.entries import (
    TEMPORARY_PREFIX,
    Entry,
    digest_of,
    entry_at,
    remove_temporaries,
    write_atomically,
)
from migrator.project.manifest import STATE_FOLDER, Manifest, Record, State
from migrator.project.merging import CONFLICT_SUFFIX
from migrator.project.outcome import save_migration
from migrator.project.planning import Plan
from migrator.project.settings import Settings
from migrator.project.support_edits import EditedFile, carry_edits, save_unplaced, unplaced_finding
from migrator.targets import TARGETS


def check_in_place(settings: Settings, *, allow_dirty: bool) -> Manifest | None:
    """Refuse a tree that git could not restore. Returns the manifest of the last run."""
    root = settings.root
    manifest = State(root).read_manifest()
    if manifest and not manifest.in_place:
        raise MigrateError(f"{root} is the output of a migration. Migrate its source again instead.")
    if manifest and not manifest.finished and manifest.target != settings.target:
        raise MigrateError(f"A migration of {root} to {manifest.target} was interrupted. Finish that first.")
    if allow_dirty:
        return manifest
    uncommitted = git.uncommitted_files(root)
    if uncommitted is None or not (uncommitted or git.tracked_files(root)):
        raise MigrateError(f"--in-place needs a git repository that tracks {root}, or --allow-dirty.")
    for path in uncommitted:
        entry = entry_at(root / path)
        record = manifest.files.get(path) if manifest else None
        is_our_result = entry and record and entry.digest in (record.output, record.writing)
        is_ours = (
            path.startswith(f"{STATE_FOLDER}/") or TEMPORARY_PREFIX in path or path.endswith(CONFLICT_SUFFIX)
        )
        if not (is_our_result or is_ours):
            raise MigrateError(
                f"--in-place needs a clean git tree, and {path} is not committed. "
                "Commit or stash it, or use --allow-dirty."
            )
    return manifest


def undo_interrupted_run(tree: Tree, state: State, manifest: Manifest) -> None:
    """Put the originals back into `tree`. The disk stays as it is."""
    for path, record in manifest.files.items():
        remove_temporaries((state.root / path).parent)
        entry = tree.entries.get(path)
        if entry is None or entry.digest != record.writing:
            continue
        if record.source is None:
            del tree.entries[path]
        elif (original := state.fetch(record.source)) is not None:
            tree.entries[path] = replace(entry, content=original)
        else:
            raise state.damaged("objects", f"the original of {path} is missing")


def write_in_place(settings: Settings, plan: Plan, previous: Manifest | None) -> None:
    root, state, migration = settings.root, State(settings.root), plan.migration
    migration.out = root
    records = dict(previous.files) if previous else {}
    generated = {path: plan.entries[path] for path in migration.support_files}
    saved = _carry_support_edits(settings, plan, previous)
    if not migration.changed and previous and previous.finished and saved == previous.saved_edits:
        return  # The record of the run that did change something stays, for the review.

    for path in migration.changed:
        source, disk = plan.sources.get(path), entry_at(root / path)
        if source is None and disk and disk.digest != plan.entries[path].digest:
            raise MigrateError(f"{root / path} was left out of the migration, which would overwrite it.")
    state.prepare(committed=False)
    for path in migration.changed:
        source, entry = plan.sources.get(path), plan.entries[path]
        original = state.store(source.read(), durable=True, private=plan.is_private(path)) if source else None
        # Until the run is finished, hand edits of the support code count from the earlier base.
        base = records.get(path, Record()).output if path in generated else entry.digest
        records[path] = Record(original, base, entry.mode, writing=entry.digest)
    bases = {path: state.store(entry.read(), durable=True) for path, entry in generated.items()}
    manifest = Manifest(migration.target, True, False, plan.support_classes, records, saved_edits=saved)
    state.write_manifest(manifest)

    # New files come first, so that no replaced file imports a support module that is not there.
    for path in sorted(migration.changed, key=lambda path: path in plan.sources):
        source, disk, entry = plan.sources.get(path), entry_at(root / path), plan.entries[path]
        if disk and disk.digest == entry.digest:
            continue
        if disk and source and disk.digest != source.digest:
            raise MigrateError(f"{root / path} changed during the run. Run the command again.")
        write_atomically(root / path, entry, durable=True)

    for path in _obsolete_support(plan, records):
        (root / path).unlink()
        del records[path]
    save_migration(migration, state, plan.is_private)
    records = {path: replace(record, writing=None) for path, record in records.items()}
    records |= {path: replace(records.get(path, Record()), output=base) for path, base in bases.items()}
    state.write_manifest(replace(manifest, finished=True, files=records))
    state.remove_unused({digest for record in records.values() for digest in (record.source, record.output)})


def _obsolete_support(plan: Plan, records: dict[str, Record]) -> list[str]:
    """The support files of an earlier run that the new ones replace under other names."""
    new, target = plan.migration.support_files, TARGETS[plan.migration.target]
    folders = {target.support_folder(path) for path in new if target.is_support_file(path)}
    earlier = (path for path in records if path in plan.sources and path not in new)
    return [path for path in earlier if target.support_folder(path) in folders]


def _carry_support_edits(settings: Settings, plan: Plan, previous: Manifest | None) -> list[str]:
    """Put hand edits into the plan's support files. Returns the copies that hold edits without a place."""
    migration, records = plan.migration, previous.files if previous else {}
    generated = {path: plan.entries[path].read() for path in migration.support_files}
    edited = []
    for path in [*generated, *_obsolete_support(plan, records)]:
        source = plan.sources.get(path)
        if source and source.read() != generated.get(path):
            base = _as_generated(settings, path, records.get(path), source, plan)
            if base != source.read():
                edited.append(EditedFile(path, base, source.read()))
    carried = carry_edits(edited, generated)
    for path, text in carried.files.items():
        if text != generated[path]:
            plan.entries[path] = replace(plan.entries[path], content=text)
            is_same = path in plan.sources and plan.sources[path].read() == text
            migration.hand_edits[path] = "kept" if is_same else "merged"
            migration.changed = sorted({*migration.changed, path} - ({path} if is_same else set()))
    saved = save_unplaced(settings.root, carried, previous.saved_edits if previous else [])
    migration.findings += map(unplaced_finding, saved)
    migration.hand_edits |= dict.fromkeys(saved, "conflict")
    return saved


def _as_generated(
    settings: Settings, path: str, record: Record | None, source: Entry, plan: Plan
) -> bytes | None:
    """What a support file held before anyone edited it, if the stored texts or git's history tell."""
    if record and record.output:
        if source.digest == record.output:
            return source.read()
        candidates = itertools.chain(
            [State(settings.root).fetch(record.output)], git.versions(settings.root, path)
        )
        return next((text for text in candidates if text and digest_of(text) == record.output), None)
    # A clone has no manifest. Generating the same support code again shows what this release would write.
    earlier = tuple(
        (name, entry.read().decode(errors="replace"))
        for name, entry in plan.sources.items()
        if TARGETS[settings.target].is_support_file(name)
    )
    options = Options(settings.target, rule_files=settings.rule_files, earlier_support=earlier)
    again = convert({}, options).support_files.get(path, "").encode()
    return again if again == source.read() or again in git.versions(settings.root, path) else None
