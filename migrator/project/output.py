"""Write a migration into an output folder, and keep what the user did there since the last run.

The manifest first announces each write and is settled after the last one. So after a kill, the digest
of each file tells whether it is old or new.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from pathlib import PurePosixPath

from migrator import codes
from migrator.model import Finding, MigrateError
from migrator.project.discovery import Matcher
from migrator.project.entries import Entry, entry_at, obstacle, remove_temporaries, write_atomically
from migrator.project.manifest import STATE_FOLDER, Manifest, Record, State
from migrator.project.merging import CONFLICT_SUFFIX, merge
from migrator.project.outcome import save_migration
from migrator.project.planning import Plan
from migrator.project.settings import Settings

MAX_MERGED_BYTES = 5_000_000


def check_output(settings: Settings) -> Manifest | None:
    """Refuse a folder where a write could destroy something. Returns the manifest of the last run."""
    out = settings.out
    if settings.source.is_relative_to(out):
        raise MigrateError(f"The output folder {out} holds the source. Use another --out, or --in-place.")
    if not out.exists():
        return None
    if not out.is_dir():
        raise MigrateError(f"{out} is a file. The output has to be a folder.")
    manifest = State(out).read_manifest()
    if manifest is None:
        if foreign := sorted(set(os.listdir(out)) - {STATE_FOLDER, ".git"}):
            raise MigrateError(
                f"{out} holds files that migrate did not write, such as {foreign[0]}. Use another --out."
            )
    elif manifest.in_place or manifest.target != settings.target:
        how = "in place" if manifest.in_place else f"to {manifest.target}"
        raise MigrateError(f"{out} was migrated {how}. Use another --out.")
    return manifest


def write_output(settings: Settings, plan: Plan, previous: Manifest | None) -> None:
    records = previous.files if previous else {}
    from_source = {path for path, record in records.items() if record.source}
    if from_source and from_source.isdisjoint(plan.sources):
        raise MigrateError(f"{settings.out} was made from another source. Use another --out.")
    if previous and not previous.finished:
        for folder in {(settings.out / path).parent for path in records if not obstacle(settings.out, path)}:
            remove_temporaries(folder)
    _Writer(settings, plan, records).run()


class _Writer:
    def __init__(self, settings: Settings, plan: Plan, records: dict[str, Record]) -> None:
        self.out = settings.out
        self.plan = plan
        self.migration = plan.migration
        self.state = State(self.out)
        self.restored = Matcher(settings.root, settings.include)
        # An emptied folder asks for a fresh start, not for every file to stay deleted.
        is_emptied = not any(os.path.lexists(self.out / path) for path in records)
        self.old = {} if is_emptied else {path: self._settled(path, old) for path, old in records.items()}
        self.new: dict[str, Record] = {}
        self.writes: dict[str, Entry] = {}

    def _on_disk(self, path: str) -> Entry | None:
        return None if obstacle(self.out, path) else entry_at(self.out / path)

    def _settled(self, path: str, record: Record) -> Record:
        """Take in what happened since the record was made: an interrupted write, a resolved conflict."""
        if record.writing:
            disk = self._on_disk(path)
            if disk and (disk.digest == record.writing or record.output is None):
                record = replace(record, output=record.next_output, conflict=None)
            record = replace(record, writing=None, next_output=None)
        if record.conflict and not os.path.lexists(self.out / (path + CONFLICT_SUFFIX)):
            record = Record(record.source, record.conflict, record.mode)
        return record

    def run(self) -> None:
        for path in sorted(self.old.keys() - self.plan.entries.keys()):
            self._remove(path)
        for path, entry in self.plan.entries.items():
            self._decide(path, entry)
        manifest = Manifest(self.migration.target, False, support_classes=self.plan.support_classes)
        if self.writes:
            self.state.write_manifest(replace(manifest, finished=False, files=self._announced()))
        for path, entry in self.writes.items():
            # Only a merge holds something that cannot be made again.
            write_atomically(self.out / path, entry, durable=self.migration.hand_edits.get(path) == "merged")
        for folder in self.plan.empty_folders:
            if not obstacle(self.out, f"{folder}/file"):
                (self.out / folder).mkdir(parents=True, exist_ok=True)
        self.migration.out = self.out
        texts = save_migration(self.migration, self.state)
        self.state.write_manifest(replace(manifest, files=self.new))
        for path, old in self.old.items():
            if old.conflict_file and not self.new.get(path, Record()).conflict:
                self._remove_conflict_file(path, old)
        bases = {digest for record in self.new.values() for digest in (record.output, record.conflict)}
        self.state.keep_only(bases | texts)

    def _announced(self) -> dict[str, Record]:
        """The records that are true during the writes. A conflict counts only once its file exists."""
        records = {}
        for path, new in self.new.items():
            old = self.old.get(path, Record(new.source))
            if path in self.writes:
                records[path] = replace(old, writing=self.writes[path].digest, next_output=new.output)
            else:
                records[path] = old if path + CONFLICT_SUFFIX in self.writes else new
        return records

    def _remove(self, path: str) -> None:
        disk, old = self._on_disk(path), self.old[path]
        if disk and disk.digest != old.output:
            message = "the migration no longer has this file, but you edited it, so it stays"
            self._report_conflict(path, 1, message, "delete it if nothing needs it")
        elif disk:
            (self.out / path).unlink()
            with contextlib.suppress(OSError):  # The first folder that is not empty ends the loop.
                for parent in PurePosixPath(path).parents[:-1]:
                    (self.out / parent).rmdir()

    def _decide(self, path: str, entry: Entry) -> None:
        old = self.old.get(path, Record())
        source = self.plan.sources.get(path)
        self.new[path] = Record(source.digest if source else None, entry.digest, entry.mode)
        if entry.digest != old.output and (text := _mergeable(entry)) is not None:
            self.state.store(text)
        disk = self._on_disk(path)
        if disk is None:
            self._decide_missing(path, entry, old)
            return
        mode = entry.mode if entry.mode != old.mode or disk.is_link else disk.mode
        if disk.digest in (old.output, entry.digest):
            if (disk.digest, disk.mode) != (entry.digest, mode):
                self.writes[path] = replace(entry, mode=mode)
        elif entry.digest == old.output:
            self.migration.hand_edits[path] = "kept"
        else:
            base = self.state.fetch(old.output) or b""
            edited, new = _mergeable(disk), _mergeable(entry)
            if edited is None or new is None:
                self._conflict(path, entry, 1, "both you and the source changed this file")
                return
            merged = merge(path, base, edited, new)
            if merged.conflict_line:
                message = "your edit conflicts with a change in the source; the file is as you left it"
                self._conflict(path, Entry(merged.data, mode | 0o600), merged.conflict_line, message)
                return
            self.writes[path] = Entry(merged.data, mode)
            self.migration.hand_edits[path] = "merged"

    def _decide_missing(self, path: str, entry: Entry, old: Record) -> None:
        in_the_way = obstacle(self.out, path) or (os.path.lexists(self.out / path) and path)
        is_wanted = path in self.migration.support_files or self.restored.matches(path)
        if old.output == entry.digest and not is_wanted:
            self.migration.hand_edits[path] = "deleted"
        elif in_the_way:
            self.new[path] = old
            message = f"this file was not written, because your {in_the_way} is in the way"
            self._report_conflict(path, 1, message, "move that away, or leave the file out with --exclude")
        elif old.output is None or is_wanted:
            self.writes[path] = entry
        else:
            self._conflict(path, entry, 1, "you deleted this file, and the source changed it")

    def _conflict(self, path: str, shown: Entry, line: int, message: str) -> None:
        old, new = self.old.get(path, Record()), self.new[path]
        name = path + CONFLICT_SUFFIX
        existing = self._on_disk(name)
        self.new[path] = replace(new, output=old.output, conflict=new.output, conflict_file=shown.digest)
        if existing is None or existing.digest == old.conflict_file != shown.digest:
            self.writes[name] = shown
        elif existing.digest != shown.digest:  # The user is at work in it.
            self.new[path] = old
        self._report_conflict(path, line, message, f"take what you need from {name}, then delete that file")

    def _report_conflict(self, path: str, line: int, message: str, hint: str) -> None:
        self.migration.hand_edits[path] = "conflict"
        self.migration.findings.append(Finding(path, line, 1, codes.CONFLICT, message, hint))

    def _remove_conflict_file(self, path: str, old: Record) -> None:
        existing = self._on_disk(path + CONFLICT_SUFFIX)
        if existing and existing.digest == old.conflict_file:
            (self.out / (path + CONFLICT_SUFFIX)).unlink()


def _mergeable(entry: Entry) -> bytes | None:
    """The content, if it is text that lines can be merged in."""
    if entry.is_link or entry.size > MAX_MERGED_BYTES:
        return None
    data = entry.read()
    return None if b"\0" in data else data
