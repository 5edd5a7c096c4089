"""`migrate review OUT`."""

from __future__ import annotations

import sys
from pathlib import Path

import click


@click.command()
@click.argument("out", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--restart", is_flag=True, help="Also show the edits that were accepted before.")
def review(out: Path, restart: bool) -> None:
    """Walk through the edits of the migration in OUT: marks, then support calls, then renames.

    What you accept is remembered, so the same command resumes. Without a terminal, it reads one key a line.
    """
    from migrator.project.outcome import load_migration
    from migrator.report.review import Review
    from migrator.report.terminal import make_console, shown_path

    console = make_console()
    walk = Review(out.resolve(), load_migration(out), console, restart=restart)
    walk.run(_read_key)
    walk.print_status()
    if walk.open_steps():
        console.print(f"Resume with: migrate review {shown_path(out)}", soft_wrap=True)
    sys.exit(any(step.edit.kind == "marked" for step in walk.open_steps()))


def _read_key() -> str:
    try:
        return click.getchar() if sys.stdin.isatty() else input().strip()
    except (KeyboardInterrupt, EOFError):
        return "q"
