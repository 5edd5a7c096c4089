"""Record facts for cases that the harness then runs."""

import tempfile
from pathlib import Path

from conformance.harness import write_tree
from migrator.analysis.evidence import Evidence
from migrator.native.recording import record
from migrator.verify import Settings


def recorded(sources, cases):
    """The facts of a run of these cases of `program.py`."""
    calls = "".join(f"{case.replace(':', '.')}()\n" for case in cases)
    found = Evidence()
    with tempfile.TemporaryDirectory() as folder:
        source = write_tree(Path(folder, "source"), sources | {"run.py": f"import program\n{calls}"})
        other = write_tree(Path(folder, "port"), sources)
        record(source, other, sources, Settings(("run.py",), target="paddle", device="cpu"), found)
    return found
