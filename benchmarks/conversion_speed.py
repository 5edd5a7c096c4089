"""Time whole `migrate` processes on timm, beside PaConvert.

python -m benchmarks.conversion_speed
"""

from __future__ import annotations

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import migrator
from conformance.libraries_used import MIGRATE, WORK, installed
from conformance.timm_models import TIMM

REPEATS = 3


def timed(command: list[str], scratch: Path) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(scratch / "cache")}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=scratch, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def cold(command: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        return timed(command, Path(scratch))


def paconvert() -> str:
    folder = WORK / "paconvert"
    if not (folder / "bin" / "paconvert").exists():
        subprocess.run([sys.executable, "-m", "venv", str(folder)], check=True)
        subprocess.run([str(folder / "bin" / "pip"), "install", "-q", "paconvert==3.3.0"], check=True)
    return str(folder / "bin" / "paconvert")


def migrate(source: Path) -> list[str]:
    return [*MIGRATE, str(source), "--target", "paddle", "--out", "out"]


def main() -> None:
    timm = installed(TIMM)
    compileall.compile_dir(Path(migrator.__file__).parent, quiet=1)  # as pip does, and did for PaConvert
    peer = [paconvert(), "-i", str(timm), "-o", "out", "--no_format"]
    runs = [(cold(migrate(timm)), cold(peer)) for _ in range(REPEATS)]
    ours, theirs = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
    print(f"migrate, cold: {ours:.2f} s, at most {max(run[0][1] for run in runs):.0f} MB a process")
    print(f"paconvert --no_format: {theirs:.2f} s, which is {theirs / ours:.2f} times as long")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for copy in range(10):
            shutil.copytree(timm, scratch / "tenfold" / f"copy{copy}")
        seconds, megabytes = cold(migrate(scratch / "tenfold"))
        print(f"ten copies: {seconds:.1f} s, {seconds / ours:.1f} times as long, {megabytes:.0f} MB at most")
        edited = shutil.copytree(timm, scratch / "edited")
        timed(migrate(edited), scratch)
        reruns = []
        for _ in range(REPEATS):
            with (edited / "timm" / "models" / "resnet.py").open("a") as file:
                file.write("EPSILON = torch.finfo(torch.float32).eps\n")
            reruns.append(timed(migrate(edited), scratch)[0])
        print(f"re-run after one file changed: {statistics.median(reruns):.2f} s")
        helps = [timed([*MIGRATE, "--help"], scratch)[0] for _ in range(9)]
        print(f"migrate --help: {statistics.median(helps):.3f} s")


if __name__ == "__main__":
    main()
