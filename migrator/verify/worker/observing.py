"""Record what a command gives its user: printed lines, saved tensors and tensors that leave the framework."""

from __future__ import annotations

import contextlib
import functools
import gc
import io
import os
import re
import sys
import types
import weakref
from collections import Counter, deque
from collections.abc import Mapping
from typing import Any, Callable, Iterator

import numpy as np

from .journal import Journal
from .printing import Printing, author
from .runtime import Runtime, hook_method
from .state import entries
from .tree import Tree, after_import, is_support
from .values import Excerpt, Observation, Place, Position, TensorValue, excerpt

_EXTRACTORS = ("item", "tolist", "numpy", "__float__", "__int__", "__array__")
_TEXTS = ("__format__", "__repr__", "__str__")
_SAVERS = {
    "safetensors.torch": "save_file",
    "safetensors.paddle": "save_file",
    "safetensors.numpy": "save_file",
    "torchvision.utils": "save_image",
    "flowvision.utils": "save_image",
}
_TEXT_FILES = (".json", ".jsonl", ".csv", ".tsv", ".txt")
_ARRAY_FILES = (".npy", ".npz")
_LARGEST_TEXT, _LARGEST_ARRAYS = 2**20, 2**28
_MOST_FILES = 200
_MOST_SPELLED = 8  # values of a printed tensor that stay in its line
_MOST_SAVED_PARTS = 20_000


def _is_kept(count: int, first: int) -> bool:
    """Keep the first occurrences of something, then ever fewer of them."""
    return count % (1 << (count // first).bit_length()) == 0


def _relay(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _call_from(caller: types.FrameType, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call with the caller's globals in the calling frame, since support code asks who called it."""
    return types.FunctionType(_relay.__code__, caller.f_globals)(function, args, kwargs)


class Observer:
    def __init__(
        self,
        tree: Tree,
        journal: Journal,
        position: Callable[[], Position],
        modules: Callable[[], list[tuple[str, Any]]],
    ) -> None:
        """`position` says how far the run is, and `modules` lists those that it has built."""
        self.tree, self.journal, self.position, self.modules = tree, journal, position, modules
        self.runtime: Runtime | None = None
        self.printing = Printing(tree, lambda place, line: self.keep("printed", place, "", line))
        self._counts: Counter[Any] = Counter()
        self._wrappers: set[Any] = set()
        self._is_saving = self._has_extracted = False
        self._files: dict[str, Place] = {}  # that the user's code wrote
        self._dumped: deque[weakref.ref[Any]] = deque(maxlen=16)  # modules whose state the user's code took
        self._read: set[str] = set()
        self._started = os.path.getmtime(os.path.join(journal.run.folder, "run"))
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._audit)
        after_import(
            _SAVERS.__contains__, lambda module: self._watch_saving(module, _SAVERS[module.__name__])
        )

    def install(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._watch_saving(runtime.framework.native, "save")
        runtime.support_hooks.append(self._adopt_support)
        if runtime.setup.direct and runtime.framework.name != "torch":
            hook_method(runtime.framework.Module, "state_dict", [self._note_state_dict])
        self.watch_tensors()

    def keep(self, kind: str, place: Place, name: str, value: Any, number: int = 0) -> None:
        journal, position = self.journal, self.position()
        is_computed = self._has_extracted or position > (1, 0)
        process = journal.next_program() if kind == "printed" else journal.program, journal.rank, os.getpid()
        journal.append(
            "observations", Observation(kind, *process, position, is_computed, place, name, number, value)
        )

    def watch_tensors(self) -> None:
        """Wrap the methods that take values out of a tensor, again if they have been patched since."""
        if self.runtime:
            tensor = self.runtime.framework.Tensor
            for name in (*_EXTRACTORS, *_TEXTS):
                self._watch_extraction(tensor, name)
            for subclass in type.__subclasses__(tensor):  # parameters have a text of their own
                for name in vars(subclass).keys() & set(_TEXTS):
                    self._watch_extraction(subclass, name)

    def finish(self) -> None:
        self.printing.finish()
        if self._files:
            _flush_open_files()
        for path, place in list(self._files.items()):
            with contextlib.suppress(OSError, ValueError):  # it was removed, or holds pickles
                self._keep_file(path, place)

    def _note_state_dict(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        state = work()
        caller = self.tree.path(sys._getframe(2).f_code.co_filename)
        self._dumped += [weakref.ref(module)] * bool(caller)
        return state

    def _adopt_support(self, support: Any) -> None:
        for name in ("save", "safetensors_save_file", "save_image"):
            self._watch_saving(support, name)
        for name in ("item", "tolist", "numpy"):
            self._watch_extraction(support, name)

    def _wrap(self, owner: Any, name: str, wrap: Callable[[Any], Callable[..., Any]]) -> None:
        real = getattr(owner, name, None)
        if callable(real) and real not in self._wrappers:
            wrapper = functools.wraps(real)(wrap(real))
            self._wrappers.add(wrapper)
            setattr(owner, name, wrapper)

    def _watch_extraction(self, owner: Any, name: str) -> None:
        def wrap(real: Any) -> Callable[..., Any]:
            def extract(*args: Any, **kwargs: Any) -> Any:
                caller = sys._getframe(1)
                result = _call_from(caller, real, args, kwargs)
                place = author(self.tree, caller) if args and caller.f_code is not _relay.__code__ else None
                if place:
                    self._extracted(place, args[0], result if name in _TEXTS else "")
                return result

            return extract

        self._wrap(owner, name, wrap)

    def _extracted(self, place: Place, tensor: Any, text: str) -> None:
        assert self.runtime
        framework = self.runtime.framework
        self._has_extracted = True
        self._counts[place] += 1
        is_kept = _is_kept(self._counts[place], 128)
        if not isinstance(tensor, framework.Tensor) or not (is_kept or "(" in text):
            return
        try:
            value = framework.value(tensor)
        except Exception:  # a tensor without values can be printed too
            return
        if "(" in text:
            numbers = value.array.reshape(-1).real.tolist() if value.array.size <= _MOST_SPELLED else []
            self.printing.expect(text, " ".join(f"{number:.8g}" for number in numbers))
        if is_kept:
            self.keep("extracted", place, "", excerpt(value), self._counts[place])

    def _watch_saving(self, owner: Any, name: str) -> None:
        def wrap(real: Any) -> Callable[..., Any]:
            def save(*args: Any, **kwargs: Any) -> Any:
                was_saving, self._is_saving = self._is_saving, True
                try:
                    result = _call_from(sys._getframe(1), real, args, kwargs)
                finally:
                    self._is_saving = was_saving
                if not was_saving:
                    self._saved(*[*args, *kwargs.values(), None][:2])
                return result

            return save

        self._wrap(owner, name, wrap)

    def _saved(self, content: Any, file: Any) -> None:
        path = file if isinstance(file, (str, os.PathLike)) else getattr(file, "name", None)
        place = self.tree.here()
        if place and isinstance(path, (str, os.PathLike)):  # a buffer never reaches the user
            self._counts["saved", place] += 1
            parts = self._parts("", content) if _is_kept(self._counts["saved", place], 16) else ()
            kept = dict(part for _, part in zip(range(_MOST_SAVED_PARTS), parts))
            self.keep("saved", place, os.path.basename(path), kept)

    def _parts(self, key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Excerpt | float]]:
        """The tensors and numbers in a saved object, by their paths in it."""
        framework = self.runtime.framework if self.runtime else None
        items: Any = ()
        if isinstance(value, TensorValue):
            yield key, excerpt(value)
        elif framework and isinstance(value, framework.Tensor):
            if framework.has_values(value) and not getattr(value, "is_meta", False):
                yield key, excerpt(framework.value(value))
        elif isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc":
            yield key, excerpt(TensorValue(np.asarray(value), str(value.dtype)))
        elif isinstance(value, (int, float)):
            yield key, float(value)
        elif framework and isinstance(value, framework.Module):
            items = [
                (name, e.value()) for name, e in entries(framework, value).items() if e.kind != "attribute"
            ]
        elif isinstance(value, Mapping):
            items = self._in_pytorch_layout(value).items()
        elif isinstance(value, (list, tuple)):
            items = enumerate(value[:1000])
        for name, item in items if depth < 8 else ():
            yield from self._parts(f"{key}/{name}" if key else str(name), item, depth + 1)

    def _in_pytorch_layout(self, saved: Mapping[Any, Any]) -> dict[Any, Any]:
        """Give a state dict of the target's own layers the original's names and layouts."""
        remaining = dict(saved)
        renamed: dict[str, TensorValue] = {}
        if self.runtime and self.runtime.setup.direct and self.runtime.framework.name != "torch":
            held = set(map(id, saved.values()))
            # The module that the dict came from gives the names: it may be a copy, a container or a part.
            modules = [
                *filter(None, (ref() for ref in reversed(self._dumped))),
                *(m for _, m in self.modules()),
            ]
            listed = [entries(self.runtime.framework, module) for module in modules]
            listed.sort(key=lambda found: -sum(id(entry.tensor) in held for entry in found.values()))
            for found in listed:
                found = {name: e for name, e in found.items() if held.issuperset(map(id, e.tensors))}
                used = {id(tensor) for entry in found.values() for tensor in entry.tensors}
                renamed.update((name, entry.value()) for name, entry in found.items())
                remaining = {key: item for key, item in remaining.items() if id(item) not in used}
                held -= used
        return {**remaining, **renamed}

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event != "open" or not isinstance(args[0], (str, os.PathLike)):
            return
        path = os.path.abspath(args[0])
        if args[2] & (os.O_WRONLY | os.O_RDWR):
            is_wanted = str(path).endswith(_TEXT_FILES + _ARRAY_FILES) and len(self._files) < _MOST_FILES
            place = author(self.tree, sys._getframe().f_back) if is_wanted else None
            if place:
                self._files.setdefault(path, place)
        elif str(path).startswith(self.tree.root) and path not in self._read and len(self._read) < 10_000:
            self._read.add(path)
            name = path[len(self.tree.root) :]
            is_data = not re.search(r"\.pyc?$", name) and not is_support(name) and os.path.isfile(path)
            if is_data and os.path.getmtime(path) < self._started:  # else the command made it
                self.journal.append("reads", name)

    def _keep_file(self, path: str, place: Place) -> None:
        name, size = os.path.basename(path), os.path.getsize(path)
        if path.endswith(_ARRAY_FILES) and size <= _LARGEST_ARRAYS:
            self.keep("saved", place, name, dict(self._parts("", np.load(path))))
        elif path.endswith(_TEXT_FILES) and size <= _LARGEST_TEXT:
            with open(path, encoding="utf-8", errors="replace") as file:
                self.keep("printed", place, name, file.read())


def _flush_open_files() -> None:
    """Scripts often leave it to the interpreter to close their files."""
    for each in gc.get_objects():
        if type(each) is io.TextIOWrapper:
            with contextlib.suppress(OSError, ValueError):
                each.flush()
