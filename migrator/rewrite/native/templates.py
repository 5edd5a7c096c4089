"""Bind a site's arguments to PyTorch's parameters, and write a native spelling's template with them."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from migrator.rewrite.context import FileContext
from migrator.rewrite.native.aliasing import is_simple
from migrator.rewrite.native.knowledge import Knowledge

_ROOTS = {"T": "", "nn": ".nn", "F": ".nn.functional"}
_PRIMARY = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.List | ast.Dict | ast.ListComp
_TAKES_ANY_EXPRESSION = ast.stmt | ast.keyword | ast.List | ast.Tuple | ast.Dict | ast.withitem
_HOLE = re.compile(r"_hole(\d+)_")
_LAYOUT = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?(?:\r\n|\r|\n))+[ \t]*")


class DoesNotFit(Exception):
    """The site's arguments cannot be written in this template."""


@dataclass
class Binding:
    """One site: the node that is replaced, and what it passes for each parameter."""

    node: ast.expr | ast.stmt
    passed: dict[str, list[ast.expr]] = field(default_factory=dict)
    defaults: dict[str, ast.expr | None] = field(default_factory=dict)  # has every parameter
    keywords: set[str] = field(default_factory=set)
    variadic: str | None = None
    receiver: ast.Attribute | None = None  # the `x.name` of a method or an attribute
    is_complete: bool = True  # False after `*args` or `**options`
    symbol: str = ""  # of an operator

    def argument(self, name: str) -> ast.expr | None:
        return self.passed[name][0] if self.passed.get(name) else self.defaults.get(name)


def bind(node: ast.expr, parameters: ast.arguments, receiver: ast.Attribute | None = None) -> Binding:
    positional = [each.arg for each in parameters.args]
    defaults: dict[str, ast.expr | None] = dict.fromkeys(positional)
    defaults |= zip(reversed(positional), reversed(parameters.defaults))
    defaults |= zip((each.arg for each in parameters.kwonlyargs), parameters.kw_defaults)
    variadic = parameters.vararg.arg if parameters.vararg else None
    site = Binding(node, {}, defaults | ({variadic: None} if variadic else {}), set(), variadic, receiver)
    arguments = [*([receiver.value] if receiver else []), *getattr(node, "args", [])]
    for index, argument in enumerate(arguments):
        name = positional[index] if index < len(positional) else variadic
        if name is None or (isinstance(argument, ast.Starred) and name != variadic):
            site.is_complete = False
            break
        site.passed.setdefault(name, []).append(argument)
    for keyword in getattr(node, "keywords", []):
        site.is_complete &= keyword.arg in site.defaults
        site.passed[keyword.arg] = [keyword.value]
        site.keywords.add(keyword.arg)
    return site


def keeps_arguments(template: ast.expr) -> bool:
    """`name(...)`, or `own.name(...)`."""
    calls = (node for node in ast.walk(template) if isinstance(node, ast.Call) and node.args)
    return any(getattr(call.args[0], "value", None) is ... for call in calls)


class Renderer:
    """`name` gives the text for a dotted name of the target or of the support module."""

    def __init__(
        self, context: FileContext, known: Knowledge, site: Binding, name: Callable[[str], str]
    ) -> None:
        self.context, self.known, self.site, self.name = context, known, site, name
        self.holes: list[Callable[[], str]] = []  # filled last, so that a template that fails adds no import
        self.used: list[str] = []
        self.first_name = self.suffix = self.difference = ""

    def render(self, template: ast.expr) -> str:
        """Raises `DoesNotFit`."""
        tree = self._visit(template, None)
        order = [name for name in dict.fromkeys(self.used) if name in self.site.passed]
        busy = [name for name in self.site.passed if not all(map(_has_no_effect, self.site.passed[name]))]
        repeats = any(self.used.count(name) > 1 for name in busy)
        if repeats or [name for name in order if name in busy] != [name for name in busy if name in order]:
            raise DoesNotFit
        text = self.context.quote(self.site.node, ast.unparse(tree))
        parent = self.context.facts.parents[self.site.node]
        stands_alone = isinstance(parent, _TAKES_ANY_EXPRESSION) or (
            isinstance(parent, ast.Call) and self.site.node is not parent.func
        )
        if not (
            isinstance(tree, _PRIMARY) or stands_alone or isinstance(self.site.node, ast.BinOp | ast.stmt)
        ):
            text = f"({text})"
        return _HOLE.sub(lambda found: self.holes[int(found[1])](), text) + self.suffix

    def _hole(self, text: str | Callable[[], str]) -> ast.Name:
        self.holes.append(text if callable(text) else lambda: str(text))
        return ast.Name(f"_hole{len(self.holes) - 1}_")

    def _text(self, node: ast.AST, *, bare: bool) -> str:
        text = self.context.edits.text_of(node)
        is_closed = (
            isinstance(node, _PRIMARY) and not re.search("[\r\n]", text) or text[:1] + text[-1:] == "[]"
        )
        always = isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom)
        is_atom = isinstance(node, ast.Constant | ast.GeneratorExp | ast.Tuple)
        return text if (bare or is_closed or is_atom) and not always else f"({text})"

    def _parameter(self, name: str, parent: ast.AST | None) -> ast.expr:
        node = self.site.argument(name)
        self.used.append(name)
        if node is None:
            raise DoesNotFit
        if name not in self.site.passed:
            return node
        # A line break needs brackets around it.
        is_whole_line = parent is None and node.lineno == node.end_lineno
        is_enclosed = is_whole_line or isinstance(parent, ast.Call | ast.List | ast.Tuple)
        return self._hole(self._text(node, bare=is_enclosed))

    def _visit(self, node: Any, parent: ast.AST | None) -> Any:
        site = self.site
        match node:
            case ast.Name(id="PASS"):
                return self._hole("pass")
            case ast.Name(id="KEEP"):
                self.used += self.site.passed
                return self._hole(self.context.edits.text_of(self.site.node))
            case ast.Name(id="SYMBOL"):
                return ast.Constant(site.symbol)
            case ast.Name(id=name) if name in site.defaults:
                return self._parameter(name, parent)
            case ast.BoolOp(op=ast.Or(), values=[first, otherwise]):
                return self._visit(first if self._is_given(first) else otherwise, parent)
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=int(index))) if (
                isinstance(pair := site.argument(name), ast.Tuple | ast.List) and len(pair.elts) == 2
            ):
                self.used += [name] * (name not in self.used)
                return self._hole(self._text(pair.elts[index], bare=True))
            case ast.List(elts=[ast.Starred(value=ast.Name(id=name))]) if name == site.variadic:
                return self._as_list(name)
            case ast.List(elts=[first, ast.Starred(value=ast.Name(id=name))]) if name == site.variadic:
                return ast.List([self._visit(first, node), *self._spread(name)])
            case ast.Attribute() if re.fullmatch(r"(T|nn|F|compat)(\.\w+)+", dotted := ast.unparse(node)):
                root, dot, rest = dotted.partition(".")
                dotted = self.context.native_name + _ROOTS[root] + dot + rest if root in _ROOTS else dotted
                self.first_name = self.first_name or dotted
                return self._hole(lambda: self.name(dotted))
            case ast.Attribute(value=ast.Name(id=name)) if site.receiver and site.passed.get(name) == [
                site.receiver.value
            ]:
                self.used.append(name)  # the brackets and line breaks of a chain stay
                self.first_name = self.first_name or f".{node.attr}"
                start = self.context.edits.text_of(site.receiver).removesuffix(site.receiver.attr)
                return self._hole(start + node.attr)
            case ast.Call():
                return self._call(node, parent)
        result = copy.copy(node)
        for name, value in ast.iter_fields(node):
            if isinstance(value, ast.expr):
                setattr(result, name, self._visit(value, None if name == "slice" else node))
            elif isinstance(value, list):
                setattr(result, name, [self._visit(item, node) for item in value])
        return result

    def _is_given(self, template: ast.AST) -> bool:
        """False if it is made of parameters that the site does not pass."""
        if isinstance(template, ast.BoolOp):
            return True
        if isinstance(template, ast.BinOp) and isinstance(template.op, ast.MatMult):
            return self._is_given(template.right)
        names = {
            node.id for node in ast.walk(template) if isinstance(node, ast.Name)
        } & self.site.defaults.keys()
        return not names or not names.isdisjoint(self.site.passed)

    def _as_list(self, name: str) -> ast.expr:
        items = self.site.passed.get(name, [])
        if len(items) == 1 and self.known.is_kind(items[0], "list", "tuple", "size"):
            return self._parameter(name, None)
        match items:
            case [ast.Starred(value=sizes)] if self.known.is_kind(sizes, "list", "tuple", "size"):
                self.used.append(name)
                return self._hole(self._text(sizes, bare=True))
        if len(items) == 1 and not (
            isinstance(items[0], ast.Starred) or self.known.is_kind(items[0], "int", "tensor")
        ):
            raise DoesNotFit
        return ast.List(self._spread(name))

    def _spread(self, name: str) -> list[ast.expr]:
        self.used.append(name)
        return [self._hole(self._text(item, bare=True)) for item in self.site.passed.get(name, [])]

    def _call(self, call: ast.Call, parent: ast.AST | None) -> ast.expr:
        callee, arguments = call.func, list(call.args)
        if isinstance(callee, ast.Name) and callee.id in ("ASSIGN", "OPERATOR"):
            return self._statement_or_operator(callee.id, arguments)
        if isinstance(callee, ast.Name) and callee.id in _MACROS:
            return self._visit(_MACROS[callee.id](self, *arguments), parent)
        if isinstance(callee, ast.Attribute) and callee.attr == "IN_PLACE":
            callee = ast.Attribute(callee.value, _IN_PLACE_METHODS[self.site.symbol])
        first = next(iter(self.site.defaults), "")
        if isinstance(callee, ast.Attribute) and getattr(callee.value, "id", "") == "own":
            callee = ast.Attribute(ast.Name(first if self.site.receiver else "T"), callee.attr)
            if not (self.site.receiver or keeps_arguments(call)):
                arguments.insert(0, ast.BinOp(ast.Name("_"), ast.MatMult(), ast.Name(first)))
        function = self._visit(callee, call)
        if arguments and getattr(arguments[0], "value", None) is ...:
            takes_receiver = self.site.receiver is not None and first not in self.used
            leading = [self._parameter(first, call)] if takes_receiver else []
            self.used += [name for name in self.site.passed if name not in self.used]
            added = [each for each in call.keywords if each.arg not in self.site.passed]
            keywords = [ast.keyword(each.arg, self._visit(each.value, call)) for each in added]
            return self._laid_out(function, leading + self._own_arguments(), keywords, parent)
        return self._laid_out(function, *self._arguments(call, arguments), parent)

    def _own_arguments(self) -> list[ast.expr]:
        call: Any = self.site.node
        texts = [self._text(node, bare=True) for node in call.args]
        for keyword in call.keywords:
            texts.append((f"{keyword.arg}=" if keyword.arg else "**") + self._text(keyword.value, bare=True))
        return [self._hole(text) for text in texts]

    def _arguments(
        self, call: ast.Call, templates: list[ast.expr]
    ) -> tuple[list[ast.expr], list[ast.keyword]]:
        """An argument keeps its position while all before it do, and then takes its native keyword."""
        positional: list[ast.expr] = []
        keywords: list[ast.keyword] = []
        in_order = True
        for template in templates:
            keyword = (
                getattr(template, "id", "_") if getattr(template, "id", "") in self.site.defaults else "_"
            )
            if isinstance(template, ast.BinOp) and isinstance(template.op, ast.MatMult):
                keyword, template = template.left.id, template.right  # type: ignore[attr-defined]
            if isinstance(template, ast.Starred):
                positional += self._spread(template.value.id)  # type: ignore[attr-defined]
            elif not self._is_given(template):
                in_order = False
            elif in_order and (keyword == "_" or not self._came_by_keyword(template)):
                positional.append(self._visit(template, call))
            elif keyword == "_":
                raise DoesNotFit
            else:
                in_order = False
                keywords.append(ast.keyword(keyword, self._visit(template, call)))
        given = [each for each in call.keywords if self._is_given(each.value)]
        return positional, keywords + [ast.keyword(each.arg, self._visit(each.value, call)) for each in given]

    def _came_by_keyword(self, template: ast.expr) -> bool:
        return any(getattr(node, "id", None) in self.site.keywords for node in ast.walk(template))

    def _laid_out(
        self,
        function: ast.expr,
        positional: list[ast.expr],
        keywords: list[ast.keyword],
        parent: ast.AST | None,
    ) -> ast.expr:
        """The outermost call takes over the line breaks and comments between the site's arguments."""
        gaps = self._gaps() if parent is None else []
        if not any(gaps):
            return ast.Call(function, positional, keywords)
        texts = [self.context.quote(self.site.node, ast.unparse(each)) for each in (*positional, *keywords)]
        *before, closing = gaps
        usual = re.sub(r"^.*(?=[\r\n])", "", before[-1], flags=re.S) if all(before[1:]) and before[1:] else ""
        before += [usual and self.context.edits.newline + usual.lstrip("\r\n")] * (len(texts) - len(before))
        spare = "".join(gap for gap in before[len(texts) :] if "#" in gap)
        inner = ",".join(
            (gap or " " * bool(index)) + text for index, (gap, text) in enumerate(zip(before, texts))
        )
        has_comma = re.search(r",\s*(#.*\s*)*\)$", self.context.edits.text_of(self.site.node)) and texts
        callee = self.context.quote(self.site.node, ast.unparse(function))
        whole = f"{callee}({inner}{',' * bool(has_comma)}{spare}{closing})"
        return self._hole(lambda: _HOLE.sub(lambda found: self.holes[int(found[1])](), whole))

    def _gaps(self) -> list[str]:
        call, edits = self.site.node, self.context.edits
        if not isinstance(call, ast.Call):
            return []
        spans = sorted(edits.span(node) for node in (*call.args, *call.keywords))
        starts = [edits.span(call.func)[1], *(end for _, end in spans)]
        ends = [*(start for start, _ in spans), edits.span(call)[1]]
        return ["".join(_LAYOUT.findall(edits.original(start, end))) for start, end in zip(starts, ends)]

    def _statement_or_operator(self, form: str, arguments: list[ast.expr]) -> ast.expr:
        if form == "ASSIGN":
            target, value = (self._visit(each, None) for each in arguments)
            parts = [self.context.quote(self.site.node, ast.unparse(each)) for each in (target, value)]
            whole = " = ".join(parts)
        else:  # the operator and its brackets stay where they are
            edits, (left, right) = (
                self.context.edits,
                (self.site.passed[name][0] for name in ("left", "right")),
            )
            start, end = edits.span(self.site.node)
            new = [ast.unparse(self._visit(each, None)) for each in arguments]
            between = edits.text(edits.span(left)[1], edits.span(right)[0])
            whole = edits.text(start, edits.span(left)[0]) + new[0] + between + new[1]
            whole += edits.text(edits.span(right)[1], end)
        return self._hole(lambda: _HOLE.sub(lambda found: self.holes[int(found[1])](), whole))

    def _device(self, template: Any) -> ast.expr:
        """A device that is given as text or as a number may name CUDA, which the helper translates."""
        node = self.site.argument(template.id)
        if node is None or getattr(node, "value", None) == "cpu":
            return template
        kinds = self.known.kinds(node)
        is_named = (
            "int" in kinds or "none" in kinds or ("str" in kinds and self.context.has_trait("names_cuda"))
        )
        return _wrapped(ast.Attribute(ast.Name("compat"), "device_named"), template) if is_named else template

    def _float(self, template: Any) -> ast.expr:
        node = self.site.argument(template.id)
        if isinstance(node, ast.Constant) and type(node.value) is int:
            return ast.Constant(float(node.value))
        is_float = node is not None and self.known.is_kind(node, "float") or self._ran_with(node, "float64")
        return template if is_float else _wrapped(ast.Name("float"), template)

    def _ran_with(self, node: ast.expr | None, trait: str) -> bool:
        return node is not None and self.known.always(node, trait) and self.known.is_kind(node, "numpy")

    def _dtype(self, template: Any) -> ast.expr:
        dtypes = self.known.dtypes(self.site.passed[template.id][0])
        if len(dtypes) != 1:
            raise DoesNotFit
        return ast.Constant(min(dtypes))

    def _schedule(self, scheduler: ast.expr) -> ast.expr:
        """Hand the scheduler to its optimiser on a line of its own, where there is room for one."""
        edits, statement = self.context.edits, self.context.facts.parents[self.site.node]
        if isinstance(statement, ast.Assign) and is_simple(target := statement.targets[0]):
            start, end = edits.span(statement)
            indent = edits.original(edits.line_starts[statement.lineno - 1], start)
            if not indent.strip() and end == edits.span(self.site.node)[1]:
                optimizer = edits.text_of(self.site.passed["optimizer"][0])
                self.suffix = f"{edits.newline}{indent}{optimizer}.set_lr_scheduler({edits.text_of(target)})"
                return scheduler
        return ast.Call(
            ast.Attribute(ast.Name("compat"), "scheduled"), [ast.Name("optimizer"), scheduler], []
        )

    def _differs(self, template: ast.expr, hint: Any) -> ast.expr:
        self.difference = hint.value
        return template


_IN_PLACE_METHODS = {"+=": "add_", "-=": "subtract_", "*=": "multiply_", "/=": "divide_"}
_MACROS: dict[str, Callable[..., ast.expr]] = {
    "DEVICE": Renderer._device,
    "FLOAT": Renderer._float,
    "DTYPE": Renderer._dtype,
    "SCHEDULE": Renderer._schedule,
    "DIFFERS": Renderer._differs,
}


def _has_no_effect(node: ast.expr) -> bool:
    return is_simple(node) or not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node))


def _wrapped(function: ast.expr, parameter: ast.expr) -> ast.expr:
    """A call that takes the argument by position, also where the site named it."""
    return ast.Call(function, [ast.BinOp(ast.Name("_"), ast.MatMult(), parameter)], [])
