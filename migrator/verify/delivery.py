"""Find what a port needs and does not hold: files that it lacks, and code that it takes from the original."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from migrator.project.kept_support import hand_written_code
from migrator.project.manifest import State
from migrator.verify.trees import CodeTree

# Tools read these on their own, whatever the command computes.
_TOOL_FILES = {"pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".gitignore", ".coveragerc"}


def lacking_files(
    source: CodeTree, port: CodeTree, read: Iterable[str], read_by_port: Iterable[str]
) -> list[str]:
    """The files that the original read and the port lacks. `model.pdparams` may stand in for `model.pt`."""
    own = {PurePosixPath(path).stem for path in read_by_port if not (source.root / path).exists()}
    return [
        path
        for path in sorted(set(read))
        if (source.root / path).is_file() and not (port.root / path).exists()
        if PurePosixPath(path).stem not in own and PurePosixPath(path).name not in _TOOL_FILES
    ]


def named_but_lacking(source: CodeTree, port: CodeTree) -> list[str]:
    """The original's data files that the port names and lacks."""
    absent = (path for path in source.files if not path.endswith(".py") and path not in port.files)
    names = {PurePosixPath(path).name: path for path in absent if not (port.root / path).exists()}
    return [path for name, path in list(names.items())[:2000] if name in port.configuration]


def edited_by_hand(port: CodeTree) -> str | None:
    """A file with code that the support code may not serve yet."""
    if (manifest := State(port.root).read_manifest()) is None:
        return None
    return min((path for path, _ in hand_written_code(port.root, manifest)), default=None)


def original_code(source: CodeTree, port: CodeTree, copy: Path) -> dict[str, str]:
    """The files from which a port's copy must run no code, each with its path in the original."""
    paths = source.texts if source.given.is_dir() else [source.given.name]
    real = {os.path.realpath(source.files[path]): path for path in paths}
    found = {file: path for file, path in real.items() if Path(file).is_relative_to(source.root)}
    # The copy holds the content of a linked file, and no longer the link.
    links = {path: os.path.realpath(port.files[path]) for path in port.texts if port.files[path].is_symlink()}
    return found | {str(copy / path): found[file] for path, file in links.items() if file in found}
