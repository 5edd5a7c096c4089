"""The command `python -m conformance.device`."""

from __future__ import annotations

import os
import sys
import textwrap

import click

from conformance.device import simulator
from conformance.device.sweeps import DEVICES, SWEEPS, surprises
from migrator.targets import FRAMEWORKS, PADDLE


@click.command()
@click.argument("globs", nargs=-1)
@click.option("--sweep", "kinds", type=click.Choice(list(SWEEPS)), multiple=True, default=list(SWEEPS))
@click.option("--device", "devices", type=click.Choice(DEVICES), multiple=True, default=DEVICES)
@click.option(
    "--real", type=click.Choice(FRAMEWORKS), help="Use this target on the machine's own accelerator."
)
@click.option("--most", type=click.IntRange(1), help="Take a seeded choice of this many from each sweep.")
def main(
    globs: tuple[str, ...],
    kinds: tuple[str, ...],
    devices: tuple[str, ...],
    real: str | None,
    most: int | None,
) -> None:
    """Run the rules, operators and modules that match GLOBS, or all, on the simulated accelerator."""
    if not real:
        os.environ.update(simulator.environment())
    unexpected = 0
    for kind in kinds:
        for device in devices:
            results = SWEEPS[kind](real or PADDLE.name, device, globs or ("*",), most)
            found = surprises(kind, results, device, simulated=not real)
            for name, problem in found.items():
                click.echo(f"{name}:\n{textwrap.indent(problem.strip(), '    ')}")
            equal = sum(problem is None for problem in results.values())
            listed = sum(problem is not None and name not in found for name, problem in results.items())
            click.echo(f"{kind} on {device}: {equal} equal, {listed} listed, {len(found)} unexpected")
            unexpected += len(found)
    sys.exit(1 if unexpected else 0)


if __name__ == "__main__":
    main()
