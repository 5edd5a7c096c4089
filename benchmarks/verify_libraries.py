"""python -m benchmarks.verify_libraries TARGET vit|timm [--every N]

How many module classes of a public library get a verdict with no inputs given. Both libraries import
torchvision: set MIGRATE_VISION_PYTHON to an interpreter that has it, einops and PyYAML.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.libraries_used import installed, reference_python
from migrator import migrate
from migrator.verify import Settings, verify
from migrator.verify.plan import Plan

LIBRARIES = {"vit": ("vit-pytorch==1.26.11", "vit_pytorch.*"), "timm": ("timm==1.0.31", "timm.layers.*")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth file")
    parser.add_argument("--budget", type=float, default=Settings.budget)
    args = parser.parse_args()
    requirement, pattern = LIBRARIES[args.library]
    source = installed(requirement)
    with TemporaryDirectory() as folder:
        port = Path(folder, "port")
        migrate(source, args.target, out=port)
        classes = [s for s in Plan(source, port, Settings(only=(pattern,))).subjects if s.kind == "module"]
        files = sorted({subject.ref.path for subject in classes})[:: args.every]
        names = tuple(subject.name for subject in classes if subject.ref.path in files)
        others = ("*.py", *(f"!/{path}" for path in files))
        settings = Settings(only=names, exclude=others, source_python=reference_python(), budget=args.budget)
        result = verify(source, port, settings)
    for check in result.checks:
        if check.status != "match":
            where = check.location.port if check.location else None
            print(f"{check.status:<10} {check.name}: {check.reason[:200]} {where or ''} {check.inputs[:1]}")
    counts = Counter(check.status for check in result.checks)
    share = 1 - counts["unverified"] / len(result.checks)
    print(f"{args.target}: {share:.1%} of {len(result.checks)} classes have a verdict: {dict(counts)}")
    sys.exit(share < 0.8)


if __name__ == "__main__":
    main()
