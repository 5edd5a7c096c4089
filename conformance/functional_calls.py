"""Compare random calls of `torch.nn.functional` with PyTorch: `python -m conformance.functional_calls`."""

import functools

import click

from conformance.harness import PRELUDE, TARGETS, assert_same_outcome, migrated, run_cases
from conformance.random_calls import DERIVATIVES, module_of, random_calls


@functools.cache
def outcomes(calls, kind, framework):
    files = {"prelude.py": PRELUDE, "calls.py": module_of(calls, kind)}
    if framework != "torch":
        files = migrated(files, framework, source_version="2.13")
    return list(
        run_cases(files, [f"calls:case_{number}" for number in range(len(calls))], framework).values()
    )


def differences(target, kind, count, seed):
    """How many calls PyTorch accepts, and what differs for each that the target gets wrong."""
    calls = tuple(random_calls(count, seed))
    results = zip(calls, outcomes(calls, kind, "torch"), outcomes(calls, kind, target))
    accepted = [result for result in results if "value" in result[1]]
    wrong = {}
    for call, want, got in accepted:
        try:
            assert_same_outcome(want, got)
        except AssertionError as error:
            wrong[call] = str(error)
    return len(accepted), wrong


KINDS = list(DERIVATIVES)


@click.command()
@click.option("--target", "targets", type=click.Choice(TARGETS), multiple=True, default=TARGETS)
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, default=KINDS)
@click.option("--calls", default=2400, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(targets: tuple[str, ...], kinds: tuple[str, ...], calls: int, seed: int) -> None:
    """Print each call whose result or derivatives differ."""
    for target in targets:
        for kind in kinds:
            accepted, wrong = differences(target, kind, calls, seed)
            for call, difference in wrong.items():
                click.echo(f"{call}\n    {' '.join(difference.split())}")
            click.echo(f"{target}, {kind} derivatives: {accepted - len(wrong)} of {accepted} equal")


if __name__ == "__main__":
    main()
