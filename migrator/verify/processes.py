"""Start workers and talk to them. One that crashes or hangs is replaced."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from migrator.model import MigrateError
from migrator.verify.isolation import Isolation, scratch_variables
from migrator.verify.worker.values import Accelerators, Failure, Ref, Setup, dumps, loads

_STARTUP = Path(__file__).parent / "worker" / "startup"
_SECONDS_TO_START = 600


class WorkerLost(Exception):
    """The worker crashed, hung, or could not answer."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(str(failure))
        self.failure = failure


def environment(setup: Setup, scratch: Path, *, threads: int | None = None) -> dict[str, str]:
    inherited = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    variables = {
        "PYTHONPATH": os.pathsep.join([str(_STARTUP), *setup.import_paths, *inherited]),
        "PYTHONHASHSEED": str(setup.hash_seed),
        **scratch_variables(scratch),
        "MPLBACKEND": "Agg",
        # Compiled code would bypass the shared draws and the line tracer.
        "PYTORCH_JIT": "0",
        "TORCHDYNAMO_DISABLE": "1",
        "NVIDIA_TF32_OVERRIDE": "0",
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
        # glibc would hand each freed tensor back to the system, and fault the next one in page by page.
        "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
    }
    if not setup.uses_accelerator:
        variables |= dict.fromkeys(("CUDA_VISIBLE_DEVICES", "XPU_VISIBLE_DEVICES", "CUSTOM_DEVICE_ROOT"), "")
    if threads:
        variables |= dict.fromkeys(
            ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)
        )
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")} | variables


def end(process: subprocess.Popen[bytes]) -> None:
    """End a process that has its own session, with everything that it started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def ending(status: int) -> str:
    return f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


class Worker:
    """An isolated process that runs one side's trial calls. It starts at its first request."""

    def __init__(
        self, python: str, setup: Setup, scratch: Path, timeout: float, isolation: Isolation
    ) -> None:
        self.isolation = isolation
        self.python, self.setup, self.scratch, self.timeout = python, setup, scratch, timeout
        self._abandoned = False
        self.notes: set[str] = set()
        self.translated: set[Ref] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._greeting: tuple[str, Accelerators | None] | None = None

    def start(self) -> None:
        if self._abandoned:
            raise MigrateError("The verification was stopped.")
        if self._process is not None:
            return
        (theirs_in, self._requests), (self._replies, theirs_out) = Pipe(duplex=False), Pipe(duplex=False)
        numbers = [theirs_in.fileno(), theirs_out.fileno()]
        self._log = tempfile.TemporaryFile(dir=self.scratch)  # noqa: SIM115
        command = [self.python, "-c", "from _migrate.worker.server import main; main()", *map(str, numbers)]
        with theirs_in, theirs_out:
            self._process = subprocess.Popen(
                self.isolation.command(command, self.scratch),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                cwd=self.scratch,
                env=environment(self.setup, self.scratch, threads=1),
                pass_fds=numbers,
                start_new_session=True,
            )
        with contextlib.suppress(BrokenPipeError):
            self._requests.send_bytes(dumps((self.setup, str(self.scratch))))

    def describe(self) -> tuple[str, Accelerators | None]:
        """The framework's version, and the accelerators that it sees."""
        self.start()
        if self._greeting is None:
            try:
                self._greeting = self._receive(_SECONDS_TO_START)
            except WorkerLost as lost:
                cause = lost.failure.details.strip().rpartition("\n")[2] or lost.failure.message
                raise MigrateError(
                    f"{self.python} cannot run {self.setup.framework}: {cause}\n"
                    f"It needs Python 3.7+ and NumPy. Run: migrate env --target {self.setup.framework}"
                ) from lost
        assert self._greeting
        return self._greeting

    def ask(self, method: str, *args: Any) -> Any:
        self.describe()
        with contextlib.suppress(BrokenPipeError):
            self._requests.send_bytes(dumps((method, args)))
        answer, notes = self._receive(self.timeout)
        self.notes |= notes
        if isinstance(answer, Failure):
            raise WorkerLost(answer)
        return answer

    def _receive(self, seconds: float) -> Any:
        process = self._process
        assert process
        try:
            if self._replies.poll(seconds):
                return loads(self._replies.recv_bytes())
            failure = Failure("Timeout", f"no answer within {seconds:g} seconds")
        except (EOFError, OSError):
            failure = Failure("Crash", f"the process {ending(process.wait())}")
        if self._abandoned:  # which is no fault of the code that it ran
            raise MigrateError("The verification was stopped.")
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 3000, 0))
        failure.details = self._log.read().decode(errors="replace")
        self.close()
        raise WorkerLost(failure)

    def abandon(self) -> None:
        """End the worker, never to restart. This is safe while another thread waits for its answer."""
        self._abandoned = True
        if process := self._process:
            end(process)

    def close(self) -> None:
        if self._process is not None:
            end(self._process)
            for stream in (self._requests, self._replies, self._log):
                stream.close()
        self._process, self._greeting, self.translated = None, None, set()
