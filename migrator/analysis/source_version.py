"""Which PyTorch each file was written for, judged by its own spellings and by those of the project."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from migrator.model import MigrateError

Version = tuple[int, int]

CURRENT = "2.13"
_CURRENT: Version = (2, 13)

# Spellings that PyTorch 0.4 removed or made useless.
_BEFORE_0_4 = re.compile(r"volatile\s*=\s*(?:True|False)|masked_copy_?\(|loss\w*\.data\[0\]")
_UP_TO_0_4 = re.compile(r"async(?<!\wasync)\s*=")
_OLD_WORDS = ("volatile", "masked_copy", ".data[0]", "async")  # much quicker to look for than the patterns
# These still work, so they date no project. They do show that a file is as old as an old project.
_OLD_HABITS = re.compile(r"\bVariable\b|size_average|\binit\.\w*[a-z]\(|clip_grad_norm\(|\.upsample\(")
_NOT_CODE = re.compile(r"""#[^\r\n]*|("{3}|'{3})(?s:.*?)\1|(["'])(?:\\.|(?!\2)[^\\\n])*\2""")
# Spellings by the release that introduced them, the newest first.
_SINCE: list[tuple[Version, re.Pattern[str]]] = [
    (version, re.compile(pattern))
    for version, pattern in [
        ((2, 6), r"\btorch\.accelerator\b"),
        ((2, 0), r"\btorch\.(?:compile|func|set_default_device)\b|\bF\.scaled_dot_product_attention\b"),
        (
            (1, 6),
            r"\binference_mode\b|\btorch\.(?:linalg|special|fx|amp|autocast|cuda\.amp|fft\.\w+|profiler|maximum"
            r"|minimum|clip|concat|[hv]stack|nan_to_num|tile|movedim|amax|quantile|count_nonzero)\b"
            r"|\bnn\.(?:SiLU|Mish|Hardswish|Lazy\w+|Unflatten)\b|\bF\.(?:silu|mish|hardswish)\b"
            r"|\b(?:rounding_mode|set_to_none|weights_only|persistent_workers|label_smoothing)\s*=",
        ),
        ((1, 4), r"\bnn\.GELU\b|\bget_last_lr\b|\bmemory_format\s*="),
        (
            (1, 2),
            r"\btorch\.(?:bool|BoolTensor)\b|\bnn\.(?:Flatten|Transformer\w*)\b|\bF\.gelu\b|optim\.AdamW\b",
        ),
        (
            (1, 0),
            r"\bnn\.(?:Identity|MultiheadAttention|SyncBatchNorm)\b|\bF\.one_hot\b|utils\.tensorboard\b",
        ),
        ((0, 4), r"torch\.(?:no_grad|device|tensor)\(|\.item\(\)|nn\.init\.\w+_\("),
    ]
]


class Reading(NamedTuple):
    """The version that a file is read as. A site that the rival would read otherwise is marked."""

    version: Version
    rival: Version | None = None


@dataclass
class Dating:
    version: str  # of the project as a whole
    basis: str
    exceptions: dict[str, Reading] = field(default_factory=dict)

    def reading(self, path: str) -> Reading:
        return self.exceptions.get(path) or Reading(parse_version(self.version))


class _Clue(NamedTuple):
    version: Version
    place: str


def parse_version(text: str) -> Version:
    match = re.fullmatch(r"v?(\d+)(?:\.(\d+))?(?:[.+a-z]\S*)?", text.strip())
    if not match:
        raise MigrateError(f"The source version must look like 0.4 or 1.13, not {text!r}.")
    return int(match[1]), int(match[2] or 0)


def date_by_pin(pin: str, sources: dict[str, str]) -> Dating:
    """Date every file by the pin, but for those that could not run under it."""
    pinned = parse_version(pin)
    dating = Dating(pin, "given")
    for path, text in sources.items() if pinned < (1, 5) else ():
        if (newest := _newest(path, text)) and newest.version > pinned:
            dating.exceptions[path] = _newer_file(newest, pinned)
    return dating


def date_by_spellings(sources: dict[str, str], imported_by: Callable[[str], Iterable[str]]) -> Dating:
    """Weigh old spellings against new ones. `imported_by` gives the files that one file imports."""
    old = {path: clue for path, text in sorted(sources.items()) if (clue := _oldest(path, text))}
    if not old:
        return Dating(CURRENT, "no older spelling was found")
    since = {path: clue for path, text in sorted(sources.items()) if (clue := _newest(path, text))}
    new = {path: clue for path, clue in since.items() if clue.version > (0, 4)}
    first_old = min(old.values())
    aged = max(first_old.version, (0, 4)) if since.keys() - new.keys() else first_old.version
    is_new = len(new) >= len(old.keys() - new.keys())
    if new:
        newest = max(new.values())
        clues = (newest, first_old) if is_new else (first_old, newest)
        basis = f"{clues[0].place}, against {clues[1].place}"
    else:
        basis = first_old.place
    dating = Dating(CURRENT if is_new else f"{aged[0]}.{aged[1]}", basis)

    # Without a newer file, whatever an old file imports ran under the old release too.
    certain = set() if new else _closure(old.keys(), imported_by)
    for path, text in sources.items():
        looks_old = path in old or _OLD_HABITS.search(text) is not None
        if path in new:
            reading = _newer_file(new[path], aged) if looks_old or not is_new else Reading(_CURRENT)
        elif new and is_new and not looks_old:
            reading = Reading(_CURRENT, aged)
        else:
            # `volatile=` outlived its release in much code, so beside `.item()` it proves little.
            is_certain = (
                not new and (path in certain or looks_old) and (not since or first_old.version == aged)
            )
            reading = Reading(aged, None if is_certain else _CURRENT)
        dating.exceptions[path] = reading
    return dating


def _newer_file(clue: _Clue, old: Version) -> Reading:
    """Read a file with a newer spelling as current; its rival is the oldest release that can run it."""
    return Reading(_CURRENT, max(clue.version, old) if clue.version < (1, 5) else None)


def _closure(paths: Iterable[str], imported_by: Callable[[str], Iterable[str]]) -> set[str]:
    found, pending = set(), list(paths)
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += imported_by(path)
    return found


def _oldest(path: str, text: str) -> _Clue | None:
    if not any(word in text for word in _OLD_WORDS):
        return None
    return _first([((0, 3), _BEFORE_0_4), ((0, 4), _UP_TO_0_4)], path, text)


def _newest(path: str, text: str) -> _Clue | None:
    return _first(_SINCE, path, text)


def _first(patterns: list[tuple[Version, re.Pattern[str]]], path: str, text: str) -> _Clue | None:
    code = ""
    for version, pattern in patterns:
        if pattern.search(text) and (match := pattern.search(code := code or _code_only(text))):
            line = code.count("\n", 0, match.start()) + 1
            return _Clue(version, f"`{match[0].strip()}` in {path}:{line}")
    return None


def _code_only(text: str) -> str:
    """The text without comments and strings, line for line."""
    return _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text)
