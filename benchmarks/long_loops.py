"""Memory and time of ordinary loops over 2,000 steps, with and without second derivatives in the repository.

    python -m benchmarks.long_loops paddle|oneflow [LOOP...]

Each port has a process of its own, and they take turns. Times are the CPU time of the loop's thread.
OneFlow spins while it waits, so its times need an idle machine.
The exit status is 1 if memory grows, or if an unrelated file changes a step's time by 10%.
"""

from __future__ import annotations

import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.harness import migrated, write_tree
from migrator.environments import interpreter

HERE = Path(__file__).parent
LOOPS = (HERE / "long_loops_torch.py").read_text()
TURNS, STEPS_IN_TURN, WARM_UP_TURNS = 40, 50, 10
MOST_BYTES_A_STEP = 2000  # each loop's activations take 16,000 or more
MAIN = "import torch\nimport loops\n{}\n\ndef wait():\n    torch.zeros(1).item()\n"
SECOND_DERIVATIVES = {
    "physics.py": """import torch

def slope(y, x):
    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]
""",
    "penalties.py": """import torch

def gradient_penalty(critic, real, fake):
    mixed = (0.5 * real + 0.5 * fake).requires_grad_()
    return torch.autograd.grad(critic(mixed).sum(), mixed, create_graph=True)[0].square().mean()
""",
}
PORTS = {
    "alone": {"main.py": MAIN.format("")},
    # One file is never imported, and the other's function is never called.
    "unrelated": {"main.py": MAIN.format("import penalties"), **SECOND_DERIVATIVES},
    "switched on": {"main.py": MAIN.format("import physics"), **SECOND_DERIVATIVES},
}


def start(target: str, folder: Path, sources: dict[str, str]) -> subprocess.Popen[str]:
    write_tree(folder, migrated({"loops.py": LOOPS, **sources}, target))
    command = [interpreter(target), str(HERE / "long_loops_probe.py"), str(folder)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def turn(worker: subprocess.Popen[str], loop: str) -> tuple[float, int]:
    """The milliseconds of a step, and the resident bytes afterwards."""
    print(loop, STEPS_IN_TURN, file=worker.stdin, flush=True)
    _, seconds, size = next(line for line in worker.stdout or () if line.startswith("cost")).split()
    return 1000 * float(seconds) / STEPS_IN_TURN, int(size)


def main(target: str, *loops: str) -> int:
    failed = False
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        workers = [stack.enter_context(start(target, Path(scratch, name), PORTS[name])) for name in PORTS]
        print(f"{target:30}", *(f"{name:>24}" for name in PORTS), "  unrelated/alone")
        for loop in loops or re.findall(r"^def ([a-z]\w*)", LOOPS, re.MULTILINE):
            turns = [[turn(worker, loop) for worker in workers] for _ in range(TURNS)][WARM_UP_TURNS:]
            cells = []
            for costs in zip(*turns):
                times, sizes = zip(*costs)
                growth = statistics.linear_regression(range(len(sizes)), sizes).slope / STEPS_IN_TURN
                cells.append(f"{statistics.median(times):7.2f} ms {growth:6.0f} B/step")
                failed |= growth > MOST_BYTES_A_STEP
            ratio = statistics.median(unrelated[0] / alone[0] for alone, unrelated, _ in turns)
            failed |= abs(ratio - 1) >= 0.1
            print(f"{loop:30}", *cells, f"{ratio:8.2f}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
