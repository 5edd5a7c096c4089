"""Migrate the cases, run them on a target, and give each a verdict."""

from __future__ import annotations

import ast
import contextlib
import pickle
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.harness import write_tree
from conformance.op_db import worker
from conformance.op_db.cases import Case, Operator
from conformance.op_db.compare import difference
from migrator.convert import convert
from migrator.model import MARK, FileResult, Options

VERDICTS = ("equal", "marked", "error", "wrong")  # from best to worst
CASES_A_BATCH = 8000  # enough to hide the start of a worker, and few enough for memory


@dataclass
class Result:
    """How one operator fared."""

    name: str
    scored: bool
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[str, str]] = field(default_factory=list)  # verdict and description

    @property
    def verdict(self) -> str:
        return max(self.counts, key=VERDICTS.index, default="equal")


@dataclass(frozen=True)
class _Job:
    result: Result
    case: Case
    module: str
    function: str
    migrated: str
    marked: bool


def definition(case: Case, typed: bool) -> str:
    """The text after a function's name. `typed` shows the converter the tensors, which unlocks spellings."""
    names = [f"t{number}" for number in range(len(case.inputs))]
    floats = [name for name, spec in zip(names, case.inputs) if typed and spec["dtype"] == "float32"]
    parameters = ", ".join(name + ": torch.Tensor" * typed for name in names)
    return "\n    ".join([f"({parameters}):", *(f"{name} = {name}.float()" for name in floats), *case.lines])


def function_names(operator: Operator) -> dict[str, str]:
    texts = dict.fromkeys(definition(case, typed) for case in operator.cases for typed in (False, True))
    return {text: f"case_{number}" for number, text in enumerate(texts)}


class Porting:
    """How the cases are migrated, and which of them are then run. This is the default mode, with all."""

    def options(self, target: str, operators: Sequence[Operator], sources: dict[str, str]) -> Options:
        return Options(target, source_version="2.13")

    def runs(self, migrated: str, case: Case) -> bool:
        return True


def _functions(text: str) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}


def _jobs(operator: Operator, result: Result, source: str, converted: FileResult) -> Iterator[_Job]:
    names, before, after = function_names(operator), _functions(source), _functions(converted.text)
    seen = set()  # forms that migrate to the same text run once
    for case in operator.cases:
        for typed in (False, True):
            name = names[definition(case, typed)]
            migrated = "; ".join(map(ast.unparse, after[name].body[-len(case.lines) :]))
            if (migrated, id(case.inputs)) not in seen:
                seen.add((migrated, id(case.inputs)))
                span = range(before[name].lineno, before[name].body[-1].lineno + 1)
                marked = any(finding.line in span for finding in converted.findings)
                yield _Job(result, case, converted.path.removesuffix(".py"), name, migrated, marked)


def _outcomes(jobs: Sequence[_Job], target: str, python: str, folder: Path) -> Iterator[Any]:
    """Run the jobs in a worker, and start another behind each job that ends it."""
    calls = [(job.module, job.function, job.case.inputs, len(job.case.expected)) for job in jobs]
    (folder / "jobs").write_bytes(pickle.dumps(calls))
    done = 0
    while done < len(jobs):
        command = [python, worker.__file__, target, str(folder), str(done)]
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, cwd=folder) as process,
        ):
            assert process.stdout
            if process.stdout.readline() != worker.READY:
                raise RuntimeError(f"{python} cannot run {target}:\n{(folder / 'log').read_text()[-2000:]}")
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    outcome = pickle.load(process.stdout)
                    done += 1
                    yield outcome
        if done < len(jobs):
            done += 1
            yield f"crash: the process ended with status {process.returncode}"


def _judge(job: _Job, outcome: Any) -> None:
    raised = isinstance(outcome, str)
    problem = outcome if raised else difference(job.case, outcome)
    if problem is None:
        job.result.counts["equal"] += 1
        return
    verdict = "marked" if job.marked or MARK in problem else "error" if raised else "wrong"
    inputs = ", ".join(f"{one['dtype']}{list(one.get('view', [one['shape']])[0])}" for one in job.case.inputs)
    job.result.counts[verdict] += 1
    job.result.failures.append((verdict, f"{job.migrated}  # {inputs}\n{problem}"))


def sweep(
    operators: Iterable[Operator], target: str, python: str, porting: Porting | None = None
) -> Iterator[Result]:
    """Judge the cases of some operators on one target, whose interpreter is `python`."""
    batch: list[Operator] = []
    porting = porting or Porting()
    for operator in operators:
        if not operator.cases:
            yield Result(operator.name, operator.scored)
            continue
        batch.append(operator)
        if sum(len(one.cases) for one in batch) >= CASES_A_BATCH:
            yield from _sweep_batch(batch, target, python, porting)
            batch = []
    if batch:
        yield from _sweep_batch(batch, target, python, porting)


def _sweep_batch(
    operators: Sequence[Operator], target: str, python: str, porting: Porting
) -> Iterator[Result]:
    sources = {}
    for number, operator in enumerate(operators):
        functions = (f"def {name}{text}\n" for text, name in function_names(operator).items())
        sources[f"operator_{number}.py"] = "\n\n".join(["import torch\n", *functions])
    conversion = convert(sources, porting.options(target, operators, sources))
    results = [Result(operator.name, operator.scored) for operator in operators]
    jobs: list[_Job] = []
    for operator, result, (path, source) in zip(operators, results, sources.items()):
        due = _jobs(operator, result, source, conversion.files[path])
        jobs += (job for job in due if porting.runs(job.migrated, job.case))
    last_jobs = {job.module: job for job in jobs}
    with tempfile.TemporaryDirectory() as folder:
        texts = {path: file.text for path, file in conversion.files.items()} | conversion.support_files
        write_tree(Path(folder), texts)
        for job, outcome in zip(jobs, _outcomes(jobs, target, python, Path(folder))):
            _judge(job, outcome)
            if job is last_jobs[job.module]:
                yield job.result
