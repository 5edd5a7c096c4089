"""python -m conformance.other_libraries TARGET [PACKAGE...] [--native] [--retry | --again | --marks]

Migrate each package, import every module of the port, verify each module class with no inputs given, and
step each optimiser on both sides. Verdicts are stored, and a run checks only the classes that have none.
With --native the classes' inputs give the facts, and the verdicts are those after the fall-back.
Set MIGRATE_VISION_PYTHON to an interpreter that has torchvision.
"""

from __future__ import annotations

import argparse
import fnmatch
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from conformance.libraries_used import WORK, installed, reference_python
from conformance.other_libraries.packages import PACKAGES, Package, output_of, with_dependencies
from migrator import migrate
from migrator.environments import interpreter
from migrator.model import MARK
from migrator.native.porting import migrate_natively
from migrator.project.outcome import Migration
from migrator.project.settings import resolve_settings
from migrator.verify import Check, Settings, verify
from migrator.verify.plan import Plan

HOME = WORK / "other_libraries-1"
HERE = Path(__file__).parent
STEP_TOLERANCE = 1e-4  # of the largest movement
DRIFT_ALLOWANCE = 8  # for float32: times the distance between PyTorch's own float32 and float64 results
COLUMNS = ("unverified", "match", "marked", "error", "mismatch")
KINDS = {"classes": "module", "functions": "function"}
GOALS = {"paddle": 0.95, "oneflow": 0.90}

_IMPORT_ALL = """
import importlib, json, sys
failed = {}
for name in sys.argv[2:]:
    try:
        importlib.import_module(name)
    except BaseException as error:
        failed[name] = repr(error)
with open(sys.argv[1], "w") as file:
    json.dump(failed, file)
"""


def _written_by(python: str, tree: Path, *before: str | Path, after: tuple[str, ...] = ()) -> Any:
    """The JSON that a program writes to the path that it gets between these arguments."""
    with TemporaryDirectory() as folder:
        result, variables = Path(folder, "result.json"), {**os.environ, "PYTHONPATH": str(tree)}
        command = [python, *map(str, before), str(result), *after]
        run = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        if not result.exists():
            raise SystemExit(run.stderr[-3000:])
        return json.loads(result.read_text())


def _step_verdict(name: str, want: list[list[float]] | str, got: list[list[float]] | str) -> Check:
    if isinstance(want, str):
        return Check(name, "function", "unverified", f"the original failed: {want.splitlines()[-1]}")
    if isinstance(got, str):
        return Check(name, "function", "error", got.splitlines()[-1], marked=MARK in got, details=got)
    (single, double), size = np.abs(np.subtract(want, got)).max(1), np.abs(want).max()
    drift = np.abs(np.subtract(*want)).max()
    if double <= STEP_TOLERANCE * size and single <= STEP_TOLERANCE * size + DRIFT_ALLOWANCE * drift:
        return Check(name, "function", "match")
    reason = f"after moving by {size:.2g}, float32 is off by {single:.2g} and float64 by {double:.2g}"
    return Check(name, "function", "mismatch", f"{reason}; PyTorch's own two differ by {drift:.2g}")


class Trial:
    """One package on one target."""

    def __init__(self, package: Package, target: str, *, native: bool = False) -> None:
        self.package, self.target, self.native = package, target, native
        home = HOME / (f"{target}-native" if native else target)
        self.source, self.port = installed(package.requirement), home / package.name
        reference = reference_python() if "torchvision" in package.brought else sys.executable
        self.original_python = with_dependencies(reference, original=True)
        self.port_python = with_dependencies(interpreter(target), original=False)
        self._file = home / f"{package.requirement}.json"
        self.stored = json.loads(self._file.read_text()) if self._file.exists() else {}

    @cached_property
    def _options(self) -> dict[str, Any]:
        locate = "import importlib.util as u; print(u.find_spec({!r}).submodule_search_locations[0])"
        brought = [output_of(self.original_python, locate.format(name)) for name in self.package.brought]
        return {"out": self.port, "with_packages": brought, "jobs": 1}

    @cached_property
    def migration(self) -> Migration:
        shutil.rmtree(self.port, ignore_errors=True)
        return migrate(self.source, self.target, **self._options)

    def run_natively(self, args: argparse.Namespace) -> None:
        """The port depends on all of the package's verdicts, so they are made together."""
        verdicts = self.stored.get("classes")
        if verdicts is not None and not (
            args.retry and set(self.counts("classes")) - {"match", "unverified"}
        ):
            return
        shutil.rmtree(self.port, ignore_errors=True)
        self.port.mkdir(parents=True)
        self.stored = {"classes": {}}
        running = self._settings("classes", args)
        if running.only:
            settings = resolve_settings(self.source, self.target, **self._options)
            _, verification = migrate_natively(settings, running, say=partial(print, flush=True))
            assert verification
            for part, checks in (("classes", verification.checks), ("imports", self._imports())):
                self.stored[part] = {check.name: asdict(check) for check in checks}
        self._file.write_text(json.dumps(self.stored, indent=1))

    def run(self, args: argparse.Namespace) -> None:
        def is_due(part: str) -> bool:
            if args.only:
                return part in KINDS
            verdicts = self.stored.get(part)
            return verdicts is None or (args.retry and any(v["status"] != "match" for v in verdicts.values()))

        for part in filter(is_due, ["imports", "optimisers", "classes", *["functions"] * args.functions]):
            assert self.migration.out
            if part in KINDS:
                kept, checks = self.stored.get(part, {}), self._verified(part, args)
            else:
                kept, checks = {}, self._imports() if part == "imports" else self._optimisers()
            self.stored[part] = kept | {check.name: asdict(check) for check in checks}
            self._file.write_text(json.dumps(self.stored, indent=1))

    def _imports(self) -> list[Check]:
        """The modules that PyTorch can import and the target cannot."""
        paths = (path.relative_to(self.source).with_suffix("") for path in sorted(self.source.rglob("*.py")))
        parts = (
            path.parts for path in paths if path.stem != "__main__" and not path.stem.startswith("test_")
        )
        names = [".".join(each).removesuffix(".__init__") for each in parts]
        failed = _written_by(self.port_python, self.port, "-c", _IMPORT_ALL, after=tuple(names))
        excused = failed and _written_by(
            self.original_python, self.source, "-c", _IMPORT_ALL, after=tuple(failed)
        )
        return [
            Check(name, "script", "error", reason, marked=MARK in reason)
            for name, reason in failed.items()
            if name not in excused
        ]

    def _optimisers(self) -> list[Check]:
        if not (module := self.package.optimisers):
            return []
        script = HERE / "optimiser_steps.py"
        want = _written_by(self.original_python, self.source, script, module)
        with TemporaryDirectory() as folder:
            migrate(script, self.target, out=Path(folder, "port"), jobs=1)
            got = _written_by(self.port_python, self.port, Path(folder, "port", script.name), module)
        return [
            _step_verdict(name, moved, got.get(name, "it is no optimiser")) for name, moved in want.items()
        ]

    def _verified(self, part: str, args: argparse.Namespace) -> list[Check]:
        settings = self._settings(part, args)
        return verify(self.source, self.port, settings).checks if settings.only else []

    def _settings(self, part: str, args: argparse.Namespace) -> Settings:
        """Files without a module class are left out: searching for their inputs would take far longer."""
        subjects = Plan(self.source, self.port, Settings(exclude=self.package.exclude)).subjects
        files = sorted({subject.ref.path for subject in subjects if subject.kind == "module"})

        def is_due(name: str) -> bool:
            if args.only:
                return any(fnmatch.fnmatchcase(name, pattern) for pattern in args.only)
            return self.stored.get(part, {}).get(name, {}).get("status") != "match"

        names = [s.name for s in subjects if s.kind == KINDS[part] and s.ref.path in files and is_due(s.name)]
        return Settings(
            only=tuple(names),
            exclude=("*.py", *(f"!/{path}" for path in files)),
            source_python=self.original_python,
            target_python=self.port_python,
            budget=args.budget,
            jobs=1,
            reuse=args.reuse,
        )

    def counts(self, part: str) -> Counter[str]:
        verdicts = self.stored.get(part, {}).values()
        return Counter(
            "marked" if each["marked"] and each["status"] in ("error", "mismatch") else each["status"]
            for each in verdicts
        )

    def print_failures(self) -> None:
        for check in (check for part in self.stored.values() for check in part.values()):
            if check["status"] != "match":
                line = (check["location"] or {}).get("port")
                where = f" at {line['path']}:{line['number']}" if line else ""
                print(f"{check['status']:<10} {check['name']}: {check['reason'][:240]}{where}", flush=True)


def _print_table(trials: list[Trial], part: str) -> Counter[str]:
    rows = {trial.package.requirement: trial.counts(part) for trial in trials if trial.counts(part)}
    total = sum(rows.values(), Counter())
    print(f"\n{'':<36}", *(f"{title:>10}" for title in (part, *COLUMNS)))
    for name, counts in {**rows, "all": total}.items():
        print(
            f"{name:<36}", *(f"{count:>10}" for count in (counts.total(), *map(counts.__getitem__, COLUMNS)))
        )
    return total


def _sum_up(trials: list[Trial], target: str) -> None:
    totals = {part: _print_table(trials, part) for part in ("imports", "optimisers", "functions", "classes")}
    classes = totals["classes"]
    judged = classes.total() - classes["unverified"]
    unverified, matching = classes["unverified"] / (classes.total() or 1), classes["match"] / (judged or 1)
    print(f"\n{target}: {unverified:.1%} of the classes are unverified; {matching:.1%} of the rest match")
    unmarked = any(counts["error"] or counts["mismatch"] for counts in totals.values())
    sys.exit(unverified > 0.25 or (judged > 0 and matching < GOALS[target]) or unmarked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=GOALS)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=f"of {', '.join(PACKAGES)}")
    parser.add_argument("--native", action="store_true", help="port as `migrate --native` does")
    parser.add_argument("--retry", action="store_true", help="also check what did not match")
    parser.add_argument("--again", action="store_true", help="forget the stored verdicts")
    parser.add_argument(
        "--functions", action="store_true", help="also verify the functions beside the classes"
    )
    parser.add_argument("--reuse", default="found", help="as for `migrate verify`")
    parser.add_argument("--marks", action="store_true", help="only migrate, and list the marks")
    parser.add_argument(
        "--only", action="append", default=[], metavar="GLOB", help="check just these classes"
    )
    parser.add_argument("--budget", type=float, default=3.0, help="CPU seconds to find one class's inputs")
    args = parser.parse_intermixed_args()
    if unknown := set(args.packages) - set(PACKAGES):
        parser.error(f"no such package: {', '.join(sorted(unknown))}")
    trials = [Trial(PACKAGES[name], args.target, native=args.native) for name in args.packages or PACKAGES]
    for trial in trials:
        if args.marks:
            for finding in trial.migration.findings:
                print(f"{finding.path}:{finding.line} {finding.code} {finding.message}", flush=True)
            continue
        if args.again:
            trial.stored = {}
        (trial.run_natively if args.native else trial.run)(args)
        trial.print_failures()
    if not args.marks:
        _sum_up(trials, args.target)


if __name__ == "__main__":
    main()
