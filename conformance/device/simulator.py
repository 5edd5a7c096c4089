"""Build the plug-in that gives Paddle two devices on a CPU machine, and load it in other processes.

Usage: python -m conformance.device.simulator [COMMAND]...

Without a command it prints the library's path. With one, it runs the command with the plug-in loaded.
"""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from migrator.environments import cache_folder

SOURCES = Path(__file__).with_name("plugin")


@functools.cache
def library() -> Path:
    """The plug-in for the installed Paddle. It is compiled once for each state of its sources."""
    paddle = importlib.metadata.distribution("paddlepaddle")
    home = Path(str(paddle.locate_file("paddle")))
    recipe = b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir())) + paddle.version.encode()
    built = cache_folder() / "hostdev" / hashlib.sha256(recipe).hexdigest()[:16] / "libhostdev.so"
    built.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(built.with_suffix(".lock")):
        if not built.exists():
            partial = built.with_suffix(".partial")
            # PADDLE_WITH_DNNL must stay undefined, although the wheel was built with it.
            flags = "-std=c++17 -O0 -w -shared -fPIC -DPADDLE_WITH_CUSTOM_DEVICE -DPADDLE_WITH_CUSTOM_KERNEL"
            headers = [f"-I{home}/include", f"-I{home}/include/third_party"]
            libraries = [f"-L{home}/libs", "-l:libphi_core.so", "-l:libcommon.so"]
            sources = sorted(SOURCES.glob("*.cc"))
            subprocess.run(["g++", *flags.split(), *headers, *sources, "-o", partial, *libraries], check=True)
            partial.replace(built)
    return built


def environment(*, fused: bool = True) -> dict[str, str]:
    """The variables that make Paddle load the plug-in, with or without its fused kernels."""
    variables = {"CUSTOM_DEVICE_ROOT": str(library().parent), "GLOG_minloglevel": "1"}
    return variables if fused else variables | {"HOSTDEV_UNFUSED": "1"}


if __name__ == "__main__":
    if sys.argv[1:]:
        os.execvpe(sys.argv[1], sys.argv[1:], os.environ | environment())
    print(library())
