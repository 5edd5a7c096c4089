"""Keep trial calls from doing damage by accident. This is no defence against hostile code."""

from __future__ import annotations

import functools
import os
import resource
import signal
import sys
from contextlib import contextmanager
from typing import Any, Iterator

_NETWORK = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname")
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")


class OutOfTime(BaseException):
    """A trial used up its CPU time. It is no `Exception`, so that the user's code does not catch it."""


def confine(scratch: str) -> None:
    """Refuse the network and other programs. The operating system guards the files; see `isolation.py`."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _NETWORK:
            raise PermissionError("verify keeps the network off during trial calls")
        elif event in _PROGRAMS and not _library_is_loading(scratch):
            raise PermissionError("verify does not let a trial call start a program")

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(audit)


def _library_is_loading(scratch: str) -> bool:
    """Say whether an installed package is being imported.

    Installed packages ask programs such as `ldconfig` and `uname` about the machine as they load.
    """
    frame: Any = sys._getframe(2)
    while frame and not frame.f_code.co_filename.startswith(scratch):
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return True
        frame = frame.f_back
    return False


def name_refused_saves(torch: Any) -> None:
    """Make `torch.save` name a path that it may not write. Its C++ writer gives only the cause."""
    real = torch.save

    @functools.wraps(real)
    def save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return real(obj, f, *args, **kwargs)
        except RuntimeError as error:
            if isinstance(f, (str, os.PathLike)) and "open" in str(error):
                open(f, "ab").close()  # raises Python's error for the same cause
            raise

    torch.save = save


def limit_memory(gibibytes: float) -> None:
    """Make a runaway allocation fail at once. Linux says how much the framework has taken so far."""
    if os.path.exists("/proc/self/statm"):
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[5]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        wanted = used + int(gibibytes * 2**30)
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` after so much CPU time. Wall time would make a busy machine find other inputs."""

    def stop(number: int, frame: Any) -> None:
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        if frame:  # a library that loads lazily would stay half imported for every later trial
            signal.setitimer(signal.ITIMER_PROF, seconds)
            return
        raise OutOfTime(f"a trial call ran for more than {seconds:.3g} seconds")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
