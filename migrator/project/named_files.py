"""Choose the git-ignored files that the code names: a port does not run without them."""

from __future__ import annotations

import fnmatch
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from migrator.project.entries import CODE_SUFFIXES, Entry

_CONFIGURATION = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".gin", ".sh", ".bash", ".env")
_MAX_CONFIGURATION_BYTES = 200_000  # a larger one is data
# Tools' folders hold files with ordinary names, such as config.yaml.
_TOOL_FILES = re.compile(
    r"(.*\.(egg-info|py[co]|sw[po])|node_modules|wandb|mlruns|\.idea|\.vscode|\.DS_Store)"
)
_STRING = re.compile(r"""(?=(["'])((?:(?!\1)[^\n]){1,200})\1)""")  # overlapping: strings nest in f-strings
_IMPORT = re.compile(r"\b(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+\(?([\w., \t]+)")
_FIELD = re.compile(r"\$?\{[^{}]*\}|%[\d.]*[sdif]|\$\w+")


def may_name_files(path: str) -> bool:
    return path.endswith((*CODE_SUFFIXES, *_CONFIGURATION, "Makefile"))


class Names:
    """The words of a project that can stand for a file or a folder."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self.words: set[str] = set()
        self.modules: set[str] = set()
        self._patterns: set[str] = set()
        for path, entry in entries.items():
            self.read(path, entry)

    def read(self, path: str, entry: Entry) -> None:
        if entry.is_link:
            self._add(os.fsdecode(entry.read()))
        elif path.endswith(CODE_SUFFIXES):
            text = entry.read(20_000_000).decode(errors="replace")
            if path.endswith(".ipynb"):
                text = text.replace('\\"', "'")
            for string in {string for _, string in _STRING.findall(text)}:
                self._add(string)
            self.modules.update(re.findall(r"\w+", " ".join(map(" ".join, _IMPORT.findall(text)))))
            if "dotenv" in self.modules:
                self.words.add(".env")
        elif may_name_files(path) and entry.size <= _MAX_CONFIGURATION_BYTES:
            text = re.sub(r"(?m)(^|\s)#.*", "", entry.read().decode(errors="replace"))
            for string in {*re.split(r"""[\s"',=:;()\[\]]+""", text), *(s for _, s in _STRING.findall(text))}:
                self._add(string)

    def _add(self, string: str) -> None:
        for part in re.split(r"[/\\]", _FIELD.sub("*", string)):
            if "*" not in part:
                self.words.add(part)
            elif re.fullmatch(r"[\w.*-]+", part) and re.search(r"\.\w+$|^\w{3,}[_-]?\*", part):
                self._patterns.add(part)
        self.words.add(string)

    def has(self, path: str) -> bool:
        """Say whether the last part of the path is named, in full or by a pattern such as `fold{n}.csv`."""
        name = _name(path)
        return name in self.words or (not name.startswith(".") and self._pattern.match(name) is not None)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(fnmatch.translate, self._patterns)) or "(?!)")


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


@dataclass
class Choice:
    """What to take of one ignored file or folder."""

    files: list[str] = field(default_factory=list)
    is_whole: bool = False  # all of it is needed
    is_complete: bool = True  # False: there are too many files to list


class Chooser:
    def __init__(
        self, root: Path, entries: dict[str, Entry], is_barred: Callable[[str], bool], most: int
    ) -> None:
        self.root, self.is_barred, self.most = root, is_barred, most
        self.names = Names(entries)
        # An ignored copy of a module that the project has, as in build/, is not what an import means.
        own = {part for path in entries if path.endswith(".py") for part in path[:-3].split("/")}
        self.missing_modules = self.names.modules - own

    def choose(self, path: str) -> Choice:
        if _TOOL_FILES.fullmatch(_name(path)):
            return Choice()
        if path.endswith(CODE_SUFFIXES):
            is_needed = _name(path) in self.names.words or _name(path).partition(".")[0] in self.names.modules
            return Choice([path], True) if is_needed else Choice()
        if not path.endswith("/"):
            return Choice([path], True) if self._is_named(path) else Choice()
        files = []
        for file in self._files_below(path):
            files.append(file)
            if len(files) > self.most:
                break
        modules = {part for file in files if file.endswith(".py") for part in file[:-3].split("/")}
        is_imported = bool(modules) and _name(path) in self.missing_modules
        is_whole = is_imported or self._is_named(path)
        complete = len(files) <= self.most
        if not (is_whole and modules & self.missing_modules):  # such as a log folder's snapshots of the code
            files = [file for file in files if not file.endswith(CODE_SUFFIXES)]
        if is_whole:
            return Choice(files, True, complete)
        named = [file for file in files if self._is_named(file)]
        return Choice(named, False, complete or not named)

    def _is_named(self, path: str) -> bool:
        """Say whether the code names a path, or a folder above it. A hidden file has to be named itself."""
        folders = path.rstrip("/").split("/")[:-1] if not _name(path).startswith(".") else []
        return self.names.has(path) or not self.names.words.isdisjoint(folders)

    def _files_below(self, folder: str) -> Iterator[str]:
        """Yield a folder's files breadth first, so that a huge one's labels are seen before its images."""
        pending = deque([folder])
        while pending:
            current = pending.popleft()
            try:
                children = sorted(os.scandir(self.root / current), key=lambda child: child.name)
            except OSError:
                continue
            for child in children:
                path = current + child.name + "/" * child.is_dir(follow_symlinks=False)
                if _TOOL_FILES.fullmatch(child.name) or self.is_barred(path):
                    continue
                if path.endswith("/"):
                    pending.append(path)
                else:
                    yield path
