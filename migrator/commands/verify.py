"""`migrate verify`."""

from __future__ import annotations

import signal
import sys
from pathlib import Path
from typing import Any

import click

from migrator.targets import TARGETS
from migrator.verify.results import Verification
from migrator.verify.settings import Settings

_PATH = click.Path(exists=True, path_type=Path)
_POSITIVE = click.FloatRange(0, min_open=True)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("source", metavar="SRC", type=_PATH)
@click.argument("port", metavar="OUT", type=_PATH)
@click.argument("command", metavar="[-- SCRIPT ARGS... | -- -m MODULE ARGS...]", nargs=-1)
@click.option(
    "--steps",
    type=click.IntRange(1),
    default=Settings.steps,
    help="Optimiser steps of the command to compare.",
)
@click.option(
    "--run-on/--no-run-on",
    default=Settings.run_on,
    help="After those steps, run to the command's end and compare what it prints and saves.",
)
@click.option(
    "--inputs", type=_PATH, help="A script whose calls are replayed.  [default: SRC/verify_inputs.py]"
)
@click.option("--only", metavar="GLOB", multiple=True, help="Run only the checks with such a name.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Check nothing in these paths.")
@click.option("--export", is_flag=True, help="Also run each module as it is deployed, at two batch sizes.")
@click.option("--any-init", is_flag=True, help="Let random initial weights have any distribution.")
@click.option("--strict", is_flag=True, help="Fail on unverified checks too.")
@click.option(
    "--report",
    "reports",
    metavar="FILE",
    multiple=True,
    type=Path,
    help="Write .json, .xml (JUnit) or .html.",
)
@click.option(
    "--device",
    metavar="DEVICE",
    default=Settings.device,
    help="cpu, an accelerator (cuda, npu, cuda:1), or auto: the GPU if both sides have one.",
)
@click.option("--source-device", metavar="DEVICE", help="The original's device alone.")
@click.option("--target-device", metavar="DEVICE", help="The port's device alone.")
@click.option("--source-python", metavar="EXE", help="An interpreter that has PyTorch.")
@click.option("--target-python", metavar="EXE", help="An interpreter that has the target.")
@click.option(
    "--target", type=click.Choice(list(TARGETS)), help="The port's framework.  [default: by its imports]"
)
@click.option("-j", "--jobs", type=click.IntRange(1), help="Checks at a time.  [default: the cores, up to 8]")
@click.option(
    "--budget", type=_POSITIVE, default=Settings.budget, help="CPU seconds to find one check's inputs."
)
@click.option(
    "--reuse",
    type=click.Choice(["exact", "found", "nothing"]),
    default=Settings.reuse,
    help="Which earlier searches for inputs stand. found: also those with another budget, if they succeeded.",
)
@click.option(
    "--timeout",
    type=_POSITIVE,
    default=Settings.timeout,
    help="Seconds for one run of a case or the command.",
)
@click.option("--memory", type=_POSITIVE, default=Settings.memory, help="GiB that a worker's calls may use.")
@click.option(
    "--seed", type=click.IntRange(0, 2**31), default=Settings.seed, help="Picks the inputs and random draws."
)
@click.option(
    "--writable",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Let the code really change this folder.",
)
@click.option(
    "--isolation/--no-isolation",
    default=Settings.isolation,
    help="Without isolation the code can change any file of yours.",
)
@click.option("-v", "--verbose", is_flag=True, help="List every check, with tracebacks.")
def verify(source: Path, port: Path, reports: tuple[Path, ...], verbose: bool, **options: Any) -> None:
    """Check that the port in OUT computes what the PyTorch code in SRC does.

    This RUNS the code of both trees, in scratch copies. Each module class and tensor function is called with
    inputs that are found by trial. A command after -- is also run on both sides, and compared step by step.
    """
    from migrator.report import verdict

    for path in reports:
        verdict.check_report_path(path)
    verification = run_and_print(source, port, Settings(**options), verbose=verbose)
    for path in reports:
        verdict.write_verification(path, verification)
    sys.exit(0 if verification.passed else 1)


def run_and_print(source: Path, port: Path, settings: Settings, *, verbose: bool = False) -> Verification:
    """Also serves `migrate SRC --verify`."""
    from migrator import verify as harness
    from migrator.report import terminal, verdict

    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that workers are ended
    errors = terminal.make_console(stderr=True)
    errors.print("Running the code of both trees, in scratch copies.", style="dim")
    show_progress = terminal.progress_bar if errors.is_terminal else terminal.progress_log
    with show_progress(errors, "Verifying") as progress:
        verification = harness.verify(source, port, settings, progress)
    verdict.print_verification(terminal.make_console(), verification, verbose=verbose)
    return verification
