"""Compare random calls of `torch.nn.functional` with PyTorch: `python -m benchmarks.functional_calls`."""

import click

from tests.harness import TARGETS
from tests.test_functional_calls import differences


@click.command()
@click.option("--target", "targets", type=click.Choice(TARGETS), multiple=True, default=TARGETS)
@click.option("--order", "orders", type=click.IntRange(1, 2), multiple=True, default=(1, 2))
@click.option("--calls", default=2400, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(targets: tuple[str, ...], orders: tuple[int, ...], calls: int, seed: int) -> None:
    """Print each call whose result or derivatives differ."""
    for target in targets:
        for order in orders:
            accepted, wrong = differences(target, order == 2, calls, seed)
            for call, difference in wrong.items():
                click.echo(f"{call}\n    {' '.join(difference.split())}")
            click.echo(f"{target}, derivatives of order {order}: {accepted - len(wrong)} of {accepted} equal")


if __name__ == "__main__":
    main()
