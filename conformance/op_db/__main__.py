"""The command `python -m conformance.op_db`."""

from __future__ import annotations

import itertools
import sys
import textwrap

import click

from conformance.op_db import coverage
from conformance.op_db.cases import Library
from conformance.op_db.store import Store
from conformance.op_db.sweep import VERDICTS, Result, sweep
from migrator.environments import interpreter
from migrator.targets import FRAMEWORKS


def _show(result: Result, limit: int) -> None:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in result.counts.items())
    click.echo(f"{result.name}: {counts}")
    # The worst first, and one case for each way to fail.
    failures = sorted(result.failures, key=lambda failure: -VERDICTS.index(failure[0]))
    kinds = {text.partition("\n")[2][:24]: (verdict, text) for verdict, text in reversed(failures)}
    for verdict, text in sorted(kinds.values(), key=failures.index)[:limit]:
        click.echo(textwrap.indent(f"{verdict}: {text}", "    "))


def _all_stored(library: Library, target: str) -> list[Result]:
    results = {name: Store(library.folder, target).load(name) for name in library.names()}
    if missing := [name for name, result in results.items() if result is None]:
        raise click.UsageError(f"{len(missing)} operators have no result on {target}. Run with --resume.")
    return list(filter(None, results.values()))


@click.command()
@click.argument("globs", nargs=-1)
@click.option("--target", "-t", "targets", type=click.Choice(FRAMEWORKS), multiple=True, default=FRAMEWORKS)
@click.option("--skip", multiple=True, metavar="GLOB", help="Leave out these operators.")
@click.option("--most", type=int, help="Run a seeded choice of at most this many cases of each operator.")
@click.option("--show", default=2, show_default=True, help="Failing cases to print for each operator.")
@click.option("--resume", is_flag=True, help="Run only the operators with no stored result.")
@click.option("--retry", is_flag=True, help="Like --resume, and also those with an unexpected stored result.")
@click.option("--write", is_flag=True, help="Then write docs/dev/coverage.md from the stored results.")
def main(
    globs: tuple[str, ...],
    targets: tuple[str, ...],
    skip: tuple[str, ...],
    most: int | None,
    show: int,
    resume: bool,
    retry: bool,
    write: bool,
) -> None:
    """Migrate and run PyTorch's samples of the operators that match GLOBS, such as 'linalg.*', or of all."""
    if most and (resume or retry or write):
        raise click.UsageError(
            "Results of --most are not stored, so it takes no --resume, --retry or --write."
        )
    library = Library()
    left_out = library.names(skip)
    names = [name for name in library.names(globs or ("*",)) if name not in left_out]
    if not names:
        raise click.UsageError("No operator matches.")
    surprises = 0
    for target in targets:
        store, results = Store(library.folder, target), []
        stored = filter(None, map(store.load, names if resume or retry else ()))
        kept = {one.name: one for one in stored if not retry or coverage.is_expected(one, target)}
        operators = (library.load(name).sampled(most) for name in names if name not in kept)
        for result in itertools.chain(kept.values(), sweep(operators, target, interpreter(target))):
            results.append(result)
            if not most:
                store.save(result)
            # A choice of cases may miss those for which an operator is listed.
            if not coverage.is_expected(result, target) and not (most and result.verdict == "equal"):
                surprises += 1
                _show(result, show)
        by_operator, by_case = map(coverage.summary, coverage.tally(results))
        click.echo(f"{target} operators: {by_operator}\n{target} cases: {by_case}")
    if write:
        page = coverage.page({target: _all_stored(library, target) for target in FRAMEWORKS})
        coverage.PAGE.write_text(page, encoding="utf-8")
    sys.exit(1 if surprises else 0)


if __name__ == "__main__":
    main()
