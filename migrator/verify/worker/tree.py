"""Tell the user's code from other code, and import it."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import os
import re
import sys
import traceback
from types import FrameType, ModuleType
from typing import Any, Callable, Iterator

from .values import Failure, Place, Ref, Setup

BORROWED = (
    "it runs {} from the original's folder. Remove what leads there: a `sys.path` entry, a link or PYTHONPATH"
)
_SUPPORT_PREFIXES = ("paddle_compat", "oneflow_compat")
_SET_UP_CALLS = ("add_argument", "set_defaults", "append", "insert", "update", "register")


def is_support(name: str) -> bool:
    """Say whether a module's name, or a path in a tree, belongs to a port's support code."""
    return any(part.startswith(_SUPPORT_PREFIXES) for part in re.split(r"[./\\]", name))


class Tree:
    def __init__(self, setup: Setup) -> None:
        self.root = os.path.join(setup.root, "")
        self.import_paths = setup.import_paths
        self.scripts = set(setup.scripts)
        self.borrowed: set[str] = set()  # files of the original whose code the port ran
        self._forbidden = setup.forbidden
        self._originals: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._modules: dict[str, ModuleType | BaseException] = {}

    def path(self, filename: str) -> str:
        """The path in the tree; empty for other code and for the support module."""
        if filename not in self._paths:
            full = os.path.abspath(filename)
            own = full.startswith(self.root) and full.endswith(".py")
            own = own and not is_support(full[len(self.root) :])
            self._paths[filename] = full[len(self.root) :].replace(os.sep, "/") if own else ""
        return self._paths[filename]

    def check_origin(self, filename: str) -> str:
        """Note code that runs from a file of the original. Returns the file's path, the first time."""
        if filename not in self._originals:
            names = os.path.abspath(filename), os.path.realpath(filename)
            self._originals[filename] = next(filter(None, map(self._forbidden.get, names)), "")
        path = self._originals[filename]
        if not path or path in self.borrowed:
            return ""
        self.borrowed.add(path)
        return path

    def home(self, thing: Any) -> str:
        """The file of the tree that defines a class or function."""
        return self.path(getattr(sys.modules.get(getattr(thing, "__module__", "")), "__file__", None) or "")

    def here(self, frame: FrameType | None = None) -> Place | None:
        """The innermost line of the user's code that is running."""
        frame = frame or sys._getframe(1)
        while frame and not self.path(frame.f_code.co_filename):
            frame = frame.f_back
        return (self.path(frame.f_code.co_filename), frame.f_lineno) if frame else None

    def failure(self, error: BaseException) -> Failure:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if self.path(frame.filename)]
        place = (self.path(own[-1].filename), own[-1].lineno or 0) if own else None
        shown = [frame for frame in frames if not frame.filename.startswith(os.path.dirname(__file__))]
        lines = traceback.format_list(shown[-12:]) + traceback.format_exception_only(type(error), error)
        kind = next(cls.__name__ for cls in type(error).__mro__ if cls.__module__ == "builtins")
        message = str(error).replace(self.root, "")
        return Failure(kind, message[:2000], place, "".join(lines).replace(self.root, "")[-6000:])

    def resolve(self, ref: Ref) -> Any:
        found: Any = self.load(ref.path) if ref.path else importlib.import_module(ref.module)
        for part in ref.name.split("."):
            found = getattr(found, part)
        return found

    def load(self, path: str) -> ModuleType:
        if path not in self._modules:
            try:
                self._modules[path] = self._import(path)
            except (Exception, SystemExit) as error:
                self._modules[path] = error
        module = self._modules[path]
        if isinstance(module, BaseException):
            raise module
        return module

    def _import(self, path: str) -> ModuleType:
        """Import a file under each name that it may have, as research code is run from many folders."""
        filename = os.path.join(self.root, path)
        errors = []
        for folder in self._folders(filename):
            name = os.path.relpath(filename, folder)[:-3].replace(os.sep, ".").replace(".__init__", "")
            _forget_namesakes(folder, self)
            sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
            sys.argv[:] = [filename]
            try:
                if path in self.scripts and name not in sys.modules:
                    return _import_definitions(name, filename)
                module = importlib.import_module(name)
                if self.path(getattr(module, "__file__", None) or "") == path:
                    return module
                return _import_definitions("_shadowed_" + name, filename)
            except ImportError as error:
                errors.append(error)
        raise errors[0]

    def _folders(self, filename: str) -> Iterator[str]:
        """Yield the folders from which a file may be imported."""
        above_packages = os.path.dirname(filename)
        while os.path.exists(os.path.join(above_packages, "__init__.py")):
            above_packages = os.path.dirname(above_packages)
        folders = [above_packages, *self.import_paths, os.path.dirname(filename)]
        return (folder for folder in dict.fromkeys(folders) if filename.startswith(os.path.join(folder, "")))


def _forget_namesakes(folder: str, tree: Tree) -> None:
    """Unload modules that this folder has its own version of: two folders may each have a `model.py`."""
    for entry in os.listdir(folder):
        name = entry[:-3] if entry.endswith(".py") else entry
        loaded = getattr(sys.modules.get(name), "__file__", None) or ""
        if tree.path(loaded) and not loaded.startswith(os.path.join(folder, entry)):
            for key in [key for key in sys.modules if key.partition(".")[0] == name]:
                del sys.modules[key]


def _import_definitions(name: str, filename: str) -> ModuleType:
    """Run a script's imports, its definitions and what they depend on, but not its work."""
    if "." in name and not name.startswith("_shadowed_"):
        importlib.import_module(name.rpartition(".")[0])
    spec = importlib.util.spec_from_file_location(name, filename)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with open(filename, "rb") as file:
        whole = ast.parse(file.read(), filename)
    statements = _needed(whole.body)
    futures = [s for s in statements if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    for statement in statements:
        whole.body = [*futures, statement]
        try:
            exec(compile(whole, filename, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit):
            # Anything else that is missing shows in the checks that need it.
            if isinstance(statement, ast.ClassDef):
                del sys.modules[name]
                raise
    return module


def _names(node: ast.AST, context: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _needed(body: list[ast.stmt]) -> list[ast.stmt]:
    def has(node: ast.AST, *kinds: type) -> bool:
        return any(isinstance(inner, kinds) for inner in ast.walk(node))

    def sets_up(statement: ast.stmt) -> bool:
        call = getattr(statement, "value", None)
        return getattr(getattr(call, "func", None), "attr", "") in _SET_UP_CALLS

    functions = {s.name: s for s in body if isinstance(s, ast.FunctionDef)}
    wanted = {"sys"}
    for statement in body:
        trains = any(getattr(node, "attr", "") in ("backward", "eval") for node in ast.walk(statement))
        if isinstance(statement, ast.ClassDef) or (statement in functions.values() and not trains):
            local = _names(statement, ast.Store) | {getattr(node, "arg", "") for node in ast.walk(statement)}
            wanted |= _names(statement, ast.Load) - local
    kept: list[ast.stmt] = []
    for statement in reversed(body):
        if isinstance(statement, (ast.ClassDef, ast.FunctionDef)):
            kept.append(statement)
        elif has(statement, ast.For, ast.While, ast.With):
            continue
        elif (
            has(statement, ast.Import, ast.ImportFrom)
            or _names(statement, ast.Store) & wanted
            or (sets_up(statement) and _names(statement, ast.Load) & wanted)
        ):
            kept.append(statement)
            wanted |= _names(statement, ast.Load)
    return kept[::-1]


class _ImportWatcher:
    def __init__(self, matches: Callable[[str], bool], callback: Callable[[ModuleType], None]) -> None:
        self.matches, self.callback = matches, callback

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if not self.matches(name):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_tell(module: ModuleType) -> None:
                tracing = sys.gettrace()
                sys.settrace(None)  # which would slow a large import down severalfold
                try:
                    run(module)
                finally:
                    sys.settrace(tracing)
                self.callback(sys.modules[name])

            spec.loader.exec_module = run_and_tell
        return spec


def after_import(wanted: str | Callable[[str], bool], callback: Callable[[ModuleType], None]) -> None:
    """Call back when the module of this name has loaded, or each one whose name passes this test."""
    sys.meta_path.insert(0, _ImportWatcher(wanted if callable(wanted) else wanted.__eq__, callback))
