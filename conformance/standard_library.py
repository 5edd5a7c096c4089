"""Migrate Python's own library, which must come out unchanged: `python -m conformance.standard_library`."""

from __future__ import annotations

import filecmp
import os
import sysconfig
import tempfile
import time
from collections import Counter
from pathlib import Path

import migrator

if __name__ == "__main__":
    library = Path(sysconfig.get_path("stdlib")).resolve()
    for target in ("paddle", "oneflow"):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch
            out, began = Path(scratch, "out"), time.monotonic()
            migration = migrator.migrate(
                library, target, out=out, exclude=["site-packages"], include=["*"], jobs=1
            )
            seconds = time.monotonic() - began
            names = [path.relative_to(out) for path in out.rglob("*") if path.is_file()]
            names = [name for name in names if name.parts[0] != ".migrate"]
            different = filecmp.cmpfiles(library, out, names, shallow=False)[1:]
        assert not any(different) and not migration.changed, different
        assert len(names) == migration.files_read
        findings = dict(Counter(finding.code for finding in migration.findings))
        print(f"{target}: {len(names):,} files in {seconds:.0f} s, all the same; findings: {findings}")
