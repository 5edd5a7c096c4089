"""Repair `.cuda(async=True)`, which Python has not parsed since 3.7."""

from __future__ import annotations

import io
import re
import tokenize

from migrator.rewrite.marks import split_lines

_CANDIDATE = re.compile(r"async\s*=")
_IGNORED = (tokenize.NL, tokenize.COMMENT)


def repair(text: str) -> str:
    """Rename the argument `async` to `non_blocking`. Text that cannot be tokenised is left for the parser."""
    if not _CANDIDATE.search(text):
        return text
    try:
        stream = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
        tokens = [token for token in stream if token.type not in _IGNORED]
    except (tokenize.TokenError, SyntaxError, ValueError):
        return text
    lines = split_lines(text)
    for token, following in reversed(list(zip(tokens, tokens[1:]))):
        # A wrapper may take `async` and pass it on, so every use but the keyword's own is renamed.
        if (
            token.type == tokenize.NAME
            and token.string == "async"
            and following.string not in ("def", "for", "with")
        ):
            row, column = token.start
            line = lines[row - 1]
            lines[row - 1] = line[:column] + "non_blocking" + line[column + len("async") :]
    return "".join(lines)
