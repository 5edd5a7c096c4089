"""Compare random calls of `torch.nn.functional` with PyTorch: `python -m benchmarks.functional_calls`."""

import click

from tests.functional_calls import DERIVATIVES
from tests.harness import TARGETS
from tests.test_functional_calls import differences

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
