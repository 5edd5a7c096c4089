"""One small repository against its expected output. `python -m tests.project.test_golden` refreshes that."""

import shutil
import tempfile
from pathlib import Path

import pytest

import migrator
from tests.project.helpers import ROOT, read_tree, write_tree

SOURCE, EXPECTED = ROOT / "fixtures/golden/source", ROOT / "fixtures/golden"
TARGETS = ["paddle", "oneflow"]


def migrated(target, out):
    """The support module is left out, as it changes with each definition and has tests of its own."""
    migration = migrator.migrate(SOURCE, target, out=out)
    return {name: data for name, data in read_tree(out).items() if name not in migration.support_files}


@pytest.mark.parametrize("target", TARGETS)
def test_the_output_is_as_expected(target, out):
    assert migrated(target, out) == read_tree(EXPECTED / target), __doc__


if __name__ == "__main__":
    for target in TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            files = migrated(target, Path(scratch))
        shutil.rmtree(EXPECTED / target, ignore_errors=True)
        write_tree(EXPECTED / target, files)
