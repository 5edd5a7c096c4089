"""Where the support code and its stubs go, so that every file finds it without an edit of `sys.path`."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from migrator.analysis.modules import Project, ancestors

_NOT_SCRIPTS = ("__init__.py", "setup.py", "conftest.py")
_NOT_SHIPPED = frozenset({"test", "tests", "examples", "docs", "scripts", "benchmarks", "tools"})


class Placement(NamedTuple):
    folders: tuple[str, ...]  # each holds the copy or a stub
    level: int  # the dots in a relative import of the copy; 0 for an absolute import
    may_run_alone: bool = False  # the import is relative only where the file is imported from its package


class Placer:
    def __init__(self, project: Project, installable: bool) -> None:
        self.project, self.installable = project, installable
        self.importers: dict[str, set[str]] = {path: set() for path in project.summaries}
        for path in project.summaries:
            for other in project.imported_files(path):
                self.importers[other].add(path)
        scripts = [path for path in project.summaries if self._may_be_run(path)]
        # Folders that are on `sys.path` when their scripts run. Some have a stray `__init__.py`.
        self.script_folders = {
            folder
            for path in scripts
            if (folder := posixpath.dirname(path)) not in project.packages or self._imports_a_sibling(path)
        }
        if installable and "" in project.packages and any(map(self._imports_own_folder, project.summaries)):
            self.script_folders.add("")  # The project's root has an `__init__.py`, and is not its package.

    def place(self, path: str) -> Placement:
        folder = posixpath.dirname(path)
        top = self._top_package(folder)
        if top is None:
            if self._has_relative_imports(path) and (folder or folder in self.project.packages):
                return Placement((folder,), 1)
            return Placement(self._import_roots(path), 0)
        beside = posixpath.dirname(top)
        shares_with_scripts = top != "" and beside in self.script_folders and not self.installable
        level = list(ancestors(folder)).index(top) + 1
        # As `python package/file.py`, or imported by such a script as a top-level module, it has no package.
        if self._is_script(path, top) or self._is_imported_by_bare_name(path):
            if not self.installable and (shares_with_scripts or not self.importers[path]):
                return Placement((folder, beside), 0)
            return Placement((folder, top), level, may_run_alone=True)
        if shares_with_scripts:
            return Placement((beside,), 0)
        return Placement((top,), level)

    def _is_script(self, path: str, top: str) -> bool:
        summary = self.project.summaries[path]
        if posixpath.basename(path) in _NOT_SCRIPTS or summary.starts_with_relative_import:
            return False
        return summary.has_main_guard or (self._may_be_run(path) and (summary.does_work or top == ""))

    def _is_imported_by_bare_name(self, path: str) -> bool:
        folder, name = posixpath.split(path.removesuffix(".py"))
        siblings = (other for other in self.importers[path] if posixpath.dirname(other) == folder)
        imports = (source for other in siblings for source in self.project.summaries[other].imports)
        return any(not source.level and source.module == name for source in imports)

    def homes(self, folders: Mapping[str, int]) -> dict[str, str]:
        """For each folder, the one that holds its copy. `folders` counts the files that each serves.

        An installed package must hold what it needs, and can reach only the packages beside it.
        """
        shipped = [
            folder
            for folder in sorted(folders, key=lambda folder: (-folders[folder], folder))
            if folder in self.project.packages and self._top_package(folder) == folder
            if _NOT_SHIPPED.isdisjoint(folder.split("/"))
        ]
        loose = sorted(
            folders, key=lambda folder: (folder.count("/") + bool(folder), -folders[folder], folder)
        )
        main = (shipped or loose)[0]
        homes = dict.fromkeys(folders, main)
        for package in shipped if self.installable else ():
            home = next(other for other in shipped if posixpath.dirname(other) == posixpath.dirname(package))
            homes |= {folder: home for folder in folders if package in ancestors(folder)}
        return homes

    def _top_package(self, folder: str) -> str | None:
        """The outermost package around a folder; folders without `__init__.py` may lie between."""
        top = None
        for outer in ancestors(folder):
            if outer in self.project.packages:
                if outer in self.script_folders:
                    break
                top = outer
        return top

    def _import_roots(self, path: str) -> tuple[str, ...]:
        """For a file outside packages: the folders that are on `sys.path` when it is run or imported."""
        folder = posixpath.dirname(path)
        users = {posixpath.dirname(other) for other in self.users({path})}
        roots = users.intersection(ancestors(folder), self.script_folders)
        if self._may_be_run(path) or not roots or users - roots - {folder}:
            roots.add(folder)
        if folder and (self._may_be_run(path) or users - roots):
            # `python -m folder.file`, or a script elsewhere that puts a folder above on the path.
            roots |= self.script_folders.intersection(ancestors(folder)) | (users & self.script_folders)
        return tuple(sorted(roots | self._namespace_roots(path)))

    def _namespace_roots(self, path: str) -> set[str]:
        """The folders from which absolute imports reach a folder around this file, as `folder.file`."""
        around = set(ancestors(posixpath.dirname(path))) - {""}
        tops = (
            self.project.find_top(user, source.module.partition(".")[0])
            for user in {path, *self.users({path})}
            for source in self.project.summaries[user].imports
            if not source.level
        )
        return {posixpath.dirname(top) for top in tops if top and top in around}

    def _may_be_run(self, path: str) -> bool:
        is_entry = self.project.summaries[path].has_main_guard or not self.importers[path]
        return (
            is_entry and posixpath.basename(path) not in _NOT_SCRIPTS and not self._has_relative_imports(path)
        )

    def _has_relative_imports(self, path: str) -> bool:
        return any(source.level for source in self.project.summaries[path].imports)

    def _imports_a_sibling(self, path: str) -> bool:
        """Say whether a file reaches something in its own folder by an absolute name."""
        names = {source.module.partition(".")[0] for source in self.project.summaries[path].imports}
        siblings = {name: posixpath.join(posixpath.dirname(path), name) for name in names}
        return not self.installable and any(
            self.project.find_top(path, name) == sibling for name, sibling in siblings.items()
        )

    def _imports_own_folder(self, path: str) -> bool:
        """Say whether a file names the outermost folder around it in an absolute import."""
        folder, is_inside, _ = path.partition("/")
        names = (source.module for source in self.project.summaries[path].imports if not source.level)
        return bool(is_inside) and any(name.partition(".")[0] == folder for name in names)

    def users(self, paths: set[str]) -> set[str]:
        """The files that import one of these, at any remove."""
        found: set[str] = set()
        pending = list(paths)
        while pending:
            new = self.importers[pending.pop()] - found
            found |= new
            pending += new
        return found
