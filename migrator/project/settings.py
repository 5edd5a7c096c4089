"""The settings of a run: `[tool.migrate]` in pyproject.toml, overridden by what the caller gives."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from migrator import codes
from migrator.model import MigrateError
from migrator.project.stored_facts import StoredFacts
from migrator.targets import TARGETS

_KEY_TYPES: dict[str, type] = {
    "target": str,
    "out": str,
    "source-version": str,
    "jobs": int,
    "exclude": list,
    "include": list,
    "with": list,
    "wheels": str,
    "rules": list,
    "ignore": list,
}
_TYPE_NAMES = {str: "a string", int: "a whole number", list: "a list of strings"}


@dataclass(frozen=True)
class Patterns:
    """Patterns in the syntax of .gitignore, and the folder that they are relative to."""

    folder: Path
    lines: Sequence[str]


@dataclass(frozen=True)
class Settings:
    source: Path  # absolute; a folder or a file
    target: str
    out: Path  # absolute; `root` when in place
    in_place: bool
    exclude: Sequence[Patterns]
    include: Sequence[Patterns]
    with_packages: Sequence[str]
    source_version: str | None
    jobs: int
    rule_files: tuple[Path, ...]
    ignore: frozenset[str]
    wheels: Path | None = None  # absolute
    facts: StoredFacts | None = None  # None: those that `out` holds, if any
    forgets_facts: bool = False  # back from `--native` to the default mode

    @property
    def root(self) -> Path:
        return _folder_of(self.source)


def _folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def read_configuration(start: Path) -> tuple[Path, dict[str, Any]]:
    """The nearest `[tool.migrate]` at or above `start` within its repository, and the folder that has it."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        if path.is_file() and b"migrate" in (data := path.read_bytes()):
            try:
                table = tomli.loads(data.decode("utf-8-sig")).get("tool", {}).get("migrate")
            except ValueError as error:
                raise MigrateError(f"{path} is not valid TOML in UTF-8: {error}") from error
            if table is not None:
                _validate(path, table)
                return folder, table
        if (folder / ".git").exists():
            break
    return start, {}


def _validate(path: Path, table: object) -> None:
    if not isinstance(table, dict):
        raise MigrateError(f"{path}: tool.migrate must be a table.")
    for key, value in table.items():
        if key not in _KEY_TYPES:
            close = difflib.get_close_matches(key, _KEY_TYPES, 1)
            advice = f"Did you mean `{close[0]}`?" if close else f"The keys are: {', '.join(_KEY_TYPES)}."
            raise MigrateError(f"{path}: [tool.migrate] has no key `{key}`. {advice}")
        items = value if isinstance(value, list) else []
        if type(value) is not _KEY_TYPES[key] or not all(isinstance(item, str) for item in items):
            raise MigrateError(f"{path}: `{key}` in [tool.migrate] must be {_TYPE_NAMES[_KEY_TYPES[key]]}.")
    for code in table.get("ignore", ()):
        if code not in codes.TITLES or code == codes.CONFLICT:
            raise MigrateError(f"{path}: `{code}` in `ignore` is not a finding code that can be ignored.")


def resolve_settings(
    source: str | Path,
    target: str | None = None,
    *,
    out: str | Path | None = None,
    in_place: bool = False,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    with_packages: Sequence[str] = (),
    wheels: str | Path | None = None,
    source_version: str | None = None,
    jobs: int | None = None,
    rule_files: Sequence[str | Path] = (),
) -> Settings:
    """Combine the options with the configuration: single values replace its values, and lists add."""
    source = Path(source).resolve()
    if not (source.is_dir() or source.is_file()):
        raise MigrateError(f"{source} is not a file or a folder.")
    root = _folder_of(source)
    folder, table = read_configuration(root)

    target = target or table.get("target")
    if target not in TARGETS:
        problem = f"`{target}` is not a target" if target else "No target is given"
        raise MigrateError(f"{problem}. Use --target with one of: {', '.join(TARGETS)}.")
    source_version = source_version or table.get("source-version")
    if source_version and not re.fullmatch(r"\d+\.\d+(\.\d+)?", source_version):
        raise MigrateError(f"`{source_version}` is not a PyTorch version. Write it as X.Y, such as 0.4.")
    if in_place and out:
        raise MigrateError("--in-place and --out exclude each other.")
    if in_place:
        out = root
    elif not out and "out" in table and target == table.get("target", target):
        out = folder / table["out"]
    elif not out:
        out = source.parent / f"{source.name if source.is_dir() else source.stem}_{target}"

    rule_files = [*(folder / name for name in table.get("rules", ())), *rule_files]
    if missing := [path for path in rule_files if not Path(path).is_file()]:
        raise MigrateError(f"The rule file {missing[0]} does not exist.")

    if not wheels and "wheels" in table and target == table.get("target", target):
        wheels = folder / table["wheels"]

    return Settings(
        source=source,
        target=target,
        out=Path(out).resolve(),
        in_place=in_place,
        exclude=[Patterns(folder, table.get("exclude", ())), Patterns(root, exclude)],
        include=[Patterns(folder, table.get("include", ())), Patterns(root, include)],
        with_packages=list(dict.fromkeys([*table.get("with", ()), *with_packages])),
        source_version=source_version,
        jobs=max(1, jobs or table.get("jobs") or os.cpu_count() or 1),
        rule_files=tuple(map(Path, rule_files)),
        ignore=frozenset(table.get("ignore", ())),
        wheels=Path(wheels).resolve() if wheels else None,
    )
