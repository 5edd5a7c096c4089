"""Gather the support code that a repository needs."""

from __future__ import annotations

import ast
import collections
import functools
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

from migrator.rewrite import layout
from migrator.rewrite.definitions import Definition, definitions, support_paths
from migrator.rewrite.linker import Linker
from migrator.rewrite.needs import ANY_USE, EVERY_MEMBER, Needs
from migrator.rewrite.thin import link_thin, thin_definitions
from migrator.table import Rule, Table, load_table
from migrator.targets import TARGETS, Target

_MEMBER_PATCHES = "patch_members"
MOST_LINES_IN_ONE_FILE = 2500


@dataclass(frozen=True)
class Bundle:
    files: dict[str, str]  # by their paths from the folder that holds the copy; the main file is first
    classes: frozenset[str]
    missing: frozenset[str]


def namespace_name(namespace: str) -> str:
    """The support module's stand-in for a PyTorch namespace."""
    return namespace.replace(".", "_") + "_api"


def bundle(target: str, names: Iterable[str]) -> str:
    """The text of a support module that has these definitions."""
    needs = Needs(set(names), usage={ANY_USE})
    (text,) = build_bundle(target, needs, load_table(), may_split=False).files.values()
    return text


def docstring(target: str, name: str) -> str:
    """The difference that a support definition exists for."""
    found = collections.ChainMap(definitions(target), thin_definitions(target))
    rule = load_table().derived.get(name)
    name = name.partition(".")[0]
    definition = found.get(name) or (found.get(rule.derived[1]) if rule and rule.derived else None)
    if definition and isinstance(definition.located[0], ast.Assign | ast.AnnAssign):
        # A one-line definition is explained by the factory that makes it.
        makers = (found.get(need) for need in definition.needs if not need.startswith("op"))
        definition = next(makers, None)
    if not (definition and isinstance(node := definition.located[0], ast.FunctionDef | ast.ClassDef)):
        return ""
    return " ".join((ast.get_docstring(node) or "").split("\n\n")[0].split())


def build_bundle(target: str, needs: Needs, table: Table, *, may_split: bool = True) -> Bundle:
    usage = None if ANY_USE in needs.usage else needs.usage
    linker = Linker(target, table, usage, is_unpatched=needs.is_unpatched)
    roots, calls = _entry_points(linker, needs, table)
    chosen = [definition for definition in linker.link(roots) if definition.name != "native"]
    classes = frozenset(definition.name for definition in chosen if definition.is_class)
    chosen += link_thin(target, needs.thin, {definition.name for definition in chosen})
    is_large = sum(each.source.count("\n") + 3 for each in chosen) > MOST_LINES_IN_ONE_FILE
    record = TARGETS[target]
    if is_split := may_split and (is_large or needs.is_split):
        files = _package(chosen, calls, {*roots, *classes, *needs.thin}, record)
    else:
        files = {f"{record.support_module}.py": layout.single_file(chosen, calls, record)}
    kept = replace(needs, names=needs.names | classes, is_split=needs.is_split or is_split)
    files[next(iter(files))] += kept.record()
    return Bundle(files, classes, frozenset(linker.missing))


def _entry_points(linker: Linker, needs: Needs, table: Table) -> tuple[list[str], list[str]]:
    """The names that the copy must have, and the calls that it makes when it loads.

    The definitions that are written for this port alone are added to `linker`.
    """
    target = linker.target
    linker.assign("SUPPORT_VERSION", f'"{_support_version(target)}"')
    linker.assign("SUPPORT_ALIASES", repr(tuple(sorted(needs.aliases | {"compat"}))).replace("'", '"'))
    linker.assign("native", "None")  # the layout writes the target's own name in its place
    roots = [linker.add(text) for text in _namespaces(target, needs.members, table)]
    roots += ["TARGET_VERSION", "copy_name", "find_in_own_copy", *needs.names]
    roots += ["SUPPORT_VERSION", "shared"] if needs.names or needs.members or not needs.is_unpatched else []
    if needs.is_unpatched:
        return ([*roots, "prepare_process"], ["prepare_process()"]) if needs.names else (roots, [])
    roots += ["install_patches", "enable_patches"]
    calls = ["install_patches()"]
    if patches := sorted({_patch_call(target, table.rules[name], linker) for name in needs.patches}):
        roots += ["outermost", linker.add("\n    ".join([f"def {_MEMBER_PATCHES}() -> None:", *patches]))]
        calls.append(f"outermost({_MEMBER_PATCHES})")
    return roots, calls


def _package(chosen: list[Definition], calls: list[str], offered: set[str], target: Target) -> dict[str, str]:
    """The files of a copy that is split by topic, with the main one first."""
    root = "SUPPORT_MODULE"
    chosen = [replace(each, source=f"{root} = __package__") if each.name == root else each for each in chosen]
    parts = layout.package(chosen, calls, offered, target)
    in_order = sorted(parts, key=lambda part: part != "__init__.py")
    return {f"{target.support_module}/{part}": parts[part] for part in in_order}


@functools.cache
def _support_version(target: str) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in support_paths(target))).hexdigest()[:12]


def _patch_call(target: str, rule: Rule, linker: Linker) -> str:
    spelling = rule.spelling(target, "patch")
    if spelling and spelling.text:
        return f"{spelling.text}()"
    if rule.kind != "attribute":
        return f'patch_method("{rule.leaf}", {rule.support})'
    setter = f"set_{rule.support}" if linker.find(f"set_{rule.support}") else None
    return f'patch_attribute("{rule.leaf}", {rule.support}, {setter})'


def _namespaces(target: str, members: set[tuple[str, str]], table: Table) -> Iterable[str]:
    for namespace in sorted({namespace for namespace, _ in members}):
        wanted = {member for owner, member in members if owner == namespace}
        if EVERY_MEMBER in wanted:
            wanted |= {rule.leaf for rule in table.children(namespace)}
        rows = []
        for member in sorted(wanted):
            dotted = f"{namespace}.{member}"
            rule = table.find(dotted)
            if rule and not rule.spelling(target, "unsupported"):
                exact = next(
                    (
                        found
                        for found in rule.spellings[target]
                        if found.role == "exact" and not found.is_method
                    ),
                    None,
                )
                rows.append(f"    {member}={exact.text if exact else rule.support},\n")
            elif table.is_namespace(dotted):
                inner = any(owner == dotted for owner, _ in members)
                value = namespace_name(dotted) if inner else f'Namespace("{dotted}")'
                rows.append(f"    {member}={value},\n")
        yield f'{namespace_name(namespace)} = Namespace(\n    "{namespace}",\n{"".join(rows)})'
