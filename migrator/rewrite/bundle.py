"""Write the support module: the definitions that a repository uses, in one file."""

from __future__ import annotations

import ast
import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from migrator.rewrite.definitions import Definition, definitions, generated, support_paths
from migrator.table import Rule, Table, load_table

EVERY_MEMBER = "*"
SECOND_DERIVATIVES = "SECOND_DERIVATIVES"  # a switch in the support code, which is on if it is needed by name
SUPPORT_HEADING = "PyTorch's behaviour on"

_HEADER = '''"""{heading} {title}, for the code beside this file. Written by `migrate`.

Each definition's docstring states the difference that it exists for.
"""

# ruff: noqa
from __future__ import annotations

{imports}

SUPPORT_VERSION = "{version}"
SUPPORT_ALIASES = {aliases}

# Identical copies of this file all become the one that was loaded first.
FIRST_COPY = sys.modules.setdefault("_migrate_support_{digest}", sys.modules.get(__name__))
'''
_FOOTER = "if FIRST_COPY is not None:\n    sys.modules[__name__] = FIRST_COPY\n"
_PATCHES = "_install_patches"
_RECORD = "# Needed by migrated files (format 1): "
HEADER_NAMES = frozenset({"SUPPORT_VERSION", "SUPPORT_ALIASES", "FIRST_COPY"})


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
    return f"{target}_compat"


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
    linker = _Linker(target, table)
    roots = [linker.add(text) for text in _namespaces(target, needs.members, table)]
    if SECOND_DERIVATIVES in needs.names:
        linker.add(f"{SECOND_DERIVATIVES} = True")
    roots += ["shared", *sorted(needs.names)]
    roots += [name for name, found in definitions(target).items() if found.runs_on_import]
    if patches := sorted({_patch_call(target, table.rules[name], linker) for name in needs.patches}):
        head = f"@on_import\n@outermost\ndef {_PATCHES}() -> None:"
        roots.append(linker.add("\n    ".join([head, *patches])))
    chosen = linker.link(roots)
    names = {definition.name for definition in chosen}
    imports = {"import builtins", "import sys"}.union(*(definition.imports() for definition in chosen))
    body = "\n\n\n".join(definition.text(shadowed=names) for definition in chosen)
    aliases = repr(tuple(sorted(needs.aliases | {"compat"}))).replace("'", '"')
    header = _HEADER.format(
        heading=SUPPORT_HEADING,
        title="Paddle" if target == "paddle" else "OneFlow",
        imports="\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line))),
        version=_support_version(target),
        aliases=aliases,
        digest=hashlib.sha256((aliases + body).encode()).hexdigest()[:12],
    )
    classes = frozenset(definition.name for definition in chosen if isinstance(definition.node, ast.ClassDef))
    return Bundle(f"{header}\n\n{body}\n\n\n{_FOOTER}", classes, frozenset(linker.missing))


@functools.cache
def _support_version(target: str) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in support_paths(target))).hexdigest()[:12]


def _patch_call(target: str, rule: Rule, linker: _Linker) -> str:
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


class _Linker:
    """Collects definitions, each after those that it needs while the module loads."""

    def __init__(self, target: str, table: Table) -> None:
        self.known = dict(definitions(target))
        self.derived = table.derived
        self.missing: set[str] = set()
        self.placed: dict[str, Definition] = {}
        self.open: set[str] = set()

    def add(self, text: str) -> str:
        definition = generated(text)
        self.known[definition.name] = definition
        return definition.name

    def find(self, name: str) -> Definition | None:
        if name not in self.known and (rule := self.derived.get(name)) and rule.derived:
            generator, base = rule.derived
            self.add(f'{name} = {generator}("{rule.leaf}", {base})')
        return self.known.get(name)

    def link(self, roots: list[str]) -> list[Definition]:
        reached = self._reach(roots)
        self.missing = {name for name in reached if not self.find(name)} - HEADER_NAMES
        found = [definition for name in reached if (definition := self.find(name))]
        self._place("shared")
        # File order keeps related definitions together; what runs on import may call anything, so it is last.
        # A patch looks at its caller, so nothing may wrap it afterwards.
        found.sort(key=lambda d: (d.runs_on_import, d.name == _PATCHES, d.file.name, d.line, d.name))
        for definition in found:
            self._place(definition.name)
        return list(self.placed.values())

    def _reach(self, names: list[str], *, eager_only: bool = False) -> list[str]:
        reached = dict.fromkeys(names)
        pending = list(reached)
        while pending:
            definition = self.find(pending.pop())
            for need in (definition.eager_needs if eager_only else definition.needs) if definition else ():
                if need not in reached:
                    reached[need] = None
                    pending.append(need)
        return list(reached)

    def _place(self, name: str) -> None:
        definition = self.find(name)
        if definition is None or name in self.placed or name in self.open:
            return
        self.open.add(name)
        for need in definition.eager_needs:
            self._place(need)
        # A function that is called during loading needs whatever its body uses, too.
        for need in self._reach(self._called(definition)):
            if need not in self.placed and self.open.isdisjoint(self._reach([need], eager_only=True)):
                self._place(need)
        self.open.remove(name)
        self.placed[name] = definition

    def _called(self, definition: Definition) -> list[str]:
        eager = {use.name for use in definition.uses if use.eager and use.name.id in definition.file.own}
        if not eager:
            return []
        callees = list(getattr(definition.node, "bases", []))  # for their metaclass and `__init_subclass__`
        is_function = isinstance(definition.node, ast.FunctionDef)
        header = [*definition.decorators, definition.node.args] if is_function else [definition.node]  # type: ignore[attr-defined]
        callees += definition.decorators
        for node in (inner for part in header for inner in ast.walk(part)):
            callees += [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
        names = (name for callee in callees for name in ast.walk(callee) if isinstance(name, ast.Name))
        return [name.id for name in names if name in eager]
