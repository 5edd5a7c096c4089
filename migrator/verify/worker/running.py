"""Run one case and note everything that it gives."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import numpy as np

from .direct import NoCounterpart, adapted
from .draws import generator, nudge
from .entry import Entry, gradients_of, values_of
from .pytorch import filled_if_uninitialised, marked_if_uninitialised, rounding_noise
from .runtime import Hook, Runtime
from .state import entries
from .tracing import Tracer, traced
from .values import Built, Call, Case, Opaque, Stage, TensorValue, Variant
from .weights import Births, follow_names, initial_state, same, take_weights, weights_of

CONSTRUCTION = "construction"
UNCHANGED = Opaque("unchanged")


@contextlib.contextmanager
def hooked(hooks: list[Hook], hook: Hook) -> Iterator[None]:
    hooks.append(hook)
    try:
        yield
    finally:
        hooks.remove(hook)


def autograd_mode(runtime: Runtime, call: Call) -> Any:
    return runtime.framework.native.no_grad() if call.inference else contextlib.nullcontext()


def note_draws(runtime: Runtime, stage: Stage) -> None:
    for name, (value, place) in runtime.draws.rates.items():
        stage.optional[name] = value
        if place:
            stage.places[name] = place
    if runtime.draws.made and not runtime.setup.direct:
        stage.optional["seed of the draws"] = runtime.draws.user_seed
    stage.draws += runtime.draws.made
    stage.notes += runtime.take_remarks()
    runtime.draws.rates, runtime.draws.made = {}, []


class CaseRun:
    def __init__(self, runtime: Runtime, case: Case, leader: Stage | None, variant: Variant) -> None:
        self.runtime, self.framework, self.codec = runtime, runtime.framework, runtime.codec
        self.case, self.leader, self.variant = case, leader, variant
        self.tracer = Tracer(runtime)
        self.subject: Any = None
        self.is_module = False

    def run(self) -> list[Stage]:
        with contextlib.ExitStack() as stack:
            if self.variant.trace:
                stack.enter_context(hooked(self.runtime.call_hooks, self.tracer.call_hook))
            stack.enter_context(rounding_noise(self.framework, self.variant))
            self.first, masks = Stage(CONSTRUCTION), self.runtime.draws.masks
            is_leading = self.leader is None and self.framework.name == "torch"
            masks.follow(self.leader.given if self.leader else {}, self.first.given if is_leading else None)
            stack.callback(masks.follow, {}, None)
            masks.orders.clear()
            self.runtime.draws.is_trial = True
            stages = [self._stage(self.first, self._construct)]
            for number, call in enumerate(self.case.calls if stages[0].failure is None else ()):
                mode = ("train" if call.training else "eval") if self.is_module else "call"
                name = mode if call.method in ("", "forward") else f"{call.method}, {mode}"
                stages.append(self._stage(Stage(name), self._call, number, call))
        return stages

    def _stage(self, stage: Stage, work: Callable[..., None], *args: Any) -> Stage:
        try:
            work(stage, *args)
        except (Exception, SystemExit) as error:
            stage.failure = self.runtime.tree.failure(error)
            stage.absent = str(error) if isinstance(error, NoCounterpart) else ""
        stage.trace = self.tracer.take()
        return stage

    def _watched(self) -> Any:
        return traced(self.tracer) if self.variant.trace else contextlib.nullcontext()

    def _construct(self, stage: Stage) -> None:
        runtime, subject, births = self.runtime, self.case.subject, Births(self.runtime)
        self.codec.resolve(subject.maker if isinstance(subject, Built) else subject)  # imports may draw
        runtime.draws.real_offset = self.variant.real_offset
        runtime.restart(CONSTRUCTION)
        runtime.take_remarks()
        if self.framework.name == "paddle":  # it refuses a parameter's name that an earlier instance had
            self.framework.native.utils.unique_name.switch()
        runtime.draws.weights_seed = self.variant.weights_seed
        self.tracer.weights = True
        marked = marked_if_uninitialised(self.framework)
        with hooked(runtime.construction_hooks, births), marked, self._watched():
            self.subject = self.codec.decode(subject)
        self.tracer.weights = False
        self.is_module = isinstance(self.subject, self.framework.Module)
        if self.is_module:
            self.framework.move(self.subject)
            if self.leader:
                follow_names(runtime, self.subject, self.leader)
            initial_state(runtime, self.subject, births, stage)
            if self.leader:
                take_weights(runtime, self.subject, weights_of(self.leader), self.variant)

    def _start_alike(self, module: Any, key: str) -> None:
        """A module that is passed as an argument takes the leader's weights too."""
        self.framework.move(module)
        leader = self.leader and self.leader.given.get(key)
        if leader:
            follow_names(self.runtime, module, leader)
            take_weights(self.runtime, module, weights_of(leader), Variant())
        elif not self.leader:
            self.first.given[key] = Stage(key)
            initial_state(self.runtime, module, Births(self.runtime), self.first.given[key])

    def _call(self, stage: Stage, number: int, call: Call) -> None:
        framework = self.framework
        inputs: list[Any] = []

        def tensor(value: TensorValue) -> Any:
            array = nudge(value.array, value.dtype, self.variant, (number, len(inputs)))
            made = framework.tensor(TensorValue(array, value.dtype, value.sparse))
            inputs.append(None)
            if call.gradients and framework.is_float(made) and not value.sparse:
                framework.require_gradient(made)
                inputs[-1] = made
                return made.clone()  # not a leaf, so that it may be written to
            return made

        self.runtime.restart(("arguments", number))
        args, kwargs = self.codec.decode((call.args, call.kwargs), tensor)
        arguments = {**{f"argument {index + 1}": arg for index, arg in enumerate(args)}, **kwargs}
        modules = {name + ".": arg for name, arg in arguments.items() if isinstance(arg, framework.Module)}
        for name, module in modules.items():
            self._start_alike(module, f"{name} of call {number}")
        if self.is_module:
            modules[""] = self.subject
            self.subject.train() if call.training else self.subject.eval()
        state = self._entries(modules)
        self._prepare(state, call)
        before = self._changeable(arguments, state)
        function = self.subject if call.method in ("", "forward") else self._method(call.method)
        if self.codec.direct:
            function = adapted(
                function, function.forward if function is self.subject and self.is_module else function
            )
        self.runtime.restart(number)
        filled = filled_if_uninitialised(framework, bool(self.variant.noise))
        with autograd_mode(self.runtime, call), filled, self._watched():
            outputs = list(self.codec.flatten("output", function(*args, **kwargs)))
        stage.values.update(self.codec.frozen(outputs))
        stage.has_effect = any(part is not None and not isinstance(part, Opaque) for _, part in outputs)
        note_draws(self.runtime, stage)
        state = self._entries(modules)
        self._note_changes(stage, before, self._changeable(arguments, state))
        if self.runtime.setup.direct:
            self._ignore_drawn_weights(stage, before, state)
        if call.gradients:
            self._backward(outputs)
            numbered = ((number, leaf) for number, leaf in enumerate(inputs, 1) if leaf is not None)
            leaves = {f"input {number}": Entry(framework, "input", leaf) for number, leaf in numbered}
            leaves.update((name, entry) for name, entry in state.items() if entry.kind == "parameter")
            for name, gradient in gradients_of(framework, leaves).items():
                stage.values[f"gradient of {name}"] = gradient

    def _method(self, name: str) -> Any:
        if self.codec.direct and not hasattr(self.subject, name):
            raise NoCounterpart(f"the port's {type(self.subject).__name__} has no {name}")
        return getattr(self.subject, name)

    def _entries(self, modules: dict[str, Any]) -> dict[str, Entry]:
        found = {prefix: entries(self.framework, module) for prefix, module in modules.items()}
        return {prefix + name: entry for prefix in found for name, entry in found[prefix].items()}

    def _prepare(self, state: dict[str, Entry], call: Call) -> None:
        framework = self.framework
        learnt = {
            n: e for n, e in state.items() if e.kind == "parameter" and framework.needs_gradient(e.tensor)
        }
        for entry in learnt.values():
            for tensor in entry.tensors:
                framework.clear_gradient(tensor)
        for name, value in values_of(framework, learnt if call.jitter else {}).items():
            array = value.array
            spread = 0.3 / np.sqrt(array[0].size) if array.ndim > 1 and array.size else 0.2
            moved = array + spread * generator("jitter", name).standard_normal(array.shape)
            if self.runtime.setup.direct and array.ndim == 2 and array.any():
                moved[~array.any(1)] = 0  # training never moves a padding row, and Paddle never reads it
            learnt[name].write(moved)

    def _changeable(self, arguments: dict[str, Any], state: dict[str, Entry]) -> dict[str, Any]:
        parts = [part for name, value in arguments.items() for part in self.codec.flatten(name, value)]
        registered = {name: entry for name, entry in state.items() if entry.kind != "attribute"}
        return {**self.codec.frozen(parts), **values_of(self.framework, registered)}

    def _note_changes(self, stage: Stage, before: dict[str, Any], after: dict[str, Any]) -> None:
        for name, value in after.items():
            old = before.get(name)
            tensors = isinstance(value, TensorValue) and isinstance(old, TensorValue)
            if tensors:
                changed = not same(old.array, value.array)  # type: ignore[union-attr]
            else:
                changed = isinstance(value, TensorValue) or isinstance(old, TensorValue) or old != value
            # Everything small is kept, so that a change on one side alone is judged by its size.
            stage.has_effect |= changed
            keep = changed or not tensors or value.array.size <= 4096
            stage.optional[f"{name} after the call"] = value if keep else UNCHANGED

    def _ignore_drawn_weights(self, stage: Stage, before: dict[str, Any], state: dict[str, Entry]) -> None:
        """An initialiser may draw in any way. What uses it is judged by the distribution."""
        sizes = {int(draw.split()[2]) for draw in stage.draws}
        for name, entry in state.items():
            old = before[name].array if entry.kind == "parameter" and name in before else None
            if old is not None and old.size in sizes and not same(old, entry.value().array):
                stage.ignored.append(f"{name} after the call")
                stage.has_effect = False

    def _backward(self, outputs: list[tuple[str, Any]]) -> None:
        """Go backward from a randomly weighted sum of the outputs.

        A plain sum has no gradient through a softmax.
        """
        framework, total = self.framework, None
        for name, output in outputs:
            if isinstance(output, framework.Tensor) and framework.needs_gradient(output):
                dense = output.to_dense() if framework.is_sparse(output) else output
                weights = np.asarray(generator("weights", name).standard_normal(tuple(dense.shape)))
                term = framework.weighted_sum(dense, weights)
                total = term if total is None else total + term
        if total is not None:
            framework.backward(total)
