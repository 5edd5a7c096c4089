"""Tell a changed or moved source from another project, whose migration would delete the first port's code."""

from __future__ import annotations

import os
import posixpath

from migrator.model import MigrateError
from migrator.project.entries import CODE_SUFFIXES, Entry, digest_of
from migrator.project.manifest import Manifest, State
from migrator.project.settings import Settings

_IN_ANY_PROJECT = {"__init__.py", "__main__.py", "setup.py", "conftest.py", "conf.py"}


def origin_of(settings: Settings) -> str:
    """A digest of the way from the output to the source. The way itself could name private folders."""
    try:
        way = os.path.relpath(settings.source, settings.out)
    except ValueError:  # another drive
        way = str(settings.source)
    return digest_of(os.fsencode(way.replace(os.sep, "/")))


def check_same_source(settings: Settings, sources: dict[str, Entry], previous: Manifest) -> None:
    """Refuse another source. One in the old place must share some code; one elsewhere, most of it."""
    earlier = {path: record.source for path, record in previous.files.items() if record.source}
    code = {path: digest for path, digest in earlier.items() if path.endswith(CODE_SUFFIXES)}
    own = {path: digest for path, digest in code.items() if posixpath.basename(path) not in _IN_ANY_PROJECT}
    earlier = own or code or earlier
    state = State(settings.out)
    if previous.origin:
        has_not_moved = previous.origin == origin_of(settings)
    else:  # The first release recorded only the name.
        has_not_moved = (state.read_json("changes.json") or {}).get("name") == settings.source.name
    if has_not_moved:
        digests = {entry.digest for path, entry in sources.items() if path.endswith(CODE_SUFFIXES)}
        is_same = any(path in sources or digest in digests for path, digest in earlier.items())
    else:
        kept = sum(
            path in sources and (sources[path].digest == digest or _is_similar(state, digest, sources[path]))
            for path, digest in earlier.items()
        )
        is_same = 2 * kept > len(earlier)
    if earlier and not is_same:
        raise MigrateError(
            f"{settings.out} was made from another source, and its code would be replaced. Use another --out."
        )


def _is_similar(state: State, digest: str, entry: Entry) -> bool:
    """Say whether the file still has most lines of its earlier version."""
    text = entry.read()
    lines = [line for line in (state.merge_base(digest, text) or b"").splitlines() if line.strip()]
    present = set(text.splitlines())
    return 3 * sum(line in present for line in lines) > 2 * len(lines)
