"""Decide which files belong to the repository."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from migrator import codes
from migrator.model import Finding, MigrateError
from migrator.project import git
from migrator.project.entries import TEMPORARY_PREFIX, Entry, entry_at, link_to
from migrator.project.manifest import STATE_FOLDER, State
from migrator.project.settings import Patterns, Settings
from migrator.rewrite.bundle import module_name

MAX_DATA_BYTES = 50_000_000
MAX_DATA_FILES = 2_000
CODE_SUFFIXES = (".py", ".pyi", ".pyw", ".ipynb")

_NEVER_CARRIED = {".git", ".hg", ".svn", STATE_FOLDER, "__pycache__", ".ipynb_checkpoints"}
_NEVER_CARRIED |= {".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".nox"}


@dataclass
class Tree:
    """Paths are relative to the root, with forward slashes."""

    entries: dict[str, Entry] = field(default_factory=dict)
    empty_folders: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by path
    findings: list[Finding] = field(default_factory=list)


class Matcher:
    """Patterns from several folders. As in git, the last one that matches decides."""

    def __init__(self, root: Path, groups: Iterable[Patterns] = ()) -> None:
        self._root = root
        self._specs: list[tuple[str, GitIgnoreSpec]] = []
        for group in groups:
            try:
                self.add(group.folder, [line.removeprefix("./") for line in group.lines])
            except ValueError as error:
                raise MigrateError(f"{error}. Patterns have the syntax of .gitignore.") from error

    def add(self, folder: Path, lines: Sequence[str]) -> None:
        if lines:
            self._specs.append((folder.as_posix().rstrip("/") + "/", GitIgnoreSpec.from_lines(lines)))

    def matches(self, path: str) -> bool:
        """The path of a folder ends with a slash."""
        absolute = f"{self._root.as_posix()}/{path}"
        for prefix, spec in reversed(self._specs):
            if absolute.startswith(prefix):
                verdict = spec.check_file(absolute.removeprefix(prefix)).include
                if verdict is not None:
                    return verdict
        return False


def discover(settings: Settings) -> Tree:
    if settings.source.is_dir():
        return _Walk(settings).run()
    # In place, the support module beside the file has to go on serving the files that were migrated before.
    names = [settings.source.name, *([f"{module_name(settings.target)}.py"] if settings.in_place else [])]
    return Tree({name: entry for name in names if (entry := entry_at(settings.root / name))})


class _Walk:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = settings.root
        self.excluded = Matcher(self.root, settings.exclude)
        self.included = Matcher(self.root, settings.include)
        self.ignored = Matcher(self.root)
        self.tree = Tree()

    @cached_property
    def tracked(self) -> set[str]:
        """Git keeps a tracked file even where a pattern ignores it, so it and its folders are kept here."""
        files = git.tracked_files(self.root)
        return {*files, *(f"{parent}/" for path in files for parent in PurePosixPath(path).parents)}

    @cached_property
    def named_for_inclusion(self) -> list[str]:
        groups = self.settings.include
        return [str(group.folder / line.lstrip("/")) for group in groups for line in group.lines]

    def run(self) -> Tree:
        for folder in self._folders_above():
            self._read_ignore_file(folder, ".git/info/exclude")
            if folder != self.root:
                self._read_ignore_file(folder, ".gitignore")
        if self.ignored.matches(""):  # Whoever names an ignored folder means its files.
            self.ignored = Matcher(self.root)
        folders = [""]
        while folders:
            folders += reversed(self._visit(folders.pop()))
        if not self.settings.in_place:
            self._leave_out_large_data()
        self.tree.entries = dict(sorted(self.tree.entries.items()))
        return self.tree

    def _folders_above(self) -> list[Path]:
        """From the top of the work tree down to the root."""
        chain = [self.root, *self.root.parents]
        top = next((index for index, folder in enumerate(chain) if (folder / ".git").exists()), 0)
        return chain[top::-1]

    def _read_ignore_file(self, folder: Path, name: str) -> None:
        if (folder / name).is_file():
            lines = (folder / name).read_text("utf-8-sig", "surrogateescape").splitlines()
            self.ignored.add(folder, [line for line in lines if _is_pattern(line)])

    def _visit(self, folder: str) -> list[str]:
        """Record the files of one folder, and return its subfolders."""
        try:
            self._read_ignore_file(self.root / folder, ".gitignore")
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
        is_folder, absolute = path.endswith("/"), f"{self.root}/{path}"
        if is_folder and self._is_output(Path(absolute)):
            return "output of a migration"
        if self.excluded.matches(path):
            return "excluded"
        if self.included.matches(path):
            return None
        if is_folder and any(os.path.exists(absolute + name) for name in ("pyvenv.cfg", "conda-meta")):
            return "virtual environment"
        if self.ignored.matches(path) and path not in self.tracked:
            leads_to_included = any(
                is_folder and name.startswith(absolute) for name in self.named_for_inclusion
            )
            return None if leads_to_included else "ignored by git"
        return None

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
        destination = Path(os.path.realpath(self.root / path))
        if not destination.is_relative_to(self.root):
            if path.endswith(CODE_SUFFIXES) or os.path.exists(destination / "__init__.py"):
                message = "this link leads to code outside the source, which was not migrated"
                hint = "migrate that code too, and point the link at the result"
                self.tree.findings.append(Finding(path, 1, 1, codes.OUTSIDE_LINK, message, hint))
        elif os.path.isabs(entry.read()) and not self.settings.in_place:
            # As it stands, the copy would lead back to the unmigrated source.
            return link_to(os.path.relpath(destination, (self.root / path).parent))
        return entry

    def _unreadable(self, path: str, cause: str) -> None:
        message = f"it could not be read and was left out: {cause}"
        self.tree.findings.append(Finding(path, 1, 1, codes.UNREADABLE, message, "check its permissions"))

    def _leave_out_large_data(self) -> None:
        """Data is a file that is not code, or all of the outermost folder that holds no code."""
        entries = self.tree.entries
        code = {path for path in entries if path.endswith(CODE_SUFFIXES)}
        holds_code = {
            str(parent)
            for folder in set(map(os.path.dirname, code))
            for parent in PurePosixPath(folder, "file").parents
        } | {"."}
        groups: dict[str, list[str]] = {}
        for path in entries:
            if path not in code and not self.included.matches(path):
                parents = map(str, reversed(PurePosixPath(path).parents))
                group = next((f"{parent}/" for parent in parents if parent not in holds_code), path)
                groups.setdefault(group, []).append(path)
        for group, paths in groups.items():
            size = sum(entries[path].size for path in paths)
            if size <= MAX_DATA_BYTES and len(paths) <= MAX_DATA_FILES:
                continue
            for path in paths:
                del entries[path]
            self.tree.left_out[group] = "large data"
            files = f" in {len(paths):,} files" if len(paths) > 1 else ""
            message = f"{size / 1e6:,.0f} MB of data{files} was not copied"
            hint = f"link to it from the output, or copy it with --include {shlex.quote('/' + group)}"
            self.tree.findings.append(Finding(group, 1, 1, codes.LARGE_DATA, message, hint))


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, where the library raises."""
    try:
        return bool(line.strip()) and not line.startswith("#") and bool(GitIgnoreSpec.from_lines([line]))
    except ValueError:
        return False
