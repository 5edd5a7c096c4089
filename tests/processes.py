"""Run scripts that start several processes, on the loopback interface only."""

import contextlib
import os
import signal
import socket
import subprocess

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "POD_IP": "127.0.0.1", "OMP_NUM_THREADS": "1"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def run_group(command, folder, **variables):
    """The output of a command that must succeed. None of its processes outlives the call."""
    environment = {**os.environ, **LOOPBACK, "PYTHONDONTWRITEBYTECODE": "1", **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **pipes) as process:
        try:
            output, _ = process.communicate(timeout=300)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output[-4000:]
    return output
