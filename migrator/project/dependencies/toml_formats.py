"""pyproject.toml, in the standard form and in Poetry's, and Pipfile."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from migrator import codes
from migrator.project.dependencies.replacer import Replacer
from migrator.project.text import position

# A star stands for every key.
_ARRAYS = (
    "project.dependencies",
    "project.optional-dependencies.*",
    "dependency-groups.*",
    "build-system.requires",
    "tool.uv.dev-dependencies",
    "tool.pdm.dev-dependencies.*",
    "tool.hatch.envs.*.dependencies",
)
_TABLES = (
    "tool.poetry.dependencies",
    "tool.poetry.dev-dependencies",
    "tool.poetry.group.*.dependencies",
    "tool.pixi.pypi-dependencies",
    "packages",
    "dev-packages",
)


def rewrite_toml(text: str, replacer: Replacer) -> str:
    import tomlkit  # Importing it takes longer than most files do.

    try:
        document = tomlkit.parse(text)
    except tomlkit.exceptions.TOMLKitError as error:
        hint = "correct it and migrate again"
        replacer.report(getattr(error, "line", 1), f"this is not valid TOML: {error}", hint, codes.UNREADABLE)
        return text
    before = document.unwrap()
    for array in _find(document, _ARRAYS, list):
        _rewrite_array(array, text, replacer)
    for table in _find(document, _TABLES, Mapping):
        _rewrite_table(table, text, replacer)
    for sources in _find(document, ("tool.uv.sources",), Mapping):
        for name in [name for name in sources if canonicalize_name(name) in replacer.replacements]:
            del sources[name]
    for extra in _find(document, ("tool.poetry.extras.*",), list):
        _rewrite_array(extra, text, replacer, names_only=True)
    for python in _find(document, ("project.requires-python",), str):
        replacer.replace(f"python{python}", _line_of("requires-python", text))
    return text if document.unwrap() == before else tomlkit.dumps(document)


def _find(document: Mapping[str, Any], paths: tuple[str, ...], kind: type) -> Iterator[Any]:
    for path in paths:
        nodes: list[Any] = [document]
        for key in path.split("."):
            tables = [node for node in nodes if isinstance(node, Mapping)]
            nodes = [table[name] for table in tables for name in table if key in ("*", name)]
        yield from (node for node in nodes if isinstance(node, kind))


def _line_of(item: str, text: str) -> int:
    found = re.search(rf"(?m)(^|['\"]){re.escape(item)}(['\"]| *=)", text)
    return position(text, found.start())[0] if found else 1


def _rewrite_array(array: Any, text: str, replacer: Replacer, *, names_only: bool = False) -> None:
    items = [str(item) for item in array]
    for index, item in reversed(list(enumerate(items))):
        new = replacer.replace(item, _line_of(item, text), items) if isinstance(array[index], str) else None
        if new is None:
            continue
        new = [Requirement(each).name for each in new] if names_only else new
        for each in reversed(new[1:]):
            array.insert(index + 1, each)
        if new:
            array[index] = new[0]
        else:
            del array[index]


def _rewrite_table(table: Any, text: str, replacer: Replacer) -> None:
    import tomlkit

    for name, value in list(table.items()):
        details = dict(value) if isinstance(value, Mapping) else {"version": value}
        new = replacer.replace(name + _specifier(details.get("version")), _line_of(name, text), list(table))
        if new is None:
            continue
        del table[name]
        conditions = {key: details[key] for key in ("optional", "markers", "python") if key in details}
        for requirement in map(Requirement, new):
            if requirement.name not in table:
                version = str(requirement.specifier) or "*"
                entry = tomlkit.inline_table()
                entry.update({"version": version, **conditions})
                table[requirement.name] = entry if conditions else version


def _specifier(constraint: object) -> str:
    """Poetry's constraint in pip's spelling, as far as it tells a version."""
    if isinstance(constraint, str) and re.fullmatch(r"([<>]=? *[\d.]+ *,? *){2}", constraint):
        return ",".join(re.findall(r"[<>]=? *[\d.]+", constraint))
    found = re.match(r"(\^|~=?|[<>=]=?)? *(\d+(\.\d+)*)", constraint) if isinstance(constraint, str) else None
    if found is None:
        return ""
    operator = {"^": ">=", "~": "==", "=": "==", None: "=="}.get(found[1], found[1])
    return ("==" if found[2].startswith("0.") and found[1] == "^" else operator) + found[2]
