"""The latest result of each operator, kept on disk so that a partial run updates the page."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

from conformance.op_db.sweep import Result

FORMAT = 1


class Store:
    """One target's results. Only runs over all cases of an operator belong here."""

    def __init__(self, folder: Path, target: str) -> None:
        self.folder = folder / f"results-{FORMAT}" / target

    def save(self, result: Result) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{result.name}.json").write_text(json.dumps(vars(result)), encoding="utf-8")

    def load(self, name: str) -> Result | None:
        path = self.folder / f"{name}.json"
        if not path.exists():
            return None
        fields = json.loads(path.read_text(encoding="utf-8"))
        return Result(name, fields["scored"], Counter(fields["counts"]), list(map(tuple, fields["failures"])))
