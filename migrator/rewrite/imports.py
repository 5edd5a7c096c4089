"""Rewrite import statements where they stand, and add those that the rewritten sites need."""

from __future__ import annotations

import ast
import itertools
import posixpath
import re
from typing import Any

from migrator import codes
from migrator.analysis.dependents import TORCHVISION_MODELS, lacks_wheel, wheel_command
from migrator.analysis.facts import ImportStatement
from migrator.analysis.summary import Import, first_line, imported
from migrator.analysis.values import Value
from migrator.rewrite.bundle import namespace_name
from migrator.rewrite.context import FileContext
from migrator.rewrite.marks import split_lines
from migrator.rewrite.names import bound_spelling, is_kept, stands_for_torch
from migrator.rewrite.native.api_sites import EXACT_IMPORT
from migrator.rewrite.needs import EVERY_MEMBER
from migrator.table import is_torch_name
from migrator.targets import TARGETS

_CUTS_PATH = re.compile(r"del sys\.path\b|sys\.path(\.(pop|remove|clear)\(|(\[[^]]*\])? *=[^+]*$)")
_COMMENT = re.compile(r"#[^\r\n]*")


def _with_alias(name: str, alias: str) -> str:
    return name if name == alias else f"{name} as {alias}"


class ImportRewriter:
    """`support_level` is the number of dots before the support module's name; 0 for an absolute import."""

    def __init__(self, context: FileContext, support_level: int, may_run_alone: bool = False) -> None:
        self.context, self.facts, self.edits = context, context.facts, context.edits
        self.dots, self.may_run_alone = "." * support_level, may_run_alone
        self.support_module = TARGETS[context.target].support_module
        self.native_import = "import " + _with_alias(context.target, context.native_alias)
        self.removed: set[ast.stmt] = set()
        self.uses_support = False
        self.late_bindings: list[
            str
        ] = []  # of names from a support module that is imported in one of two ways

    def run(self) -> None:
        context = self.context
        ours = [node for node in self.facts.imports if self._is_torch(node) and not context.is_skipped(node)]
        ours.sort(key=self.edits.span)
        bindings = {node: self._bindings(node) for node in ours}
        # Patched operators look for the support module among their caller's globals.
        self.uses_support |= (
            bool(context.support_users)
            or not context.is_native
            and (
                self.facts.computes
                or any(
                    site.api.startswith("torch.Tensor.")
                    or site.kind == "support"
                    and site.spelling != "compat.Module"
                    for site in context.sites
                )
            )
        )
        first = self._first_statement([*ours, *context.native_users, *context.support_users])
        anchor = first if first in bindings else None
        added = [self._support_import()] if self.uses_support and not self.may_run_alone else []
        if added and not self.dots and (cut := self._cut_of_search_path(first)):
            self.edits.insert_line(cut.lineno, added.pop())
        if context.native_users and (anchor or not self._is_imported_nearby(ours)):
            added.insert(0, self.native_import)
        for node in ours:
            lines = bindings[node]
            if node is anchor:
                lines = sorted(added + lines, key=lambda line: (" = " in line, "_compat" in line))
            elif not anchor and context.native_users and self._binds_namespace(node):
                lines = [self.native_import, *lines]
            self._replace(node, list(dict.fromkeys(lines)))
        for node, values in self.facts.imports.items():
            if not context.is_skipped(node):
                self._mark_dependents(node, values)
        ending = self._support_start() if self.uses_support else []
        if anchor and ending:
            self._insert_below_imports(anchor, ending)
        elif not anchor and (added or ending):
            self._insert(self.edits.newline.join(added + ending), first)

    def _cut_of_search_path(self, before: ast.stmt | None) -> ast.stmt | None:
        """An earlier statement that may take the file's folder, and so the support code, off `sys.path`."""
        body = self.context.tree.body
        earlier = body[: body.index(before)] if before else []
        return next((node for node in earlier if _CUTS_PATH.match(self.edits.text_of(node))), None)

    def _support_start(self) -> list[str]:
        """The call that switches the patches on. It also keeps a linter from removing the import."""
        context, lines = self.context, []
        if self.may_run_alone:
            relative = self._support_import()
            lines += [
                "",
                "if __package__:",
                f"    {relative}",
                "else:",
                f"    import{relative.partition(' import')[2]}",
            ]
        if not context.needs.is_unpatched:
            lines += ["", f"{context.support_alias}.enable_patches()"]
        return lines + context.opening_calls + self.late_bindings

    def _insert_below_imports(self, anchor: ast.stmt, lines: list[str]) -> None:
        """After the run of imports that `anchor` is in, so that an import sorter sees the same block."""
        body = self.context.tree.body
        run = itertools.takewhile(lambda node: isinstance(node, ImportStatement), body[body.index(anchor) :])
        last = list(run)[-1]
        following = body[body.index(last) + 1 :][:1]
        if following and following[0].lineno == last.end_lineno:  # after a semicolon
            end = self.edits.span(following[0])[0]
            return self.edits.replace(end, end, self.edits.newline.join([*lines, ""]))
        return self.edits.insert_line((last.end_lineno or 0) + 1, self.edits.newline.join(lines))

    def _is_torch(self, node: ImportStatement) -> bool:
        # `import einops.layers.torch` binds a package that stays, and loads a module that must go.
        loads_torch = any(self._loads_torch(node, alias) for alias in node.names)
        return loads_torch or any(self._is_ours(value) for value in self.facts.imports[node])

    def _loads_torch(self, node: ImportStatement, alias: ast.alias) -> bool:
        """A module that `--with` brought along is the project's own."""
        return (
            isinstance(node, ast.Import)
            and is_torch_name(alias.name)
            and self.context.project.find_module(self.context.path, Import(0, alias.name)) is None
        )

    def _is_ours(self, value: Value) -> bool:
        """A function or class that another file of the project re-exports is still there to be imported."""
        table = self.context.table
        if value.kind != "name" or not table.covers(value.detail):
            return False
        return value.origin != "project" or table.is_namespace(value.detail)

    def _binds_namespace(self, node: ImportStatement) -> bool:
        return any(
            self._is_ours(v) and not self.context.table.find(v.detail) for v in self.facts.imports[node]
        )

    def _is_imported_nearby(self, ours: list[ImportStatement]) -> bool:
        """Say whether each native name lies in the scope of an import statement that can bring it."""
        scopes = {self._scope(node) for node in ours if self._binds_namespace(node)}
        return all(not scopes.isdisjoint(self.facts.ancestors(node)) for node in self.context.native_users)

    def _scope(self, node: ast.AST) -> ast.AST:
        kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Module
        return next(parent for parent in self.facts.ancestors(node) if isinstance(parent, kinds))

    def _first_statement(self, nodes: list[Any]) -> Any:
        """The first top-level statement that holds one of the nodes."""
        first = min(nodes, key=self.edits.span, default=None)
        return first and [first, *self.facts.ancestors(first)][-2]

    def _support_import(self) -> str:
        self.context.needs.aliases.add(self.context.support_alias)
        start = f"from {self.dots} import" if self.dots else "import"
        return f"{start} {self.support_module} as {self.context.support_alias}"

    def _bindings(self, node: ImportStatement) -> list[str]:
        """The statements that bind what is still needed of one import statement."""
        groups: dict[str, list[str]] = {}
        others = []
        for alias, value in zip(node.names, self.facts.imports[node]):
            local = imported(node, alias)[0]
            if not self._is_ours(value):
                start = (
                    "import"
                    if isinstance(node, ast.Import)
                    else f"from {'.' * node.level}{node.module or ''} import"
                )
                kept = local if self._loads_torch(node, alias) else ast.unparse(alias)
                groups.setdefault(start, []).append(kept)
            elif local != "*" and (binding := self._binding(node, local, value.detail)):
                if isinstance(binding, str):
                    others.append(binding)
                elif self.may_run_alone and binding[0].startswith("."):
                    others.append(f"{local} = {self.context.support_alias}.{binding[1]}")
                else:
                    groups.setdefault(f"from {binding[0]} import", []).append(_with_alias(binding[1], local))
        if self.may_run_alone and node in self.context.tree.body:
            self.late_bindings += others
            others = []
        return [f"{start} {', '.join(names)}" for start, names in groups.items()] + others

    def _binding(self, node: ImportStatement, local: str, dotted: str) -> tuple[str, str] | str | None:
        """A module and a name to import from it, or a whole statement, or nothing."""
        context, table = self.context, self.context.table
        support = self.dots + self.support_module
        rule = table.find(dotted)
        if local == "Variable" and not self._uses(local) and not context.project.may_take_from_others(local):
            return None  # the first stage has removed its uses
        if (bound := context.bindings.get(local, EXACT_IMPORT)) != EXACT_IMPORT:
            module, _, name = (bound or "").replace(context.native_name, context.target, 1).rpartition(".")
            return bound and (support if module == "compat" else module, name)
        if rule and not rule.spelling(context.target, "unsupported"):
            if native := bound_spelling(rule, context.target):
                module, _, name = native.text.replace(context.native_name, context.target, 1).rpartition(".")
                return module, name
            if exact := rule.spelling(context.target, "exact"):
                return f"{local} = {exact.text}"
            text = context.support(node, rule.support)
            return f"{local} = {text}" if "." in rule.support else (support, rule.support)
        if self._reaches_models(local, dotted):
            return f"import {_with_alias(dotted, local)}"
        if rule is None and table.is_namespace(dotted):
            if local in context.native_namespaces:
                twin = table.namespace_rules[dotted].spellings[context.target][0].text
                module, _, name = twin.replace(context.native_name, context.target, 1).rpartition(".")
                return (
                    f"import {module}.{name} as {local}" if isinstance(node, ast.Import) else (module, name)
                )
            if stands_for_torch(context, local):
                return self.native_import
            if not is_kept(context, local):
                return None
            others = {value.kind for value in self.facts.rebound.get(local, ()) if value.detail != dotted}
            is_visible = others == {"none"} and local not in context.dynamic_names
            context.needs.members.add((dotted, "" if is_visible else EVERY_MEMBER))
            self.uses_support = True
            return support, namespace_name(dotted)
        self.uses_support = True
        if rule is None and self._is_guarded(node) and not self._is_only_a_path(local):
            return support, dotted.replace(".", "_")  # absent, so the code takes its own way without it
        if self._is_only_a_path(local):
            return None
        deferred = ", deferred=True" if self._is_deferred(local) else ""
        return f'{local} = {context.support(node, "unsupported")}("{dotted}"{deferred})'

    def _uses(self, local: str) -> list[ast.Name]:
        return [node for node in self.facts.values if isinstance(node, ast.Name) and node.id == local]

    def _is_only_a_path(self, local: str) -> bool:
        """`from torch.nn.modules import conv`: each use goes on to a name that has a rule."""
        table, uses = self.context.table, self._uses(local)
        parents = [self.facts.value(self.facts.parents[node]) for node in uses]
        known = (
            value.kind == "name" and (table.find(value.detail) or table.is_namespace(value.detail))
            for value in parents
        )
        return bool(uses) and all(known)

    def _is_deferred(self, local: str) -> bool:
        return any(
            self.facts.runs_at_import(node) and node not in self.facts.annotations
            for node in self._uses(local)
        )

    def _is_guarded(self, node: ast.AST) -> bool:
        parent = self.facts.parents[node]
        if not (isinstance(parent, ast.Try) and node in parent.body):
            return False
        caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in parent.handlers]
        return any(re.search(r"\bImportError\b|Exception\b", text) for text in caught)

    def _mark_dependents(self, node: ImportStatement, values: list[Value]) -> None:
        context = self.context
        names = {
            TORCHVISION_MODELS
            if self._reaches_models(imported(node, alias)[0], value.detail)
            else value.detail
            for alias, value in zip(node.names, values)
            if value[::2] == ("name", "import")
        }
        lacking = (name for name in names if lacks_wheel(name, context.project.libraries))
        for root in sorted({name.partition(".")[0] for name in lacking}):
            command = wheel_command(root, context.target)
            hint = f"run `{command}` and pass `--wheels wheels`, or copy it in with `--with {root}`"
            context.mark(node, codes.NEEDS_PYTORCH, f"{root} needs PyTorch", hint)

    def _reaches_models(self, local: str, dotted: str) -> bool:
        """`import torchvision` stays where the code goes on to `torchvision.models`."""
        return dotted == "torchvision" and any(
            self.facts.value(self.facts.parents[node]).detail == TORCHVISION_MODELS
            for node in self._uses(local)
        )

    def _replace(self, node: ImportStatement, lines: list[str]) -> None:
        edits = self.edits
        start, end = edits.span(node)
        line_start, line_end = edits.line_starts[node.lineno - 1], edits.line_starts[node.end_lineno or 0]
        indent, rest = edits.original(line_start, start), edits.original(end, line_end)
        is_alone = not indent.strip() and not rest.lstrip().startswith(";")
        if not lines and (not is_alone or self._would_empty_its_block(node)):
            at_top = isinstance(self._scope(node), ast.Module) and is_alone
            lines = [self.native_import if at_top else "pass"]
        if not lines:
            self.removed.add(node)
        if not is_alone:
            return edits.replace(start, end, "; ".join(lines))
        comments = _COMMENT.findall(edits.original(start, end))
        if len(lines) > 0 and node.lineno != node.end_lineno:
            lines = [self._one_a_line(line, indent, node) for line in lines]
        if lines or comments or rest.strip():
            end += 0 if lines else len(rest) - len(rest.lstrip(" \t")) if not comments else 0
            return edits.replace(start, end, (edits.newline + indent).join(comments + lines))
        return edits.replace(line_start, line_end, "")

    def _one_a_line(self, statement: str, indent: str, node: ImportStatement) -> str:
        start, separator, names = statement.partition(" import ")
        if not separator or "," not in names:
            return statement
        second = split_lines(self.edits.original(*self.edits.span(node)))[1]
        inner = second[: len(second) - len(second.lstrip(" \t"))] or indent + "    "
        rows = "".join(f"{self.edits.newline}{inner}{name}," for name in names.split(", "))
        return f"{start} import ({rows}{self.edits.newline}{indent})"

    def _would_empty_its_block(self, node: ast.stmt) -> bool:
        parent = self.facts.parents[node]
        blocks = (getattr(parent, name, []) for name in ("body", "orelse", "finalbody"))
        block = next(block for block in blocks if node in block)
        return not isinstance(parent, ast.Module) and all(
            other is node or other in self.removed for other in block
        )

    def _insert(self, text: str, before: ast.stmt | None) -> None:
        """Add lines below the last import above `before`, or else below the docstring."""
        body = self.context.tree.body
        above = body[: body.index(before)] if before else _leading_imports(body)
        imports = [node for node in above if isinstance(node, ImportStatement)]
        last = (
            imports[-1] if imports else body[0] if ast.get_docstring(self.context.tree) is not None else None
        )
        if last is None:
            line = first_line(body[0])
            while line > 3 and self._is_comment(line - 1):
                line -= 1
            self.edits.insert_line(line, text + self.edits.newline)
        else:
            self.edits.insert_line((last.end_lineno or 0) + 1, text)

    def _is_comment(self, line: int) -> bool:
        text = self.edits.original(*self.edits.line_starts[line - 1 : line + 1])
        return text.startswith("#") and posixpath.splitext(self.context.path)[1] != ".ipynb"


def _leading_imports(body: list[ast.stmt]) -> list[ast.stmt]:
    is_code = (isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Assign | ast.For) for node in body)
    return body[: next((index for index, found in enumerate(is_code) if found), len(body))]
