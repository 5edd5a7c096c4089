"""Parse a file within stated limits, or say why it cannot be."""

from __future__ import annotations

import ast
import symtable
import warnings

from migrator import codes
from migrator.model import Finding
from migrator.rewrite.legacy_tokens import repair

MAX_FILE_CHARACTERS = 5_000_000
RECURSION_LIMIT = 5_000  # allows expressions that nest about 1,000 deep


class Refused(Exception):
    """The file is copied as it is."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


def too_deep(path: str) -> Finding:
    return Finding(path, 1, 1, codes.PAST_LIMIT, "an expression nests too deeply", "split it, and run again")


def parse(text: str | bytes, version: tuple[int, int] | None = None) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the user's invalid escapes are not ours to report
        return ast.parse(text, feature_version=version)


def parses_quickly(text: str) -> bool:
    """Check the syntax without building a tree. This is stricter than `parse`, which has the last word."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            symtable.symtable(text, "", "exec")
        except SyntaxError:
            return False
    return True


def parse_source(path: str, text: str) -> tuple[str, ast.Module]:
    """The text with `async=` repaired, and its tree."""
    if len(text) > MAX_FILE_CHARACTERS:
        message = f"the file has more than {MAX_FILE_CHARACTERS:,} characters"
        raise Refused(Finding(path, 1, 1, codes.PAST_LIMIT, message, "split it, or exclude it"))
    try:
        text = repair(text)
        return text, parse(text)
    except (RecursionError, MemoryError):
        raise Refused(too_deep(path)) from None
    except (SyntaxError, ValueError) as error:
        message = getattr(error, "msg", str(error))
        line, column = getattr(error, "lineno", None) or 1, max(getattr(error, "offset", None) or 1, 1)
        if "too many" in message:
            raise Refused(
                Finding(path, line, column, codes.PAST_LIMIT, message, "split it, and run again")
            ) from None
        hint = "make it valid for the Python that runs migrate, or run migrate with a newer Python"
        raise Refused(Finding(path, line, column, codes.UNPARSABLE, message, hint)) from None
