"""Load the worker into every Python process that has this folder on its path, so into children too."""

import importlib.machinery
import importlib.util
import os
import sys


def _load(name: str, path: str) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


_here = os.path.dirname(os.path.abspath(__file__))
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", [p for p in sys.path if p != _here])
if _hidden and _hidden.origin:
    _load("_hidden_sitecustomize", _hidden.origin)
_load("_migrate_worker", os.path.join(os.path.dirname(_here), "__init__.py"))
if "MIGRATE_VERIFY_RUN" in os.environ:
    importlib.import_module("_migrate_worker.following").start(os.environ["MIGRATE_VERIFY_RUN"])
