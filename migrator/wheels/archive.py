"""The wheel format."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from migrator.project.entries import Entry

PURE_TAG = "py3-none-any"
GENERATOR = "Generator: migrate"


def stem(name: str, version: str) -> str:
    """How the names of a wheel and of its `.dist-info` folder begin."""
    return f"{re.sub(r'[-_.]+', '_', name).lower()}-{version}"


def write_wheel(
    folder: Path, name: str, files: Iterable[tuple[str, Entry]], tags: Sequence[str] = (PURE_TAG,)
) -> Path:
    """`name` is a `stem`, and `files` hold the metadata. The same files give the same bytes."""
    parts = (".".join(sorted(set(part))) for part in zip(*(tag.split("-") for tag in tags)))
    path = folder / f"{name}-{'-'.join(parts)}.whl"
    is_pure = all(tag.endswith("-none-any") for tag in tags)
    lines = ["Wheel-Version: 1.0", GENERATOR, f"Root-Is-Purelib: {str(is_pure).lower()}"]
    description = "".join(f"{line}\n" for line in [*lines, *(f"Tag: {tag}" for tag in tags)])
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(path, "w") as archive:

        def add(member: str, entry: Entry) -> None:
            data, info = entry.read(), zipfile.ZipInfo(member)
            info.external_attr = (0o100755 if entry.mode & 0o100 else 0o100644) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED, compresslevel=1)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            rows.writerow([member, f"sha256={digest}", len(data)])

        for member, entry in files:
            add(member, entry)
        add(f"{name}.dist-info/WHEEL", Entry(description.encode()))
        rows.writerow([f"{name}.dist-info/RECORD", "", ""])
        add(f"{name}.dist-info/RECORD", Entry(record.getvalue().encode()))
    return path
