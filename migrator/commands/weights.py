"""`migrate weights CHECKPOINT`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from migrator.targets import FRAMEWORKS


@click.command()
@click.argument("checkpoint", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--target", required=True, type=click.Choice(FRAMEWORKS))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="A file, or a folder where the format is one.",
)
@click.option("--list", "list_keys", is_flag=True, help="Print each tensor's key, dtype and shape.")
def weights(checkpoint: Path, target: str, out: Path, list_keys: bool) -> None:
    """Convert a PyTorch or safetensors CHECKPOINT to the target's own format.

    Keys and layouts stay as they are, since migrated models keep PyTorch's. No code from the file runs.
    """
    from migrator.report.terminal import counted, visible
    from migrator.weights import convert_weights

    found = convert_weights(checkpoint, target, out)
    lines = [f"{key}  {held.dtype}{list(held.shape)}" for key, held in found.tensors.items() if list_keys]
    lines += [f"Changed {key or 'the top level'}: {how}" for key, how in found.changed]
    lines += [f"Left out {key}: {why}" for key, why in found.left_out]
    lines.append(
        f"Wrote {counted(len(found.tensors), 'tensor')} ({found.size / 2**20:,.1f} MiB) and "
        f"{counted(found.other_values, 'other value')} to {out}; "
        f"left out {counted(len(found.left_out), 'key')}."
    )
    click.echo("\n".join(map(visible, lines)))
    sys.exit(1 if found.left_out else 0)
