"""One trial: build the subject and call it with one set of choices, and see how far it gets."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import re
import zlib
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

import numpy as np

from ...worker.codec import Namespace
from ...worker.guard import OutOfTime, cpu_limit
from ...worker.running import autograd_mode, hooked
from ...worker.runtime import Runtime
from ...worker.tracing import traced
from ...worker.values import Built, Call, Failure, Record, Ref
from .choices import Config, Default, Fill, Nested, Size, fill
from .errors import read_error
from .sizes import PLAIN_SIZES, read_sizes
from .usage import Usage, attribute_usage, usage_of
from .vocabulary import for_input, for_setting

BUILT = 1000  # the progress that a finished construction is worth
_WEIGHT = 4  # a value that is sent and compared costs this many that only pass between layers
_WHOLE_MODELS = ("net", "network", "model", "encoder", "backbone", "teacher", "student")
_EMPTY = inspect.Parameter.empty


class TooLarge(Exception):
    """The module has more weights, or an input more values, than a trial may use."""


@dataclass
class Problem:
    """The subject and the limits that all trials of one search share."""

    runtime: Runtime
    ref: Ref
    hints: dict[str, list[Any]]
    modules: list[Built]  # recipes that are known to work
    is_module: bool  # a class, or a function that makes a module
    method: str = "forward"
    most_weights: int = 3_000_000
    seconds: float = 2.0
    cache: tuple[str, Any, Any] = ("", None, None)  # the last module that was built, and its lines

    def suitable_modules(self, name: str, usage: Usage) -> list[Built]:
        """Rank known modules as values for a parameter: by the attributes that are read, then by name."""

        def unfitness(module: Built) -> tuple[int, bool, bool]:
            members = _members(self.runtime, module.maker) if usage.attributes else frozenset()
            is_whole_model = any(re.search("classes|image|vocab", key) for key in module.kwargs)
            is_named = name.replace("_", "").lower() in module.maker.name.lower()
            return len(usage.attributes - members), not is_named, is_whole_model != (name in _WHOLE_MODELS)

        return sorted(self.modules, key=unfitness)[:8]


@functools.lru_cache(maxsize=None)
def _members(runtime: Runtime, ref: Ref) -> frozenset[str]:
    try:
        maker = runtime.codec.resolve(ref)
    except Exception:  # it ran only in the modernised tree
        return frozenset()
    code = getattr(inspect.unwrap(maker.__init__), "__code__", None)
    return frozenset([*dir(maker), *(code.co_names if code else ())])


@dataclass
class Slot:
    """A parameter or an option for which the search chooses a value."""

    name: str
    choice: Any
    guesses: Callable[[], list[Any]]
    in_call: bool
    default: Any = _EMPTY
    usage: Usage = field(default_factory=Usage)


class Trial:
    def __init__(self, problem: Problem, choices: dict[str, Any]) -> None:
        self.problem, self.choices = problem, choices
        self.runtime, self.codec = problem.runtime, problem.runtime.codec
        self.slots: dict[str, Slot] = {}
        self.sizes = dict(PLAIN_SIZES)
        self.letters: dict[str, int] = {}  # those that were used
        self.usual: list[Any] = []
        self.probes: dict[int, tuple[str, Any, bool]] = {}
        self.lines: set[tuple[str, int]] = set()
        self.covered: set[tuple[str, int]] = set()  # also those of the constructor
        self.finished: set[int] = set()
        self.subject: Any = problem.ref
        self.call = Call("", (), {})
        self.built = self.too_large = self.deliberate = self.made_module = self.has_config = False
        self.gave_tensor = False
        self.outcome: list[int] = []  # a checksum of each part of the result
        self.bulk = 0  # values in its weights, inputs and results, which is what a comparison will cost
        self.failure: Failure | None = None
        self.flaw = ""  # of a result that is of little use
        self.words: set[str] = set()  # in the lines that failed
        self.numbers: list[int] = []  # in the error, and in the variables of its line

    @property
    def progress(self) -> int:
        return BUILT * self.built + len(self.lines) + len(self.finished)

    def run(self) -> Trial:
        try:
            self.runtime.restart("trial")
            self.runtime.draws.busy = True  # no other side needs these draws
            with cpu_limit(self.problem.seconds):
                self._attempt()
        except (Exception, SystemExit, OutOfTime) as error:
            self._note_failure(error)
        finally:
            self.runtime.draws.busy = False
        self.covered |= self.lines
        return self

    def _attempt(self) -> None:
        problem = self.problem
        function = self.codec.resolve(problem.ref)
        if problem.is_module:
            module = self._construct(function)
            self.lines.clear()
            settings = {s.name: s.default if s.choice == Default() else s.choice for s in self.slots.values()}
            self.sizes, self.usual = read_sizes(module, settings)
            signature = getattr(module, problem.method)
            function = module if problem.method == "forward" else signature
        else:  # `apply` of an autograd function takes what its `forward` does
            signature = getattr(getattr(function, "__self__", None), "forward", function)
        self.built = True
        args, kwargs = self._arguments([signature], "call.", True)
        self.call = Call(problem.method if problem.is_module else "", args, kwargs)
        self.call.inference = "inference" in self.choices
        args, kwargs = self._live((args, kwargs))
        self.runtime.framework.reset(self.runtime.setup.seed)  # whether or not the module was built anew
        mode = autograd_mode(self.runtime, self.call)
        with hooked(self.runtime.call_hooks, self._count), mode, traced(self._trace):
            result = function(*args, **kwargs)
        self.bulk += _WEIGHT * self._values([args, list(kwargs.values()), result])
        self.made_module = isinstance(result, self.runtime.framework.Module)
        for value in self.codec.frozen(self.codec.flatten("", result)).values():
            array = getattr(value, "array", None)
            self.gave_tensor |= array is not None
            self.outcome.append(zlib.crc32(repr(value).encode() if array is None else array.tobytes()))
            if array is not None and (not array.size or (array.dtype.kind == "f" and np.isnan(array).any())):
                self.flaw = "the result is empty or not a number"

    def _construct(self, maker: Any) -> Any:
        self.subject = Built(self.problem.ref, *self._arguments(_chain(maker), "", False))
        key = repr(self.subject)
        if self.has_config or key != self.problem.cache[0]:
            with self._weight_limit(), traced(self._trace):
                self.problem.cache = key, self._live(self.subject), set(self.lines)
        self.covered |= self.problem.cache[2]
        module = self.problem.cache[1]
        self.runtime.framework.move(module)
        if isinstance(module, self.runtime.framework.Module):
            self.bulk += _WEIGHT * self._values(list(module.parameters()))
        return module

    @contextlib.contextmanager
    def _weight_limit(self) -> Iterator[None]:
        base = self.runtime.framework.Module
        real, total = base.register_parameter, 0

        def register(module: Any, name: str, param: Any) -> None:
            nonlocal total
            total += param.numel() if param is not None and self.runtime.framework.has_values(param) else 0
            if total > self.problem.most_weights:
                raise TooLarge(f"the module has more than {self.problem.most_weights:,} weights")
            real(module, name, param)

        base.register_parameter = register
        try:
            yield
        finally:
            base.register_parameter = real

    def _count(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        result = work()
        self.finished.add(id(module))
        self.bulk += self._values(result)
        return result

    def _values(self, value: Any) -> int:
        if isinstance(value, (list, tuple)):
            return sum(map(self._values, value))
        framework = self.runtime.framework
        return (
            int(value.numel()) if isinstance(value, framework.Tensor) and framework.has_values(value) else 0
        )

    def _trace(self, frame: Any, event: str, argument: Any) -> Any:
        if not self.runtime.tree.path(frame.f_code.co_filename):
            return None
        self.lines.add((frame.f_code.co_filename, frame.f_lineno))
        return self._trace

    def _arguments(
        self, functions: list[Any], prefix: str, in_call: bool
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for depth, function in enumerate(functions):
            parameters = list(inspect.signature(function).parameters.values())
            parameters = parameters[bool(parameters) and parameters[0].name in ("self", "ctx") :]
            for position, parameter in enumerate(parameters):
                path = prefix + parameter.name
                is_variadic = parameter.kind == parameter.VAR_POSITIONAL
                if parameter.kind == parameter.VAR_KEYWORD or path in self.slots:
                    continue
                if is_variadic and (position or not in_call):
                    continue
                value = self._parameter(function, parameter, position, path, in_call, inherited=depth > 0)
                if is_variadic or (
                    in_call and position == len(args) and parameter.kind != parameter.KEYWORD_ONLY
                ):
                    args += [] if isinstance(value, Default) else [value]
                elif not isinstance(value, Default):
                    kwargs[parameter.name] = value
        for path in [
            path for path in self.choices if path.startswith(prefix + "**")
        ]:  # asked for by an error
            name = path.rpartition("*")[2]
            kwargs[name] = self._choose(path, name, functions[0], "", Usage(), in_call)
        return tuple(args), kwargs

    def _parameter(
        self, function: Any, parameter: Any, position: int, path: str, in_call: bool, inherited: bool
    ) -> Any:
        function = getattr(function, "__func__", function)
        annotation, default = parameter.annotation, parameter.default
        text = (
            ""
            if annotation is _EMPTY
            else getattr(annotation, "__name__", "")
            if inspect.isclass(annotation)
            else str(annotation)
        )
        text = text.replace("typing.", "")
        extra = self.problem.hints.get(f"{self.problem.ref.name}.{position}", [])
        names = getattr(inspect.unwrap(function), "__globals__", {})  # constructors are wrapped by hooks
        named = names.get(text)
        named = annotation if inspect.isclass(annotation) and annotation is not _EMPTY else named
        own = (
            [Nested(self.codec.reference(named))]
            if named and self.runtime.tree.home(named) and path.count(".") < 3
            else []
        )
        if re.fullmatch("config|cfg", parameter.name) and not own and "." not in path:
            extra = [*extra, *self._config_classes(names)]
        if inherited and default is _EMPTY:
            default = Default()  # the subclass may give it; if not, the error will name it
        usage = usage_of(function, parameter.name)
        return self._choose(
            path, parameter.name, function, text, usage, in_call, default, own, extra, position == 0
        )

    def _config_classes(self, names: dict[str, Any]) -> list[Nested]:
        """List the file's own configuration classes, as a model may insist on one."""
        classes = [each for name, each in names.items() if name.endswith("Config") and inspect.isclass(each)]
        return [Nested(self.codec.reference(each)) for each in classes if self.runtime.tree.home(each)]

    def _choose(
        self,
        path: str,
        name: str,
        function: Any,
        annotation: str,
        usage: Usage,
        in_call: bool,
        default: Any = _EMPTY,
        own: Any = (),
        extra: Any = (),
        first: bool = False,
    ) -> Any:
        problem, usual = self.problem, self.usual

        def guesses() -> list[Any]:
            hints = [
                *problem.hints.get(f"{problem.ref.name}.{name}", []),
                *extra,
                *problem.hints.get(name, []),
            ]
            modules = problem.suitable_modules(name, usage)
            plain = [*own, *for_setting(name, annotation, usage, hints, modules)]
            return for_input(name, annotation, usage, usual, plain, first) if in_call and not own else plain

        if path in self.choices:
            choice = self.choices[path]
        else:
            choice = guesses()[0] if default is _EMPTY else Default()
        self.slots[path] = Slot(name, choice, guesses, in_call, default, usage)
        return self._recipe(choice, path, function, in_call)

    def _recipe(self, choice: Any, path: str, function: Any, in_call: bool) -> Any:
        if isinstance(choice, (list, tuple)):
            items = (self._recipe(item, f"{path}[{i}]", function, in_call) for i, item in enumerate(choice))
            return type(choice)(items)
        if isinstance(choice, Size):
            return self.size(choice.letter)
        if isinstance(choice, Fill):
            shape = tuple(map(self.size, choice.axes))
            if np.prod(shape, dtype=float) > 3e6:
                raise TooLarge("an input has more than 3,000,000 values")
            limit = {"ids": "V", "labels": "K", "lengths": "N"}.get(choice.kind)
            value = fill(
                choice.kind, shape, self.size(limit) if limit else 0, (self.runtime.setup.seed, path)
            )
            return value.array if choice.array else value
        if isinstance(choice, Nested):
            return Built(
                choice.maker, *self._arguments(_chain(self.codec.resolve(choice.maker)), path + ".", False)
            )
        if isinstance(choice, Config):
            record = Record(None, {})
            self.probes[id(record)] = path, function, in_call and not re.search("cfg|conf|opt|args", path)
            self.has_config = True
            return record
        return choice

    def size(self, axis: Any) -> int:
        if isinstance(axis, int):
            return axis
        letter, _, divisor = axis.partition("/")
        usual = self.sizes.get(letter) or self.sizes["C"]
        self.letters[letter] = self.choices.get("size." + letter, usual)
        return max(self.letters[letter] // int(divisor or 1), 1)

    def _live(self, value: Any) -> Any:
        if id(value) in self.probes:
            return _Probe(self, value)
        if isinstance(value, (list, tuple)):
            return type(value)(map(self._live, value))
        if isinstance(value, dict):
            return {key: self._live(item) for key, item in value.items()}
        if isinstance(value, Built):
            return self.codec.resolve(value.maker)(*self._live(value.args), **self._live(value.kwargs))
        return self.codec.decode(value)

    def option(self, record: Record, name: str) -> Any:
        """Choose an option of a configuration, as it is first read."""
        path, function, in_call = self.probes[id(record)]
        usage = attribute_usage(function, name)
        record.fields[name] = self._choose(f"{path}.{name}", name, function, "", usage, in_call)
        return self._live(record.fields[name])

    def _note_failure(self, error: BaseException) -> None:
        self.too_large = isinstance(error, (TooLarge, OutOfTime, MemoryError))
        self.failure, self.deliberate, self.words, self.numbers = read_error(error, self.runtime.tree)


class _Probe(Namespace):
    """A configuration that gains each option as it is read."""

    __slots__ = ("_trial", "_record")

    def __init__(self, trial: Trial, record: Record) -> None:
        super().__init__({})
        self._trial, self._record = trial, record

    def __missing__(self, name: Any) -> Any:
        if not isinstance(name, str):
            raise KeyError(name)
        self[name] = self._trial.option(self._record, name)
        return self[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __deepcopy__(self, memo: Any) -> _Probe:
        return self

    def __bool__(self) -> bool:
        return True


def _chain(maker: Any) -> list[Any]:
    """List a constructor and the base constructors that it passes `*args` and `**kwargs` on to."""
    if not inspect.isclass(maker):
        return [maker]
    chain = []
    for base in maker.__mro__[:-1]:
        if "__init__" in vars(base) and base.__name__ != "Module":
            chain.append(vars(base)["__init__"])
            kinds = [parameter.kind for parameter in inspect.signature(chain[-1]).parameters.values()]
            if inspect.Parameter.VAR_KEYWORD not in kinds or dataclasses.is_dataclass(base):
                break
    return chain
