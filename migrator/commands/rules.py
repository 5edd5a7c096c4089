"""`migrate rules [NAME]`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from migrator.targets import FRAMEWORKS


@click.command()
@click.argument("name", default="")
@click.option("--target", type=click.Choice(FRAMEWORKS), help="Show one target only.")
@click.option(
    "--rules", "rule_files", multiple=True, type=click.Path(path_type=Path), help="Add your own rule file."
)
def rules(name: str, target: str | None, rule_files: tuple[Path, ...]) -> None:
    """Show what the PyTorch API NAME becomes, and why. A part of a name lists all that match."""
    from migrator.project.settings import read_configuration
    from migrator.report.rules import print_rules
    from migrator.report.terminal import make_console
    from migrator.table import load_table

    folder, configuration = read_configuration(Path.cwd())
    table = load_table([*(folder / path for path in configuration.get("rules", ())), *rule_files])
    sys.exit(0 if print_rules(make_console(), table, name, [target] if target else FRAMEWORKS) else 1)
