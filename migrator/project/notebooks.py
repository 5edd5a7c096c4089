"""A notebook as one Python text for the engine, and back. Only the sources of changed cells are touched."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from migrator import codes
from migrator.model import Finding
from migrator.project.syntax import parse
from migrator.project.text import position, splice
from migrator.rewrite.legacy_tokens import repair
from migrator.rewrite.marks import split_lines

_MARKER = "# %% [notebook cell {}]\n"
_ANY_MARKER = re.compile(r"(?m)^[ \t]*# %% \[notebook cell (\d+)\]\r?\n")
_MASK = re.compile(r"if _ipython_(\d+)_: ?|_ipython_(\d+)_")
_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "debug", "memit")
_TIMED_STATEMENT = re.compile(r"[ \t]*(%(?:timeit|time|prun|memit)(?: +-[nrp] *\d+| +-[oqc])* +)(?=[^\s-])")
_MAGIC = re.compile(
    r"[ \t]*(?:[\w, ]+= *)?((?:[%!?]|[\w.*]+\?\??(?! *\S)|(?:cd|ls|pwd|cat|pip|conda|mkdir|rm|cp|mv|run) )"
    r"(?:\\\r?\n|[^\r\n])*)"
)
_SEPARATORS = re.compile(r"[\s,:]*")


@dataclass
class _Cell:
    number: int  # among all cells, from 1
    span: tuple[int, int]  # of the JSON value of its source
    source: str
    header: str = ""  # the cell magics above its code
    first_line: int = 0  # of its code, in the joined text


class Notebook:
    """A notebook's Python cells as one text. Raises `ValueError` if `text` is not a notebook."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.findings: list[Finding] = []  # with lines of the file
        self.code = ""  # for the engine
        self._magics: list[str] = []
        self._cells: dict[int, _Cell] = {}
        for cell in _code_cells(text):
            body = self._mask(cell)
            if body is not None:
                self.code += _MARKER.format(cell.number)
                cell.first_line = len(split_lines(self.code)) + 1
                self.code += body + "\n"
                self._cells[cell.number] = cell

    def _mask(self, cell: _Cell) -> str | None:
        """The cell as Python. The parser finds the magics, so `% n` in brackets or strings is left alone."""
        body = cell.source
        while magic := re.match(r"\s*%%(\w+).*\n?", body):
            if magic[1] not in _PYTHON_CELL_MAGICS:
                self._check_magic(cell, 1, cell.source)
                return None
            cell.header, body = cell.header + magic[0], body[magic.end() :]
        while True:
            try:
                parse(repair(body) if "async" in body else body)
                return body
            except SyntaxError as error:
                line, cause = error.lineno or 1, error.msg
            start = len("".join(split_lines(body)[: line - 1]))
            line += cell.header.count("\n")
            if magic := _TIMED_STATEMENT.match(body, start):
                mask = f"if _ipython_{len(self._magics)}_: "
            elif magic := _MAGIC.match(body, start):
                mask = f"_ipython_{len(self._magics)}_"
                self._check_magic(cell, line, magic[1])
            else:
                message = f"this cell is not valid Python, and stays as it is: {cause}"
                self._report(cell, line, codes.UNPARSABLE, message, "correct it and migrate again")
                return None
            self._magics.append(magic[1])
            body = splice(body, [(*magic.span(1), mask)])

    def _check_magic(self, cell: _Cell, line: int, magic: str) -> None:
        if re.search(r"(?<![\w/-])(py)?torch(vision|run)?(?![\w/-])", magic):
            message = "this magic names PyTorch, and stays as it is"
            self._report(cell, line, codes.NOTEBOOK_MAGIC, message, "change it by hand")

    def _report(self, cell: _Cell, line: int, code: str, message: str, hint: str) -> None:
        self.findings.append(self._placed(cell, line, Finding(self.path, line, 1, code, message, hint)))

    def _placed(self, cell: _Cell, line: int, finding: Finding) -> Finding:
        """Move a finding from a line of a cell to the line of the JSON file that holds it."""
        start, end = cell.span
        first, last = position(self.text, start)[0], position(self.text, end)[0]
        message = f"cell {cell.number}, line {line}: {finding.message}"
        return replace(finding, line=min(first + line, last), message=message)

    def in_file(self, finding: Finding) -> Finding:
        """Move a finding from its line in `code` to its line in the file."""
        cells = [cell for cell in self._cells.values() if cell.first_line <= finding.line]
        if not cells:
            return finding
        line = finding.line - cells[-1].first_line + 1 + cells[-1].header.count("\n")
        return self._placed(cells[-1], line, finding)

    def unmask(self, code: str) -> str:
        return _MASK.sub(lambda mask: self._magics[int(mask[1] or mask[2])], code) if self._magics else code

    def with_code(self, code: str) -> str:
        """The text of the file, with the cells of the migrated `code`."""
        above, *parts = _ANY_MARKER.split(self.unmask(code))
        if [int(number) for number in parts[::2]] != list(self._cells):
            raise ValueError("the borders of its cells were lost")
        edits = []
        for cell, body in zip(self._cells.values(), parts[1::2]):
            source, above = cell.header + above + body.removesuffix("\n"), ""
            if source != cell.source:
                edits.append((*cell.span, self._spell_like(self.text[slice(*cell.span)], source)))
        return splice(self.text, edits)

    def _spell_like(self, old: str, source: str) -> str:
        def spell(text: str) -> str:
            return json.dumps(text, ensure_ascii=old.isascii())

        if not old.startswith("["):
            return spell(source)
        inner = old[1:-1]
        opening, closing = inner[: len(inner) - len(inner.lstrip())], inner[len(inner.rstrip()) :]
        return f"[{opening}{(',' + (opening or ' ')).join(map(spell, split_lines(source)))}{closing}]"


def _code_cells(text: str) -> Iterator[_Cell]:
    match json.loads(text):
        case {"cells": list(cells), **rest}:
            metadata = rest.get("metadata")
        case _:
            raise ValueError("it has no list of cells, as notebooks of format 4 have")
    match metadata:
        case {"kernelspec": {"language": str(language)}} | {"language_info": {"name": str(language)}}:
            if "python" not in language.lower():
                return
    for index, (cell_start, _) in _members(text, _members(text, text.index("{"))["cells"][0]).items():
        match cells[int(index)]:
            case {"cell_type": "code", "source": list() | str() as source}:
                span = _members(text, cell_start)["source"]
                yield _Cell(int(index) + 1, span, "".join(map(str, source)))
            case {"cell_type": "markdown" | "raw"}:
                pass
            case _:
                raise ValueError(f"cell {int(index) + 1} has no source, or no known cell_type")


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    """The span of each value in the JSON object or array at `start`, by its key or index."""
    decode = json.JSONDecoder().raw_decode

    def skip(offset: int) -> int:
        separators = _SEPARATORS.match(text, offset)
        return separators.end() if separators else offset

    spans: dict[str, tuple[int, int]] = {}
    offset = skip(start + 1)
    while text[offset] not in "]}":
        key = str(len(spans))
        if text[start] == "{":
            key, offset = decode(text, offset)
            offset = skip(offset)
        spans[key] = (offset, decode(text, offset)[1])
        offset = skip(spans[key][1])
    return spans
