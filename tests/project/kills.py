"""Kill migrations at random, and check that nothing is lost: `python -m tests.project.kills [KILLS]`."""

from __future__ import annotations

import itertools
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import migrator
from tests.project.helpers import SUPPORT, commit_all, edit, read_tree, write_tree

FILES = {
    f"part{number % 5}/m{number}.py": f"{SUPPORT}\n\nfirst = {number}\n\n\nlast = 1\n" for number in range(30)
} | {"requirements.txt": "torch==1.4.0\n"}


def run(scratch: Path, target: str, mode: str, kills: int) -> None:
    source, out = write_tree(scratch / "repo", FILES), scratch / "out"
    folder = source if mode == "in place" else out
    out.mkdir()

    def migrate() -> None:
        migrator.migrate(
            source, target, jobs=1, in_place=folder == source, out=None if folder == source else out
        )

    if mode == "merge":
        migrate()
        for number, name in enumerate(name for name in FILES if name.endswith(".py")):
            edit(out / name, "first = ", "mine = ")
            edit(source / name, "last = " if number % 6 else "first = ", "theirs = ")  # A sixth conflict.
    commit_all(source)
    start = shutil.copytree(folder, scratch / "start")

    def manifest_stamp() -> int:
        path = folder / ".migrate/manifest.json"
        return path.stat().st_mtime_ns if path.exists() else 0

    def attempt(seconds: float | None, *, from_first_write: bool) -> float:
        """Kill a run after `seconds`, and say how long it had by then."""
        shutil.rmtree(folder)
        shutil.copytree(start, folder)
        child, stamp = multiprocessing.get_context("fork").Process(target=migrate), manifest_stamp()
        child.start()
        while from_first_write and child.is_alive() and manifest_stamp() == stamp:
            time.sleep(0.001)
        began = time.monotonic()
        child.join(seconds)
        child.kill()
        child.join()
        return time.monotonic() - began

    migrate()
    old, new = read_tree(start), read_tree(folder)
    durations = {
        aimed: min(attempt(None, from_first_write=aimed) for _ in range(2)) for aimed in (False, True)
    }
    moments: Counter[str] = Counter()
    chance = random.Random(0)
    for number in range(kills):
        aimed = number % 4 > 0  # The writes are a short part of a run, and the one that matters.
        attempt(chance.uniform(0, durations[aimed]) / (2 if aimed else 1), from_first_write=aimed)
        left = {name: data for name, data in read_tree(folder).items() if ".migrate-tmp-" not in name}
        assert old.keys() <= left.keys(), "a file is gone"
        assert all(data in (old.get(name), new.get(name)) for name, data in left.items()), "a file is torn"
        moments["before" if left == old else "after" if left == new else "during"] += 1
        migrate()
        assert read_tree(folder) == new, "the next run gave another result"
    print(
        f"{target}, {mode}: {kills} kills, nothing lost; moments relative to the writes: {dict(moments)}",
        flush=True,
    )


if __name__ == "__main__":
    for target, mode in itertools.product(("paddle", "oneflow"), ("first run", "merge", "in place")):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch
            run(Path(scratch), target, mode, int(sys.argv[1]) if sys.argv[1:] else 50)
