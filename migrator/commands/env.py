"""`migrate env`."""

from __future__ import annotations

from pathlib import Path

import click

from migrator.targets import TARGETS


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--target", required=True, type=click.Choice(list(TARGETS)))
@click.option("--gpu", is_flag=True, help="Install the CUDA build.")
@click.option(
    "--with",
    "packages",
    metavar="PACKAGE",
    multiple=True,
    help="Also install a package that your code needs.",
)
@click.option(
    "-r",
    "--requirements",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also install the packages that a file lists, one a line.",
)
@click.option(
    "--wheels",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also install the libraries that `migrate wheel` wrote here.",
)
@click.option("--python", metavar="EXE", help="The interpreter to build it from.")
def env(
    target: str,
    gpu: bool,
    packages: tuple[str, ...],
    requirements: tuple[Path, ...],
    wheels: Path | None,
    python: str | None,
) -> None:
    """Build an interpreter that has a framework, where `migrate verify` finds it, and print its path."""
    from migrator.environments import build, read_requirements

    listed, folders = list(packages), [wheels] if wheels else []
    for its_packages, its_folders in map(read_requirements, requirements):
        listed += its_packages
        folders += its_folders
    click.echo(
        build(
            target,
            gpu=gpu,
            packages=listed,
            wheels=folders,
            python=python,
            say=lambda text: click.echo(text, err=True),
        )
    )
