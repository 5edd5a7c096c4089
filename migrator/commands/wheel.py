"""`migrate wheel`."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import click

from migrator.targets import FRAMEWORKS

REPORT_VERSION = 1


@click.command(no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("packages", metavar="PACKAGE...", nargs=-1, required=True)
@click.option("--target", required=True, type=click.Choice(FRAMEWORKS))
@click.option(
    "--out",
    metavar="DIR",
    default="wheels",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the wheels here.",
)
@click.option("--source-python", metavar="EXE", help="The interpreter that has the packages.")
@click.option(
    "--rules",
    "rule_files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Add your own rule file.",
)
@click.option("-j", "--jobs", metavar="N", type=click.IntRange(1), help="Processes.  [default: one a core]")
@click.option(
    "--report", type=click.Path(dir_okay=False, path_type=Path), help="Write every finding to a JSON file."
)
def wheel(
    packages: tuple[str, ...],
    target: str,
    out: Path,
    source_python: str | None,
    rule_files: tuple[Path, ...],
    jobs: int | None,
    report: Path | None,
) -> None:
    """Migrate each installed PACKAGE into a wheel, and also its dependencies that use PyTorch."""
    from migrator.project.installed import Environment, search_folders
    from migrator.report import terminal
    from migrator.report.libraries import print_wheels
    from migrator.wheels.building import build_wheels

    errors = terminal.make_console(stderr=True)
    wheels = build_wheels(
        packages,
        target,
        out,
        Environment(search_folders(Path.cwd(), source_python)),
        jobs=jobs or os.cpu_count() or 1,
        rule_files=rule_files,
        progress=lambda name: terminal.progress_bar(errors, name),
    )
    if report:
        listed = [
            {"name": each.name, "file": each.path.name, "findings": list(map(vars, each.findings))}
            for each in wheels.built
        ]
        document = {
            "version": REPORT_VERSION,
            "target": target,
            "wheels": listed,
            "warnings": wheels.warnings,
        }
        report.write_text(json.dumps(document, indent=1) + "\n", "utf-8")
    print_wheels(terminal.make_console(), wheels, target, out)
    sys.exit(1 if wheels.needs_person else 0)
