"""python -m conformance.native_fixtures TARGET OUT [FIXTURE...]

Port each fixture with `--native` into OUT, follow its losses for 50 steps, and put the classifier through the
target's own tools. Paddle's ports are also followed on the simulated device.
`benchmarks.native_steps` times the ports that this leaves.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import migrator
from conformance.device import simulator
from migrator.environments import interpreter

FIXTURES = Path(__file__).parents[1] / "fixtures"
NAMES = ("classifier", "gpt", "lstm_lm", "gan", "dqn", "contrastive")
STEPS = 50


def follows_pytorch(source: Path, port: Path, script: str, device: str = "cpu") -> bool:
    command = (script, "--steps", str(STEPS))
    options = {"only": (f"{script}*",), "steps": STEPS, "target_device": device}
    check = migrator.compare(source, port, command=command, **options).checks[0]
    print(f"{port.name} on {device}: {check.status} {check.reason}", flush=True)
    return check.status == "match"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("out", type=Path)
    parser.add_argument("fixtures", nargs="*", default=NAMES)
    args = parser.parse_args()
    passed = True
    for name in args.fixtures:
        source, port = FIXTURES / name, args.out / name
        script = "run.sh" if (source / "run.sh").exists() else "train.py"
        migration, _ = migrator.migrate_natively(source, args.target, (script, "--steps", "5"), out=port)
        print(f"{name}: {dict(migration.site_counts)}", flush=True)
        passed &= follows_pytorch(source, port, script)
        if args.target == "paddle" and script == "train.py":
            with mock.patch.dict(os.environ, simulator.environment()):
                passed &= follows_pytorch(source, port, script, "hostdev:0")
        if name == "classifier":
            probe = Path(__file__).with_name("native_tools_probe.py")
            passed &= subprocess.run([interpreter(args.target), probe, args.target], cwd=port).returncode == 0
    sys.exit(not passed)


if __name__ == "__main__":
    main()
