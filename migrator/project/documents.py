"""Files as text, and back into the bytes that they came as."""

from __future__ import annotations

import codecs
import io
import json
import re
import tokenize

from migrator import codes
from migrator.convert import MAX_FILE_CHARACTERS
from migrator.model import Finding
from migrator.project.entries import CODE_SUFFIXES, Entry
from migrator.project.notebooks import Notebook

MAX_NOTEBOOK_BYTES = 200_000_000
MAX_TEXT_BYTES = 4 * MAX_FILE_CHARACTERS
_PYTHON_SHEBANG = re.compile(rb"#!.*\bpython[\d.]*\b")


class Refusal(Exception):
    """The file is copied as it is."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


def is_code(path: str, entry: Entry) -> bool:
    name = path.rpartition("/")[2].lower()
    if entry.is_link or "." in name:
        return not entry.is_link and name.endswith(CODE_SUFFIXES)
    return bool(_PYTHON_SHEBANG.match(entry.read(100)))


class Document:
    """A Python file, a notebook or, with `is_code` off, another text file. Raises `Refusal`."""

    def __init__(self, path: str, entry: Entry, *, is_code: bool = True) -> None:
        self.path = path
        self.mode = entry.mode
        self.notebook: Notebook | None = None
        is_notebook = path.lower().endswith(".ipynb")
        limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_TEXT_BYTES
        if entry.size > limit:
            message = f"the file has {entry.size:,} bytes, and the limit is {limit:,}"
            raise self._refusal(1, message, "split it, or migrate it by hand", codes.PAST_LIMIT)
        # Other files name no encoding. Bytes that are not UTF-8 pass through them unread.
        self._errors = "strict" if is_code else "surrogateescape"
        self._code = codes.UNPARSABLE if is_code and not is_notebook else codes.UNREADABLE
        self.text = self._decode(entry.read(), is_python=is_code and not is_notebook)
        if is_notebook:
            try:
                self.notebook = Notebook(path, self.text)
            except (ValueError, RecursionError) as error:
                line = error.lineno if isinstance(error, json.JSONDecodeError) else 1
                message = f"this is not a valid notebook: {error}"
                raise self._refusal(line, message, "open it in Jupyter and save it again") from error

    @property
    def code(self) -> str:
        return self.notebook.code if self.notebook else self.text

    def _decode(self, data: bytes, *, is_python: bool) -> str:
        hint = "save it as UTF-8" + (", or name its encoding in a coding comment" if is_python else "")
        if b"\0" in data:
            line = data.count(b"\n", 0, data.index(b"\0")) + 1
            raise self._refusal(line, "the file has null bytes: it is binary data, UTF-16 or UTF-32", hint)
        self._encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        try:
            if is_python:
                self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
            return data.decode(self._encoding, self._errors)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise self._refusal(
                line, f"the file is not valid {error.encoding}: {error.reason}", hint
            ) from error
        except (SyntaxError, LookupError, UnicodeError) as error:
            raise self._refusal(1, f"the file's encoding cannot be used: {error}", hint) from error

    def with_code(self, code: str) -> Entry:
        try:
            text = self.notebook.with_code(code) if self.notebook else code
            return Entry(text.encode(self._encoding, self._errors), self.mode)
        except ValueError as error:
            message = f"the migrated text could not be put back: {error}"
            raise self._refusal(1, message, "migrate it by hand", codes.REWRITE_FAILED) from error

    def _refusal(self, line: int, message: str, hint: str, code: str | None = None) -> Refusal:
        return Refusal(Finding(self.path, line, 1, code or self._code, message, hint))
