"""Put `TODO(migrate)` comments on their lines, once all other edits are made."""

from __future__ import annotations

import bisect
import io
import re
import tokenize

from migrator.model import MARK, Finding

# Python source holds no NUL, so it can stand for a comment while text is moved about.
_PLACEHOLDER = re.compile(r"\x00(\d+)\x00")
_GOES_ON = re.compile(r"""\x00[^\r\n]*(?:\\[\r\n]|"{3}|'{3})""")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def placeholder(index: int) -> str:
    return f"\0{index}\0"


def without_placeholders(text: str) -> str:
    return _PLACEHOLDER.sub("", text)


def split_lines(text: str) -> list[str]:
    """Lines as Python counts them, with their ends; `str.splitlines` also splits at form feeds."""
    return _LINE.findall(text)


def place_marks(text: str, findings: list[Finding], *, inside_strings: bool = True) -> str:
    """`inside_strings` says that a placeholder may stand inside a string, as in an f-string."""
    if "\0" not in text:
        return text
    marked = split_lines(text)
    lines = [without_placeholders(line) for line in marked]
    # Tokenising is slow, and is needed only where a marked line may end inside a string or go on.
    is_plain = not (inside_strings or _GOES_ON.search(text))
    ends = range(len(lines)) if is_plain else _lines_that_take_a_comment("".join(lines))
    for row, line in enumerate(marked):
        for index in _PLACEHOLDER.findall(line):
            finding = findings[int(index)]
            comment = f"  # {MARK}: {finding.code} {finding.message}; {finding.hint}"
            comment = " ".join(comment.encode("ascii", "backslashreplace").decode().splitlines())
            end = ends[min(bisect.bisect_left(ends, row), len(ends) - 1)]
            code = lines[end].rstrip("\r\n")
            if comment.strip() not in code:
                lines[end] = code + comment + lines[end][len(code) :]
    return "".join(lines)


def _lines_that_take_a_comment(text: str) -> list[int]:
    """All but those that end inside a string or with a backslash."""
    tokens = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
    return [token.start[0] - 1 for token in tokens if token.type in (tokenize.NL, tokenize.NEWLINE)]
