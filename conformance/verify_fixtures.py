"""python -m conformance.verify_fixtures TARGET [FIXTURE...] [--all-checks] [--direct]

Migrate each fixture repository, or take its direct port, and verify that by its own training command.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from migrator import migrate
from migrator.report.verdict import check_text
from migrator.verify import Settings, verify

FIXTURES = Path(__file__).parents[1] / "fixtures"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument(
        "fixtures", nargs="*", default=sorted(path.parent.name for path in FIXTURES.glob("*/train.py"))
    )
    parser.add_argument("--all-checks", action="store_true", help="also replay each module and function")
    parser.add_argument("--direct", action="store_true", help="verify the ports in fixtures/direct")
    args = parser.parse_args()
    passed = True
    for name in args.fixtures:
        direct = FIXTURES / "direct" / args.target / name
        if args.direct and not direct.exists():
            continue
        command = ("run.sh",) if (FIXTURES / name / "run.sh").exists() else ("train.py",)
        with tempfile.TemporaryDirectory() as folder:
            if not args.direct:
                migrate(FIXTURES / name, args.target, out=Path(folder, name))
            result = verify(
                FIXTURES / name,
                direct if args.direct else Path(folder, name),
                Settings(command, only=() if args.all_checks else command),
            )
        script = result.checks[0]
        passed &= result.passed and script.status == "match"
        steps = len(script.losses.port) if script.losses else 0
        print(
            f"{name}: {script.status} over {steps} steps; {result.counts} {result.notes}",
            flush=True,
        )
        for check in result.checks:
            if check.status != "match":
                print(check.name, check_text(check), flush=True)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
