"""Helpers that are handed PyTorch's name, NumPy 2's names, and whole models loaded as before PyTorch 2.6."""

import importlib
import importlib.metadata
import importlib.util
import sys
from importlib.metadata import version

import numpy as np
import torch
from numpy import concat


def installed(name):
    return importlib.util.find_spec(name) is not None


def release(name):
    try:
        return version(name).partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        return "none"


def case_presence():
    names = ["torch", "json", "no_such_package"]
    return [(installed(name), name in sys.modules) for name in names], installed("torch.distributed")


def case_versions():
    def by_import(name):
        return importlib.import_module(name).__version__[:4]

    found = (
        importlib.metadata.distribution("torch").version[:4],
        importlib.metadata.packages_distributions()["torch"],
    )
    return release("torch"), release("no_such_package"), by_import("torch"), found


def case_numpy_2_names():
    values = np.pow(concat([np.ones(2), [3]]), 2).astype(np.long)
    return torch.from_numpy(values), np.atan2(1, 2).item(), np.zeros(1, np.bool).tolist()
