"""What importing OneFlow leaves to put right in the process."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ..backend import ON_ONEFLOW, native
from ..backend.common.environment import restore_environment
from ..unsafe.oneflow_symbols import restart_thread_pool

if ON_ONEFLOW:
    from ..backend.oneflow.processes import ENGINE_VARIABLES


def hide_engine_variables() -> None:
    """Scripts take `RANK` as the sign of a launcher. OneFlow always sets it, and so does `spawn`."""
    if "MIGRATE_OWN_VARIABLES" in os.environ:
        restore_environment(json.loads(os.environ.pop("MIGRATE_OWN_VARIABLES")))
    elif os.environ.get("RANK") == "-1":
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        at_start = dict(entry.partition("=")[::2] for entry in entries)
        restore_environment({name: at_start.get(name) for name in ENGINE_VARIABLES})


def survive_forks() -> None:
    """`argmax`, `topk` and others wait for a thread pool, whose threads a forked process does not have."""
    os.register_at_fork(after_in_child=restart_thread_pool)


def start_before_threads() -> None:
    """OneFlow deadlocks if its first tensors are made by several threads at once."""
    native.tensor([0.0]).numpy()
