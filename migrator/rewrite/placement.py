"""Where copies of the support module go, so that every file finds one without an edit of `sys.path`."""

from __future__ import annotations

import posixpath
from typing import NamedTuple

from migrator.analysis.modules import Project, ancestors


class Placement(NamedTuple):
    folders: tuple[str, ...]  # each holds a copy
    level: int  # the dots in a relative import of the copy; 0 for an absolute import


class Placer:
    def __init__(self, project: Project, installable: bool) -> None:
        self.project, self.installable = project, installable
        self.importers: dict[str, set[str]] = {path: set() for path in project.summaries}
        self.by_bare_name: set[str] = set()  # files that are imported without their package's name
        for path, summary in project.summaries.items():
            for other in project.imported_files(path):
                self.importers[other].add(path)
            for source in summary.imports:
                module = (
                    project.find_module(path, source)
                    if not source.level and "." not in source.module
                    else None
                )
                if module in project.files and module not in project.packages:
                    self.by_bare_name.add(project.files[module])

    def place(self, path: str) -> Placement:
        folder, summary = posixpath.dirname(path), self.project.summaries[path]
        is_relative = any(source.level for source in summary.imports)
        top = self._top_package(folder)
        if top is None:
            if not self._may_be_run(path, is_relative) and (roots := self._import_roots(path)):
                return Placement(roots, 0)
            return Placement((folder,), 1 if is_relative and folder else 0)
        level = list(ancestors(folder)).index(top) + 1
        is_script = summary.has_main_guard or path in self.by_bare_name or not self.importers[path]
        if is_script and not is_relative and not path.endswith("__init__.py") and self._runs_loose(path, top):
            # It may be run as `python package/file.py`, where a relative import fails.
            return Placement((folder, posixpath.dirname(top)), 0)
        if self._shares_with_scripts(top):
            return Placement((posixpath.dirname(top),), 0)
        return Placement((top,), level)

    def _top_package(self, folder: str) -> str | None:
        """The outermost package around a folder; folders without `__init__.py` may lie between."""
        return next(
            (outer for outer in reversed(list(ancestors(folder))) if outer in self.project.packages), None
        )

    def _may_be_run(self, path: str, is_relative: bool) -> bool:
        is_entry = self.project.summaries[path].has_main_guard or not self.importers[path]
        return not is_relative and (is_entry or path in self.by_bare_name)

    def _import_roots(self, path: str) -> tuple[str, ...]:
        """For a file of a namespace package: the folders above it whose scripts import it, at any remove."""
        above = list(ancestors(posixpath.dirname(path)))[1:]
        folders = {posixpath.dirname(other) for other in self._users(path)}
        return () if self.installable else tuple(sorted(folders.intersection(above)))

    def _runs_loose(self, path: str, top: str) -> bool:
        if path in self.by_bare_name or self.by_bare_name & self.project.imported_files(path):
            return True
        # A file with a main guard that the package itself imports, in a library, is run with `-m`.
        is_library_module = not self._shares_with_scripts(top) and bool(self.importers[path])
        is_entry = self.project.summaries[path].has_main_guard or top == ""
        return is_entry and not is_library_module and not self.installable

    def _shares_with_scripts(self, top: str) -> bool:
        """`train.py` beside `models/`: one copy serves both."""
        beside = posixpath.dirname(top)
        return (
            bool(top)
            and not self.installable
            and any(
                posixpath.dirname(path) == beside
                and posixpath.basename(path) not in ("setup.py", "conftest.py")
                for path in self.project.summaries
            )
        )

    def _users(self, path: str) -> set[str]:
        found: set[str] = set()
        pending = [path]
        while pending:
            new = self.importers[pending.pop()] - found
            found |= new
            pending += new
        return found
