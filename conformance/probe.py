"""Run `case_*` functions under one framework, and store their results as plain values.

Usage: python probe.py FRAMEWORK FOLDER RESULTS MODULE:FUNCTION...
"""

import importlib
import os
import pickle
import signal
import sys
import traceback
import warnings

import numpy as np

SECONDS_PER_CASE = 120


def plain(value, framework):
    if isinstance(value, framework.Tensor):
        dtype = str(value.dtype).rpartition(".")[2].lower()
        value = value.detach().cpu()
        if dtype == "bfloat16":
            value = value.to(framework.float32)
        if framework.__name__ == "torch":
            value = value.resolve_conj().resolve_neg()
        return ("tensor", dtype, np.array(value.numpy()))
    if isinstance(value, np.ndarray):
        return ("array", str(value.dtype), value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, framework.dtype):
        return "dtype " + str(value).rpartition(".")[2].lower()
    if isinstance(value, dict):
        return {key: plain(item, framework) for key, item in value.items()}
    if isinstance(value, list | tuple) or type(value).__name__ == "Size":
        return [plain(item, framework) for item in value]
    for kind in (bool, int, float, complex, str, bytes):
        if isinstance(value, kind):
            return kind(value)
    if value is not None:
        raise TypeError(f"cannot compare a {type(value).__name__}")
    return None


def encode(value):
    """Arrays as bytes, since NumPy 1 cannot read NumPy 2's pickles, or the reverse."""
    if isinstance(value, tuple):
        kind, dtype, array = value
        return kind, dtype, (array.dtype.str, array.shape, array.tobytes())
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return [encode(item) for item in value] if isinstance(value, list) else value


def restorer(framework):
    """A function that takes all patches off the framework again."""
    owners = [framework, framework.nn.functional, framework.Tensor, framework.nn.Parameter, framework.dtype]
    owners += [framework.pir.Value] if framework.__name__ == "paddle" else [framework.device]
    saved = [(owner, dict(vars(owner))) for owner in owners]

    def restore():
        for owner, members in saved:
            for name, member in list(vars(owner).items()):
                if name not in members and isinstance(owner, type):
                    delattr(owner, name)
                elif members.get(name, member) is not member:
                    setattr(owner, name, members[name])
            for name in members.keys() - vars(owner).keys():
                setattr(owner, name, members[name])
        for name in [name for name in sys.modules if name.startswith("_migrate") or "_compat" in name]:
            del sys.modules[name]

    return restore


def main(name, folder, results, *cases):
    if name != "torch":
        sys.modules.update(torch=None, migrator=None)  # migrated code stands on the target alone
    warnings.simplefilter("ignore")
    framework = importlib.import_module(name)
    sys.path[0] = folder
    restore = restorer(framework) if os.environ.get("CASES_APART") else lambda: None
    with open(results, "ab", buffering=0) as file:
        for case in cases:
            module, _, function = case.partition(":")
            signal.alarm(SECONDS_PER_CASE)
            restore()
            try:
                (framework.seed if name == "paddle" else framework.manual_seed)(0)
                value = getattr(importlib.import_module(module), function)()
                outcome = {"value": encode(plain(value, framework))}
            except Exception:
                outcome = {"error": traceback.format_exc(limit=-6)}
            file.write(pickle.dumps(outcome))
    os._exit(0)  # a framework's own teardown may hang


if __name__ == "__main__":
    main(*sys.argv[1:])
