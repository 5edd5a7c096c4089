"""Run the user's own command on both sides, and compare it step by step."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from migrator.model import MARK, MigrateError
from migrator.project.launchers import rewrite_launchers
from migrator.verify.cases import record_failure, record_mismatch
from migrator.verify.comparison import MISSING, Comparison, Suspect
from migrator.verify.lines import Lines
from migrator.verify.locating import Locator, owner_of
from migrator.verify.processes import end, ending, environment
from migrator.verify.results import Check, Difference, Location, LossCurves
from migrator.verify.sides import Side
from migrator.verify.worker.values import Failure, Run, Stage, TensorValue, Variant, dumps, loads


class Recording(Mapping[str, Stage]):
    """What one run left in its folder. Stages are large, so each is read when it is asked for."""

    def __init__(self, folder: Path, failure: Failure | None) -> None:
        self.folder = folder
        self.notes = set(self.read("notes"))
        self.failure = None if "stopped" in self.notes else failure
        self.tests = dict(self.read("tests"))
        self._names = dict.fromkeys(sorted(self.read("order"), key=_rank))

    def read(self, kind: str) -> Iterator[Any]:
        for path in sorted(self.folder.glob(f"{kind}.*")):
            with path.open("rb") as file:
                while (size := int.from_bytes(file.read(8), "little")) and len(
                    data := file.read(size)
                ) == size:
                    yield loads(data)

    def __getitem__(self, name: str) -> Stage:
        stage: Stage = loads((self.folder / name).read_bytes())
        return stage

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def losses(self) -> list[float | None]:
        """At each optimiser step of the first process, the sum of what `backward` was called on."""
        curve = []
        for stage in (self[name] for name in self if name.startswith("0-step")):
            parts = [
                v.array
                for k, v in stage.values.items()
                if k.startswith("loss") and isinstance(v, TensorValue)
            ]
            if "optimiser" in stage.places:
                curve.append(
                    sum(float(a.item()) for a in parts) if parts and all(a.size == 1 for a in parts) else None
                )
        return curve


def _rank(name: str) -> int:
    return int(name.partition("-")[0])


def _step(name: str) -> int:
    """0 for a construction."""
    found = re.fullmatch(r"\d+-step-(\d+)\.stage", name)
    return int(found[1]) if found else 0


def is_pytest(command: tuple[str, ...]) -> bool:
    return "pytest" in command[:3]


def _arguments(command: tuple[str, ...], side: Side, root: Path) -> list[str]:
    words = list(command[1:] if re.fullmatch(r"python[\d.]*", command[0]) and command[1:] else command)
    if words[0] in ("pytest", "torchrun"):
        words[:1] = ["-m", "pytest" if words[0] == "pytest" else "torch.distributed.run"]
    if side.framework != "torch" and words[0] == "-m":
        words = shlex.split(rewrite_launchers("", shlex.join(words), side.framework)[0])
    for tree in side.roots:  # a path into either tree means the copy, which is free to change
        words = [
            re.sub(rf"(^|=){re.escape(str(tree))}(?=/|$)", lambda found: found[1] + str(root), word)
            for word in words
        ]
    if words[0] in ("sh", "bash"):
        return words
    if not words[0].startswith("-") and not (root / words[0]).exists() and side.is_original:
        raise MigrateError(
            f"{command[0]} is not in {side.tree.root}. A command is run from the root of each tree."
        )
    return ["bash" if words[0].endswith((".sh", ".bash")) else side.python, *words]


def follow(
    side: Side, command: tuple[str, ...], leader: Recording | None = None, **options: Any
) -> Recording:
    """Run a command in a fresh copy of a tree. The options are those of `Run`."""
    settings = side.settings
    folder = Path(tempfile.mkdtemp(dir=side.scratch))
    root = folder / "tree" / side.name
    side.copy(root, whole=True)
    setup = side.setup_at(root)
    defaults: dict[str, Any] = {"variant": Variant(), "steps": settings.steps, "stop": not is_pytest(command)}
    options = defaults | options
    (folder / "run").write_bytes(
        dumps(Run(setup, str(folder), str(leader.folder) if leader is not None else None, **options))
    )
    variables = environment(setup, folder) | {"MIGRATE_VERIFY_RUN": str(folder / "run")}
    variables |= {
        "PYTEST_PLUGINS": "_migrate_worker.outcomes",
        "PATH": f"{_shims(folder, side)}:{variables.get('PATH', '')}",
    }
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            _arguments(command, side, root),
            cwd=root,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            status = process.wait(settings.timeout)
            problem = f"it {ending(status)}" if status else ""
        except subprocess.TimeoutExpired:
            problem = f"it did not finish within {settings.timeout:g} seconds; see --timeout and --steps"
        finally:
            end(process)
    text = (folder / "output").read_bytes()[-20_000:].decode(errors="replace").replace(f"{root}/", "")
    shutil.rmtree(root.parent, ignore_errors=True)
    return Recording(folder, _failure(problem, text, side) if problem else None)


def _shims(folder: Path, side: Side) -> Path:
    """A shell script's `python` and `torchrun` must be the side's own."""
    (folder / "bin").mkdir()
    for name, arguments in (("python", ""), ("python3", ""), ("torchrun", "-m torch.distributed.run")):
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(side.python)} {arguments} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return folder / "bin"


def _failure(problem: str, output: str, side: Side) -> Failure:
    errors = re.findall(r"(?m)^(?:\[rank\d+\]: |E +)?(?:\w+\.)*(\w*(?:Error|Exception)): (.*)$", output)
    errors = [error for error in errors if MARK in error[1]] or [
        e for e in errors if e[0] != "ChildFailedError"
    ]
    frames = [
        (path, int(line))
        for path, line in re.findall(r'File "(.*?)", line (\d+)', output)
        if path in side.tree.texts
    ]
    kind, message = errors[-1] if errors and "status" in problem else ("Failure", problem)
    return Failure(kind, message, frames[-1] if frames else None, output[-6000:])


@dataclass
class CommandCheck:
    original: Side
    port: Side
    lines: Lines
    command: tuple[str, ...]
    leader: Recording

    def run(self) -> tuple[Check, Recording | None]:
        """The verdict, and the port's run."""
        leader, text = self.leader, shlex.join(self.command)
        check = self.check = Check(text, "script", "match", origin="command", inputs=[text])
        if leader.failure and not leader.tests:
            check.status, check.reason = "error", f"the command fails on the original: {leader.failure}"
            check.details = leader.failure.details
            return check, None
        steps = max(map(_step, leader), default=0)
        self.steps = steps if "size" in leader.notes else self.original.settings.steps
        port = self._follow(self.port)
        comparison = Comparison(leader, port)
        comparison.judge_initialisation(
            lambda seed: self._follow(self.original, variant=Variant(weights_seed=seed)), None
        )
        comparison.calibrate(lambda variant: self._calibration(comparison, variant))
        check.compared, check.largest_error = (
            comparison.compared + len(leader.tests),
            comparison.largest_error,
        )
        if curve := leader.losses():
            check.losses = LossCurves(curve, port.losses())
        self._judge(comparison, port)
        return check, port

    def _calibration(self, comparison: Comparison, variant: Variant) -> Recording:
        last = max(_step(fault.stage) for fault in comparison.faults)
        return self._follow(self.original, variant=variant, steps=min(max(last, 1), self.steps))

    def _follow(self, side: Side, **options: Any) -> Recording:
        if last := getattr(self, "_disposable", None):
            shutil.rmtree(last.folder, ignore_errors=True)
        recording = follow(side, self.command, self.leader, **{"steps": self.steps} | options)
        self._disposable = (
            recording if options.get("variant", Variant()).noise and "traced_step" not in options else None
        )
        return recording

    def _judge(self, comparison: Comparison, port: Recording) -> None:
        check, leader = self.check, self.leader
        broken = [
            test for test, outcome in leader.tests.items() if outcome == "passed" != port.tests.get(test)
        ]
        missing = [name for name in leader if _step(name) and name not in port]
        extra = [name for name in port if _step(name) and name not in leader]
        faults = sorted(comparison.faults, key=lambda fault: (_step(fault.stage), _priority(fault.key)))
        if (
            port.failure
            and (not port.tests or MARK in port.failure.message and broken)
            and (not faults or faults[0].gap.message == MISSING)
        ):
            record_failure(check, port.failure, self.lines, f"step {len(port.losses()) + 1}")
        elif faults:
            record_mismatch(check, faults, self._label)
            check.location = self._locate(faults[0])
            check.details = port.failure.details if port.failure else ""
        elif broken:
            check.status, check.details = "mismatch", port.failure.details if port.failure else ""
            check.differences = [
                Difference(test, f"{port.tests.get(test, 'did not run')} in the port") for test in broken
            ]
            check.reason = f"{broken[0]} passes on the original, and {check.differences[0].message}"
        elif missing or extra:
            step = min(map(_step, missing + extra))
            check.status, check.location = "mismatch", Location(step=step)
            check.reason = f"only the {'original' if missing else 'port'} reaches step {step}"
        elif comparison.unstable:
            suspect = comparison.unstable[0]
            check.status = "unverified"
            check.reason = (
                f"the original does not reproduce its {suspect.key} in {self._label(suspect)}; "
                "it may read the clock, or draw values that cannot be shared"
            )
        elif not any(map(_step, leader)) and "passed" not in leader.tests.values():
            check.status, check.reason = (
                "unverified",
                "it ran on both sides, but called no module and took no gradient",
            )

    def _label(self, suspect: Suspect) -> str:
        name = self.leader[suspect.stage].name
        return f"{name} of process {_rank(suspect.stage)}" if _rank(suspect.stage) else name

    def _locate(self, fault: Suspect) -> Location:
        stage, step = self.leader[fault.stage], _step(fault.stage)
        if not step:
            submodule, place = owner_of(fault.key, stage)
            return self.lines.location(place or stage.places[""], None, submodule)
        if "parameter group" in fault.key and not fault.key.startswith("lr "):
            return self.lines.location(stage.places["optimiser"], step=step)
        variants = [(self.original, 0), (self.original, 2), (self.port, 0)]
        runs = [
            self._follow(side, variant=Variant(noise, trace=True), traced_step=step, steps=step)
            for side, noise in variants
        ]
        found = None
        if all(fault.stage in run for run in runs):
            locator = Locator(self.lines, *(run[fault.stage].trace for run in runs))
            self.check.layers = locator.layers()
            found = locator.first_value() or (
                locator.first_gradient() if fault.key.startswith("gradient") else None
            )
        place = next(
            (place for name, place in stage.places.items() if name and fault.key.startswith(name)), None
        )
        if fault.key.startswith("update") or "parameter group" in fault.key:
            is_scheduled = step > 1 and fault.key.startswith("lr ") and "schedule" in stage.places
            place = stage.places.get("schedule" if is_scheduled else "optimiser")
        return replace(found or self.lines.location(place or stage.places.get("")), step=step)


def _priority(key: str) -> int:
    """The order in which a step makes its values."""
    stages = ("draw", "^output", "^loss", "^buffer", "^gradient", "parameter group", "^update of")
    return next((index for index, pattern in enumerate(stages) if re.search(pattern, key)), len(stages))
