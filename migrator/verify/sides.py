"""One side of a verification: a tree, its interpreter, its device and its workers."""

from __future__ import annotations

import copy
import re
import threading
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

from migrator.model import MigrateError, Options
from migrator.project.manifest import State
from migrator.project.outcome import load_migration
from migrator.targets import FRAMEWORKS, TARGETS
from migrator.verify import results
from migrator.verify.delivery import original_code
from migrator.verify.direct import numpy_stand_ins
from migrator.verify.interpreters import find_interpreter
from migrator.verify.isolation import Isolation
from migrator.verify.processes import Worker
from migrator.verify.settings import Settings
from migrator.verify.subjects import is_script, readable
from migrator.verify.trees import CodeTree
from migrator.verify.worker.values import Setup


def target_of(port: CodeTree) -> str:
    if manifest := State(port.root).read_manifest():
        return manifest.target
    pattern = re.compile(rf"(?m)^\s*(?:from|import)\b.*?\b({'|'.join(TARGETS)})(?:_compat\w*)?\b")
    counts = Counter(name for text in port.texts.values() for name in pattern.findall(text))
    found = max(FRAMEWORKS, key=counts.__getitem__)
    if not counts:
        raise MigrateError(f"No file of {port.given} imports a target or PyTorch. Give --target.")
    return found if counts[found] else "torch"


class Side:
    def __init__(
        self,
        tree: CodeTree,
        original: CodeTree,
        framework: str,
        settings: Settings,
        scratch: Path,
        isolation: Isolation,
    ) -> None:
        self.isolation = isolation
        isolation.prepare(framework)
        self.tree, self.original, self.framework, self.settings = tree, original, framework, settings
        self.is_original = tree is original
        self.scratch = scratch
        self.is_package = original.given.is_dir() and "__init__.py" in original.files
        self.name = (original if self.is_package else tree).root.name or "root"  # of its copies
        self.roots = sorted({tree.root, original.root}, key=lambda path: -len(str(path)))
        given = settings.source_python if self.is_original else settings.target_python
        self.python = find_interpreter(given, framework)
        self.hash_seed = 0
        self.wanted = (
            settings.source_device if self.is_original else settings.target_device
        ) or settings.device
        self.device = "cpu"
        self.device_options: dict[str, Any] = {}  # fields of `Setup`
        self.direct = False  # the port, whichever side this is, was written in the target's API
        self.workers: dict[int, Worker] = {}
        self._lock = threading.Lock()

    def copy(self, destination: Path, *, whole: bool) -> None:
        """Copy the tree as it is, with links to what it names beside itself. Nothing else is lent to it."""
        self.tree.copy(destination, whole=whole, may_link=self.isolation.protects)
        for path in filter(self.isolation.protects, self._neighbours):
            if path.name != destination.name:
                destination.with_name(path.name).symlink_to(path)

    @cached_property
    def _neighbours(self) -> list[Path]:
        return self.tree.neighbours(self.settings.command)

    @cached_property
    def _scripts(self) -> list[str]:
        return [path for path in self.original.texts if is_script(readable(self.original, path))]

    def setup_at(self, root: Path) -> Setup:
        paths = [
            root.parent if self.is_package else root,
            *([root / "src"] if (root / "src").is_dir() else []),
        ]
        mentions_cuda = any("cuda" in text or "pin_memory" in text for text in self.tree.texts.values())
        settings = self.settings
        return Setup(
            self.framework,
            self.device,
            str(root),
            list(map(str, paths)),
            self._scripts,
            settings.memory,
            settings.seed,
            mentions_cuda,
            self.direct,
            numpy_stand_ins(self.original, self.tree) if self.direct else [],
            forbidden={} if self.is_original else original_code(self.original, self.tree, root),
            hash_seed=self.hash_seed,
            **self.device_options,
        )

    def worker(self, lane: int) -> Worker:
        with self._lock:
            root = self.scratch / "trials" / self.name
            if not root.exists():
                self.copy(root, whole=False)
            if lane not in self.workers:
                self.workers[lane] = Worker(
                    self.python, self.setup_at(root), self.scratch, self.settings.timeout, self.isolation
                )
            return self.workers[lane]

    def use(self, device: str, **options: Any) -> None:
        options = {name: value for name, value in options.items() if value}
        if (device, options) != (self.device, self.device_options):
            self.close()
            self.device, self.device_options = device, options

    def abandon(self) -> None:
        for worker in list(self.workers.values()):
            worker.abandon()

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()
        self.workers = {}

    def describe(self) -> results.Side:
        version, _ = self.worker(0).describe()
        return results.Side(str(self.tree.given), self.framework, version, self.python, self.device)

    def rehashed(self, seed: int) -> Side:
        """The same side with another order in its sets of strings."""
        side = copy.copy(self)
        side.hash_seed, side.workers = seed, {}
        return side

    def modernised(self, port: CodeTree) -> tuple[Side | None, str]:
        """Convert the original to current PyTorch.

        Returns that side, or None if nothing changes, and its version.
        """
        from migrator.convert import convert

        try:
            version = load_migration(port.root).source_version
        except MigrateError:
            version = None
        package = self.name if "__init__.py" in self.tree.files else None
        conversion = convert(self.tree.texts, Options("torch", version, package_name=package))
        changed = {
            path: each.text for path, each in conversion.files.items() if each.text != self.tree.texts[path]
        }
        if not changed:
            return None, conversion.source_version
        side = copy.copy(self)
        side.tree = copy.copy(self.tree)
        side.tree.replaced = changed
        side.scratch, side.workers = self.scratch.with_name("modernised"), {}
        side.scratch.mkdir()
        return side, conversion.source_version
