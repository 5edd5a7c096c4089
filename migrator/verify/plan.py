"""Which checks a verification has. Nothing is run, so every pytest process lists the same ones."""

from __future__ import annotations

import fnmatch
import hashlib
import os
import shlex
from dataclasses import fields
from pathlib import Path

from pathspec import GitIgnoreSpec

from migrator.model import MigrateError
from migrator.project.manifest import State
from migrator.verify.results import Check
from migrator.verify.settings import Settings
from migrator.verify.subjects import INPUTS_FILE, find_subjects, module_name, readable
from migrator.verify.trees import CodeTree

_REPEATED = (
    "target",
    "device",
    "source_device",
    "target_device",
    "source_python",
    "target_python",
    "inputs",
    "steps",
    "budget",
    "timeout",
    "memory",
    "seed",
    "reuse",
)


class Plan:
    def __init__(self, source: Path, port: Path, settings: Settings) -> None:
        source, port = source.resolve(), port.resolve()
        for path in filter(None, (source, port, settings.inputs)):
            if not path.exists():
                raise MigrateError(f"{path} does not exist.")
        if source.is_dir() and not port.is_dir():
            raise MigrateError(f"{source} is a folder, so the port must be one too, and {port} is a file.")
        if source == port:
            raise MigrateError(
                "The original and the port are the same. Give SRC and the output of `migrate SRC`."
            )
        self.settings = settings
        self.source, self.port = CodeTree(source, port), CodeTree(port, source)
        if port.is_file():
            self.port.files[source.name] = port  # under the name by which the original is imported
        self.notes: list[str] = []
        self.paths = self._paths()
        self.everything = find_subjects(self.source, self.paths)
        self.subjects = [subject for subject in self.everything if self._is_chosen(subject.name)]
        self.unreadable = [check for check in self._unreadable() if self._is_chosen(check.name)]
        self.command_name = shlex.join(settings.command)
        beside = self.source.root / INPUTS_FILE
        self.inputs = settings.inputs.resolve() if settings.inputs else beside if beside.is_file() else None
        if settings.only and not self.names:
            raise MigrateError(
                f"No check has a name like {settings.only[0]}. Names look like pkg.module:Class."
            )

    @property
    def names(self) -> list[str]:
        command = [self.command_name] if self.command_name and self._is_chosen(self.command_name) else []
        return command + [each.name for each in self.subjects] + [check.name for check in self.unreadable]

    def _is_chosen(self, name: str) -> bool:
        only = self.settings.only
        return not only or name in only or any(fnmatch.fnmatchcase(name, pattern) for pattern in only)

    def _paths(self) -> list[str]:
        source = self.source
        paths = [*source.texts, *source.unreadable] if source.given.is_dir() else [source.given.name]
        try:
            excluded = GitIgnoreSpec.from_lines(self.settings.exclude)
        except ValueError as error:
            raise MigrateError(f"{error}. Patterns have the syntax of .gitignore.") from error
        paths = [path for path in paths if not excluded.match_file(path)]
        manifest = State(self.port.root).read_manifest()
        if manifest is None or manifest.in_place:
            return paths
        digests = {path: record.source for path, record in manifest.files.items() if record.source}
        changed = [
            p
            for p in paths
            if p in digests and digests[p] != hashlib.sha256(source.files[p].read_bytes()).hexdigest()
        ]
        left_out = [path for path in paths if path not in self.port.files and path not in manifest.files]
        if changed or len(left_out) == len(paths):
            example = f"{changed[0]} differs" if changed else "they share no file"
            self.notes.append(f"Warning: the port was not made from this original; {example}.")
        if left_out and len(left_out) < len(paths):
            self.notes.append(
                f"Not checked: {len(left_out)} files that the migration left out, such as {left_out[0]}."
            )
            return [path for path in paths if path not in left_out]
        return paths

    def _unreadable(self) -> list[Check]:
        source, checks = self.source, []
        for path in self.paths:
            if path not in source.texts or (readable(source, path) is None and "torch" in source.texts[path]):
                reason = f"{path} is not valid Python: {source.unreadable.get(path, 'it has a syntax error')}"
                checks.append(Check(f"{module_name(source, path)}:<module>", "module", "unverified", reason))
        return checks

    def reproduce(self, check: Check) -> str:
        words = [
            "migrate",
            "verify",
            *(_shortest(tree.given) for tree in (self.source, self.port)),
            "--only",
            check.name.partition(" via ")[0] if check.origin == "export" else check.name,
        ]
        for field in fields(Settings):
            value = getattr(self.settings, field.name)
            if field.name in _REPEATED and value != field.default:
                words += [f"--{field.name.replace('_', '-')}", str(value)]
        words += [word for folder in self.settings.writable for word in ("--writable", str(folder))]
        words += ["--export"] * (check.origin == "export") + ["--any-init"] * self.settings.any_init
        words += ["--no-run-on"] * (not self.settings.run_on)
        words += ["--no-isolation"] * (not self.settings.isolation)
        needs_command = self.settings.command and (check.kind == "script" or check.origin != "found")
        return shlex.join(words + (["--", *self.settings.command] if needs_command else []))


def _shortest(path: Path) -> str:
    return min(os.path.join(".", os.path.relpath(path)).replace("./..", "..", 1), str(path), key=len)
