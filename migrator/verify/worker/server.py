"""A long-lived worker: answers the tool's requests, one at a time."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import tempfile
import warnings
from multiprocessing.connection import Connection
from pathlib import Path
from types import FrameType
from typing import Any

from .guard import confine, limit_memory
from .running import CaseRun
from .runtime import Runtime
from .tracing import Coverage, traced
from .tree import BORROWED, Tree, is_support
from .values import Accelerators, Case, Place, Ref, Setup, Stage, Variant, dumps, loads


class Server:
    def __init__(self, setup: Setup, scratch: str) -> None:
        self.scratch = scratch
        self.runtime = Runtime(setup, Tree(setup))
        self.lines: list[Place] = []
        self.coverage = Coverage(self.runtime.tree, lambda place: self.lines.append(place))

    def describe(self) -> tuple[str, Accelerators | None]:
        framework = self.runtime.framework
        return str(
            framework.native.__version__
        ), None if self.runtime.setup.pretended else framework.accelerators()

    def installed(self) -> list[str]:
        """The interpreter's version, and its packages with theirs."""
        folders = [
            folder for folder in sys.path if not folder.startswith(self.scratch) and os.path.isdir(folder)
        ]
        names = (name for folder in folders for name in os.listdir(folder))
        return [sys.version, *sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))]

    def apply(self, function: str, *args: Any) -> Any:
        """Call `module:function`, named from `verify/`, with the runtime and these arguments."""
        module, _, name = function.partition(":")
        return getattr(importlib.import_module(f"..{module}", __package__), name)(self.runtime, *args)

    def run(self, case: Case, leader: Stage | None, variant: Variant) -> list[Stage]:
        return CaseRun(self.runtime, case, leader, variant).run()

    def run_covered(
        self, case: Case, leader: Stage | None, variant: Variant
    ) -> tuple[list[Stage], list[Place]]:
        """Run a case, and list the lines that it was the first to execute."""
        with traced(self._trace):
            stages = self.run(case, leader, variant)
        lines, self.lines = self.lines, []
        tree = self.runtime.tree
        if tree.borrowed:
            path, tree.borrowed = min(tree.borrowed), set()
            raise ImportError(BORROWED.format(path))
        return stages, lines

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.runtime.tree.check_origin(frame.f_code.co_filename)
        return self.coverage(frame, event, argument)

    def translate(self, subject: Ref, refs: list[Ref], text: str, supports: dict[str, str]) -> None:
        """Learn what PyTorch's names became. `text` lists them in `values`; it imports `supports`."""
        # The subject comes first, so that the port's own support classes are the shared ones.
        with contextlib.suppress(Exception, SystemExit), traced(self._trace):  # the next run reports an error
            self.runtime.codec.resolve(subject)
        folder = tempfile.mkdtemp(dir=self.scratch)
        for path, source in supports.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(source, "utf-8")
        own = _unload_support()
        sys.path.insert(0, folder)
        names: dict[str, Any] = {}
        try:
            exec(text, names)
        finally:
            sys.path.remove(folder)
            _unload_support()
            sys.modules.update(own)
        self.runtime.codec.translated.update(zip(refs, names["values"]))


def _unload_support() -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if is_support(name)}


def main() -> None:
    requests, replies = (Connection(int(number)) for number in sys.argv[1:3])
    setup, scratch = loads(requests.recv_bytes())
    sys.path[:] = filter(None, sys.path)
    os.chdir(setup.root)
    server = Server(setup, scratch)
    warnings.simplefilter("ignore")
    replies.send_bytes(dumps(server.describe()))
    if not setup.uses_accelerator:  # CUDA reserves address space far beyond what it uses
        limit_memory(setup.memory)
    confine(scratch)
    while True:
        try:
            method, args = loads(requests.recv_bytes())
        except EOFError:
            os._exit(0)
        try:
            reply = dumps((getattr(server, method)(*args), server.runtime.notes))
        except Exception as error:
            reply = dumps((server.runtime.tree.failure(error), server.runtime.notes))
        replies.send_bytes(reply)
