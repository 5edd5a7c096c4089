"""The `migrate` command.

A subcommand is the click command in the module of its name. It is imported only when it runs, and
raises `MigrateError` when it cannot do its job.
"""

from __future__ import annotations

import atexit
import gc
import importlib
import sys

import click

from migrator.model import MigrateError

SUBCOMMANDS = {
    "review": "Walk through the changes of a migration.",
    "verify": "Run the original and the result, and compare them.",
    "weights": "Convert a PyTorch checkpoint.",
    "wheel": "Migrate installed libraries into wheels.",
    "rules": "Show what a PyTorch name becomes.",
    "env": "Build an interpreter that has a target.",
}
CANNOT_DO_THE_JOB = 2


def _load(name: str) -> click.Command:
    module = importlib.import_module(f"{__name__}.{name}")
    return next(value for value in vars(module).values() if isinstance(value, click.Command))


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # The process is ours. Most of its objects live until it ends, so looking for garbage is wasted.
        gc.set_threshold(2_000_000)
        atexit.register(gc.freeze)
    module, program = "convert", "migrate"
    if arguments and arguments[0] in SUBCOMMANDS:
        module, program, arguments = arguments[0], f"migrate {arguments[0]}", arguments[1:]
    try:
        _load(module).main(arguments, prog_name=program)
    except (MigrateError, OSError) as error:
        from migrator.report.terminal import visible

        click.echo("\n".join(map(visible, f"Error: {error}".split("\n"))), err=True)
        sys.exit(CANNOT_DO_THE_JOB)
    except Exception:
        # Python's own status would be 1, which says that the job was finished.
        sys.excepthook(*sys.exc_info())
        sys.exit(CANNOT_DO_THE_JOB)
