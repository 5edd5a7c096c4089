"""The state of one file's rewriting: its edits, sites and marks, and what it needs imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable
from typing import Any

from migrator import codes
from migrator.analysis.facts import Facts
from migrator.analysis.habits import Habits
from migrator.analysis.modules import Project
from migrator.analysis.summary import Import
from migrator.model import Finding, Site, SiteKind
from migrator.rewrite.edits import Edits
from migrator.rewrite.fstrings import correct_positions
from migrator.rewrite.marks import placeholder
from migrator.rewrite.native.scope import Demands, Scope
from migrator.rewrite.needs import Needs
from migrator.table import Rule
from migrator.targets import TARGETS

Task = tuple[ast.AST, Callable[[], None]]  # the node whose text may be replaced, and the work

_SKIP = re.compile(rb"#\s*migrate:\s*skip\b(?!-)")


class FileContext:
    def __init__(
        self,
        path: str,
        text: str,
        tree: ast.Module,
        facts: Facts,
        project: Project,
        target: str,
        scope: Scope,
    ) -> None:
        self.scope, self.demands = scope, Demands()
        self.is_native = scope.evidence is not None  # `--native`, which installs no patch
        self.bindings: dict[str, str | None] = {}  # what a name from `from torch import ...` now holds
        self.describe: Callable[[ast.AST], str] = lambda node: ""  # gives a site's evidence
        self.path, self.tree, self.facts, self.project, self.target = path, tree, facts, project, target
        self.table = project.table
        self.edits = Edits(text)
        for node in facts.of_type(ast.JoinedStr):
            if not isinstance(facts.parents[node], ast.FormattedValue):
                correct_positions(node, self.edits)
        self.sites: list[Site] = []
        self.findings: list[Finding] = []
        self.marks_in_strings = False
        self.needs = Needs(is_unpatched=self.is_native)
        self.habits = Habits()
        self.opening_calls: list[str] = []  # statements that follow the import of the support module
        self.title = TARGETS[target].title
        self.native_name = TARGETS[target].alias
        self.native_alias = self._free_name(self.native_name)
        self.support_alias = self._free_name("compat")
        self.native_users: list[ast.AST] = []  # the nodes whose new text names the target's package
        self.support_users: list[ast.AST] = []
        self.native_namespaces: set[str] = (
            set()
        )  # imported names, such as `nn`, that now hold the target's twin
        self.shortened: set[ast.BoolOp] = set()  # each keeps all but one of its operands
        self.dynamic_names = self._dynamic_names(text)
        self._skipped = {self.edits.place(found.start())[0] for found in _SKIP.finditer(self.edits.source)}

    def _free_name(self, wanted: str) -> str:
        if wanted == self.native_name and self._is_taken(wanted):
            wanted = self.target
        while self._is_taken(wanted):
            wanted += "_"
        return wanted

    def _is_taken(self, name: str) -> bool:
        exports = self.project.summaries[self.path].exports
        if name == self.target and exports.get(name) == Import(0, name):
            return False  # the file imports the target already
        may_arrive = self.path.endswith("__init__.py") or self.project.has_star_imports
        return name in self.facts.names or (may_arrive and name in self.project.top_names)

    def _dynamic_names(self, text: str) -> set[str]:
        """Names that `eval`, `del`, `global` or `__all__` may reach where no site shows it."""
        found = self.facts.deleted | self.project.summaries[self.path].shared_names
        for exported in re.findall(r"__all__[^\])]*", text):
            found.update(re.findall(r"\w+", exported))
        if not self.facts.names.isdisjoint(("eval", "exec")):
            # A configuration may name any layer, but all of `torch` is too much to bring unasked.
            found.update(["nn", "F", "optim"], re.findall(r"""["'](\w+)\.""", text))
        return found

    def has_trait(self, name: str) -> bool:
        return name in self.scope.traits

    def is_skipped(self, node: Any) -> bool:
        return node.lineno in self._skipped or node.end_lineno in self._skipped

    def run_inner_first(self, tasks: Iterable[Task]) -> None:
        """Tasks on one node keep their order, so a call is rewritten before it is wrapped."""
        span = self.edits.span
        for node, work in sorted(tasks, key=lambda task: (span(task[0])[1], -span(task[0])[0])):
            if not self.is_skipped(node):
                work()

    def replace(self, node: ast.AST, text: str) -> bool:
        """Give a node new text, and say whether that changed it."""
        changed = text != self.edits.text_of(node)
        if changed:
            self.edits.replace(*self.edits.span(node), text)
        return changed

    def native(self, node: ast.AST, name: str) -> str:
        """A name from the rule table, as this file must write it."""
        if name.partition(".")[0] != self.native_name:
            return name
        self.native_users.append(node)
        return self.native_alias + name.removeprefix(self.native_name)

    def support(self, node: ast.AST, name: str, *, defined: bool = True) -> str:
        self.support_users.append(node)
        if defined:
            self.needs.names.add(name.partition(".")[0])
        return f"{self.support_alias}.{name}"

    def thin_helper(self, node: ast.AST, name: str) -> str:
        """A helper of `support/native/`, as this file must write it."""
        self.needs.thin.add(name)
        return self.support(node, name, defined=False)

    def quote(self, node: ast.AST, text: str) -> str:
        """Give code the kind of quotes that can stand where the node does."""
        outer = [parent for parent in self.facts.ancestors(node) if isinstance(parent, ast.JoinedStr)]
        inside_double = outer and self.edits.original(*self.edits.span(outer[-1])).endswith('"')
        return text.replace('"', "'") if inside_double else text.replace("'", '"')

    def site(self, node: Any, api: str, kind: SiteKind, spelling: str, edited: bool) -> None:
        self.sites.append(Site(*self._position(node), api, kind, spelling, edited, self.describe(node)))

    def mark(self, node: ast.AST, code: str, message: str, hint: str) -> None:
        """List a finding, and put its comment on the node's line. Call this after the node is rewritten."""
        start, end = self.edits.span(node)
        self.edits.replace(start, end, self.edits.text(start, end) + self.note(node, code, message, hint))

    def note(self, node: ast.AST, code: str, message: str, hint: str) -> str:
        """List a finding, and give the text that brings its comment to the line on which it is put."""
        self.findings.append(Finding(self.path, *self._position(node), code, message, hint))
        self.marks_in_strings |= any(isinstance(outer, ast.JoinedStr) for outer in self.facts.ancestors(node))
        return placeholder(len(self.findings) - 1)

    def lack(self, api: str, rule: Rule | None) -> tuple[str, str, str]:
        """The code, message and hint for an API that the target lacks."""
        reason = rule.spelling(self.target, "unsupported") if rule else None
        hint = reason.text if reason else "write this part by hand, or add a rule for it"
        return codes.UNSUPPORTED_API, f"{api} has no equivalent on {self.title}", hint

    def record(self, node: ast.AST, rule: Rule, kind: SiteKind, spelling: str, edited: bool) -> None:
        """Count a migrated site, and mark it if its rule knows of a difference."""
        if difference := rule.spelling(self.target, "differs"):
            self.mark(node, codes.KNOWN_DIFFERENCE, f"{rule.name} differs on {self.title}", difference.text)
            kind = "marked"
        self.site(node, rule.name, kind, spelling, edited)

    def _position(self, node: Any) -> tuple[int, int]:
        named = node.func if isinstance(node, ast.Call) else node
        line, column = named.lineno, named.col_offset
        if isinstance(named, ast.Attribute) and self.facts.value(named).kind != "name":
            line, column = named.end_lineno, named.end_col_offset - len(named.attr)  # type: ignore[operator]
        return line, self.edits.column(line, column)
