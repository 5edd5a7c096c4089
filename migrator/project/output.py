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
from migrator.project.entries import Entry, entry_at, obstacle, remove_temporaries, write_atomically
from migrator.project.ignoring import Matcher, keep_ignoring
from migrator.project.manifest import PRIVATE_FOLDER, STATE_FOLDER, Manifest, Record, State
from migrator.project.merging import CONFLICT_SUFFIX, merge
from migrator.project.outcome import save_migration
from migrator.project.planning import Plan
from migrator.project.same_source import origin_of
from migrator.project.settings import Settings
from migrator.project.support_edits import EditedFile, carry_edits, save_unplaced, unplaced_finding
from migrator.targets import TARGETS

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
    if previous and not previous.finished:
        for folder in {(settings.out / path).parent for path in records if not obstacle(settings.out, path)}:
            remove_temporaries(folder)
    keep_ignoring(plan.entries, plan.tree.ignored)
    _Writer(settings, plan, records).run(previous.saved_edits if previous else [])


class _Writer:
    def __init__(self, settings: Settings, plan: Plan, records: dict[str, Record]) -> None:
        self.out = settings.out
        self.origin = origin_of(settings)
        self.plan = plan
        self.migration = plan.migration
        self.state = State(self.out)
        self.restored = Matcher(settings.root, settings.include)
        # An emptied folder asks for a fresh start, not for every file to stay deleted.
        is_emptied = not any(os.path.lexists(self.out / path) for path in records)
        self.old = {} if is_emptied else {path: self._settled(path, old) for path, old in records.items()}
        self.new: dict[str, Record] = {}
        self.writes: dict[str, Entry] = {}
        self.edited_support: dict[str, bytes] = {}  # the new support files that have hand edits

    def _on_disk(self, path: str) -> Entry | None:
        return None if obstacle(self.out, path) else entry_at(self.out / path)

    def _conflict_name(self, path: str) -> str:
        """Name a file's conflict file. That of an ignored file goes where git ignores it too."""
        folder = f"{STATE_FOLDER}/{PRIVATE_FOLDER}/conflicts/" if self.plan.tree.is_ignored(path) else ""
        return folder + path + CONFLICT_SUFFIX

    def _settled(self, path: str, record: Record) -> Record:
        """Bring a record up to date after an interrupted write or a resolved conflict."""
        if record.writing:
            disk = self._on_disk(path)
            if disk and (disk.digest == record.writing or record.output is None):
                record = replace(record, output=record.next_output, conflict=None)
            record = replace(record, writing=None, next_output=None)
        names = (path + CONFLICT_SUFFIX, self._conflict_name(path))
        if record.conflict and not any(os.path.lexists(self.out / name) for name in names):
            record = Record(record.source, record.conflict, record.mode)
        return record

    def _carry_support_edits(self, saved_before: list[str]) -> tuple[list[str], list[str]]:
        """Merge hand edits into the new support code. Returns obsolete edited files, and saved copies."""
        edited = [
            EditedFile(path, self.state.fetch(old.output), disk.read())
            for path, old in self.old.items()
            if not old.source and old.output and TARGETS[self.migration.target].is_support_file(path)
            if (disk := self._on_disk(path)) and not disk.is_link and disk.digest != old.output
        ]
        generated = {path: self.plan.entries[path].read() for path in self.migration.support_files}
        edited = edited if generated else []
        carried = carry_edits(edited, generated)
        paths = {file.path for file in edited}
        self.edited_support = {
            path: text
            for path, text in carried.files.items()
            if path in paths or (text != generated[path] and (path in self.old or not self._on_disk(path)))
        }
        saved = save_unplaced(self.out, carried, saved_before)
        self.migration.findings += map(unplaced_finding, saved)
        self.migration.hand_edits |= dict.fromkeys(saved, "conflict")
        return sorted(paths - generated.keys()), saved

    def run(self, saved_before: list[str]) -> None:
        self.state.prepare(committed=True)
        obsolete, saved = self._carry_support_edits(saved_before)
        for path in sorted(self.old.keys() - self.plan.entries.keys() - set(obsolete)):
            self._remove(path)
        for path, entry in self.plan.entries.items():
            self._decide(path, entry)
        manifest = Manifest(
            self.migration.target,
            False,
            support_classes=self.plan.support_classes,
            origin=self.origin,
            saved_edits=saved,
        )
        if self.writes:
            self.state.write_manifest(
                replace(
                    manifest,
                    finished=False,
                    files=self._announced() | {path: self.old[path] for path in obsolete},
                )
            )
        for path, entry in self.writes.items():
            # Only a merge holds something that cannot be made again.
            write_atomically(self.out / path, entry, durable=self.migration.hand_edits.get(path) == "merged")
        for path in obsolete:  # Only now are their edits in the new files.
            (self.out / path).unlink()
        for folder in self.plan.empty_folders:
            if not obstacle(self.out, f"{folder}/file"):
                (self.out / folder).mkdir(parents=True, exist_ok=True)
        self.migration.out = self.out
        save_migration(self.migration, self.state, self.plan.is_private)
        self.state.write_manifest(replace(manifest, files=self.new))
        for path, old in self.old.items():
            if old.conflict_file and not self.new.get(path, Record()).conflict:
                self._remove_conflict_file(path, old)
        # A file that could not be brought up to date still needs its earlier base.
        behind = [
            record for path, record in self.new.items() if record.output != self.plan.entries[path].digest
        ]
        self.state.remove_unused({digest for record in behind for digest in (record.output, record.conflict)})

    def _announced(self) -> dict[str, Record]:
        """The records that are true during the writes. A conflict counts only once its file exists."""
        records = {}
        for path, new in self.new.items():
            old = self.old.get(path, Record(new.source))
            if path in self.writes:
                records[path] = replace(old, writing=self.writes[path].digest, next_output=new.output)
            else:
                records[path] = old if self._conflict_name(path) in self.writes else new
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
        self._store_base(path, entry, source)
        disk = self._on_disk(path)
        if path in self.edited_support and not obstacle(self.out, path):
            text = self.edited_support[path]
            self.migration.hand_edits[path] = "kept" if disk and disk.read() == text else "merged"
            if self.migration.hand_edits[path] == "merged":
                self.writes[path] = Entry(text, disk.mode if disk else entry.mode)
            return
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
            edited, new = _mergeable(disk), _mergeable(entry)
            if edited is None or new is None:
                if self.plan.tree.is_ignored(path):  # such as a checkpoint that each side's training wrote
                    self.migration.hand_edits[path] = "kept"
                    return
                self._conflict(path, entry, 1, "both you and the source changed this file")
                return
            merged = merge(path, self.state.merge_base(old.output, edited, new) or b"", edited, new)
            if merged.conflict_line:
                message = "your edit conflicts with a change in the source; the file is as you left it"
                self._conflict(path, Entry(merged.data, mode | 0o600), merged.conflict_line, message)
                return
            self.writes[path] = Entry(merged.data, mode)
            self.migration.hand_edits[path] = "merged"

    def _store_base(self, path: str, entry: Entry, source: Entry | None) -> None:
        """Keep what the next merge needs. Of a file that is only copied, that is never its text."""
        if (text := _mergeable(entry)) is None:
            return
        private = self.plan.is_private(path)
        if source and source.digest == entry.digest:
            is_hidden = PurePosixPath(path).name.startswith(
                "."
            )  # A short secret could be guessed from its hash.
            self.state.store_fingerprints(entry.digest, text, private=private or is_hidden)
        else:
            self.state.store(text, private=private)

    def _decide_missing(self, path: str, entry: Entry, old: Record) -> None:
        in_the_way = obstacle(self.out, path) or (os.path.lexists(self.out / path) and path)
        # A clone of the output lacks the ignored files, though nobody deleted them.
        is_wanted = (
            path in self.migration.support_files
            or self.restored.matches(path)
            or self.plan.tree.is_ignored(path)
        )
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
        name = self._conflict_name(path)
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
        existing = self._on_disk(self._conflict_name(path))
        if existing and existing.digest == old.conflict_file:
            (self.out / self._conflict_name(path)).unlink()


def _mergeable(entry: Entry) -> bytes | None:
    """The content, if it is text that lines can be merged in."""
    if entry.is_link or entry.size > MAX_MERGED_BYTES:
        return None
    data = entry.read()
    return None if b"\0" in data else data
