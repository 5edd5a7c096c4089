"""Which PyTorch a project was written for, judged by its spellings."""

from __future__ import annotations

import re

from migrator.model import MigrateError

CURRENT = "2.13"

# Spellings that PyTorch 0.4 removed or made useless.
_BEFORE_0_4 = re.compile(r"volatile\s*=\s*(?:True|False)|masked_copy_?\(|loss\w*\.data\[0\]")
_UP_TO_0_4 = re.compile(r"async(?<!\wasync)\s*=")
# Spellings that PyTorch 0.4 introduced. Code that has them ran on 0.4 or later, whatever else it kept.
_FROM_0_4 = re.compile(r"torch\.(?:no_grad|device|tensor)\(|\.item\(\)|nn\.init\.\w+_\(")
_OLD_WORDS = ("volatile", "masked_copy", ".data[0]", "async")  # much quicker to look for than the patterns
_COMMENT = re.compile(r"#[^\r\n]*")


def parse_version(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"v?(\d+)(?:\.(\d+))?(?:[.+a-z]\S*)?", text.strip())
    if not match:
        raise MigrateError(f"The source version must look like 0.4 or 1.13, not {text!r}.")
    return int(match[1]), int(match[2] or 0)


def guess_version(sources: dict[str, str]) -> tuple[str, str]:
    """A version, and what it rests on."""
    suspects = {path: text for path, text in sources.items() if any(word in text for word in _OLD_WORDS)}
    old = _first(_BEFORE_0_4, suspects)
    if old and not _first(_FROM_0_4, sources):
        return "0.3", old
    if old := old or _first(_UP_TO_0_4, suspects):
        return "0.4", old
    return CURRENT, "no older spelling was found"


def _first(pattern: re.Pattern[str], sources: dict[str, str]) -> str | None:
    for path, text in sorted(sources.items()):
        if pattern.search(text) and (match := pattern.search(code := _COMMENT.sub("", text))):
            line = code.count("\n", 0, match.start()) + 1
            return f"`{match[0].strip()}` in {path}:{line}"
    return None
