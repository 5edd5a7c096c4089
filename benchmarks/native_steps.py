"""Time a training step of `--native` ports against the ports in `fixtures/direct`.

Usage: python -m benchmarks.native_steps TARGET OUT, where `conformance.native_fixtures` has filled OUT.

Each script prints a line for each step. A time is the lower quartile of the CPU time between such lines,
over several alternating runs in one process.
"""

import subprocess
import sys
from pathlib import Path

from migrator.environments import interpreter

DIRECT = Path(__file__).parents[1] / "fixtures" / "direct"
PROBE = """
import contextlib, runpy, sys, time
from pathlib import Path
import numpy as np


class Clock(list):
    def write(self, text):
        if text.startswith("step "):
            self.append(time.process_time())

    def flush(self):
        pass


def step_times(folder):
    sys.path[0], sys.argv = folder, ["train.py", "--steps", "40"]
    with contextlib.redirect_stdout(Clock()) as clock:
        runpy.run_path(f"{folder}/train.py", run_name="__main__")
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(folder):
            del sys.modules[name]
    return np.diff(clock)[5:]


folders = sys.argv[1:]
for pair in zip(folders[::2], folders[1::2]):
    runs = [[step_times(folder) for folder in pair] for _ in range(4)]
    ours, direct = (np.quantile(np.concatenate(side), 0.25) * 1000 for side in zip(*runs))
    print(f"{Path(pair[0]).name}: {ours:.2f} ms, direct {direct:.2f} ms, {ours / direct:.2f}x", flush=True)
"""

if __name__ == "__main__":
    target, out = sys.argv[1], Path(sys.argv[2]).resolve()
    pairs = [(out / direct.name, direct) for direct in sorted((DIRECT / target).iterdir())]
    folders = [folder for pair in pairs if pair[0].exists() for folder in pair]
    sys.exit(subprocess.run([interpreter(target), "-c", PROBE, *folders]).returncode)
