"""Decide which files belong to the repository."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from migrator import codes
from migrator.model import Finding
from migrator.project.entries import CODE_SUFFIXES, TEMPORARY_PREFIX, Entry, entry_at, link_to
from migrator.project.ignoring import Ignored, Matcher, with_parents
from migrator.project.manifest import STATE_FOLDER, State
from migrator.project.named_files import Choice, Chooser, may_name_files
from migrator.project.settings import Settings
from migrator.targets import TARGETS

MAX_DATA_BYTES = 50_000_000
MAX_DATA_FILES = 2_000
_MOST_LINKS = 10  # more are made by one command
_IGNORED = "ignored by git"

_NEVER_CARRIED = {".git", ".hg", ".svn", STATE_FOLDER, "__pycache__", ".ipynb_checkpoints"}
_NEVER_CARRIED |= {".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".nox"}


@dataclass
class Tree:
    """The files of the source. Paths are relative to the root, with forward slashes."""

    entries: dict[str, Entry] = field(default_factory=dict)
    empty_folders: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by path
    findings: list[Finding] = field(default_factory=list)
    ignored: set[str] = field(
        default_factory=set
    )  # the outermost paths that are taken though git ignores them

    def add_ignored(self, path: str) -> None:
        if not self.is_ignored(path):
            self.ignored.add(path)

    def is_ignored(self, path: str) -> bool:
        return bool(self.ignored) and not self.ignored.isdisjoint(with_parents(path))


def discover(settings: Settings, *, write: bool = True) -> Tree:
    if settings.source.is_dir():
        return _Walk(settings, is_copied=write and not settings.in_place).run()
    paths = [settings.source]
    if settings.in_place:  # The support code beside the file has to go on serving those migrated before.
        name = TARGETS[settings.target].support_module
        paths += [*settings.root.glob(f"{name}.py"), *sorted(settings.root.glob(f"{name}/**/*.py"))]
    return Tree({path.relative_to(settings.root).as_posix(): e for path in paths if (e := entry_at(path))})


class _Walk:
    def __init__(self, settings: Settings, *, is_copied: bool) -> None:
        self.settings = settings
        self.is_copied = is_copied  # the files get a new home
        self.root = settings.root
        self.excluded = Matcher(self.root, settings.exclude)
        self.included = Matcher(self.root, settings.include)
        self.ignored = Ignored(self.root)
        self.tree = Tree()

    @cached_property
    def named_for_inclusion(self) -> list[str]:
        groups = self.settings.include
        return [(group.folder / line.lstrip("/")).as_posix() for group in groups for line in group.lines]

    def run(self) -> Tree:
        folders = [""]
        while folders:
            folders += reversed(self._visit(folders.pop()))
        if not self.settings.in_place:
            self._leave_out_large_data()
        if self.is_copied:
            self._take_named_files()
        self.tree.entries = dict(sorted(self.tree.entries.items()))
        return self.tree

    def _visit(self, folder: str) -> list[str]:
        """Record the files of one folder, and return its subfolders."""
        try:
            self.ignored.enter(folder)
            children = sorted(os.scandir(self.root / folder), key=lambda child: child.name)
        except OSError as error:
            if not folder:
                raise
            self._unreadable(folder, error.strerror or "")
            return []
        if folder and not children:
            self.tree.empty_folders.append(folder.rstrip("/"))
        subfolders = []
        for child in children:
            if child.name in _NEVER_CARRIED or child.name.startswith(TEMPORARY_PREFIX):
                continue
            path = folder + child.name + ("/" if child.is_dir(follow_symlinks=False) else "")
            if reason := self._reason_to_leave_out(path):
                self.tree.left_out[path] = reason
            elif path.endswith("/"):
                subfolders.append(path)
            else:
                self._add(path)
        return subfolders

    def _reason_to_leave_out(self, path: str) -> str | None:
        if reason := self._reason_to_bar(path):
            return reason
        if path not in self.ignored:
            return None
        absolute = f"{self.root.as_posix()}/{path}"
        leads_to_included = path.endswith("/") and any(
            n.startswith(absolute) for n in self.named_for_inclusion
        )
        if not (leads_to_included or self.included.matches(path)):
            return _IGNORED
        self.tree.add_ignored(path)
        return None

    def _reason_to_bar(self, path: str) -> str | None:
        """Give the reason to leave a path out even if the code names it."""
        is_folder, place = path.endswith("/"), f"{self.root}/{path}"
        if is_folder and self._is_output(Path(place)):
            return "output of a migration"
        if self.excluded.matches(path):
            return "excluded"
        is_environment = is_folder and any(
            os.path.exists(place + name) for name in ("pyvenv.cfg", "conda-meta")
        )
        return "virtual environment" if is_environment and not self.included.matches(path) else None

    def _is_output(self, folder: Path) -> bool:
        if folder == self.settings.out:
            return True
        manifest = State(folder).read_manifest() if os.path.exists(folder / STATE_FOLDER) else None
        return manifest is not None and not manifest.in_place

    def _add(self, path: str) -> None:
        entry = entry_at(self.root / path)
        if entry is None:
            self.tree.left_out[path] = "not a regular file"
        elif entry.is_link:
            self.tree.entries[path] = self._link(path, entry)
        elif os.access(f"{self.root}/{path}", os.R_OK):
            self.tree.entries[path] = entry
        else:
            self._unreadable(path, "permission denied")

    def _link(self, path: str, entry: Entry) -> Entry:
        text, folder = os.fsdecode(entry.read()), (self.root / path).parent
        destination = Path(os.path.realpath(self.root / path))
        is_inside = destination.is_relative_to(self.root)
        if not is_inside and (path.endswith(CODE_SUFFIXES) or os.path.exists(destination / "__init__.py")):
            message = "this link leads to code outside the source, which was not migrated"
            hint = "migrate that code too, and point the link at the result"
            self.tree.findings.append(Finding(path, 1, 1, codes.OUTSIDE_LINK, message, hint))
        if self.settings.in_place:
            return entry
        is_absolute = os.path.isabs(text)
        leaves = not is_absolute and os.path.normpath(f"{path}/../{text}").split(os.sep)[0] == ".."
        if is_inside and (is_absolute or (leaves and self.is_copied)):
            # As it stands, the copy would lead back to the unmigrated source.
            return link_to(os.path.relpath(destination, folder))
        if leaves and self.is_copied:
            first_step = os.path.normpath(folder / text)
            kept = first_step if os.path.realpath(first_step) == str(destination) else destination
            return link_to(os.path.relpath(kept, (self.settings.out / path).parent))
        return entry

    def _unreadable(self, path: str, cause: str) -> None:
        message = f"it could not be read and was left out: {cause}"
        self.tree.findings.append(Finding(path, 1, 1, codes.UNREADABLE, message, "check its permissions"))

    @cached_property
    def code_folders(self) -> set[str]:
        return {
            part for path in self.tree.entries if path.endswith(CODE_SUFFIXES) for part in with_parents(path)
        }

    def _data_group(self, path: str) -> str:
        """Give the unit that the size limit applies to: the outermost folder without code, or the file."""
        return next((part for part in with_parents(path) if part not in self.code_folders), path)

    def _leave_out_large_data(self) -> None:
        entries = self.tree.entries
        groups: dict[str, list[str]] = {}
        for path in entries:
            if not path.endswith(CODE_SUFFIXES) and not self.included.matches(path):
                groups.setdefault(self._data_group(path), []).append(path)
        for group, paths in groups.items():
            size = sum(entries[path].size for path in paths)
            if size <= MAX_DATA_BYTES and len(paths) <= MAX_DATA_FILES:
                continue
            for path in paths:
                del entries[path]
            files = f" in {len(paths):,} files" if len(paths) > 1 else ""
            self._report_large(group, f"{size / 1e6:,.0f} MB of data{files} was not copied")

    def _take_named_files(self) -> None:
        """Copy the ignored files that the code names. They may name others, as a configuration does."""
        tree = self.tree
        waiting = [
            path
            for path, reason in tree.left_out.items()
            if reason == _IGNORED and tree.left_out.get(self._data_group(path)) != "large data"
        ]
        while waiting:
            chooser = Chooser(self.root, tree.entries, self._is_barred, MAX_DATA_FILES)
            groups: dict[str, dict[str, Choice]] = {}
            for path in waiting:
                if (choice := chooser.choose(path)).files or choice.is_whole:
                    groups.setdefault(self._data_group(path), {})[path] = choice
            before = set(tree.entries)
            for group, choices in groups.items():
                self._take_group(group, choices)
            taken = {path for choices in groups.values() for path in choices}
            names_more = any(may_name_files(path) for path in tree.entries.keys() - before)
            waiting = [path for path in waiting if path not in taken] if names_more else []

    def _is_barred(self, path: str) -> bool:
        return path.rstrip("/").rpartition("/")[2] in _NEVER_CARRIED or bool(self._reason_to_bar(path))

    def _take_group(self, group: str, choices: dict[str, Choice]) -> None:
        """Copy named paths up to the size limit. Each is whole or absent, so a link can stand for it."""
        tree = self.tree
        sizes = {
            path: sum(entry.size for file in choice.files if (entry := entry_at(self.root / file)))
            for path, choice in choices.items()
        }
        size, count, large = 0, 0, []
        for path in sorted(choices, key=sizes.__getitem__) if len(choices) <= MAX_DATA_FILES else ():
            choice = choices[path]
            size, count = size + sizes[path], count + len(choice.files)
            if size > MAX_DATA_BYTES or count > MAX_DATA_FILES or not choice.is_complete:
                size, count = size - sizes[path], count - len(choice.files)
                large.append(path)
                continue
            if choice.is_whole:
                del tree.left_out[path]
                tree.empty_folders += [path.rstrip("/")] * path.endswith("/")
            tree.add_ignored(path)
            for file in choice.files:
                self._add(file)
        message = "the code names this ignored data, which is too large to copy"
        if len(choices) > MAX_DATA_FILES or len(large) > _MOST_LINKS:
            for path in large or choices:
                del tree.left_out[path]
            self._report_large(group, message, file_by_file=any(p.startswith(group) for p in tree.entries))
        else:
            for path in large:
                self._report_large(path, message)

    def _report_large(self, path: str, message: str, *, file_by_file: bool = False) -> None:
        """Report data that was left out, with a command that links it when run in the current folder."""
        self.tree.left_out[path] = "large data"
        original, copy = self.root / path, self.settings.out / path
        if file_by_file:
            is_there = os.path.exists(copy / self._last_file(path))
        else:
            is_there = os.path.exists(copy) and (copy.is_symlink() or not self._was_copied(path))
        if is_there and self.is_copied:
            return  # The user has linked or copied it.
        if file_by_file:
            folders = [shlex.quote(os.path.relpath(folder)) for folder in (original, copy)]
            command = 'cp -Rsn "$PWD"/{}/. {}'.format(*folders)
        else:
            command = shlex.join(["ln", "-s", os.path.relpath(original, copy.parent), os.path.relpath(copy)])
            self.tree.empty_folders += [parent.rstrip("/") for parent in with_parents(path)[-2:-1]]
        hint = f"copy it with --include {shlex.quote('/' + path)}, or link it: {command}"
        self.tree.findings.append(Finding(path, 1, 1, codes.LARGE_DATA, message, hint))

    def _last_file(self, folder: str) -> str:
        files = (os.path.join(top, name) for top, _, names in os.walk(self.root / folder) for name in names)
        return os.path.relpath(max(files), self.root / folder)

    def _was_copied(self, path: str) -> bool:
        """Say whether an earlier run wrote it, when it was smaller. This run removes that copy."""
        manifest = State(self.settings.out).read_manifest()
        return manifest is not None and any(written.startswith(path) for written in manifest.files)
