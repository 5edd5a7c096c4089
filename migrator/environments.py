"""Find the interpreter that has a framework."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path

from migrator.model import MigrateError


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "migrate"


def interpreter(framework: str) -> str:
    """This interpreter if it has the framework, else the one that `migrate env` built."""
    if importlib.util.find_spec(framework):
        return sys.executable
    built = cache_folder() / "envs" / framework / "bin" / "python"
    if built.exists():
        return str(built)
    raise MigrateError(f"No interpreter has {framework}. Run: migrate env --target {framework}")
