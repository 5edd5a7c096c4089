"""python -m conformance.verify_ill_conditioned TARGET [MODEL...] [--seeds 0 1 2 3 4]

Migrate ten models that amplify rounding, and verify the port under each seed: each model alone, and one
command that trains them in turn, first for the compared steps and then again for the steps that follow.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from pathlib import Path

from migrator import migrate
from migrator.verify import Settings, verify

REPOSITORY = Path(__file__).with_name("repo")
MODELS = re.findall(r"(?m)^class (\w+)", (REPOSITORY / "models.py").read_text())
STEPS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    args = parser.parse_args()
    command = ("train.py", str(STEPS), *args.models, *args.models)
    only = ("train.py*", *(f"models:{name}" for name in args.models))
    alarms = 0
    with tempfile.TemporaryDirectory() as folder:
        port = Path(folder, "port")
        migrate(REPOSITORY, args.target, out=port)
        for seed in args.seeds:
            settings = Settings(
                command, only=only, steps=STEPS * len(args.models), seed=seed, budget=1, jobs=1
            )
            result = verify(REPOSITORY, port, settings)
            alarms += sum(check.fails(strict=False) for check in result.checks)
            print(f"seed {seed}: {result.counts}", flush=True)
            for check in (check for check in result.checks if check.status != "match"):
                print(f"  {check.status} {check.name[:30]}: {check.reason}")
                for each in check.differences[1:]:
                    print(f"    {each.what} {each.message}")
    print(f"{alarms} false alarms in {len(args.models)} models over {len(args.seeds)} seeds")
    sys.exit(bool(alarms))


if __name__ == "__main__":
    main()
