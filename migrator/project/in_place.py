"""Write a migration over its source.

The originals are stored before the first file is replaced. A run that follows an interrupted one reads
them in place of the replaced files, so it gives what the first would have given.
"""

from __future__ import annotations

from dataclasses import replace

from migrator.model import MigrateError
from migrator.project import git
from migrator.project.discovery import Tree
from migrator.project.entries import TEMPORARY_PREFIX, Entry, entry_at, remove_temporaries, write_atomically
from migrator.project.manifest import STATE_FOLDER, Manifest, Record, State
from migrator.project.outcome import save_migration
from migrator.project.planning import Plan
from migrator.project.settings import Settings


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
        is_our_result = entry and record and entry.digest == record.output
        if not (is_our_result or path.startswith(f"{STATE_FOLDER}/") or TEMPORARY_PREFIX in path):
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
    if not migration.changed and previous and previous.finished:
        return  # The record of the run that did change something stays, for the review.

    records = dict(previous.files) if previous else {}
    for path in migration.changed:
        source, disk = plan.sources.get(path), entry_at(root / path)
        if source is None and disk and disk.digest != plan.entries[path].digest:
            raise MigrateError(f"{root / path} was left out of the migration, which would overwrite it.")
    write_atomically(state.folder / ".gitignore", Entry(b"*\n"))
    for path in migration.changed:
        source, entry = plan.sources.get(path), plan.entries[path]
        original = state.store(source.read(), durable=True) if source else None
        records[path] = Record(original, entry.digest, entry.mode, writing=entry.digest)
    manifest = Manifest(migration.target, True, False, plan.support_classes, records)
    state.write_manifest(manifest)

    # New files come first, so that no replaced file imports a support module that is not there.
    for path in sorted(migration.changed, key=lambda path: path in plan.sources):
        source, disk, entry = plan.sources.get(path), entry_at(root / path), plan.entries[path]
        if disk and disk.digest == entry.digest:
            continue
        if disk and source and disk.digest != source.digest:
            raise MigrateError(f"{root / path} changed during the run. Run the command again.")
        write_atomically(root / path, entry, durable=True)

    texts = save_migration(migration, state)
    records = {path: replace(record, writing=None) for path, record in records.items()}
    state.write_manifest(replace(manifest, finished=True, files=records))
    state.keep_only({record.source for record in records.values()} | texts)
