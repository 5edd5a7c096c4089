"""The `.migrate` folder of an output: what the last run wrote, so that the next one can merge."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from migrator.model import MigrateError
from migrator.project.entries import Entry, digest_of, remove_temporaries, write_atomically

STATE_FOLDER = ".migrate"
VERSION = 1


@dataclass
class Record:
    """One path. Each text field is the SHA-256 of a content, or None where there is no such file."""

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


class State:
    """Reads and writes the `.migrate` folder below `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / STATE_FOLDER
        self._objects = self.folder / "objects"
        if self.folder.is_symlink() or self._objects.is_symlink():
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
        except (KeyError, TypeError, AttributeError) as error:
            raise self.damaged("manifest.json", error) from error
        self.check_paths("manifest.json", files)
        return manifest

    def check_paths(self, name: str, paths: Iterable[str]) -> None:
        for path in paths:
            if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
                raise self.damaged(name, f"{path} is outside the folder")

    def write_manifest(self, manifest: Manifest) -> None:
        files = {
            path: {key: value for key, value in vars(record).items() if value is not None}
            for path, record in sorted(manifest.files.items())
        }
        self.write_json("manifest.json", {**vars(manifest), "files": files}, indent=1)

    def store(self, data: bytes, *, durable: bool = False) -> str:
        """Keep `data` under its digest. It is compressed, so searches of the tree do not find old code."""
        digest = digest_of(data)
        if not (self._objects / digest).exists():
            write_atomically(self._objects / digest, Entry(zlib.compress(data, 1)), durable=durable)
        return digest

    def fetch(self, digest: str | None) -> bytes | None:
        """The stored content, or None if it was too large to keep, or is lost."""
        if not re.fullmatch("[0-9a-f]{64}", digest or ""):
            return None
        try:
            return zlib.decompress((self._objects / str(digest)).read_bytes())
        except (FileNotFoundError, zlib.error):
            return None

    def keep_only(self, digests: set[str | None]) -> None:
        remove_temporaries(self.folder)
        for path in self._objects.glob("*"):
            if path.name not in digests:
                path.unlink()
