"""From one call that works to a set of cases that reach as much of the code as they can."""

from __future__ import annotations

import contextlib
import inspect
import time
from dataclasses import replace
from typing import Any, Iterator

from ...worker.codec import STAND_IN
from ...worker.guard import OutOfTime, cpu_limit
from ...worker.recording import Recorder
from ...worker.running import hooked
from ...worker.runtime import Runtime
from ...worker.tracing import traced
from ...worker.values import Built, Case, Found, Ref, calls_from
from .choices import Default, Fill
from .moves import Move, in_turn
from .search import LIGHT, lighten, search
from .trial import Problem, Trial
from .vocabulary import IMAGE, LAYERS, TOKENS, VECTORS, role

_MOST_CASES = 6
_LARGE = 80_000_000
_HEAVY = 12_000_000  # the bulk of a trial that is compared as it is, with no variations


def find_cases(
    runtime: Runtime, ref: Ref, hints: dict[str, list[Any]], modules: list[Built], seen: bool, seconds: float
) -> Found:
    """Search for arguments with which a module or function runs, and build its cases from them.

    `modules` are constructor calls that work. `seen` says that other code was seen to call the subject.
    """
    try:
        subject = runtime.codec.resolve(ref)
    except (Exception, SystemExit) as error:
        failure = runtime.tree.failure(error)
        reason = f"the original cannot be imported: {failure}"
        return Found(reason=reason, details=failure.details, final=True, repeatable=False)
    is_class = inspect.isclass(subject)
    if is_class and issubclass(subject, runtime.framework.native.autograd.Function):
        ref, is_class = replace(ref, name=ref.name + ".apply"), False
    elif is_class and not issubclass(subject, runtime.framework.Module):
        return Found(irrelevant=True)
    problem = Problem(runtime, ref, hints, modules, is_class, seconds=max(seconds / 4, 1))
    methods = _methods(runtime, subject) if is_class else []
    if is_class and subject.forward is runtime.framework.Module.forward:
        if not methods:
            return Found(reason="it has no forward method", final=True)
        problem.method = methods.pop(0)
    trial, rejected = _solve(problem, seen, seconds)
    if trial.failure:
        place = " at {}:{}".format(*trial.failure.place) if trial.failure.place else ""
        stage = "inputs" if trial.built else "constructor arguments"
        reason = f"no {stage} were found; the best attempt gave {trial.failure}{place}"
        return Found(
            reason=reason,
            wants_modules=any(
                STAND_IN in slot.guesses()[:10]
                for slot in trial.slots.values()
                if slot.choice != Default() or slot.name in trial.words
            ),
        )
    trial = lighten(trial, seconds)
    if trial.bulk > _HEAVY:
        return Found(
            [Case(trial.subject, [trial.call, replace(trial.call, training=False)])], _calls_within(trial)
        )
    trials, refusals = _variations(trial, seconds / 2)
    cases = [
        Case(found.subject, calls_from(found.call, problem.is_module, thorough=found is trial))
        for found in trials
    ]
    cases += _other_methods(trial, methods, seconds / 10)
    for refusal in [*refusals, *rejected][:2]:
        cases.append(Case(refusal.subject, [replace(refusal.call, raises=True)]))
    return Found(cases, _calls_within(trial))


def _solve(problem: Problem, seen: bool, seconds: float) -> tuple[Trial, list[Trial]]:
    seconds = seconds / 5 if seen else seconds  # there is something to fall back on
    trial, rejected = search(problem, {}, seconds)
    if trial.made_module and not problem.is_module:
        problem.is_module = True
        choices = {path[len("call.") :]: slot.choice for path, slot in trial.slots.items()}
        trial, rejected = search(problem, choices, seconds)
    if trial.too_large and not trial.built and not seen:
        problem.most_weights, problem.seconds = _LARGE, seconds
        trial, rejected = search(problem, trial.choices, 2 * seconds)
    return trial, rejected


def _variations(base: Trial, seconds: float) -> tuple[list[Trial], list[Trial]]:
    """Vary the options of a working trial. Returns the variations to keep, and those that the code rejects.

    It keeps each one that reaches new lines, and one that sets all the other options together.
    """
    deadline = time.process_time() + seconds
    problem = base.problem
    kept, refusals, lines, mixed = [base], [], set(base.covered), base
    for move in _options(base):
        if time.process_time() > deadline:
            break
        is_set = any(repr(mixed.choices.get(path)) != repr(base.choices.get(path)) for path in move)
        if is_set and not _stands_alone(move):
            continue
        start = base if _stands_alone(move) else mixed
        trial = Trial(problem, {**start.choices, **move}).run()
        if trial.failure or trial.flaw or trial.bulk > max(2 * base.bulk, 2 * LIGHT):
            refusals += [trial] * trial.deliberate
        elif _is_ignored(move, start, trial):
            continue
        elif _stands_alone(move) or trial.covered - lines and mixed.covered - trial.covered - base.covered:
            if len(kept) < _MOST_CASES and (trial.covered - lines or not _is_text(move)):
                kept.append(trial)
                lines |= trial.covered
        else:
            if len(kept) < _MOST_CASES and mixed.covered - trial.covered - set().union(
                *(k.covered for k in kept)
            ):
                kept.append(mixed)
            mixed = trial
            lines |= trial.covered
    return kept + [mixed] * (mixed not in kept), refusals


def _is_ignored(move: Move, start: Trial, trial: Trial) -> bool:
    """Say whether a move only invents an argument that has no effect.

    An invented argument that the original never looks at may be of any kind, and proves nothing.
    """
    slots = [start.slots.get(path) for path in move]
    is_invented = all(slot and slot.in_call and slot.default is None for slot in slots)
    return is_invented and trial.outcome == start.outcome and trial.covered <= start.covered


def _is_text(move: Move) -> bool:
    return any(isinstance(value, str) for value in move.values())


def _stands_alone(move: Move) -> bool:
    return _is_text(move) or "alone" in move


def _options(base: Trial) -> Iterator[Move]:
    slots = base.slots
    rates = [p for p, slot in slots.items() if role(slot.name)[0] == "rate" and slot.choice == Default()]
    yield from ({path: 0.25} for path in rates if slots[path].default in (0, None))
    if base.letters.get("H", 0) == base.letters.get("W"):
        yield {"size.W": base.letters["W"] * 2}
    widths = [p for p, slot in slots.items() if role(slot.name)[0] == "width" and type(slot.choice) is int]
    for index, path in enumerate(widths):  # equal widths hide a swap
        if any(slots[earlier].choice == slots[path].choice for earlier in widths[:index]):
            yield {path: slots[path].choice + 8 * index}
    required = [p for p, slot in slots.items() if slot.in_call and isinstance(slot.choice, Fill)]
    if not base.usual and len(required) == 1:  # nothing says which rank it is meant for
        yield from (
            {required[0]: other, "alone": True}
            for other in (IMAGE, LAYERS, TOKENS, VECTORS)
            if other != slots[required[0]].choice
        )
    for path in (path for path, slot in slots.items() if slot.in_call and slot.choice in LAYERS):
        yield from ({path: layer, "alone": True} for layer in LAYERS[1:])
    sources: list[list[Move]] = []
    edges: list[Move] = []
    for path, slot in slots.items():
        value = slot.default if slot.choice == Default() else slot.choice
        if isinstance(value, bool) and role(slot.name)[1] != [False]:
            sources.append([{path: not value}])
        elif slot.usage.strings:
            sources.append([{path: text} for text in slot.usage.strings[:6] if text != value])
        elif value is None and slot.name not in ("device", "dtype", "generator", "out"):
            known = slot.in_call or role(slot.name)[0] != "unknown" or slot.usage.called
            sources.append([{path: guess} for guess in slot.guesses()[: 6 if slot.in_call else 1] if known])
        elif value == 1 and "stride" in slot.name:
            sources.append([{path: 2}])
        elif type(value) is float and role(slot.name)[0] != "rate":  # `<` for `<=` shows only at the bound
            edges += [{path: bound, "alone": True} for bound in set(slot.usage.bounds) - {value}]
    yield from in_turn(sources)
    yield from edges[:2]


def _methods(runtime: Runtime, cls: Any) -> list[str]:
    """Public methods of the class's own, such as `encode` or `generate`, that do no input or output."""
    found = []
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and name != "forward" and not name.startswith("_"):
            code = inspect.unwrap(member).__code__
            touches_files = {"open", "load", "save", "os", "backward", "step"} & set(code.co_names)
            if (
                not hasattr(runtime.framework.Module, name)
                and not touches_files
                and "init" not in name
                and "reset" not in name
            ):
                found.append(name)
    return found


def _other_methods(base: Trial, methods: list[str], seconds: float) -> list[Case]:
    cases = []
    for method in methods[:8]:
        code = inspect.unwrap(getattr(base.problem.runtime.codec.resolve(base.problem.ref), method)).__code__
        if (code.co_filename, code.co_firstlineno) in base.covered:
            continue
        start = {path: value for path, value in base.choices.items() if not path.startswith("call.")}
        trial, _ = search(replace(base.problem, method=method), start, seconds)
        if trial.failure is None and not trial.flaw and trial.gave_tensor:
            cases.append(Case(trial.subject, calls_from(trial.call, True, thorough=False)))
    return cases


def _calls_within(trial: Trial) -> list[Case]:
    """Record the calls that a working trial makes to other modules and functions of the tree."""
    runtime = trial.runtime
    cases: list[Case] = []
    recorder = Recorder(runtime, "found", cases.append, most=1)
    with contextlib.suppress(Exception, OutOfTime), contextlib.ExitStack() as stack:
        stack.enter_context(cpu_limit(trial.problem.seconds))
        stack.enter_context(hooked(runtime.construction_hooks, recorder.construction_hook))
        stack.enter_context(hooked(runtime.call_hooks, recorder.call_hook))
        stack.enter_context(traced(recorder))
        subject = runtime.codec.decode(trial.subject)
        if trial.problem.is_module:
            runtime.framework.move(subject)
        args, kwargs = runtime.codec.decode((trial.call.args, trial.call.kwargs))
        method = trial.call.method
        (subject if method in ("", "forward") else getattr(subject, method))(*args, **kwargs)
    return cases
