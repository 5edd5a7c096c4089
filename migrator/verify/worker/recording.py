"""Note the calls that running code makes into the tree, so that each can be replayed alone."""

from __future__ import annotations

import inspect
from collections import Counter
from types import FrameType
from typing import Any, Callable

from .codec import CannotReplay
from .runtime import Runtime
from .values import Built, Call, Case, Ref, TensorValue, describe, leaves

_MOST_LOOKS = 40  # at one class or function, after which its calls are no longer encoded


class Recorder:
    """A trace function for functions and methods, with hooks for modules."""

    def __init__(self, runtime: Runtime, origin: str, keep: Callable[[Case], None], most: int = 2) -> None:
        self.runtime, self.codec, self.tree = runtime, runtime.codec, runtime.tree
        self.origin, self.keep, self.most = origin, keep, most
        self.looks: Counter[Any] = Counter()
        self.kept: dict[Any, set[str]] = {}
        self.largest: dict[Any, int] = {}  # a call of twice this many values is kept, however late it comes
        self.refuse: Callable[[Ref, str], None] = lambda ref, reason: None

    def construction_hook(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        try:
            recipe = Built(
                self.codec.reference(type(module)), self.codec.encode(args), self.codec.encode(kwargs)
            )
        except CannotReplay as reason:
            self._refuse(type(module), reason)
            return work()
        work()
        self.codec.recipes[module] = recipe

    def call_hook(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        if self.tree.home(type(module)):
            self._record(type(module), module, "forward", args, kwargs)
        return work()

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if not self.tree.path(code.co_filename) or code.co_name.startswith(("<", "__")):
            return
        if self.looks[code] >= _MOST_LOOKS or code.co_flags & inspect.CO_GENERATOR and frame.f_lasti > 8:
            return
        self.looks[code] += 1
        spec = inspect.getargvalues(frame)
        named = {name: spec.locals.get(name) for name in spec.args}
        first = named.get(spec.args[0]) if spec.args else None
        function = frame.f_globals.get(code.co_name)
        if (
            getattr(inspect.unwrap(function) if inspect.isfunction(function) else None, "__code__", None)
            is code
        ):
            self._record(function, None, "", *self._bind(function, named, spec))
        elif isinstance(first, self.runtime.framework.Module) and code.co_name != "forward":
            method = getattr(first, code.co_name, None)
            called_from_outside = frame.f_back is None or frame.f_back.f_locals.get("self") is not first
            if inspect.ismethod(method) and called_from_outside and not code.co_name.startswith("_"):
                del named[spec.args[0]]
                self._record(type(first), first, code.co_name, *self._bind(method, named, spec))

    def _bind(
        self, function: Any, named: dict[str, Any], spec: Any
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Rebuild a call's arguments from its frame.

        Defaults are left out, so that the port's own are checked.
        """
        parameters = inspect.signature(function).parameters
        extra = tuple(spec.locals[spec.varargs]) if spec.varargs else ()
        kwargs = dict(spec.locals[spec.keywords]) if spec.keywords else {}
        args = []
        for name, value in named.items():
            parameter = parameters.get(name)
            if parameter is None:
                continue
            positional = parameter.default is parameter.empty or extra
            if positional and parameter.kind != parameter.KEYWORD_ONLY:
                args.append(value)
            elif value is not parameter.default:
                kwargs[name] = value
        return (*args, *extra), kwargs

    def _record(self, owner: Any, module: Any, method: str, args: Any, kwargs: Any) -> None:
        kept = self.kept.setdefault((owner, method), set())
        self.looks[owner, method] += 1
        size = self._size([*args, *kwargs.values()])
        is_largest = size > 2 * self.largest.get((owner, method), size)
        if not is_largest and (len(kept) >= self.most or self.looks[owner, method] > _MOST_LOOKS):
            return
        self.largest[owner, method] = max(size, self.largest.get((owner, method), 0))
        try:
            subject = self.codec.encode(owner if module is None else module)
            call = Call(method, self.codec.encode(args), self.codec.encode(kwargs))
        except CannotReplay as reason:
            self._refuse(owner, reason)
            return
        signature = describe(subject) + describe(call)
        if self.origin == "written":  # the user chose these values
            tensors = [leaf for leaf in leaves((call.args, call.kwargs)) if isinstance(leaf, TensorValue)]
            signature += str([hash(tensor.array.tobytes()) for tensor in tensors])
        if signature not in kept:
            kept.add(signature)
            self.keep(Case(subject, [call], self.origin))

    def _size(self, values: list[Any]) -> int:
        tensor = self.runtime.framework.Tensor
        return sum(int(value.numel()) for value in values if isinstance(value, tensor))

    def _refuse(self, owner: Any, reason: CannotReplay) -> None:
        if self.tree.home(owner):
            self.refuse(Ref("", owner.__qualname__, self.tree.home(owner)), str(reason))
