"""What git ignores in the source, and how the output goes on ignoring it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from migrator.model import MigrateError
from migrator.project import git
from migrator.project.entries import Entry
from migrator.project.manifest import STATE_FOLDER
from migrator.project.settings import Patterns

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_IGNORE_FILE = ".gitignore"


def _spec(lines: Sequence[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec  # slow to import, and inside a work tree git answers

    return GitIgnoreSpec.from_lines(lines)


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
            self._specs.append((folder.as_posix().rstrip("/") + "/", _spec(lines)))

    def add_ignore_file(self, folder: Path, data: bytes) -> None:
        lines = data.decode("utf-8-sig", "surrogateescape").splitlines()
        self.add(folder, [line for line in lines if _is_pattern(line)])

    def matches(self, path: str) -> bool:
        """The path of a folder ends with a slash."""
        absolute = f"{self._root.as_posix()}/{path}"
        for prefix, spec in reversed(self._specs):
            if absolute.startswith(prefix):
                verdict = spec.check_file(absolute.removeprefix(prefix)).include
                if verdict is not None:
                    return verdict
        return False


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, where the library raises."""
    try:
        return bool(line.strip()) and not line.startswith("#") and bool(_spec([line]))
    except ValueError:
        return False


def with_parents(path: str) -> list[str]:
    """The folders above `path`, outermost first and each with its slash, and then `path`."""
    return [*(f"{parent}/" for parent in PurePosixPath(path).parents[-2::-1]), path]


class Ignored:
    """Git's own answer inside a work tree. Elsewhere, as in a downloaded archive, the `.gitignore` files'."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._patterns = Matcher(root)
        self._by_git: set[str] = set()
        self._work_trees: list[str] = []

    def enter(self, folder: str) -> None:
        """Call this for each folder before asking about what it holds."""
        place = self._root / folder
        if not folder or (place / ".git").exists():
            listed = git.ignored_paths(place)
            if listed is not None:
                self._work_trees.append(folder)
                self._by_git.update(folder + path for path in listed)
        if not folder.startswith(tuple(self._work_trees)) and (place / _IGNORE_FILE).is_file():
            self._patterns.add_ignore_file(place, (place / _IGNORE_FILE).read_bytes())

    def __contains__(self, path: str) -> bool:
        if path.startswith(tuple(self._work_trees)) and path not in self._work_trees:
            return bool(self._by_git) and not self._by_git.isdisjoint(with_parents(path))
        return self._patterns.matches(path)


def keep_ignoring(entries: dict[str, Entry], ignored: set[str]) -> None:
    """Complete the output's `.gitignore`: it has to ignore these paths, and must not hide the tool's folder.

    The source may owe that to files that are not copied, such as `.git/info/exclude`.
    """
    root = Path("/output")
    patterns = Matcher(root)
    for path in sorted((path for path in entries if path.rpartition("/")[2] == _IGNORE_FILE), key=len):
        if not entries[path].is_link:
            patterns.add_ignore_file((root / path).parent, entries[path].read())
    own = entries.get(_IGNORE_FILE)
    own = own if own and not own.is_link else Entry(b"")
    data = own.read()
    exposed = (
        {part for path in entries if not patterns.matches(path) for part in with_parents(path)}
        if ignored
        else set()
    )
    lines = ["/" + re.sub(r"([][*?\\ ])", r"\\\1", path) for path in sorted(exposed & ignored)]
    if patterns.matches(f"{STATE_FOLDER}/") and STATE_FOLDER.encode() not in data:
        lines.append(f"!/{STATE_FOLDER}/")
    if lines:
        end = "\r\n" if b"\r\n" in data else "\n"
        text = end * bool(data and not data.endswith(b"\n")) + end.join(["# Added by migrate", *lines, ""])
        entries[_IGNORE_FILE] = replace(own, content=data + text.encode(errors="surrogateescape"))
