"""Convert a checkpoint to a target's own format, without any framework and without running code from it."""

from __future__ import annotations

import tempfile
from pathlib import Path

from migrator.model import MigrateError
from migrator.support.storage.checkpoint_pickles import CheckpointError, RefusedPickle
from migrator.weights.inventory import Inventory, take_inventory
from migrator.weights.writers import FORMATS


def convert_weights(checkpoint: Path, target: str, out: Path) -> Inventory:
    """Write `out` whole or not at all, and say what became of each key."""
    if out.exists() and out.samefile(checkpoint):
        raise MigrateError(f"{out} is the checkpoint itself; choose another --out")
    if out.is_dir() and not FORMATS[target].is_earlier_result(out):
        raise MigrateError(f"{out} is a folder that holds other files; choose another --out")
    with checkpoint.open("rb") as file:
        try:
            inventory = take_inventory(file, str(checkpoint), target)
        except (CheckpointError, RefusedPickle) as error:
            raise MigrateError(str(error)) from None
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".weights-", dir=out.parent) as scratch:
            fresh = Path(scratch, "new")
            FORMATS[target].write(inventory.content, fresh)
            if fresh.is_dir() and out.exists():
                out.rename(Path(scratch, "old"))
            fresh.replace(out)
    return inventory
