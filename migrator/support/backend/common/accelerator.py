"""How the program has addressed the accelerator."""

from __future__ import annotations

import threading


class Accelerator:
    name = "cuda"  # by which it last placed a tensor there, and so the type of a tensor's `device`
    of_thread = threading.local()  # `index`: the current device
    absence_announced = False


def cuda_current_device() -> int:
    """The device that `set_device` chose in this thread. The target's own stays the CPU."""
    return getattr(Accelerator.of_thread, "index", 0)
