"""Damage checkpoints at random, and check that each is converted or refused with a message, quickly.

Usage: python -m conformance.fuzz_checkpoints [--seconds 300] [--seed 0]
"""

import argparse
import collections
import io
import random
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

from conformance.checkpoint_samples import sample_files
from migrator.model import MigrateError
from migrator.weights import convert_weights

SLOW_SECONDS = 2


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, other, size = (
            rng.randrange(len(data) + 1),
            rng.randrange(len(data) + 1),
            rng.choice([1, 1, 4, 40]),
        )
        replacements = [rng.randbytes(size), b"\xff" * size, bytes(size), data[other : other + size], b""]
        data[at : at + rng.choice([size, size, size, 0, len(data)])] = rng.choice(replacements)
    return bytes(data)


def with_damaged_pickle(data, rng):
    """A checksum would stop most damage to an archive before the unpickler sees it."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name.endswith(".pkl") else old.read(name))
    return file.getvalue()


def fuzz(seed, going_on):
    """Count the outcomes, and describe each that is neither a conversion nor a prompt refusal."""
    rng, samples = random.Random(seed), list(sample_files().values())
    counts, faults = collections.Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        while going_on(counts.total()):
            data, target = rng.choice(samples), rng.choice(["paddle", "oneflow"])
            damage = with_damaged_pickle if data.startswith(b"PK") and rng.random() < 0.7 else damaged
            Path(folder, "in").write_bytes(damage(data, rng))
            start, outcome = time.process_time(), "converted"
            try:
                convert_weights(Path(folder, "in"), target, Path(folder, target))
            except MigrateError:
                outcome = "refused"
            except Exception:
                outcome = "crashed"
                faults.append(f"input {counts.total()}: {traceback.format_exc(limit=-3)}")
            counts[outcome] += 1
            counts["slow"] += time.process_time() - start > SLOW_SECONDS
    return counts, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    end = time.monotonic() + options.seconds
    counts, faults = fuzz(options.seed, lambda done: time.monotonic() < end)
    print(*faults[:10], dict(counts), sep="\n")
    sys.exit(bool(faults or counts["slow"]))


if __name__ == "__main__":
    main()
