"""Replace PyTorch in the files that declare dependencies."""

from __future__ import annotations

import re
from collections.abc import Callable

from migrator.project.dependencies import line_formats, setup_script, toml_formats
from migrator.project.dependencies.replacer import Replacer

Rewrite = Callable[[str, Replacer], str]

_FORMATS: list[tuple[str, Rewrite]] = [
    (r"[^/]*(requirement|constraints)[^/]*\.(txt|in|pip)|reqs?\.txt", line_formats.rewrite_requirements),
    (r"(requirements|reqs)/[^/]*\.(txt|in)", line_formats.rewrite_requirements),
    (r"pyproject\.toml|Pipfile", toml_formats.rewrite_toml),
    (r"setup\.py", setup_script.rewrite_setup_script),
    (r"setup\.cfg|tox\.ini", line_formats.rewrite_ini),
    (r"(poetry|uv|pdm|pixi|Pipfile)\.lock|conda-lock\.yml", line_formats.report_lock_file),
]


def dependency_format(path: str, text: str) -> Rewrite | None:
    """The function that rewrites this file, if it declares dependencies."""
    for pattern, rewrite in _FORMATS:
        if re.search(rf"(^|/)({pattern})$", path, re.IGNORECASE):
            return rewrite
    if path.lower().endswith((".yml", ".yaml")) and re.search(r"(?m)^dependencies *:", text):
        return line_formats.rewrite_conda
    if path.rpartition("/")[2] == "meta.yaml" and re.search(r"(?m)^requirements *:", text):
        return line_formats.report_lock_file
    return None
