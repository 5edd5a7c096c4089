"""The files in which a followed process leaves its records, and finds the leader's."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Callable

from .stage_files import read_stage, write_stage
from .values import Run, Stage, dumps


def stage_name(rank: int, program: int, order: str) -> str:
    return f"{rank}-{order}{f'@{program}' if program else ''}.stage"


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True


class Journal:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.written = 0  # bytes of stages
        self.distributed_rank: Callable[[], int | None] = lambda: None
        self._rank = 0
        self._program: int | None = None

    @property
    def rank(self) -> int:
        """The process's distributed rank. It is remembered, as the process group may be gone by the end."""
        given = os.environ.get("RANK") or os.environ.get("PADDLE_TRAINER_ID", "")
        # OneFlow sets it to -1 for the sake of its loaders' workers.
        self._rank = self.distributed_rank() or (int(given) if given.isdigit() else self._rank)
        return self._rank

    @property
    def program(self) -> int:
        """How many programs of the command recorded something and ended before this one began to.

        A shell script may train and then evaluate, and both count their steps from 1.
        """
        if self._program is None:
            self._program = self.next_program()
            with contextlib.suppress(FileExistsError):  # another rank of this program was first
                os.symlink(str(os.getpid()), self._marker(self._program))
        return self._program

    def next_program(self) -> int:
        """The number that `program` has or would get. A launcher that only prints must not take one."""
        if self._program is not None:
            return self._program
        number = 0
        while os.path.islink(self._marker(number)) and not _is_running(
            int(os.readlink(self._marker(number)))
        ):
            number += 1
        return number

    def _marker(self, program: int) -> str:
        return os.path.join(self.run.folder, f"program-{program}")

    def append(self, kind: str, value: Any) -> None:
        """Add a record, at once: a process may end without notice."""
        data = dumps(value)
        with open(os.path.join(self.run.folder, f"{kind}.{os.getpid()}"), "ab") as file:
            file.write(len(data).to_bytes(8, "little") + data)

    def save(self, stage: Stage, order: str, *, compared: bool = True) -> None:
        """Store a stage. One that is not `compared` only gives other runs their weights."""
        name = stage_name(self.rank, self.program, order)
        path = os.path.join(self.run.folder, name)
        with open(f"{path}.{os.getpid()}", "wb") as file:
            write_stage(stage, file)
            self.written += file.tell()
        os.replace(file.name, path)
        if compared:
            self.append("order", name)

    def leader(self, order: str) -> Stage | None:
        """The leader's stage for the same point, if this run has a leader that got there."""
        path = os.path.join(self.run.leader or "", stage_name(self.rank, self.program, order))
        return read_stage(path) if self.run.leader and os.path.exists(path) else None
