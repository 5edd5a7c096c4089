"""The text of a copy of the support code: one file, a package with a file a topic, or a stub."""

from __future__ import annotations

import ast
import collections
import posixpath
import textwrap
from collections.abc import Iterable, Set

from migrator.analysis.summary import first_line
from migrator.rewrite.definitions import GENERATED, Definition
from migrator.targets import Target

SUPPORT_HEADING = "PyTorch's behaviour on"
_MARKS = "# @generated\n# ruff: noqa\n"
_MAIN_HEAD = '''"""{heading} {title}, for the code of this repository. Written by `migrate`."""'''
_TOPIC_HEAD = '''"""{summary}"""'''
_START = """__getattr__ = find_in_own_copy
# A copy that is imported under a second name becomes the first.
sys.modules[__name__] = sys.modules.setdefault(copy_name(__file__), sys.modules[__name__])
"""
_INSTALL = "if vars(sys.modules[__name__]) is globals():\n"
_STUB = '''"""{heading} {title} lies in another folder of this repository. Written by `migrate`."""

{marks}import importlib.util, pathlib, sys

spec = importlib.util.spec_from_file_location(__name__, pathlib.Path(__file__).parent / {path})
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
'''
_MAIN_FILES = (GENERATED, "patches/entry.py")
# The file for each layer that does not have one of its own name. No topic imports from a later one.
_TOPICS = {"unsafe": "backend", "nn/functional": "functional", "nn/modules": "modules", "nn/layers": "layers"}


def single_file(definitions: list[Definition], calls: list[str], target: Target) -> str:
    head = _MAIN_HEAD.format(heading=SUPPORT_HEADING, title=target.title)
    names = {definition.name for definition in definitions}
    return _module(head, [], definitions, names, target) + _ending(calls)


def package(
    definitions: list[Definition], calls: list[str], offered: Set[str], target: Target
) -> dict[str, str]:
    """The files by their names. `__init__.py` has every public name, and the offered private ones."""
    topics: dict[str, list[Definition]] = collections.defaultdict(list)
    for definition in definitions:
        layer = definition.file.layer
        topics["__init__" if definition.file.name in _MAIN_FILES else _TOPICS.get(layer, layer)].append(
            definition
        )
    homes = {definition.name: topic for topic, members in topics.items() for definition in members}
    files = {".gitattributes": "* linguist-generated=true\n"}
    for topic, members in topics.items():
        # `SUPPORT_VERSION` tells a patch that its caller is support code.
        taken = {"SUPPORT_VERSION", *(need for definition in members for need in definition.needs)}
        taken |= {"shared"} if any(map(_is_shared, members)) else set()
        if topic == "__init__":
            taken |= {name for name in homes if name in offered or not name.startswith("_")}
            head = _MAIN_HEAD.format(heading=SUPPORT_HEADING, title=target.title)
        else:
            head = _TOPIC_HEAD.format(summary=f"{SUPPORT_HEADING} {target.title}: {topic}.")
        imports = [
            _import_from(other, names)
            for other in topics
            if other != topic and (names := sorted(name for name in taken if homes.get(name) == other))
        ]
        if topic == "__init__":  # first, since loading a file binds its name, which a definition may have too
            imports.insert(0, f"from . import {', '.join(other for other in topics if other != topic)}")
        visible = taken | {definition.name for definition in members}
        files[f"{topic}.py"] = _module(head, imports, members, visible, target)
    files["__init__.py"] += _ending(calls)
    return files


def stub(folder: str, main_file: str, target: Target) -> str:
    """What a folder holds in the place of a second copy."""
    path = posixpath.relpath(f"/{main_file}", f"/{folder}")
    return _STUB.format(heading=SUPPORT_HEADING, title=target.title, marks=_MARKS, path=ascii(path))


def _import_from(topic: str, names: list[str]) -> str:
    line = f"from .{topic} import {', '.join(names)}"
    rows = textwrap.fill(", ".join(names), 106, initial_indent="    ", subsequent_indent="    ")
    return line if len(line) <= 110 else f"from .{topic} import (\n{rows},\n)"


def _ending(calls: list[str]) -> str:
    return f"\n\n{_START}" + (_INSTALL + "".join(f"    {call}\n" for call in calls) if calls else "")


def _module(
    head: str, relative: list[str], definitions: list[Definition], visible: Set[str], target: Target
) -> str:
    body = "\n\n\n".join(
        "\n".join(_text(definition, visible, target) for definition in group)
        for group in _paragraphs(definitions)
    )
    imports = set().union(*(definition.imports() for definition in definitions))
    imports |= {"import builtins"} if "builtins." in body else set()
    imports |= {target.import_statement} if any("native" in each.needs for each in definitions) else set()
    lines = [
        "from __future__ import annotations\n",
        *_merged(imports),
        *([""] + relative if relative else []),
    ]
    return f"{head}\n\n{_MARKS}" + "\n".join(lines) + f"\n\n\n{body}\n"


def _paragraphs(definitions: list[Definition]) -> list[list[Definition]]:
    """Assignments that follow each other stand together."""
    groups: list[list[Definition]] = []
    for definition in definitions:
        if groups and _is_assignment(definition) and _is_assignment(groups[-1][-1]):
            groups[-1].append(definition)
        else:
            groups.append([definition])
    return groups


def _is_assignment(definition: Definition) -> bool:
    return isinstance(definition.located[0], ast.Assign | ast.AnnAssign)


def _merged(imports: Iterable[str]) -> list[str]:
    plain: list[str] = []
    taken: dict[str, list[str]] = collections.defaultdict(list)
    for line in sorted(imports):
        module, separator, name = line.partition(" import ")
        (taken[module] if separator else plain).append(name if separator else line)
    return plain + [f"{module} import {', '.join(names)}" for module, names in taken.items()]


def _is_shared(definition: Definition) -> bool:
    """One process must see one class of each name. The lowest layer loads before `shared` does."""
    return definition.is_class and definition.file.layer not in ("unsafe", "native")


def _text(definition: Definition, visible: Set[str], target: Target) -> str:
    """The source, with the target under its own name and `builtins.` before each shadowed built-in."""
    edits = [(name, f"builtins.{name.id}") for name in definition.builtins() if name.id in visible]
    edits += [(use.name, target.alias) for use in definition.uses if use.name.id == "native"]
    lines, (node, above) = definition.source.encode().split(b"\n"), definition.located
    for name, text in sorted(edits, key=lambda edit: edit[0].col_offset, reverse=True):
        line = lines[name.lineno - above - 1]
        lines[name.lineno - above - 1] = line[: name.col_offset] + text.encode() + line[name.end_col_offset :]
    if isinstance(node, ast.ClassDef) and _is_shared(definition):
        lines.insert(first_line(node) - above - 1, b"@shared")
    return b"\n".join(lines).decode()
