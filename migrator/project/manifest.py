"""The `.migrate` folder of an output: what the last run wrote, so that the next one can merge."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import typing
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from migrator.model import MigrateError
from migrator.project.entries import Entry, digest_of, entry_at, remove_temporaries, write_atomically

STATE_FOLDER = ".migrate"
PRIVATE_FOLDER = "private"  # what comes from files that git ignores, or that others may not read
VERSION = 1

_FINGERPRINTS = ".lines"
_FINGERPRINTS_HEADER = b"line fingerprints, format 1\n"
_FINGERPRINT_BYTES = 6


@dataclass
class Record:
    """The state of one path. Each text field is the SHA-256 of a content, or None without such a file."""

    source: str | None = None
    output: str | None = None  # what the tool made of the source: the base of the next merge
    mode: int | None = None
    conflict: str | None = None  # the newer output, which did not merge; the base once that is resolved
    conflict_file: str | None = None
    # Set only while files are being written. Whoever finds `writing` on disk knows that the base moved.
    writing: str | None = None
    next_output: str | None = None


@dataclass
class Manifest:
    target: str
    in_place: bool
    finished: bool = True
    support_classes: list[str] = field(default_factory=list)
    files: dict[str, Record] = field(default_factory=dict)
    origin: str | None = None  # a digest of the source's place, as seen from the output
    saved_edits: list[str] = field(default_factory=list)  # copies of support files whose edits found no place


def check_types(item: Any) -> None:
    """Raise `TypeError` unless each field of a dataclass that was read from JSON has its declared type."""
    for name, kind in _hints(type(item)).items():
        if not _has_type(getattr(item, name), kind):
            raise TypeError(f"`{name}` has the wrong type")


_hints: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def _has_type(value: Any, kind: Any) -> bool:
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(_has_type(item, inner[-1]) for item in items)
    return value in inner if origin is typing.Literal else isinstance(value, kind)


def _fingerprints(lines: list[bytes]) -> Iterator[bytes]:
    start = hashlib.blake2s(digest_size=_FINGERPRINT_BYTES).copy  # quicker than making a new hasher
    for line in lines:
        hasher = start()
        hasher.update(line)
        yield hasher.digest()


class State:
    """Reads and writes the `.migrate` folder below `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / STATE_FOLDER
        self._objects = self.folder / "objects"
        self._stored: set[Path] = set()
        self._private = self.folder / PRIVATE_FOLDER
        if any(folder.is_symlink() for folder in (self.folder, self._objects, self._private)):
            raise MigrateError(f"{self.folder} is or holds a link. The tool keeps its own files there.")

    def read_json(self, name: str) -> dict[str, Any] | None:
        path = self.folder / name
        if not path.exists():
            return None
        try:
            document = json.loads(path.read_bytes())
            version = document.pop("version")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self.damaged(name, error) from error
        if version != VERSION:
            raise MigrateError(f"{path} has format version {version}, and this release reads {VERSION}.")
        return dict(document)

    def write_json(self, name: str, document: dict[str, Any], *, indent: int | None = None) -> None:
        text = json.dumps({"version": VERSION, **document}, indent=indent) + "\n"
        write_atomically(self.folder / name, Entry(text.encode()), durable=True)

    def damaged(self, name: str, cause: object) -> MigrateError:
        return MigrateError(
            f"{self.folder / name} is damaged ({cause}). Restore it, or migrate into another folder."
        )

    def read_manifest(self) -> Manifest | None:
        document = self.read_json("manifest.json")
        if document is None:
            return None
        try:
            files = {path: Record(**fields) for path, fields in document.pop("files").items()}
            manifest = Manifest(**document, files=files)
            for item in (manifest, *files.values()):
                check_types(item)
        except (KeyError, TypeError, AttributeError) as error:
            raise self.damaged("manifest.json", error) from error
        self.check_paths("manifest.json", [*files, *manifest.saved_edits])
        return manifest

    def check_paths(self, name: str, paths: Iterable[str]) -> None:
        for path in paths:
            if PureWindowsPath(path).root or ".." in PureWindowsPath(path).parts or "\0" in path or not path:
                raise self.damaged(name, f"{path} is outside the folder")

    def write_manifest(self, manifest: Manifest) -> None:
        files = {
            path: {key: value for key, value in vars(record).items() if value is not None}
            for path, record in sorted(manifest.files.items())
        }
        self.write_json("manifest.json", {**vars(manifest), "files": files}, indent=1)

    def prepare(self, *, committed: bool) -> None:
        """Tell git what to do with the folder, whatever patterns such as `*.json` say above it."""
        files = {".gitignore": f"!*\n/{PRIVATE_FOLDER}/\n" if committed else "*\n"}
        files |= {".gitattributes": "* linguist-generated\nobjects/* binary\n"} if committed else {}
        for name, text in files.items():
            if not (found := entry_at(self.folder / name)) or found.read() != text.encode():
                write_atomically(self.folder / name, Entry(text.encode()))

    def store(self, data: bytes, *, durable: bool = False, private: bool = False) -> str:
        """Keep `data` under its digest. It is compressed, so searches of the tree do not find old code."""
        digest = digest_of(data)
        self._write(digest, lambda: zlib.compress(data, 1), durable=durable, private=private)
        return digest

    def store_fingerprints(self, digest: str, data: bytes, *, private: bool) -> None:
        """Keep a short hash of each line. That is enough for a merge, and is no copy of the file."""
        lines = data.splitlines(keepends=True)
        self._write(
            digest + _FINGERPRINTS,
            lambda: _FINGERPRINTS_HEADER + b"".join(_fingerprints(lines)),
            durable=False,
            private=private,
        )

    def _write(self, name: str, content: Callable[[], bytes], *, durable: bool, private: bool) -> None:
        path = (self._private if private else self._objects) / name
        self._stored.add(path)
        if not path.exists():
            write_atomically(path, Entry(content(), 0o600 if private else 0o644), durable=durable)

    def _read(self, digest: str | None, suffix: str = "") -> bytes | None:
        if not re.fullmatch("[0-9a-f]{64}", digest or ""):
            return None
        paths = (folder / f"{digest}{suffix}" for folder in (self._objects, self._private))
        return next((path.read_bytes() for path in paths if os.access(path, os.R_OK)), None)

    def fetch(self, digest: str | None) -> bytes | None:
        """The stored content, or None if it was not kept, or is lost or damaged."""
        try:
            data = zlib.decompress(self._read(digest) or b"")
        except zlib.error:
            return None
        return data if digest_of(data) == digest else None

    def merge_base(self, digest: str | None, *versions: bytes) -> bytes | None:
        """The content, for a merge of later `versions`. A line that none of them has may be a placeholder."""
        if (data := self.fetch(digest)) is not None:
            return data
        prints = self._read(digest, _FINGERPRINTS)
        if prints is None or not prints.startswith(_FINGERPRINTS_HEADER):
            return None
        texts = [text for version in versions for text in (version, version.replace(b"\r\n", b"\n"))]
        lines = [line for text in texts for line in text.splitlines(keepends=True)]
        known = dict(zip(_fingerprints(lines), lines))
        starts = range(len(_FINGERPRINTS_HEADER), len(prints), _FINGERPRINT_BYTES)
        keys = (prints[start : start + _FINGERPRINT_BYTES] for start in starts)
        return b"".join(known.get(key, b"\0" + key.hex().encode() + b"\n") for key in keys)

    def remove_unused(self, kept: set[str | None]) -> None:
        """Delete what this run did not store, but for these digests."""
        remove_temporaries(self.folder)
        for path in [*self._objects.glob("*"), *self._private.glob("*")]:
            if path not in self._stored and path.stem not in kept and not path.is_dir():
                path.unlink()
