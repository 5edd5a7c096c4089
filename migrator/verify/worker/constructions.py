"""The modules that a followed command builds: each starts from the leader's weights."""

from __future__ import annotations

import weakref
from collections import Counter
from dataclasses import dataclass
from typing import Any, Callable

from .entry import values_of
from .journal import Journal
from .runtime import Runtime
from .state import entries
from .values import Ref, Stage, TensorValue
from .weights import Births, follow_names, initial, initial_state, take_weights, weights_of

_MOST_CONTAINED = 2**28  # bytes of stages, beyond which a container's weights are not stored again


@dataclass
class Construction:
    """A module that no other module's constructor built."""

    module: weakref.ref[Any]
    key: str  # of its stage
    label: str  # the original's class, and its number among those


@dataclass
class _Unused:
    built: Construction
    stage: Stage
    leader: Stage | None
    hashes: dict[str, int]  # of its tensors, once it had the leader's


class Constructions:
    def __init__(self, runtime: Runtime, births: Births, journal: Journal) -> None:
        self.runtime, self.framework, self.births = runtime, runtime.framework, births
        self.journal, self.variant = journal, journal.run.variant
        self.save, self.leader = journal.save, journal.leader
        self.defaults: list[tuple[Any, dict[str, int]]] = []  # modules as their own constructors left them
        self.counts: Counter[str] = Counter()
        self.all: list[Construction] = []
        self.keys: list[str] = []
        self.unused: list[_Unused] = []
        self.filled_later: list[weakref.ref[Any]] = []  # in a run with changed last bits
        self._settle_before_copies()

    def live(self) -> list[tuple[str, Any]]:
        """Each module with its label."""
        self.all = [built for built in self.all if built.module() is not None]
        return [(built.label, built.module()) for built in self.all]

    def class_name(self, module: Any) -> str:
        """As the original calls it."""
        labels = (label.rpartition(" ")[0] for label, each in self.live() if type(each) is type(module))
        return next(labels, type(module).__name__)

    def build(self, work: Callable[[], Any], module: Any, *, is_compared: bool) -> None:
        name = type(module).__name__
        key = self._key(name)
        known = {id(tensor) for _, old in self.live() for tensor in self._tensors(old)}
        with self.runtime.draws.construction(key, self.variant.weights_seed):
            work()
        # A module on the meta device has no values yet. Each side fills it from a file.
        is_empty = self._is_empty(module)
        is_compared &= not is_empty
        # A container or a wrapper has only tensors that were taken when their own modules were built.
        if all(id(tensor) in known for tensor in self._tensors(module)):
            if self.runtime.setup.direct and is_compared and self._tensors(module):
                self._pair_container(module)
            return
        self.filled_later += [weakref.ref(module)] * bool(is_empty and self.variant.noise)
        leader = self.leader(key) if is_compared else None
        if is_compared and not leader and self.runtime.setup.direct:
            key, leader = self._renamed(module) or (key, None)
        name = leader.name.partition(" ")[2] if leader else name
        self.counts[name.lower()] += 1
        self.keys.append(key)
        built = Construction(weakref.ref(module), key, f"{name} {self.counts[name.lower()]}")
        self.all.append(built)
        if is_compared:
            self._start(built, module, Stage(f"new {name}"), leader)

    def _pair_container(self, module: Any) -> None:
        """Its names show in saved files, and may be numbered otherwise than the original's."""
        name = type(module).__name__.replace("Layer", "Module")
        self.counts[f"container {name}"] += 1
        key = f"container-{name}-{self.counts[f'container {name}']}"
        leader = self.leader(key)
        if leader:
            follow_names(self.runtime, module, leader)
        elif not self.journal.run.leader and self.journal.written < _MOST_CONTAINED:
            stage = Stage(key)
            initial_state(self.runtime, module, self.births, stage)
            self.save(stage, key, compared=False)

    def note_defaults(self, module: Any) -> None:
        """A direct port's defaults for a class do not matter if the program overwrites them all the time."""
        if self.runtime.setup.direct and not self.journal.run.leader and self.runtime.tree.home(type(module)):
            self.defaults.append((module, _hashes(self._values(module))))

    def _key(self, name: str) -> str:
        return f"new-{name.lower()}-{self.counts[name.lower()] + 1}"

    def _tensors(self, module: Any) -> list[Any]:
        return [tensor for entry in entries(self.framework, module).values() for tensor in entry.tensors]

    def _is_empty(self, module: Any) -> bool:
        return any(getattr(tensor, "is_meta", False) for tensor in self._tensors(module))

    def _renamed(self, module: Any) -> tuple[str, Stage] | None:
        """The leader's next module that has as many weights, for a class that has another name there."""
        found = entries(self.framework, module).values()
        size = sum(entry.value().array.size for entry in found if entry.kind == "parameter")
        index = self.leader("modules")
        for key in index.given if index else ():
            stage = self.leader(key) if key not in self.keys else None
            if stage and sum(value.array.size for value in initial(stage.values).values()) == size:
                return key, stage
        return None

    def _start(self, built: Construction, module: Any, stage: Stage, leader: Stage | None) -> None:
        stage.places[""] = self.runtime.tree.here() or ("", 0)
        if leader:
            follow_names(self.runtime, module, leader)
        initial_state(self.runtime, module, self.births, stage)
        self.save(stage, built.key)
        if leader:
            take_weights(self.runtime, module, {**weights_of(leader), **leader.given}, self.variant)
        elif self.runtime.setup.direct and self.framework.name == "torch":
            self.save(Stage("modules", given=dict.fromkeys(self.keys)), "modules", compared=False)
        self.unused.append(_Unused(built, stage, leader, _hashes(self._values(module))))
        self.runtime.draws.weights_seed = self.variant.weights_seed

    def _values(self, module: Any) -> dict[str, TensorValue]:
        return values_of(self.framework, entries(self.framework, module))

    def settle(self) -> None:
        """Just before new modules are used, take weights that were set since as the initial ones.

        `model.apply(init)` may draw in any way that gives the right distribution, and the defaults that it
        overwrites do not matter. The leader's stage keeps those, for code that scales them.
        """
        while self.defaults:
            module, before = self.defaults.pop()
            kept = [name for name, now in _hashes(self._values(module)).items() if now == before.get(name)]
            owner = Ref("", type(module).__qualname__, self.runtime.tree.home(type(module)))
            self.journal.append("defaults", (owner, kept))
        self._nudge_filled_modules()
        waiting, self.unused = self.unused, []
        for each in waiting:
            self.runtime.draws.weights_seed = 0
            module, stage, leader = each.built.module(), each.stage, each.leader
            values = {} if module is None else self._values(module)
            changed = []
            for name, now in _hashes(values).items():
                key = f"initial {name}"
                held = stage.values if key in stage.values else stage.optional
                if now != each.hashes.get(name) and key in held:
                    changed.append(name)
                    stage.given[name], held[key] = held[key], values[name]
            if changed:
                self.save(stage, each.built.key)
            if leader and module is not None:
                # Only a direct port has reason to set what the original leaves alone. Elsewhere it must show.
                taken = {*leader.given, *(changed if self.runtime.setup.direct else ())}
                take_weights(self.runtime, module, weights_of(leader), self.variant, taken)

    def _nudge_filled_modules(self) -> None:
        """Weights that came from a file, and not from the leader, need their last bits changed too."""
        modules, self.filled_later = [ref() for ref in self.filled_later], []
        for module in (each for each in modules if each is not None):
            if self._is_empty(module):
                self.filled_later.append(weakref.ref(module))
            else:
                take_weights(self.runtime, module, self._values(module), self.variant)

    def _settle_before_copies(self) -> None:
        """A deep copy, such as an average of weights, has no construction of its own."""
        real = self.framework.Module.__reduce_ex__

        def reduce(module: Any, protocol: int) -> Any:
            if not self.runtime.draws.constructing:
                self.settle()
            return real(module, protocol)

        self.framework.Module.__reduce_ex__ = reduce


def _hashes(values: dict[str, TensorValue]) -> dict[str, int]:
    return {name: hash(value.array.tobytes()) for name, value in values.items()}
