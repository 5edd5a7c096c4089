"""What the user can choose about a verification."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    """The options of `migrate verify`."""

    command: tuple[str, ...] = ()  # a script and its arguments, or `-m`, a module and its arguments
    target: str | None = None  # None: judge by the port's imports
    device: str = "auto"
    source_device: str | None = None
    target_device: str | None = None
    source_python: str | None = None
    target_python: str | None = None
    inputs: Path | None = None  # None: `verify_inputs.py` in the original, if there is one
    only: tuple[str, ...] = ()  # globs over check names
    exclude: tuple[str, ...] = ()  # globs over paths
    steps: int = 20
    run_on: bool = True  # after the compared steps, to the command's end or the time limit
    strict: bool = False
    jobs: int | None = None  # None: one for each core, up to eight
    budget: float = 10.0  # CPU seconds to find the inputs of one check
    timeout: float = 300.0  # seconds for one side of one check
    memory: float = 4.0  # GiB that a worker may add to what its framework needs
    seed: int = 0
    reuse: str = "exact"  # which earlier searches for inputs stand: exact, found or nothing
    writable: tuple[Path, ...] = ()  # folders that the code may really change
    export: bool = False  # also run each module as it would be deployed
    any_init: bool = False  # random initial weights may have any distribution
    isolation: bool = True  # False: the code may change any file
