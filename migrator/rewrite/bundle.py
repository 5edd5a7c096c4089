"""Write the support module: the definitions that a repository uses, in one file."""

from __future__ import annotations

import ast
import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from migrator.rewrite.definitions import Definition, definitions, support_paths
from migrator.rewrite.linker import Linker
from migrator.table import Rule, Table, load_table
from migrator.targets import TARGETS

EVERY_MEMBER = "*"
SECOND_DERIVATIVES = "SECOND_DERIVATIVES"  # a switch in the support code, which is on if it is needed by name
SUPPORT_HEADING = "PyTorch's behaviour on"

_HEADER = '''"""{heading} {title}, for the code beside this file. Written by `migrate`.

Each definition's docstring states the difference that it exists for.
"""

# ruff: noqa
from __future__ import annotations

{imports}

# Identical copies of this file all become the one that was loaded first.
FIRST_COPY = sys.modules.setdefault("_migrate_support_{digest}", sys.modules.get(__name__))
'''
_FOOTER = """if FIRST_COPY is sys.modules.get(__name__):
    {calls}
else:
    sys.modules[__name__] = FIRST_COPY
"""
_MEMBER_PATCHES = "patch_members"
_RECORD = "# Needed by migrated files (format 1): "


@dataclass
class Needs:
    """What migrated files take from the support module."""

    names: set[str] = field(default_factory=set)
    patches: set[str] = field(default_factory=set)  # names of rules
    members: set[tuple[str, str]] = field(default_factory=set)  # of namespaces that are used as values
    aliases: set[str] = field(default_factory=set)  # the names under which files import the module

    def update(self, other: Needs) -> None:
        for name, values in vars(self).items():
            values.update(getattr(other, name))

    def record(self) -> str:
        """The last line of a support module. A later run in the same tree keeps what it lists."""
        return f"{_RECORD}{json.dumps({name: sorted(values) for name, values in vars(self).items()})}\n"

    @classmethod
    def recorded_in(cls, text: str) -> Needs | None:
        try:
            record = json.loads(text.partition(_RECORD)[2].partition("\n")[0])
            members = {(namespace, name) for namespace, name in record["members"]}
            return cls(set(record["names"]), set(record["patches"]), members, set(record["aliases"]))
        except (ValueError, KeyError, TypeError):
            return None


@dataclass(frozen=True)
class Bundle:
    text: str
    classes: frozenset[str]
    missing: frozenset[str]


def module_name(target: str) -> str:
    return TARGETS[target].support_module


def namespace_name(namespace: str) -> str:
    """The support module's stand-in for a PyTorch namespace."""
    return namespace.replace(".", "_") + "_api"


def bundle(target: str, names: Iterable[str]) -> str:
    """The text of a support module that has these definitions."""
    return build_bundle(target, Needs(set(names)), load_table()).text


def docstring(target: str, name: str) -> str:
    """The difference that a support definition exists for."""
    found = definitions(target)
    rule = load_table().derived.get(name)
    name = name.partition(".")[0]
    definition = found.get(name) or (found.get(rule.derived[1]) if rule and rule.derived else None)
    if definition and isinstance(definition.node, ast.Assign | ast.AnnAssign):
        # A one-line definition is explained by the factory that makes it.
        makers = (found.get(need) for need in definition.needs if not need.startswith("op"))
        definition = next(makers, None)
    if not (definition and isinstance(definition.node, ast.FunctionDef | ast.ClassDef)):
        return ""
    return " ".join((ast.get_docstring(definition.node) or "").split("\n\n")[0].split())


def build_bundle(target: str, needs: Needs, table: Table) -> Bundle:
    linker = Linker(target, table, None)
    aliases = repr(tuple(sorted(needs.aliases | {"compat"}))).replace("'", '"')
    linker.assign("SUPPORT_VERSION", f'"{_support_version(target)}"')
    linker.assign("SUPPORT_ALIASES", aliases)
    linker.assign("native", "None")
    roots = [linker.add(text) for text in _namespaces(target, needs.members, table)]
    roots += ["TARGET_VERSION", "shared", "install_patches", *needs.names]
    calls = ["install_patches()"]
    if patches := sorted({_patch_call(target, table.rules[name], linker) for name in needs.patches}):
        roots += ["outermost", linker.add("\n    ".join([f"def {_MEMBER_PATCHES}() -> None:", *patches]))]
        calls.append(f"outermost({_MEMBER_PATCHES})")
    chosen = [definition for definition in linker.link(roots) if definition.name != "native"]
    names = {definition.name for definition in chosen}
    imports = {"import builtins", "import sys", TARGETS[target].import_statement}
    imports = imports.union(*(definition.imports() for definition in chosen))
    body = "\n\n\n".join(_text(definition, names, target) for definition in chosen)
    header = _HEADER.format(
        heading=SUPPORT_HEADING,
        title=TARGETS[target].title,
        imports="\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line))),
        digest=hashlib.sha256(body.encode()).hexdigest()[:12],
    )
    classes = frozenset(definition.name for definition in chosen if definition.is_class)
    footer = _FOOTER.format(calls="\n    ".join(calls))
    return Bundle(f"{header}\n\n{body}\n\n\n{footer}", classes, frozenset(linker.missing))


def _text(definition: Definition, shadowed: set[str], target: str) -> str:
    """The source, with the target under its own name and `builtins.` before each shadowed built-in."""
    edits = [(name, f"builtins.{name.id}") for name in definition.builtins() if name.id in shadowed]
    edits += [(use.name, TARGETS[target].alias) for use in definition.uses if use.name.id == "native"]
    lines = definition.source.encode().split(b"\n")
    for name, text in sorted(edits, key=lambda edit: edit[0].col_offset, reverse=True):
        line = lines[name.lineno - 1]
        lines[name.lineno - 1] = line[: name.col_offset] + text.encode() + line[name.end_col_offset :]
    node = definition.node
    if isinstance(node, ast.ClassDef) and definition.file.layer != "unsafe":
        lines.insert(min(part.lineno for part in [node, *node.decorator_list]) - 1, b"@shared")
    return b"\n".join(lines).decode()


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
