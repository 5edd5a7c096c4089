"""python -m conformance.verify_libraries TARGET vit|timm [--native] [--every N] [--resume] [--again S]...

How many module classes of a public library get a verdict with no inputs given. Both libraries import
torchvision: set MIGRATE_VISION_PYTHON to an interpreter that has it, torchaudio, einops and PyYAML.
Each class's check is written to a JSON file as it ends, so that a run can be resumed.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import shutil
import signal
import sys
import threading
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from conformance.libraries_used import WORK, installed, reference_python
from migrator import migrate
from migrator.native.porting import migrate_natively
from migrator.project.entries import Entry, write_atomically
from migrator.project.settings import resolve_settings
from migrator.verify import Check, Settings
from migrator.verify.finding.cache import REUSE
from migrator.verify.plan import Plan
from migrator.verify.results import STATUSES
from migrator.verify.session import Session

LIBRARIES = {"vit": ("vit-pytorch==1.26.11", "vit_pytorch.*"), "timm": ("timm==1.0.31", "timm.layers.*")}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("--native", action="store_true", help="port as `migrate --native` does, in one go")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth file")
    parser.add_argument("--budget", type=float, default=Settings.budget)
    parser.add_argument("--reuse", choices=REUSE, default=Settings.reuse, help="as for migrate verify")
    parser.add_argument("-j", "--jobs", type=int)
    parser.add_argument("--results", type=Path, help="the JSON file; by default in the cache")
    parser.add_argument("--resume", action="store_true", help="skip the classes that the file has")
    parser.add_argument(
        "--again", choices=STATUSES, action="append", default=[], help="resume, but repeat these"
    )
    return parser.parse_args()


def main() -> None:
    args = arguments()
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that workers are ended
    requirement, pattern = LIBRARIES[args.library]
    source = installed(requirement)
    results = args.results or WORK / "verify" / f"{args.library}_{args.target}{'_native' * args.native}.json"
    resumes = (args.resume or args.again) and results.exists()
    checks: dict[str, Any] = json.loads(results.read_bytes())["checks"] if resumes else {}
    lock = threading.Lock()

    def note(check: Check) -> None:
        with lock:
            checks[check.name] = asdict(check)
            write_atomically(results, Entry(json.dumps({"version": 1, "checks": checks}).encode()))

    with TemporaryDirectory() as folder:
        port = Path(folder, "port")
        migrate(source, args.target, out=port, jobs=args.jobs)
        options = {"budget": args.budget, "reuse": args.reuse, "jobs": args.jobs}
        plan = Plan(source, port, Settings(only=(pattern,), source_python=reference_python(), **options))
        classes = [subject for subject in plan.subjects if subject.kind == "module"]
        files = sorted({subject.ref.path for subject in classes})[:: args.every]
        plan.everything = [subject for subject in plan.everything if subject.ref.path in files]
        names = [subject.name for subject in classes if subject.ref.path in files]
        if args.native:
            kept = ("*.py", *(f"!/{path}" for path in files))
            running = replace(plan.settings, only=tuple(names), exclude=kept)
            native_port = results.with_suffix("")  # it stays, to be read and measured
            shutil.rmtree(native_port, ignore_errors=True)
            settings = resolve_settings(source, args.target, out=native_port, jobs=args.jobs)
            _, verification = migrate_natively(settings, running, say=print)
            for check in verification.checks if verification else ():
                note(check)
        else:
            due = [n for n in names if n not in checks or checks[n]["status"] in args.again]
            with contextlib.closing(Session(plan)) as session:
                session.run(due, done=note)
    ended = [checks[name] for name in names if name in checks]
    for check in ended:
        if check["status"] != "match":
            name = check["name"] + " (marked)" * check["marked"]
            print(f"{check['status']:<10} {name}: {check['reason'][:200]}")
    counts = Counter(check["status"] for check in ended)
    verdicts = len(ended) - counts["unverified"]
    print(
        f"{args.target}: {verdicts / len(ended):.1%} of {len(ended)} classes have a verdict: {dict(counts)}"
    )
    print(f"{counts['match'] / max(verdicts, 1):.1%} of those match. Each check is in {results}")
    sys.exit(verdicts < 0.8 * len(ended))


if __name__ == "__main__":
    main()
