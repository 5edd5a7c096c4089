"""Load the worker into every Python process that has this folder on its path, so into children too."""

import importlib.machinery
import importlib.util
import os
import sys
import types


def _load(name: str, path: str) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


_here = os.path.dirname(os.path.abspath(__file__))
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", [p for p in sys.path if p != _here])
if _hidden and _hidden.origin:
    _load("_hidden_sitecustomize", _hidden.origin)
# `verify/` becomes a package of its own, without its `__init__.py`, which needs the rest of the tool.
sys.modules["_migrate"] = types.ModuleType("_migrate")
sys.modules["_migrate"].__path__ = [os.path.dirname(os.path.dirname(_here))]
importlib.import_module("_migrate.worker.describing").install()
if "MIGRATE_VERIFY_RUN" in os.environ:
    importlib.import_module("_migrate.worker.following").start(os.environ["MIGRATE_VERIFY_RUN"])
