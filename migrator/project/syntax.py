"""Parse the user's code where an invalid file is the engine's to report."""

from __future__ import annotations

import ast

from migrator.rewrite import parsing


def parse(source: str | bytes) -> ast.Module:
    """Parse code without printing warnings. Any failure is a `SyntaxError`."""
    try:
        return parsing.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "too deeply nested") from error


def parse_or_none(source: str | bytes) -> ast.Module | None:
    try:
        return parse(source)
    except SyntaxError:
        return None
