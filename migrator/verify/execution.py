"""Run a command in a scratch copy of a tree, isolated from the user's files."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from migrator.model import MARK, MigrateError
from migrator.project.launchers import rewrite_launchers
from migrator.verify.isolation import Isolation, refusals
from migrator.verify.processes import end, ending, environment
from migrator.verify.settings import Settings
from migrator.verify.sides import Side
from migrator.verify.trees import CodeTree
from migrator.verify.worker.values import Failure


@dataclass
class Outcome:
    """How a command ended."""

    failure: Failure | None
    output: str  # the end of its standard output and error
    timed_out: bool
    read: list[str]  # data files of the tree that it read and did not change, where access times tell


@contextlib.contextmanager
def original_side(source: Path, settings: Settings) -> Iterator[Side]:
    """The original on its own, with a scratch folder that lasts as long as the context."""
    tree = CodeTree(source.resolve(), source.resolve())
    isolation = Isolation(settings, [tree])
    with tempfile.TemporaryDirectory(prefix="migrate-run-", ignore_cleanup_errors=True) as scratch:
        side = Side(tree, tree, "torch", settings, Path(scratch).resolve(), isolation)
        with contextlib.closing(side):
            yield side


def is_pytest(command: tuple[str, ...]) -> bool:
    return "pytest" in command[:3]


def copy_root(side: Side, folder: Path) -> Path:
    """Where `run_in_copy` puts the tree."""
    return folder / "tree" / side.name


def run_in_copy(side: Side, command: tuple[str, ...], folder: Path, variables: Mapping[str, str]) -> Outcome:
    """Run a command from the root of a fresh copy of the side's tree, which is removed afterwards.

    `folder` is a new folder below `side.scratch`. The command can write to it, and what it writes stays.
    """
    root, timeout = copy_root(side, folder), side.settings.timeout
    side.copy(root, whole=True)
    data = _forget_access(root, side.tree)
    variables = environment(side.setup_at(root), folder) | dict(variables)
    variables["PATH"] = f"{_shims(folder, side)}:{variables.get('PATH', '')}"
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            side.isolation.command(_arguments(command, side, root), folder),
            cwd=root,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            status = process.wait(timeout)
            problem = f"it {ending(status)}" if status else ""
        except subprocess.TimeoutExpired:
            status, problem = None, f"it did not finish within {timeout:g} seconds; see --timeout and --steps"
        finally:
            end(process)
    text = (folder / "output").read_bytes()[-20_000:].decode(errors="replace").replace(f"{root}/", "")
    read = [path for path, changed in data.items() if _was_only_read(root / path, changed)]
    for leftover in (root.parent, *folder.glob("shadow-*")):
        shutil.rmtree(leftover, ignore_errors=True)
    return Outcome(_failure(problem, text, side) if problem else None, text, status is None, read)


def _forget_access(root: Path, tree: CodeTree) -> dict[str, int]:
    """Reset the access times of a copy's data files, and return their times of change."""
    changed = {}
    for path in (path for path in tree.files if not path.endswith(".py") and not (root / path).is_symlink()):
        with contextlib.suppress(OSError):
            changed[path] = (root / path).stat().st_mtime_ns
            os.utime(root / path, ns=(0, changed[path]))
    return changed


def _was_only_read(file: Path, changed: int) -> bool:
    return file.is_file() and file.stat().st_atime_ns > 0 and file.stat().st_mtime_ns == changed


def _arguments(command: tuple[str, ...], side: Side, root: Path) -> list[str]:
    words = list(command[1:] if re.fullmatch(r"python[\d.]*", command[0]) and command[1:] else command)
    if words[0] in ("pytest", "torchrun"):
        words[:1] = ["-m", "pytest" if words[0] == "pytest" else "torch.distributed.run"]
    if side.framework != "torch" and words[0] == "-m":
        words = shlex.split(rewrite_launchers("", shlex.join(words), side.framework)[0])
    for tree in side.roots:  # a path into either tree means the copy, which is free to change
        words = [
            re.sub(rf"(^|=){re.escape(str(tree))}(?=/|$)", lambda found: found[1] + str(root), word)
            for word in words
        ]
    if words[0] in ("sh", "bash"):
        return words
    if not words[0].startswith("-") and not (root / words[0]).exists() and side.is_original:
        raise MigrateError(
            f"{command[0]} is not in {side.tree.root}. A command is run from the root of each tree."
        )
    return ["bash" if words[0].endswith((".sh", ".bash")) else side.python, *words]


def _shims(folder: Path, side: Side) -> Path:
    """Write wrappers so that a shell script's `python` and `torchrun` are this side's interpreter."""
    (folder / "bin").mkdir()
    for name, arguments in (("python", ""), ("python3", ""), ("torchrun", "-m torch.distributed.run")):
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(side.python)} {arguments} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return folder / "bin"


def _failure(problem: str, output: str, side: Side) -> Failure:
    if missing := re.search(r"(?m)^.*python[\d.]*: No module named (\w+)$", output):  # by `-m`
        advice = f"Install it there, or run: migrate env --target {side.framework} --with {missing[1]}"
        message = f"the interpreter for {side.framework} has no {missing[1]}. {advice}"
        return Failure("ModuleNotFoundError", message, None, output[-6000:])
    errors = re.findall(r"(?m)^(?:\[rank\d+\]: |E +)?(?:\w+\.)*(\w*(?:Error|Exception)): (.*)$", output)
    errors = [error for error in errors if MARK in error[1]] or [
        e for e in errors if e[0] != "ChildFailedError"
    ]
    frames = [
        (path, int(line))
        for path, line in re.findall(r'File "(.*?)", line (\d+)', output)
        if path in side.tree.texts
    ]
    kind, message = errors[-1] if errors and "status" in problem else ("Failure", problem)
    if kind == "Failure" and (refused := refusals(output)):
        message += f", after: {refused[-1]}"
    return Failure(kind, message, frames[-1] if frames else None, output[-6000:])
