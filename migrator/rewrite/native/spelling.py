"""Choose the first native spelling that fits a site, write it, and note what that asks of other files."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property

from migrator import codes
from migrator.analysis.summary import imported
from migrator.model import FELL_BACK, NEVER_RAN, SiteKind
from migrator.rewrite import names
from migrator.rewrite.context import FileContext
from migrator.rewrite.native.conditions import Tests
from migrator.rewrite.native.knowledge import Knowledge
from migrator.rewrite.native.templates import Binding, DoesNotFit, Renderer, keeps_arguments
from migrator.table.native import NativeRule, NativeSpelling, load_native_table


class Speller:
    def __init__(self, context: FileContext) -> None:
        self.context, self.scope = context, context.scope
        self.table = load_native_table(context.target)
        self.known = Knowledge(context.tree, context.facts, context.scope, context.table.members)

    def rule(self, name: str) -> NativeRule | None:
        """The entry for a name, or the `*` entry of a namespace above it."""
        found, home = self.table.rules.get(name), name
        while found is None and (home := home.rpartition(".")[0]):
            found = self.table.rules.get(f"{home}.*")
        return None if name in self.scope.overridden else found

    def is_exact(self, rule: NativeRule) -> bool:
        return not set(rule.families).isdisjoint(self.scope.exact)

    def fitting(self, rule: NativeRule, site: Binding, *roles: str) -> Iterator[NativeSpelling]:
        if self.is_exact(rule):
            return
        tests = Tests(self.context, self.known, site)
        for role in roles:
            for spelling in rule.spellings:
                is_allowed = spelling.role == role and (self.context.is_native or spelling.always)
                is_allowed = is_allowed and (role != "call" or _takes_arguments(spelling, site))
                if is_allowed and tests.holds(spelling.condition):
                    yield spelling

    def write(self, api: str, site: Binding, spellings: Iterable[NativeSpelling]) -> bool:
        """Rewrite the site by the first of these spellings that can hold its arguments."""
        context, node = self.context, site.node
        for spelling in spellings:
            renderer = Renderer(context, self.known, site, lambda dotted: self.name(site, dotted))
            try:
                text = renderer.render(spelling.template)
            except DoesNotFit:
                continue
            edited = (text == "pass" and self._remove_line(node)) or context.replace(node, text)
            if site.symbol and not edited:
                return True  # an operator that stays is no site
            kind: SiteKind = "support" if renderer.first_name.startswith("compat.") else "native"
            if renderer.difference:
                context.mark(
                    node, codes.KNOWN_DIFFERENCE, f"{api} differs on {context.title}", renderer.difference
                )
                kind = "marked"
            context.site(node, api, kind, renderer.first_name or "written out", edited)
            return True
        return False

    def _remove_line(self, node: ast.expr | ast.stmt) -> bool:
        """Unless its block needs it, it shares the line, or the line gets a mark."""
        edits, parents = self.context.edits, self.context.facts.parents
        block = getattr(parents[parents[node]], "body", [])
        if parents[node] in self.known.faults:
            return False
        if len(block) < 2 or edits.line_of(node).strip() != edits.text_of(node).encode():
            return False
        edits.replace(edits.line_starts[node.lineno - 1], edits.line_starts[node.end_lineno or 0], "")
        return True

    def describe(self, node: ast.AST) -> str:
        """The evidence that a site rests on, for a reviewer."""
        known, facts = self.known, self.context.facts
        node = facts.call_of(node) or node
        if reason := known.fallbacks.get(known.statement(node)):
            return f"{FELL_BACK}: {reason}"
        if not (known.ran(node) or known.is_declaration(node)):
            return NEVER_RAN
        callee = getattr(node, "func", node)
        inputs = [getattr(callee, name, None) for name in ("value", "target", "left", "right")]
        inputs += [*getattr(node, "args", ()), *(each.value for each in getattr(node, "keywords", ()))]
        shown = (each for each in inputs if each in known.recorded and known.seen(each))
        parts = [f"{_shortened(each)} was {_described(known, each)}" for each in shown]
        fed = sorted({" ".join(sorted(traits)) for traits in known.layer_inputs(node)})
        parts += [f"called with {' or '.join(fed[:3])}"] if fed else []
        return "; ".join(parts) or "its arguments and the project's code"

    def name(self, site: Binding, dotted: str) -> str:
        """A name of the target or of a thin helper, as this file writes it."""
        context, node = self.context, site.node
        is_thin = dotted.startswith("compat.")
        if is_thin:
            context.needs.thin.add(dotted.split(".")[1])
        callee = node.func if isinstance(node, ast.Call) else node
        if isinstance(callee, ast.Name) and context.facts.value(callee).origin == "import":
            is_same = callee.id == dotted.rpartition(".")[2] and context.bindings.get(callee.id) in (
                None,
                dotted,
            )
            if is_same and (not is_thin or dotted.count(".") == 1):
                context.bindings[callee.id] = dotted
                return callee.id
        if is_thin:
            return context.support(node, dotted.removeprefix("compat."), defined=False)
        for twin, local in self._twins:
            if dotted.startswith(twin + "."):
                context.native_namespaces.add(local)
                return local + dotted.removeprefix(twin)
        return context.native(node, dotted)

    @cached_property
    def _twins(self) -> list[tuple[str, str]]:
        """The file's own names for `torch.nn` and its `functional`, by the target's name, longest first."""
        context, found = self.context, []
        for statement, values in context.facts.imports.items():
            for alias, value in zip(statement.names, values) if statement in context.tree.body else ():
                local = imported(statement, alias)[0]
                rule = context.table.namespace_rules.get(value.detail) if value.origin == "import" else None
                twin = rule and rule.spelling(context.target, "exact")
                if twin and not names.is_kept(context, local) and not self._is_shadowed(local):
                    found.append((twin.text, local))
        return sorted(found, reverse=True)

    def _is_shadowed(self, local: str) -> bool:
        """As `F` is by `B, T, F = x.shape`."""
        facts = self.context.facts
        uses = (node for node in facts.values if isinstance(node, ast.Name) and node.id == local)
        return any(facts.value(node).kind != "name" for node in uses)


def _takes_arguments(spelling: NativeSpelling, site: Binding) -> bool:
    """Each argument has a place in the template, is dealt with by the condition, or is the default."""
    tested = _names_in(spelling.condition) & site.defaults.keys()
    if keeps_arguments(spelling.template):
        return site.is_complete or not tested
    handled = _names_in(spelling.template) | tested
    first = list(site.defaults)[:1] if "own" in handled or "PASS" in handled else []
    for name in site.passed.keys() - handled.union(first) if "KEEP" not in handled else ():
        default = site.defaults.get(name)
        if default is None or ast.dump(default) != ast.dump(site.passed[name][0]):
            return False
    return site.is_complete


def _names_in(tree: ast.expr | None) -> set[str]:
    """The left side of `keyword@parameter` is the target's name, not PyTorch's."""
    nodes = list(ast.walk(tree)) if tree else []
    keywords = {
        node.left for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)
    }
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in keywords}


def _described(known: Knowledge, node: ast.AST) -> str:
    texts = sorted({" ".join([each.kind, *sorted(each.traits)]) for each in known.seen(node)})
    return " or ".join(texts[:3]) + " or more" * (len(texts) > 3)


def _shortened(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text if len(text) <= 32 else text[:29] + '...'}`"
