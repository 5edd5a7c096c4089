"""Time a training step of `--native` ports against the ports in `fixtures/direct`.

Usage: python -m benchmarks.native_steps TARGET OUT [FIXTURE...], where `conformance.native_fixtures` has
filled OUT.

Each port is a process, and the two take turns of a few steps on one core, so that both meet the same load. A
turn's time is its process's CPU time, in which a loader's thread counts too. The figure is the median ratio
of neighbouring turns. The command exits with 1 if one is above 1.03.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

from migrator.environments import interpreter

DIRECT = Path(__file__).parents[1] / "fixtures" / "direct"
GOAL = 1.03
STEPS_A_TURN, WARM_TURNS = 4, 3

# Each script prints a line for each step.
PROBE = f"""
import os, runpy, sys, time


class Clock:
    steps, started = 0, 0.0

    def write(self, text):
        self.steps += text.startswith("step ")
        if text.startswith("step ") and not self.steps % {STEPS_A_TURN}:
            print(time.process_time() - self.started, file=sys.__stdout__, flush=True)
            self.started = time.process_time()
            if not sys.stdin.readline():
                os._exit(0)

    def flush(self):
        pass


sys.stdout, sys.argv = Clock(), ["train.py", "--steps", "1000000"]
runpy.run_path("train.py", run_name="__main__")
"""


def turn_times(target: str, folders: list[Path], turns: int) -> list[list[float]]:
    """For each turn, the milliseconds that a step took in each folder."""

    def turn(process: subprocess.Popen[str]) -> float:
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline()) * 1000 / STEPS_A_TURN

    command, pipe = [interpreter(target), "-W", "ignore", "-c", PROBE], subprocess.PIPE
    with (
        subprocess.Popen(command, cwd=folders[0], stdin=pipe, stdout=pipe, text=True) as ours,
        subprocess.Popen(command, cwd=folders[1], stdin=pipe, stdout=pipe, text=True) as direct,
    ):
        for process in (ours, direct):
            assert process.stdout
            while not process.stdout.readline()[:1].isdigit():  # OneFlow greets on the standard output
                if process.poll() is not None:
                    raise SystemExit("A port stopped before its first steps.")
        return [[turn(ours), turn(direct)] for _ in range(WARM_TURNS + turns)][WARM_TURNS:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("out", type=Path)
    parser.add_argument("fixtures", nargs="*")
    parser.add_argument("--turns", type=int, default=100)
    args = parser.parse_intermixed_args()
    if hasattr(os, "sched_setaffinity"):  # on several cores OneFlow's threads spin for each other
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    worst = 0.0
    for name in args.fixtures or sorted(direct.name for direct in (DIRECT / args.target).iterdir()):
        times = turn_times(args.target, [args.out / name, DIRECT / args.target / name], args.turns)
        low, ratio, high = statistics.quantiles(ours / direct for ours, direct in times)
        ours, direct = map(statistics.median, zip(*times))
        spread = f"quartiles {low:.2f} and {high:.2f}"
        print(f"{name}: {ours:.2f} ms, direct {direct:.2f} ms, {ratio:.2f}x ({spread})", flush=True)
        worst = max(worst, ratio)
    sys.exit(worst > GOAL)


if __name__ == "__main__":
    main()
