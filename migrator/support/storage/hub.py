"""Downloading checkpoints into PyTorch's cache, so that files already there are reused."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import urllib.request
import uuid
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .checkpoints import load

hub_HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")


class _HubFolder:
    chosen: str | None = None


def hub_home() -> str:
    """The target keeps its downloads elsewhere."""
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(cache, "torch")))


def hub_get_dir() -> str:
    """The target keeps its downloads elsewhere."""
    return _HubFolder.chosen or os.path.join(hub_home(), "hub")


def hub_set_dir(d: Any) -> None:
    """The target keeps its downloads elsewhere."""
    _HubFolder.chosen = os.path.expanduser(d)


def hub_download_url_to_file(
    url: str, dst: Any, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Checks a SHA-256 prefix, and never leaves a partial file under the final name."""
    final = Path(dst).expanduser()
    partial, digest = final.with_name(f"{final.name}.{uuid.uuid4().hex}.partial"), hashlib.sha256()
    request = urllib.request.Request(url, headers={"User-Agent": "torch.hub"})
    try:
        with urllib.request.urlopen(request) as response, partial.open("wb") as file:
            size = int(response.headers.get("Content-Length", 0))
            while block := response.read(1 << 20):
                file.write(block)
                digest.update(block)
                if progress and size and sys.stderr.isatty():
                    print(f"{file.tell() / size:.0%}", end="\r", file=sys.stderr)
            if file.tell() < size:
                raise RuntimeError(f"The download of {url} ended after {file.tell()} of {size} bytes")
        if hash_prefix and not digest.hexdigest().startswith(hash_prefix):
            raise RuntimeError(f'invalid hash value (expected "{hash_prefix}", got "{digest.hexdigest()}")')
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def hub_load_state_dict_from_url(
    url: str,
    model_dir: Any = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    """Reads PyTorch's formats. Code in a downloaded file runs only with `weights_only=False`."""
    folder = Path(os.path.join(hub_get_dir(), "checkpoints") if model_dir is None else model_dir)
    path = folder / (file_name or os.path.basename(urlsplit(url).path))
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        print(f'Downloading: "{url}" to {path}')
        expected = hub_HASH_REGEX.search(path.name) if check_hash else None
        hub_download_url_to_file(url, path, expected[1] if expected else None, progress)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(names := archive.namelist()) == 1:  # a checkpoint that was zipped for serving
                path = Path(archive.extract(names[0], folder))
    return load(path, map_location, weights_only=weights_only)
