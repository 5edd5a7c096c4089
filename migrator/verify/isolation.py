"""Decide where the user's code may write, and have the operating system enforce it.

A process may write to its scratch folder and to the folders of `--writable`. Where mount namespaces work,
the folders that it is likely to write to are copy-on-write too, so that a command that saves through a link
or to an absolute path still runs. Any other write is refused.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from migrator.model import MigrateError
from migrator.targets import TARGETS
from migrator.verify.settings import Settings
from migrator.verify.trees import CodeTree, configuration_text

MECHANISMS = ("seatbelt",) if sys.platform == "darwin" else ("mounts", "landlock")
HINT = (
    "verify refuses writes outside its scratch copy. Have the command write to a plain folder inside the "
    "tree, or give --writable DIR, which lets both sides really change the files in DIR."
)

_SANDBOX = Path(__file__).with_name("sandbox.py")
_ABSOLUTE_PATH = re.compile(r"""(?=[~/])(?<![\w./:~<*-])(?:~?/[^\s"'`,;:=(){}\[\]<>|*$\\]+)""")
_QUOTED_PATH = re.compile(r"""["'](~?/[^"'\n]+)["']""")
_REFUSAL = re.compile(r"(?m)^.*(?:Read-only file system|Permission denied|Operation not permitted).*$")
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/bin", "/sbin", "/lib", "/etc", "/usr/bin", "/usr/lib")
_MOST_SHADOWED = 200
# Compilers keep their results below the home folder, which may be read-only.
_CACHE_VARIABLES = (
    "CUDA_CACHE_PATH",
    "MPLCONFIGDIR",
    "NUMBA_CACHE_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
)


def _sandboxed(mechanism: str, scratch: Path, writable: list[str], shadowed: list[str]) -> list[str]:
    store = tempfile.mkdtemp(prefix="shadow-", dir=scratch)
    folders = [str(scratch.resolve()), *writable]
    policy = {"mechanism": mechanism, "writable": folders, "shadowed": shadowed, "store": store}
    return [sys.executable, "-I", "-S", str(_SANDBOX), json.dumps(policy)]


@functools.cache
def works(mechanism: str) -> bool:
    """Try a mechanism: a write inside the scratch folder must succeed, and one beside it must not."""
    with tempfile.TemporaryDirectory(prefix="migrate-probe-") as name:
        scratch = Path(name, "scratch")
        scratch.mkdir()
        command = [*_sandboxed(mechanism, scratch, [], []), "/bin/sh", "-c", "echo >inside; echo >../beside"]
        subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True)
        return (scratch / "inside").exists() and not Path(name, "beside").exists()


class Isolation:
    """The limits on the processes of one verification. Both sides share them."""

    def __init__(self, settings: Settings, trees: Sequence[CodeTree]) -> None:
        self.writable = [os.path.realpath(folder) for folder in settings.writable]
        for folder in self.writable:
            if not os.path.isdir(folder):
                raise MigrateError(f"--writable takes a folder that exists, and {folder} is none.")
        self.mechanism = next(filter(works, MECHANISMS), None) if settings.isolation else None
        if settings.isolation and not self.mechanism:
            raise MigrateError(
                "This system offers no way to keep your code from changing your files: neither mount "
                "namespaces nor Landlock work here. To run it all the same, give --no-isolation to "
                "`migrate verify`, or beside --native."
            )
        self.shadowed = _likely_outputs(settings, trees) if self.mechanism == "mounts" else []

    def command(self, arguments: Sequence[str], scratch: Path) -> list[str]:
        """The arguments that run a command under these limits, with `scratch` as its own folder."""
        if not self.mechanism:
            return list(arguments)
        return [*_sandboxed(self.mechanism, scratch, self.writable, self.shadowed), *arguments]

    def protects(self, path: Path) -> bool:
        """Say whether the code can be given a link to a path: writes through it would land in scratch."""
        real = path.resolve()
        return self.mechanism == "mounts" and not any(map(real.is_relative_to, self.writable))

    def prepare(self, framework: str) -> None:
        """Make the empty folders without which a framework cannot be imported."""
        for folder in TARGETS[framework].home_folders if self.mechanism not in ("mounts", None) else ():
            with contextlib.suppress(OSError):
                (Path.home() / folder).mkdir(parents=True, exist_ok=True)


def scratch_variables(scratch: Path) -> dict[str, str]:
    """The environment that sends temporary files and compilers' caches to a scratch folder."""
    return {"TMPDIR": str(scratch)} | {name: str(scratch / name.lower()) for name in _CACHE_VARIABLES}


def refusals(output: str) -> list[str]:
    """The lines of a process's output that report a refused write and name its path."""
    lines = (line.strip()[:300] for line in _REFUSAL.findall(output) if "/" in line)
    return list(dict.fromkeys(lines))


def _likely_outputs(settings: Settings, trees: Sequence[CodeTree]) -> list[str]:
    """Linked folders, the home and temporary folders, and those that code, options or variables name."""
    links = [file for tree in trees for file in tree.files.values() if file.is_symlink()]
    links += [path for tree in trees for path in tree.neighbours(settings.command)]
    given = [word.rpartition("=")[2] for word in settings.command]
    outside = (configuration_text(Path(word)) for word in given if os.path.isabs(word))
    text = "\n".join([*outside, *(tree.configuration for tree in trees)])
    named = _QUOTED_PATH.findall(text) + _ABSOLUTE_PATH.findall(text)
    usual = ["~", "~/.cache", "/tmp", tempfile.gettempdir(), *(str(tree.root) for tree in trees)]
    names = [*usual, *map(str, links), *given, *named, *os.environ.values()]
    folders = dict.fromkeys(filter(None, map(_nearest_folder, dict.fromkeys(names))))
    return [folder for folder in folders if _may_shadow(folder)][:_MOST_SHADOWED]


def _nearest_folder(name: str) -> str | None:
    if not name.startswith(("/", "~")) or "\0" in name or not os.path.isabs(os.path.expanduser(name)):
        return None
    path = os.path.realpath(os.path.expanduser(name))
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def _may_shadow(folder: str) -> bool:
    is_system = any(Path(folder).is_relative_to(system) for system in _SYSTEM_FOLDERS)
    return folder not in ("/", "/run", "/usr") and not is_system and os.access(folder, os.W_OK)
