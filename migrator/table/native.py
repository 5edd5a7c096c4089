"""The spellings in `rules/native/`: those that depend on facts about the whole project, or from a run."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tomli

from migrator.table.entries import TENSOR
from migrator.table.lookup import RULES_FOLDER

_ROLES = ("type", "value", "base")
_LINE = re.compile(
    rf"(?P<always>always )?(?:(?P<role>{'|'.join(_ROLES)}) )?(?P<template>.+?)(?: when (?P<condition>.+))?"
)


@dataclass(frozen=True)
class NativeSpelling:
    """`template` and `condition` are Python expressions over PyTorch's parameter names."""

    role: str  # `call`, or a use of the bare name: `type`, `value` or `base`
    template: ast.expr
    condition: ast.expr | None
    always: bool  # exact for all inputs, so the default mode takes it too
    is_thin: bool  # it calls a helper of the support module


@dataclass(frozen=True)
class NativeRule:
    name: str
    parameters: ast.arguments
    spellings: tuple[NativeSpelling, ...]
    families: tuple[str, ...]  # groups of names that are all native or all exact in one project
    patterns: tuple[ast.expr, ...] = ()  # the expressions that it is for, if it is not for a name
    api: str = ""  # the name under which those are counted


@dataclass(frozen=True)
class NativeTable:
    rules: dict[str, NativeRule]
    traits: dict[str, re.Pattern[str]]  # what a project's text may show, by name
    module_traits: set[str]  # those that do not count inside a class that is no module
    families: dict[str, tuple[str, ...]]  # the traits that make a family exact
    default_families: dict[str, tuple[str, ...]]  # those that do so where no run vouches for the port


@functools.cache
def load_native_table(target: str) -> NativeTable:
    table = NativeTable({}, {}, set(), {}, {})
    for path in sorted((RULES_FOLDER / "native").glob("*.toml")):
        document = tomli.loads(path.read_text(encoding="utf-8"))
        table.module_traits.update(document.get("module_traits", ()))
        for name, trait in (document.pop("traits", {}) | document.pop("module_traits", {})).items():
            table.traits[name] = re.compile(trait, re.VERBOSE | re.MULTILINE)
        for section in ("families", "default_families"):
            for name, family in document.pop(section, {}).items():
                getattr(table, section)[name] = tuple(_for_target(family, target))
        for namespace, entries in document.items():
            for names, entry in entries.items():
                table.rules.update((rule.name, rule) for rule in _rules(namespace, names, entry, target))
    return table


def _for_target(entry: dict[str, Any], target: str) -> list[str]:
    """A target's own lines, and then those for both."""
    groups = (entry.get(key, []) for key in (target, "both"))
    return [line for group in groups for line in ([group] if isinstance(group, str) else group)]


def _rules(namespace: str, names: str, entry: dict[str, Any], target: str) -> Iterator[NativeRule]:
    signature: Any = ast.parse(f"(lambda {entry.get('signature', '')}: 0)", mode="eval").body
    # A method's receiver is the function's `input`. In `where` that is not the first parameter.
    has_method = namespace == "torch" and [each.arg for each in signature.args.args[:1]] == ["input"]
    for leaf in names.split():
        spellings = tuple(_parse(line, leaf) for line in _for_target(entry, target))
        families = tuple(entry.get("family", "").replace("NAME", leaf).split())
        patterns = tuple(_expression(text.replace("NAME", leaf)) for text in entry.get("match", ()))
        api = entry.get("api", "").replace("NAME", leaf)
        for home in (TENSOR, namespace) if has_method else (namespace,):
            yield NativeRule(f"{home}.{leaf}", signature.args, spellings, families, patterns, api)


def _parse(line: str, leaf: str) -> NativeSpelling:
    """`NAME` stands for the entry's name, and `NAMED` for the same with `2D` in place of `2d`."""
    line = " ".join(line.split()).replace("NAMED", re.sub(r"(\d)d", r"\1D", leaf)).replace("NAME", leaf)
    found = _LINE.fullmatch(line)
    assert found, "any text is a template"
    template = _expression(found["template"])
    condition = _expression(found["condition"]) if found["condition"] else None
    is_thin = re.search(r"(?<![\w.])compat\.", found["template"]) is not None  # `T.compat` is Paddle's own
    return NativeSpelling(found["role"] or "call", template, condition, bool(found["always"]), is_thin)


@functools.cache
def _expression(text: str) -> Any:
    return ast.parse(text, mode="eval").body
