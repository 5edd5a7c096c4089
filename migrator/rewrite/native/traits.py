"""Find the traits of `rules/native/project.toml` in a project's code."""

from __future__ import annotations

import ast
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from migrator.rewrite.parsing import parse
from migrator.table.native import NativeTable

_STRING = "|".join(
    [
        *(rf"{quote * 3}(?:[^{quote}\\]|\\.|{quote}(?!{quote * 2}))*{quote * 3}" for quote in "\"'"),
        *(rf"{quote}(?:[^{quote}\\\n]|\\.)*{quote}" for quote in "\"'"),
    ]
)
# Other strings are matched too, so that a `#` inside one starts no comment.
_PROSE = re.compile(
    r"(?P<opening>(?:\A|:(?=[ \t]*[#\n]))(?:\s|#[^\n]*\n)*)[ru]?(?=\"{3}|'{3})"
    rf"(?P<docstring>{_STRING})(?=[ \t]*$)"
    rf"|(?P<string>{_STRING})|#[^\n]*",
    re.DOTALL | re.MULTILINE,
)
# Bases from elsewhere that are no modules.
_PLAIN_BASE = re.compile(
    r"object|ABC|Generic|Protocol|NamedTuple|list|\w*([dD]ict|Enum|Error|Exception|Dataset|Sampler|Optimizer"
    r"|Scheduler|Namespace|TestCase|DataLoader|Env|Thread|Process)"
)


def find_traits(table: NativeTable, texts: Iterable[str]) -> tuple[str, ...]:
    """Comments and docstrings show none. Other strings do, since `getattr` and `exec` may be given them."""
    files = [_PROSE.sub(_without_prose, re.sub("\r\n?", "\n", text)) for text in texts]
    code = "\n".join(files)
    found = {name for name, pattern in table.traits.items() if pattern.search(code)}
    if of_modules := found & table.module_traits:
        code = "\n".join(_outside_plain_classes(files))
        found -= {name for name in of_modules if not table.traits[name].search(code)}
    return tuple(sorted(found))


def _without_prose(found: re.Match[str]) -> str:
    if found["docstring"]:
        return re.sub("#.*", "", found["opening"]) + '""'
    return found["string"] or ""


def _outside_plain_classes(files: list[str]) -> Iterator[str]:
    """The files without those classes that cannot be modules, such as a trainer or a replay buffer."""
    classes = [list(_classes_in(text)) for text in files]
    modules = _possible_modules([node for found in classes for node in found])
    for text, found in zip(files, classes):
        lines = text.split("\n")
        for node in found:
            if modules.isdisjoint(each.name for each in _classes_below(node)):
                rows = range(node.lineno - 1, node.end_lineno or 0)
                lines[rows.start : rows.stop] = [""] * len(rows)
        yield "\n".join(lines)


def _classes_in(text: str) -> Iterator[ast.ClassDef]:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):  # it then counts whole
        if "class " in text:
            yield from _classes_below(parse(text))


def _classes_below(node: ast.AST) -> Iterator[ast.ClassDef]:
    """With the node itself. No expression holds a class, so none is walked."""
    if isinstance(node, ast.ClassDef):
        yield node
    for block in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, block, ()):
            yield from _classes_below(child)


def _possible_modules(classes: list[ast.ClassDef]) -> set[str]:
    """The names of classes with an unknown base, of their subclasses, and of the mixins of all these."""
    own = {node.name for node in classes}
    bases: defaultdict[str, set[str]] = defaultdict(set)
    found = set()
    for node in classes:
        for base in node.bases:
            name = ast.unparse(getattr(base, "value", base) if type(base) is ast.Subscript else base)
            leaf = name.rpartition(".")[2]
            # `class Linear(nn.Linear)` has the name of its base, and so may another file's class.
            is_own = leaf in own and leaf != node.name and not re.search(r"\b(nn|torch)\.|Module$", name)
            bases[node.name] |= {leaf} if is_own else set()
            found |= set() if is_own or _PLAIN_BASE.fullmatch(leaf) else {node.name}
    while related := {
        each
        for name, parents in bases.items()
        if not found.isdisjoint({name, *parents})
        for each in {name, *parents} - found
    }:
        found |= related
    return found
