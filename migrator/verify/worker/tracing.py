"""Watch the user's code line by line: which lines ran, and which values they gave."""

from __future__ import annotations

import dis
import sys
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, Callable, Iterator

from .state import own_entries, submodules
from .tree import Tree
from .values import Event, Place, digest

if TYPE_CHECKING:
    from .runtime import Runtime

_MOST_EVENTS = 60_000


@contextmanager
def traced(function: Any) -> Iterator[None]:
    before = sys.gettrace()
    sys.settrace(function)
    try:
        yield
    finally:
        sys.settrace(before)


class Coverage:
    """A trace function that reports each line once, and then leaves fully covered functions alone."""

    def __init__(self, tree: Tree, report: Callable[[Place], None]) -> None:
        self.tree, self.report = tree, report
        self.pending: dict[tuple[str, CodeType], set[int]] = {}

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if not self.tree.path(code.co_filename):
            return None
        key = code.co_filename, code  # code objects of different files can be equal
        if key not in self.pending:
            self.pending[key] = {line for _, line in dis.findlinestarts(code) if line}
        return self._line if self.pending[key] else None

    def _line(self, frame: FrameType, event: str, argument: Any) -> Any:
        pending = self.pending[frame.f_code.co_filename, frame.f_code]
        if frame.f_lineno in pending:
            pending.discard(frame.f_lineno)
            self.report((self.tree.path(frame.f_code.co_filename), frame.f_lineno))
        return self._line


class Tracer:
    """A trace function that notes each value that a line changes, and the output of each submodule."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.framework, self.tree = runtime, runtime.framework, runtime.tree
        self.events: list[Event] = []
        self.active = True
        self.weights = False  # also watch the weights of modules in local variables
        self.names: dict[int, str] = {}
        self.running: list[str] = []
        self.hooked: dict[int, Any] = {}

    def take(self) -> list[Event]:
        events, self.events, self.hooked = self.events, [], {}
        return events

    def call_hook(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        if not self.active:
            return work()
        if not self.running:
            self.names.update((id(inner), name) for name, inner in submodules(self.framework, module))
        name = self.names.get(id(module), "")
        self.running.append(name)
        try:
            result = work()
        finally:
            self.running.pop()
        parts = self.runtime.codec.flatten("", result)
        first = next((part for _, part in parts if isinstance(part, self.framework.Tensor)), None)
        if first is not None and name and len(self.events) < _MOST_EVENTS:
            place = self.tree.here() or ("", 0)
            self.events.append(Event("layer", place, name, self._digest(first), name, type(module).__name__))
        return result

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        path = self.tree.path(frame.f_code.co_filename)
        if not path or frame.f_code.co_name.startswith(("<listcomp", "<genexpr", "<dictcomp", "<setcomp")):
            return None
        seen: dict[str, Any] = {}
        line, started = frame.f_lineno, self.active
        if self.active and len(self.events) < _MOST_EVENTS:
            # A wrong argument is laid at the line that passed it.
            caller = self.tree.here(frame.f_back) or (path, line)
            self._note_changes(dict(frame.f_locals), seen, caller, quietly=False)

        def step(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal line, started
            if event != "exception" and self.active and len(self.events) < _MOST_EVENTS:
                variables = dict(frame.f_locals)
                if event == "return":
                    variables["the result"] = argument
                self._note_changes(variables, seen, (path, line), quietly=not started)
                started = True
            line = frame.f_lineno
            return step

        return step

    def _note_changes(
        self, variables: dict[str, Any], seen: dict[str, Any], place: Place, quietly: bool
    ) -> None:
        submodule = self.running[-1] if self.running else ""
        for name, value in self._watched(variables):
            is_tensor = isinstance(value, self.framework.Tensor)
            try:
                summary: Any = self._digest(value) if is_tensor else float(value)
            except Exception:  # a tensor without values, such as one whose storage was freed
                continue
            mark: Any = (
                repr(summary) if not is_tensor else (summary.shape, summary.dtype, summary.needs_gradient)
            )
            mark = mark, is_tensor and summary.sample.tobytes()
            if is_tensor and not quietly and not self.weights:
                self._watch_gradient(value, Event("gradient", place, name, None, submodule))
            if seen.get(name) != mark:
                seen[name] = mark
                if not quietly:
                    self.events.append(Event("variable", place, name, summary, submodule))

    def _watched(self, variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        kinds = (self.framework.Tensor, int, float)
        for name, value in variables.items():
            if isinstance(value, kinds):
                yield name, value
            elif isinstance(value, (list, tuple)):
                items = enumerate(value[:8])
                yield from ((f"{name}[{index}]", item) for index, item in items if isinstance(item, kinds))
            elif isinstance(value, self.framework.Module) and "_parameters" in vars(value):
                yield from self._attributes(name, value)

    def _attributes(self, name: str, module: Any) -> Iterator[tuple[str, Any]]:
        for key, value in vars(module).items():
            # A port drops `inplace` where it changes nothing. Elsewhere a tensor shows the difference.
            if type(value) in (int, float, bool) and not key.startswith("_") and key != "inplace":
                yield f"{name}.{key}", value
        owners = list(submodules(self.framework, module))[:40] if self.weights else [("", module)]
        for prefix, owner in owners:
            for key, entry in own_entries(self.framework, owner):
                if self.weights or entry.kind != "parameter":
                    yield ".".join(filter(None, (name, prefix, key))), entry.tensor

    def _digest(self, tensor: Any) -> Any:
        framework = self.framework
        return digest(framework.array(tensor), framework.dtype(tensor), framework.needs_gradient(tensor))

    def _watch_gradient(self, tensor: Any, event: Event) -> None:
        if id(tensor) in self.hooked or not self.framework.needs_gradient(tensor) or tensor.is_leaf:
            return
        self.hooked[id(tensor)] = tensor

        def arrived(gradient: Any) -> None:
            if gradient is not None:
                event.value = digest(self.framework.array(gradient), self.framework.dtype(gradient))

        self.events.append(event)
        tensor.register_hook(arrived)
