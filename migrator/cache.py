"""The engine's results of the last run with the same options. It is only a shortcut: any fault is a miss."""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from migrator.analysis.summary import Summary
from migrator.model import Options
from migrator.table import RULES_FOLDER
from migrator.targets import FRAMEWORKS, TARGETS

# Files import the target and the support module under these names, unless another file exports them.
_ALIASES = ("compat", *FRAMEWORKS, *(TARGETS[name].alias for name in FRAMEWORKS))
_CHECKSUM_BYTES = 32
_SHOWN = "what the files showed each other"


def _digest(*values: object) -> str:
    """Hash values. Strings skip `repr`, which would copy long texts slowly."""
    hasher = hashlib.sha256()
    for value in values:
        data = (value if isinstance(value, str) else repr(value)).encode(errors="surrogatepass")
        hasher.update(b"%d %s" % (len(data), data))
    return hasher.hexdigest()


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


class Cache:
    """Results by key. Each is pickled alone, so that a run pays only for those that it reads or adds."""

    def __init__(self, options: Options) -> None:
        self.used: dict[str, bytes] = {}
        self.stored: dict[str, bytes] = {}
        self.path = options.cache and options.cache / f"engine-{options.target}.pickle"
        self.context = ""
        if self.path:
            own_files = [
                *Path(__file__).parent.rglob("*.py"),
                *RULES_FOLDER.rglob("*.toml"),
                *options.rule_files,
            ]
            stats = {str(path): path.stat() for path in own_files}
            stamps = sorted((path, stat.st_mtime_ns, stat.st_size) for path, stat in stats.items())
            for_files = replace(
                options, jobs=1, keep_support=frozenset(), earlier_support=(), hand_written=(), evidence=None
            )
            self.context = _digest(sys.version, stamps, for_files)
            with contextlib.suppress(Exception):
                self.stored = dict(pickle.loads(self.path.read_bytes()))

    def key(self, *values: object) -> str:
        return _digest(self.context, *values) if self.path else ""

    def read(self, key: str) -> Any:
        """The stored result, or None."""
        with contextlib.suppress(Exception):
            checksum, data = self.stored[key][:_CHECKSUM_BYTES], self.stored[key][_CHECKSUM_BYTES:]
            if checksum != _checksum(key, data):  # A damaged pickle often still loads, with other text.
                return None
            found = pickle.loads(data)
            self.used[key] = self.stored[key]
            return found
        return None

    def write(self, key: str, result: Any) -> None:
        if self.path:
            data = pickle.dumps(result)
            self.used[key] = _checksum(key, data) + data

    def get(self, name: object, compute: Callable[[], Any]) -> Any:
        key = self.key(name)
        if (found := self.read(key)) is None:
            self.write(key, found := compute())
        return found

    def depend_on(self, summaries: dict[str, Summary], sources: dict[str, str]) -> None:
        """Make later keys depend on the files' imports and exports too."""
        key = self.key(_SHOWN)
        context, earlier = self.read(key) or ("", dict[str, Summary]())
        if earlier.keys() != summaries.keys() or any(
            _shows_a_change(path, earlier[path], summaries[path], sources) for path in summaries
        ):
            context = os.urandom(16).hex()
        self.write(key, (context, summaries))
        self.context = _digest(self.context, context)

    def save(self) -> None:
        if self.path and self.used != self.stored:
            with contextlib.suppress(OSError):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self.path.parent, delete=False) as file:
                    pickle.dump(self.used, file)
                os.replace(file.name, self.path)


def _shows_a_change(path: str, old: Summary, new: Summary, sources: dict[str, str]) -> bool:
    """Say whether a file's new summary can matter to others. A name that none of them spells cannot."""
    if old == new:
        return False
    names = {name for name, _ in old.exports.items() ^ new.exports.items()}
    return replace(old, exports=new.exports) != new or any(
        name.startswith(_ALIASES)
        or not name.isascii()  # Python normalises such names, so their spellings may differ
        or any(name in text for other, text in sources.items() if other != path)
        for name in names
    )
