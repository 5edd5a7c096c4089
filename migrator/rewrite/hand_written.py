"""What code that was written by hand in a port takes from the support module. That code is only read."""

from __future__ import annotations

import ast
import contextlib

from migrator.analysis.interpreter import analyse
from migrator.analysis.modules import Project
from migrator.analysis.summary import Import, Summary, imported, summarise
from migrator.analysis.values import Value
from migrator.rewrite.context import FileContext
from migrator.rewrite.members import receiver_kind
from migrator.rewrite.native.scope import Scope
from migrator.rewrite.needs import Needs
from migrator.rewrite.parsing import Refused, parse_source
from migrator.rewrite.usage import usage_of_file
from migrator.targets import TARGETS

# Namespaces of PyTorch without rules. Their names count as PyTorch's, and their results may be anything.
_TARGET, _SUPPORT = "torch.<target>", "torch.<support>"


class _Port(Project):
    """The project as its port's files see it."""

    def __init__(self, summaries: dict[str, Summary], project: Project, target: str) -> None:
        self.target = target
        super().__init__(summaries, project.table, project.package_name, project.libraries)

    def resolve(self, path: str, source: Import, seen: frozenset[tuple[str, str]] = frozenset()) -> Value:
        parts = [*source.module.split("."), *filter(None, [source.name])]
        if (support := TARGETS[self.target].support_module) in parts:
            return Value("name", ".".join([_SUPPORT, *parts[parts.index(support) + 1 :]]), "import")
        if parts[0] == self.target:
            return Value("name", ".".join([_TARGET, *parts[1:]]), "import")
        return super().resolve(path, source, seen)


def needs_of_hand_written(files: dict[str, str], project: Project, target: str) -> Needs:
    """A file that cannot be parsed cannot run either, so it needs nothing."""
    parsed = {}
    for path, text in files.items():
        with contextlib.suppress(Refused):
            parsed[path] = parse_source(path, text)
    summaries = project.summaries | {path: summarise(tree) for path, (_, tree) in parsed.items()}
    port = _Port(summaries, project, target)
    needs = Needs()
    for path, (text, tree) in parsed.items():
        with contextlib.suppress(RecursionError):
            facts = analyse(tree, path, port)
            needs.update(_needs(FileContext(path, text, tree, facts, port, target, Scope())))
    return needs


def _needs(context: FileContext) -> Needs:
    facts, needs = context.facts, Needs()
    for statement, values in facts.imports.items():
        bound = zip(statement.names, values)
        needs.aliases |= {imported(statement, alias)[0] for alias, value in bound if value.detail == _SUPPORT}
    every_value = [*facts.values.values(), *(value for values in facts.imports.values() for value in values)]
    names = (value.detail for value in every_value if value.kind == "name")
    needs.names = {name.split(".")[2] for name in names if name.startswith(f"{_SUPPORT}.")} - {"*"}
    if needs.aliases or needs.names:
        needs.usage = usage_of_file(context)
    if needs.aliases:  # Patches answer only to the files that hold the module.
        for node in facts.of_type(ast.Attribute):
            rule = context.table.members.get(node.attr)
            if rule and rule.spelling(context.target, "patch") and receiver_kind(node, facts) != "other":
                needs.patches.add(rule.name)
    return needs
