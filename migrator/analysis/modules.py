"""Which file an import means, and what a name in that file stands for."""

from __future__ import annotations

import functools
import posixpath
import sys
from typing import TYPE_CHECKING

from migrator.analysis.summary import Import, Summary
from migrator.analysis.values import UNKNOWN, Value
from migrator.model import Libraries

if TYPE_CHECKING:
    from migrator.table import Table


def module_of(path: str) -> str:
    """Name a module by its path without the suffix, and a package by its folder."""
    stem = posixpath.splitext(path)[0]
    return posixpath.dirname(stem) if posixpath.basename(stem) == "__init__" else stem


@functools.lru_cache(4096)
def ancestors(folder: str) -> tuple[str, ...]:
    """A folder and each one above it, up to the project's root, which is the empty string."""
    return (folder, *ancestors(posixpath.dirname(folder))) if folder else ("",)


class Project:
    """The project's files, as imports see them."""

    def __init__(
        self,
        summaries: dict[str, Summary],
        table: Table,
        package_name: str | None = None,
        libraries: Libraries | None = None,
    ) -> None:
        self.summaries, self.table, self.package_name = summaries, table, package_name
        self.libraries = libraries or Libraries()
        self.files = {
            module_of(path): path for path in sorted(summaries, reverse=True) if path.endswith(".py")
        }
        self.folders = {folder for path in summaries for folder in ancestors(posixpath.dirname(path))}
        self.packages = {
            posixpath.dirname(path) for path in summaries if posixpath.basename(path) == "__init__.py"
        }
        self._tops: dict[tuple[str, str], str | None] = {}
        self._by_last_name: dict[str, list[str]] = {}
        self._children: dict[str, list[str]] = {}
        self._star_modules: dict[str, list[tuple[Import, str | None]]] = {}
        self._offers: dict[str, set[str] | None] = {}
        for module in sorted(self.files.keys() | self.folders):
            self._children.setdefault(posixpath.dirname(module), []).append(posixpath.basename(module))
            self._by_last_name.setdefault(posixpath.basename(module), []).append(module)
        # Star imports and submodules can bring these into any file.
        self.top_names = self._by_last_name.keys() | {
            name for found in summaries.values() for name in found.exports
        }
        self.has_star_imports = any(summary.stars for summary in summaries.values())
        self.own_methods = {name for summary in summaries.values() for name in summary.own_methods}
        self.assigned_names = {
            f"{owner.detail}.{rest}"
            for path, summary in summaries.items()
            for source, rest in summary.assigned
            if (owner := self.resolve(path, source)).kind == "name"
        }

    def resolve(self, path: str, source: Import, seen: frozenset[tuple[str, str]] = frozenset()) -> Value:
        """What an import in the file at `path` gives."""
        module = self.find_module(path, source)
        if module is not None:
            return self.member(module, source.name, seen) if source.name else Value("module", module)
        if source.level:
            package = "/".join(path.split("/")[: -source.level])
            return self._from_table(package, f"{source.module}.{source.name}") or UNKNOWN
        return Value("name", f"{source.module}.{source.name}" if source.name else source.module, "import")

    def member(self, module: str, name: str, seen: frozenset[tuple[str, str]] = frozenset()) -> Value:
        return self.exported(module, name, seen) or self._from_table(module, name) or UNKNOWN

    def exported(
        self, module: str, name: str, seen: frozenset[tuple[str, str]] = frozenset()
    ) -> Value | None:
        path = self.files.get(module)
        found = None
        if path and (module, name) not in seen:
            seen |= {(module, name)}
            meaning = self.summaries[path].exports.get(name)
            if isinstance(meaning, str):
                return UNKNOWN if meaning == "unknown" else Value(meaning, module)
            found = self.resolve(path, meaning, seen) if meaning else self.starred(path, name, seen)
        if found:
            return found._replace(origin="project") if found.origin == "import" else found
        child = posixpath.join(module, name)
        return Value("module", child) if child in self.files or child in self.folders else None

    def starred(self, path: str, name: str, seen: frozenset[tuple[str, str]] = frozenset()) -> Value | None:
        """What a name means if one of the file's star imports brings it."""
        for star, module in self._stars(path):
            if module is None:
                dotted = f"{star.module}.{name}"
                if not star.level and (self.table.find(dotted) or self.table.is_namespace(dotted)):
                    return Value("name", dotted, "star")
                continue
            public = self.summaries[self.files[module]].public if module in self.files else None
            offered = self._offered(module) if public is None else public
            if (offered is None or name in offered) and (found := self.exported(module, name, seen)):
                return found
        return None

    def _stars(self, path: str) -> list[tuple[Import, str | None]]:
        """A file's star imports, the last first, each with its module if that is the project's."""
        if path not in self._star_modules:
            stars = reversed(self.summaries[path].stars)
            self._star_modules[path] = [(star, self.find_module(path, star)) for star in stars]
        return self._star_modules[path]

    def _offered(self, module: str) -> set[str] | None:
        """The names that a module may export, or `None` if a star import leads out of the project.

        A large library has hundreds of star imports in one file, too many to follow for each name.
        """
        if module not in self._offers:
            names, modules, is_open = set[str](), [module], False
            for each in modules:  # The list grows on the way.
                names.update(self._children.get(each, ()))
                if path := self.files.get(each):
                    names.update(self.summaries[path].exports)
                    inner = {
                        other for star, other in self._stars(path) if other is not None or not star.level
                    }
                    is_open |= None in inner
                    modules += [other for other in inner.difference(modules) if other is not None]
            self._offers[module] = None if is_open else names
        return self._offers[module]

    def find_module(self, path: str, source: Import) -> str | None:
        folder, parts = path.rpartition("/")[0], source.module.split(".") if source.module else []
        if source.level:
            above = ancestors(folder)
            start = above[source.level - 1] if source.level <= len(above) else None
        else:
            start, parts = self.find_top(path, parts[0]), parts[1:]
        if start is None:
            return None
        module = posixpath.join(start, *parts)
        return module if module in self.files or module in self.folders else None

    @functools.cached_property
    def second_order_files(self) -> set[str]:
        return {path for path, summary in self.summaries.items() if summary.takes_second_derivatives}

    @functools.cached_property
    def logging_files(self) -> set[str]:
        return {path for path, summary in self.summaries.items() if summary.root_logger_uses}

    @functools.cached_property
    def imported_by_others(self) -> set[str]:
        return {other for path in self.summaries for other in self.imported_files(path)}

    def loaded_by(self, path: str, sources: set[Import]) -> set[str]:
        """The files that some imports of a file load, directly or not."""
        found, fresh = set(), self.imported_files(path, sources)
        while fresh:
            found |= fresh
            fresh = {other for one in fresh for other in self.imported_files(one)} - found
        return found

    def imported_files(self, path: str, sources: set[Import] | None = None) -> set[str]:
        modules = set()
        for source in self.summaries[path].imports if sources is None else sources:
            if (module := self.find_module(path, source)) is not None:
                modules |= {module, posixpath.join(module, source.name or "")}
        return {self.files[module] for module in modules if module in self.files}

    def may_take_from_others(self, name: str) -> bool:
        """Say whether some file may import this name from another file of the project."""
        return any(
            source.name in (name, "*") and self.find_module(path, source) is not None
            for path, summary in self.summaries.items()
            for source in summary.imports
        )

    def imports_torch(self, path: str) -> bool:
        values = (self.resolve(path, source) for source in self.summaries[path].imports)
        return any(value.kind == "name" and self.table.covers(value.detail) for value in values)

    def find_top(self, path: str, name: str) -> str | None:
        """The module that the first part of an absolute import means."""
        if (path, name) not in self._tops:
            self._tops[path, name] = self._search(path, name)
        return self._tops[path, name]

    def _search(self, path: str, name: str) -> str | None:
        if name == self.package_name:
            return ""
        folder = posixpath.dirname(path)
        # Only a real module on the import path hides an installed one; a bare folder does not.
        installed = name in self.table.roots or name in sys.stdlib_module_names or name == "numpy"
        # A package imports its parts by its own name, but a script of that name means another module.
        itself = None if posixpath.basename(path) == "__init__.py" and not installed else module_of(path)
        for root in [*ancestors(folder), "src"]:
            module = posixpath.join(root, name)
            on_path = root not in self.packages and module != itself
            if on_path and (module in self.files or (module in self.folders and not installed)):
                return module
        if installed:
            return None
        # Scripts inside packages, and edits of `sys.path`, reach modules elsewhere in the tree.
        candidates = [module for module in self._by_last_name.get(name, []) if module != module_of(path)]
        if not any(source.level for source in self.summaries[path].imports):
            for root in ancestors(folder):
                if (module := posixpath.join(root, name)) in candidates:
                    return module
        outside = [module for module in candidates if posixpath.dirname(module) not in self.packages]
        return outside[0] if len(outside) == 1 else None

    def _from_table(self, module: str, name: str) -> Value | None:
        """Resolve a name that a `--with` copy of torchvision lacks, because the rule table covers it."""
        dotted = f"{module.removeprefix('src/').replace('/', '.')}.{name}"
        return Value("name", dotted, "import") if dotted.startswith("torchvision.") else None
