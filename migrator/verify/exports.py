"""Check what gets deployed: each module's exported program, against the original, at two batch sizes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from migrator.verify.cases import Pair, record_failure, record_mismatch
from migrator.verify.comparison import Comparison, Stages
from migrator.verify.processes import WorkerLost
from migrator.verify.results import Check
from migrator.verify.subjects import Subject
from migrator.verify.worker.values import (
    Built,
    Call,
    Case,
    Stage,
    TensorValue,
    Variant,
    describe,
    leaves,
    transform,
)

_MORE_ROWS = 3
_MOST_CASES = 3  # whose batch is looked for
Axes = list[int | None]  # for each input tensor, the axis of its batch


@dataclass
class _Trial:
    """Calls that the original answers in eval mode, after one in train mode that moves its statistics."""

    case: Case
    axes: Axes
    stages: list[Stage]


def check_exports(pair: Pair, subject: Subject, cases: list[Case]) -> list[Check]:
    """One check for each way in which the target deploys a module that matched."""
    calls = [(case, case.calls[0]) for case in cases]
    usable = [(case, call) for case, call in calls if call.method in ("", "forward") and not call.raises]
    checks = []
    try:
        trial = _choose(pair, [(case, call) for case, call in usable if _is_deployable(call)][:_MOST_CASES])
    except WorkerLost:
        trial = None
    for route in pair.port.ask("apply", "worker.exports:routes"):
        started = time.monotonic()
        check = Check(f"{subject.name} via {route}", "module", "unverified", origin="export")
        if trial is None:
            check.reason = "the original has no call in eval mode from tensors to tensors"
        elif any(stage.draws for stage in trial.stages if stage.name == "eval"):
            check.reason = "it draws random values in eval mode, which an exported program cannot share"
        else:
            _compare(pair, subject, route, trial, check)
        check.seconds = time.monotonic() - started
        checks.append(check)
    return checks


def _compare(pair: Pair, subject: Subject, route: str, trial: _Trial, check: Check) -> None:
    case, leader, home = trial.case, trial.stages[0], (subject.ref.path, subject.line)
    calls = [call for call in case.calls if not call.training]
    stages = _run(pair, route, trial, optimised=True)
    if (fault := stages[0].failure) and (note := pair.port.ask("apply", "worker.exports:fallback", route)):
        stages = _run(pair, route, trial, optimised=False)
        check.notes += [f"{note} Otherwise: {fault}"] * (not stages[0].failure)
    if stages[0].failure:
        check.reason, check.details = stages[0].absent, stages[0].failure.details
        return
    comparison = Comparison(_results(trial.stages), {str(n): stage for n, stage in enumerate(stages)})
    comparison.calibrate(lambda variant: _results(pair.original.ask("run", case, leader, variant)))
    texts = [describe(replace(call, method="")) for call in calls]
    check.inputs = [f"{describe(case.subject)}{text}" for text in dict.fromkeys(texts)]
    check.compared, check.largest_error = comparison.compared, comparison.largest_error
    check.notes += comparison.notes
    failed = next((number for number, stage in enumerate(stages) if stage.failure), None)
    if comparison.faults:
        record_mismatch(
            check, comparison.faults, lambda fault: f"exported, called with {texts[int(fault.stage)]}"
        )
    elif failed is not None and (failure := stages[failed].failure):
        record_failure(check, failure, pair.lines, f"exported, called with {texts[failed]}")
    elif comparison.unstable:
        check.reason = "the original does not reproduce its output: the last bit of its inputs decides it"
    else:
        check.status = "match"
        if all(axis is None for axis in trial.axes):
            check.notes.append("Its inputs have no batch axis, so it ran at one size.")
    if check.status in ("mismatch", "error"):
        check.location = check.location or pair.lines.location(home)


def _run(pair: Pair, route: str, trial: _Trial, *, optimised: bool) -> list[Stage]:
    arguments = route, trial.case, trial.stages[0], trial.axes, optimised
    try:
        stages: list[Stage] = pair.port.ask("apply", "worker.exports:run", *arguments)
    except WorkerLost as lost:
        return [Stage(route, failure=lost.failure, absent=f"it cannot be exported: {lost}")]
    return stages


def _results(stages: list[Stage]) -> Stages:
    """The tensors that the calls in eval mode gave. An exported program has no other results."""
    outputs = (Stage(s.name, _outputs(s), failure=s.failure) for s in stages if s.name == "eval")
    return {str(number): stage for number, stage in enumerate(outputs)}


def _outputs(stage: Stage) -> dict[str, Any]:
    tensors = {key: value for key, value in stage.values.items() if isinstance(value, TensorValue)}
    return {key: value for key, value in tensors.items() if not value.dtype.startswith("numpy")}


def _choose(pair: Pair, usable: list[tuple[Case, Call]]) -> _Trial | None:
    """Prefer a call with a batch: an axis that can grow, and whose order changes only the results' order."""

    def attempt(case: Case, axes: Axes, calls: list[Call]) -> _Trial | None:
        for warming in ([replace(calls[0], training=True, jitter=True)], []):
            tried = replace(case, calls=[*warming, *calls])
            stages: list[Stage] = pair.original.ask("run", tried, None, Variant())
            if not any(stage.failure for stage in stages):
                return _Trial(tried, axes, stages) if _outputs(stages[-1]) else None
            if len(stages) > 1 and not stages[1].failure:
                break
        return None

    plain = [
        (case, replace(call, training=False, jitter=False, gradients=False, inference=True))
        for case, call in usable
    ]
    for case, call in plain:
        for axes in sorted(_batch_axes(_tensors(call)), key=lambda axes: axes.count(None)):
            larger = _changed(call, axes, _grown)
            calls = [call, _changed(call, axes, _other_values), larger, _changed(larger, axes, np.flip)]
            trial = attempt(case, axes, calls)
            if trial and _are_reordered(*trial.stages[-2:]):
                return trial
    for case, call in plain:
        axes = [None] * len(_tensors(call))
        if trial := attempt(case, axes, [call, _changed(call, axes, _other_values)]):
            return trial
    return None


def _tensors(call: Call) -> list[TensorValue]:
    return [leaf for leaf in leaves((call.args, call.kwargs)) if isinstance(leaf, TensorValue)]


def _is_deployable(call: Call) -> bool:
    """A program takes tensors, and no other module."""
    return bool(_tensors(call)) and not any(
        isinstance(arg, Built) for arg in (*call.args, *call.kwargs.values())
    )


def _batch_axes(tensors: list[TensorValue]) -> Iterator[Axes]:
    """The first tensor is batch-major or time-major. Others have the same axis, another, or none."""
    first, *others = (tensor.array.shape for tensor in tensors)
    for axis, size in enumerate(first[:2]):
        guesses = [
            tuple(axis if shape[axis : axis + 1] == (size,) else None for shape in others),
            tuple(shape.index(size) if size in shape else None for shape in others),
            tuple(1 - axis if shape[1 - axis : 2 - axis] == (size,) else None for shape in others),
            (None,) * len(others),
        ]
        yield from ([axis, *guess] for guess in dict.fromkeys(guesses) if size)


def _changed(call: Call, axes: Axes, change: Callable[[np.ndarray, Any], np.ndarray]) -> Call:
    remaining = iter(axes)

    def leaf(value: Any) -> Any:
        if not isinstance(value, TensorValue):
            return value
        axis = next(remaining)
        is_kept = axis is None and change is not _other_values
        return value if is_kept else replace(value, array=np.array(change(value.array, axis)))

    args, kwargs = transform((call.args, call.kwargs), leaf)
    return replace(call, args=args, kwargs=kwargs)


def _other_values(array: np.ndarray, axis: int | None) -> np.ndarray:
    """A compiler may bake the values of its first call in. Masks and indices must stay valid."""
    is_free = array.dtype.kind == "f" and (array < 0).any() and (array > 0).any()
    moved = array if axis is None else np.roll(array, 1, axis)
    return (moved * -1.7).astype(array.dtype) if is_free else moved


def _grown(array: np.ndarray, axis: int) -> np.ndarray:
    more = _other_values(array, axis).take(range(_MORE_ROWS), axis, mode="wrap")
    return np.concatenate([array, more], axis)


def _are_reordered(first: Stage, second: Stage) -> bool:
    pairs = zip(_outputs(first).values(), _outputs(second).values())
    return all(
        one.array.shape == other.array.shape
        and np.allclose(np.sort(one.array, None), np.sort(other.array, None), 1e-3, 1e-4, equal_nan=True)
        for one, other in pairs
    )
