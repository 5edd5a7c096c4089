"""Run each configuration in PyTorch's `optim_db` for 20 steps, on PyTorch and migrated, and compare.

Usage: python -m conformance.optim_db [--target TARGET] [--count N] [--only REGEX]
"""

import argparse
import random
import re
import sys
from unittest import mock

from conformance.harness import PRELUDE, TARGETS, assert_same_outcome, case_names, migrated, run_cases

STEPS = 20
DRIVER = f"""\
import torch
from prelude import sample
from torch import optim
from torch.optim import lr_scheduler


def descend(make, schedules, dtype, matrices_only):
    shapes = [(3, 4), (5, 2)] if matrices_only else [(3, 4), (5,), (2, 3, 2), ()]
    weights = [sample(*shape, seed=len(shape)).to(dtype).requires_grad_() for shape in shapes]
    count = sum(w.numel() for w in weights)
    centre, steepness = sample(count, seed=9).to(dtype), (1 + sample(count).abs()).to(dtype) / 8
    optimiser = make(weights)
    schedulers, path = schedules(optimiser), []

    def closure():
        optimiser.zero_grad()
        gaps = torch.cat([w.reshape(-1) for w in weights]) - centre
        loss = (gaps * gaps * steepness).sum()
        loss.backward()
        return loss

    for step in range(1, {STEPS} + 1):
        loss = optimiser.step(closure)
        for scheduler in schedulers:
            scheduler.step(*[loss.item()] * isinstance(scheduler, lr_scheduler.ReduceLROnPlateau))
        if step in (1, 2, 10, {STEPS}):
            path.append(([w.detach().clone() for w in weights], float(optimiser.param_groups[0]["lr"])))
    return path, None if isinstance(optimiser, optim.LBFGS) else optimiser.state_dict()["state"]
"""


def _source(value):
    if isinstance(value, tuple):
        return f"({', '.join(map(_source, value))},)"
    return f"torch.tensor({value.tolist()})" if hasattr(value, "tolist") else repr(value)


def _call(name, first, args, kwargs):
    arguments = [first, *map(_source, args), *(f"{key}={_source(value)}" for key, value in kwargs.items())]
    return f"{name}({', '.join(arguments)})"


def _schedule_sources(database, makers):
    """The database gives functions that build schedulers, so they are run on classes that write source."""
    from torch.optim import lr_scheduler

    def writer(name):
        return lambda optimiser, *args, **kwargs: _call(f"lr_scheduler.{name}", "o", args, kwargs)

    names = [name for name in lr_scheduler.__all__ if hasattr(database, name)]
    with mock.patch.multiple(database, **{name: writer(name) for name in names}):
        return ", ".join(make(None) for make in makers)


def configurations():
    """A call of `descend` for each dense optimiser, with each of its settings and each of its schedules."""
    import torch
    from torch.testing._internal import common_optimizers as database

    calls = []
    for info in database.optim_db:
        name = info.optim_cls.__name__
        if info.only_supports_sparse_grads:
            continue
        for dtype in (torch.float32, torch.float64):
            settings = [given.kwargs for given in info.optim_inputs_func(device="cpu", dtype=dtype)]
            runs = [(kwargs, "") for kwargs in settings]
            runs += [({"lr": 0.01}, _schedule_sources(database, makers)) for makers in info.scheduler_inputs]
            for kwargs, schedules in runs:
                make = _call(f"optim.{name}", "w", (), kwargs)
                calls.append(f"descend(lambda w: {make}, lambda o: [{schedules}], {dtype}, {name == 'Muon'})")
    return calls


def sweep(calls, targets):
    """For each target, the calls that differ from PyTorch, with the difference."""
    text = DRIVER + "".join(f"\n\ndef case_{n}():\n    return {call}\n" for n, call in enumerate(calls))
    files, cases = {"prelude.py": PRELUDE, "sweep.py": text}, case_names("sweep", text)
    wanted, failures = run_cases(files, cases, "torch"), {target: {} for target in targets}
    for target in targets:
        found = run_cases(migrated(files, target, source_version="2.13"), cases, target)
        for case, call in zip(cases, calls):
            try:
                assert_same_outcome(wanted[case], found[case])
            except AssertionError as difference:
                failures[target][call] = " ".join(str(difference).split())
    return failures


def some(calls, count):
    return random.Random(0).sample(calls, count) if count else calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=TARGETS)
    parser.add_argument("--count", type=int, help="run a seeded sample of this size")
    parser.add_argument("--only", default="", help="run the configurations whose source this pattern finds")
    options = parser.parse_args()
    calls = some([call for call in configurations() if re.search(options.only, call)], options.count)
    failures = sweep(calls, [options.target] if options.target else TARGETS)
    for target, differing in failures.items():
        for call, difference in differing.items():
            print(f"{target}: {call}\n    {difference[:400]}")
        print(
            f"{target}: {len(calls) - len(differing)} of {len(calls)} configurations agree over {STEPS} steps"
        )
    sys.exit(any(failures.values()))


if __name__ == "__main__":
    main()
