"""Run steps of a loop for each line `LOOP COUNT` of standard input, and print their cost.

Usage: python long_loops_probe.py FOLDER
"""

from __future__ import annotations

import functools
import importlib
import sys
import time
from pathlib import Path

sys.path[0] = sys.argv[1]
program = importlib.import_module("main")
prepared = functools.cache(lambda name: getattr(program.loops, name)())

for line in sys.stdin:
    name, count = line.split()
    step, start = prepared(name), time.thread_time()
    for _ in range(int(count)):
        step()
    program.wait()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    print("cost", time.thread_time() - start, pages * 4096, flush=True)
