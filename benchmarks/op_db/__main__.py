"""The command `python -m benchmarks.op_db`."""

from __future__ import annotations

import sys
import textwrap

import click

from benchmarks.op_db import coverage
from benchmarks.op_db.cases import Library
from benchmarks.op_db.sweep import VERDICTS, Result, sweep
from migrator.environments import interpreter
from migrator.rewrite.entries import FRAMEWORKS


def _show(result: Result, limit: int) -> None:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in result.counts.items())
    click.echo(f"{result.name}: {counts}")
    # The worst first, and one case for each way to fail.
    failures = sorted(result.failures, key=lambda failure: -VERDICTS.index(failure[0]))
    kinds = {text.partition("\n")[2][:24]: (verdict, text) for verdict, text in reversed(failures)}
    for verdict, text in sorted(kinds.values(), key=failures.index)[:limit]:
        click.echo(textwrap.indent(f"{verdict}: {text}", "    "))


@click.command()
@click.argument("globs", nargs=-1)
@click.option("--target", "-t", "targets", type=click.Choice(FRAMEWORKS), multiple=True, default=FRAMEWORKS)
@click.option("--skip", multiple=True, metavar="GLOB", help="Leave out these operators.")
@click.option("--most", type=int, help="Run a seeded choice of at most this many cases of each operator.")
@click.option("--show", default=2, show_default=True, help="Failing cases to print for each operator.")
@click.option("--write", is_flag=True, help="Write docs/coverage.md. This needs all operators.")
def main(
    globs: tuple[str, ...],
    targets: tuple[str, ...],
    skip: tuple[str, ...],
    most: int | None,
    show: int,
    write: bool,
) -> None:
    """Migrate and run PyTorch's samples of the operators that match GLOBS, such as 'linalg.*', or of all."""
    if write and (globs or skip or set(targets) != set(FRAMEWORKS)):
        raise click.UsageError("--write needs all operators and targets.")
    library = Library()
    left_out = library.names(skip)
    names = [name for name in library.names(globs or ("*",)) if name not in left_out]
    operators = [operator.sampled(most) for operator in map(library.load, names) if operator.cases]
    if not operators:
        raise click.UsageError("No operator with samples matches.")
    results: dict[str, list[Result]] = {target: [] for target in targets}
    surprises = 0
    for target in targets:
        for result in sweep(operators, target, interpreter(target)):
            results[target].append(result)
            # A choice of cases may miss those for which an operator is listed.
            if not coverage.is_expected(result, target) and not (most and result.verdict == "equal"):
                surprises += 1
                _show(result, show)
        by_operator, by_case = map(coverage.summary, coverage.tally(results[target]))
        click.echo(f"{target} operators: {by_operator}\n{target} cases: {by_case}")
    if write:
        coverage.PAGE.write_text(coverage.page(results, most), encoding="utf-8")
    sys.exit(1 if surprises else 0)


if __name__ == "__main__":
    main()
