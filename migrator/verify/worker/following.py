"""Follow the user's own command from inside: its modules, losses, gradients and optimiser steps.

The original leads and writes its stages to a folder. Every other run takes the leader's weights when a
module is built, and its gradients and weights around each step. So each step is compared from the same
start, and rounding does not build up. `running_on.py` says what happens after the compared steps.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import sys
import threading
import time
from collections import Counter
from typing import Any, Callable

import numpy as np

from .clocks import hasten_clocks
from .constructions import Constructions
from .draws import Draws
from .eager_graphs import run_graphs_eagerly
from .journal import Journal
from .observing import Observer
from .optimisers import watch_clipping
from .pytorch import rounding_noise
from .recording import Recorder
from .running import note_draws
from .running_on import learning_rates, relative_errors, skip_step
from .runtime import Runtime, hook_constructors, hook_method
from .state import children
from .stepping import observe_step
from .tracing import Coverage, Tracer
from .tree import Tree, after_import, is_support
from .values import Place, Position, Run, Stage, loads
from .weights import Births

_MOST_CALLS = 12  # whose outputs are kept, in one step
_MOST_CONSTRUCTION_BYTES = 2**32  # new modules still get the leader's weights once steps no longer do
_HELD = "held"  # the name of a stage whose step was skipped
_WORKER_OPTIONS = (
    "num_workers",
    "prefetch_factor",
    "persistent_workers",
    "timeout",
    "multiprocessing_context",
)
FOLLOWERS: dict[str, Follower] = {}


def start(path: str) -> None:
    with open(path, "rb") as file:
        run: Run = loads(file.read())
    tree = Tree(run.setup)
    follower = FOLLOWERS["this process"] = Follower(run, tree)
    after_import(run.setup.framework, follower.install)
    after_import("torch._dynamo", lambda module: None)  # optimisers load it; untraced is quicker
    # The support module may be what first imports the framework.
    after_import(is_support, follower.adopt_once_installed)
    if not run.setup.uses_accelerator:
        after_import("paddle.distributed.launch.context.device", _launch_on_cpu)
    sys.settrace(follower.trace)
    threading.settrace(follower.trace)


def _launch_on_cpu(devices: Any) -> None:
    """Make Paddle's launcher use the CPU.

    Paddle's launcher reads an empty `CUDA_VISIBLE_DEVICES` as one GPU, and fails on the second process.
    """
    devices.Device.parse_device = staticmethod(lambda: devices.Device(devices.DeviceType.CPU))


class Follower:
    def __init__(self, run: Run, tree: Tree) -> None:
        self.run, self.tree = run, tree
        self.journal = Journal(run)
        self.coverage = Coverage(tree, self._new_line)
        self.recorder: Any = None
        self.tracer: Any = None
        self.step, self.depth = 1, 0
        self.stage = Stage("step 1")
        self.is_used = False
        self.is_held = False  # optimiser steps are skipped, as the leader could store no more weights
        self.schedules: dict[int, Any] = {}  # the line that made each optimiser's scheduler
        self.counts: Counter[str] = Counter()
        self.called: dict[int, Any] = {}
        self.leading: Stage | None = None  # the leader's stage of this step
        self.inside: set[str] = set()
        self.step_hooks: list[Any] = [self._step]
        Draws(run.setup.seed)  # seeds Python and NumPy before the script's first line
        self.observer = Observer(tree, self.journal, self._position, lambda: self.constructions.live())
        atexit.register(self._finish)
        if run.variant.noise:
            hasten_clocks(tree)

    def _position(self) -> Position:
        return self.step, self.counts["call"]

    def _new_line(self, place: Place) -> None:
        self.journal.append("lines", place)
        self.observer.watch_tensors()  # the line before may have patched them

    def trace(self, frame: Any, event: str, argument: Any) -> Any:
        if self.run.setup.forbidden and self.tree.check_origin(frame.f_code.co_filename):
            self.journal.append("borrowed", sorted(self.tree.borrowed))
        if not self.tree.path(frame.f_code.co_filename):
            return None
        if self.run.variant.trace:
            return self.tracer and self.tracer(frame, event, argument)
        if self.recorder:
            self.recorder(frame, event, argument)
        return self.coverage(frame, event, argument)

    def install(self, native: Any) -> None:
        run = self.run
        self.runtime = runtime = Runtime(run.setup, self.tree)
        self.framework = runtime.framework
        self.journal.distributed_rank = self.framework.rank
        runtime.note = self._note  # type: ignore[method-assign]
        runtime.draws.real_offset = run.variant.real_offset
        runtime.restart("command")
        self.births = Births(runtime)
        if run.leader is None:
            origin, most = ("written", 20) if run.written else ("recorded", 2)
            self.recorder = Recorder(runtime, origin, lambda case: self.journal.append("calls", case), most)
            self.recorder.refuse = lambda ref, reason: self.journal.append("refused", (ref, reason))
            runtime.construction_hooks.append(self.recorder.construction_hook)
            runtime.call_hooks.append(self.recorder.call_hook)
        if run.written:
            return
        if run.variant.trace:
            self.tracer = Tracer(runtime)
            self.tracer.active = run.traced_step == 1
            runtime.call_hooks.append(self.tracer.call_hook)
            self._trace_running_frames()
        self.noise = rounding_noise(self.framework, run.variant)
        self.noise.__enter__()
        self.constructions = Constructions(runtime, self.births, self.journal)
        watch_clipping(runtime, native.nn.utils)
        runtime.construction_hooks += [self.births, self._construct]
        runtime.call_hooks.append(self._call)
        self._watch_backward(native.Tensor, "backward")
        if self.framework.name == "paddle":
            hook_constructors(native.optimizer.Optimizer, [self._new_optimiser])
        else:
            self._adopt(native.optim, native.optim.lr_scheduler, native.utils.data)
        if self.framework.name == "oneflow":
            run_graphs_eagerly(native, runtime.remarks)
        runtime.support_hooks.append(self._adopt_support)
        self.observer.install(runtime)

    def adopt_once_installed(self, support: Any) -> None:
        """A part of the support code that loads before the framework has nothing to adopt."""
        if hasattr(self, "runtime"):
            self.runtime.adopt_support(support)

    def _trace_running_frames(self) -> None:
        frame: Any = sys._getframe()
        while frame:
            if self.tree.path(frame.f_code.co_filename):
                frame.f_trace = self.tracer(frame, "call", None)
            frame = frame.f_back

    def _adopt_support(self, support: Any) -> None:
        self._adopt(support, support, support)
        watch_clipping(self.runtime, support)
        self._watch_backward(self.framework.Tensor, "backward")
        for name in ("backward", "tensor_backward"):
            self._watch_backward(support, name)

    def _adopt(self, optimisers: Any, schedulers: Any, data: Any) -> None:
        if hasattr(optimisers, "Optimizer"):
            hook_constructors(optimisers.Optimizer, [self._new_optimiser])
        if hasattr(schedulers, "LRScheduler"):
            hook_constructors(schedulers.LRScheduler, [self._new_scheduler])
        if hasattr(data, "DataLoader"):
            self._load_in_one_process(data.DataLoader)

    def _new_scheduler(self, work: Callable[[], Any], scheduler: Any, args: Any, kwargs: Any) -> None:
        work()
        self.schedules[id(getattr(scheduler, "optimizer", None))] = self.tree.here() or ("", 0)

    def _load_in_one_process(self, loader: Any) -> None:
        """Make a loader class ignore `num_workers`.

        Worker processes would draw in an order of their own.
        """
        real = loader.__init__
        signature = inspect.signature(real)

        @functools.wraps(real)
        def construct(*args: Any, **kwargs: Any) -> None:
            bound = signature.bind(*args, **kwargs)
            if bound.arguments.get("num_workers"):
                self._note("loaders")
                for name in _WORKER_OPTIONS:
                    if name in bound.arguments:
                        bound.arguments[name] = signature.parameters[name].default
            real(*bound.args, **bound.kwargs)

        loader.__init__ = construct

    def _note(self, name: str) -> None:
        if name not in self.runtime.notes:
            self.runtime.notes.add(name)
            self.journal.append("notes", name)

    def _following(self) -> bool:
        return self.step <= self.run.steps

    def _construct(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        if self.depth:
            return work()

        def construct() -> None:
            work()
            self.constructions.note_defaults(module)

        if "construction" in self.inside:
            return construct()
        self.inside.add("construction")
        try:
            self.constructions.build(
                construct, module, is_compared=self.journal.written < _MOST_CONSTRUCTION_BYTES
            )
        finally:
            self.inside.discard("construction")

    def _before_use(self) -> None:
        self.constructions.settle()
        if self.step == 1 and not self.is_used:  # only now is a spawned process's rank known
            self.is_used = True
            self._begin_step()

    def _begin_step(self) -> None:
        self.leading = self.journal.leader(f"step-{self.step}")
        is_leader = self.run.leader is None
        is_full = is_leader and self.step > 1 and self.journal.written > self.run.most_bytes
        self.is_held = is_full or bool(self.leading and self.leading.name == _HELD)
        is_leader = is_leader and self._following()
        self.runtime.draws.masks.follow(
            self.leading.given if self.leading else {}, self.stage.given if is_leader else None
        )

    def _call(self, work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        if not self.depth and not self.inside:
            self._before_use()
        self.depth += 1
        try:
            result = work()
        finally:
            self.depth -= 1
        # A library layer on its own may be a function on the other side, and a wrapper another class.
        is_wrapper = "Parallel" in type(module).__name__
        inner = getattr(module, "module", getattr(module, "_layers", module)) if is_wrapper else module
        is_own = self.tree.home(type(inner))
        # The target's own attention and Transformer layers return other things than PyTorch's do.
        is_alike = isinstance(inner, self.framework.native.nn.Sequential) or not self.run.setup.direct
        is_kept = (
            not self.depth and not self.inside and (is_own or (is_alike and children(self.framework, inner)))
        )
        # A direct port may have a function for a module without weights, such as a loss.
        if is_kept and not (self.run.setup.direct and not list(inner.parameters())):
            self.called.setdefault(id(inner), inner)
            self._keep("call", result, f" ({self.constructions.class_name(inner)})" if is_own else "")
            self._stop_if_due()
        return result

    def _add_to_loss(self, loss: Any) -> bool:
        """A direct port may go backward once from a sum, where the original does so from each term."""
        total, term = self.stage.values.get("loss 1"), self.framework.value(loss)
        if total is None or total.array.shape != term.array.shape:
            return False
        total.array = np.asarray(total.array + term.array)
        return True

    def _keep(self, kind: str, value: Any, label: str = "") -> None:
        if kind == "loss" and self.run.setup.direct and self._add_to_loss(value):
            return
        self.counts[kind] += 1
        if self.counts[kind] > (_MOST_CALLS if self.run.stop else 10 * _MOST_CALLS):
            return
        name = f"{'output of call' if kind == 'call' else kind} {self.counts[kind]}{label}"
        self.stage.values.update(self.runtime.codec.frozen(self.runtime.codec.flatten(name, value)))
        self.stage.places[name] = self.tree.here() or ("", 0)
        note_draws(self.runtime, self.stage)

    def _finish(self) -> None:
        self._save_last_stage()
        self.observer.finish()

    def _save_last_stage(self) -> None:
        """Save what followed the last optimiser step. Without an optimiser, that is the whole run."""
        if self.stage.values:
            self.stage.trace = self.tracer.take() if self.tracer else []
            self.journal.save(self.stage, f"step-{self.step}")

    def _watch_backward(self, owner: Any, name: str) -> None:
        real = getattr(owner, name, None)
        if real is None:
            return

        @functools.wraps(real)
        def backward(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            if "backward" in self.inside or not isinstance(tensor, self.framework.Tensor):
                return real(tensor, *args, **kwargs)
            self._keep("loss", tensor)
            self.inside.add("backward")
            try:
                return real(tensor, *args, **kwargs)
            finally:
                self.inside.discard("backward")

        setattr(owner, name, backward)

    def _new_optimiser(self, work: Callable[[], Any], optimiser: Any, args: Any, kwargs: Any) -> None:
        self.births.places[id(optimiser)] = self.tree.here()
        for name in ("step", "minimize"):  # Paddle's takes a step too
            owner = next((cls for cls in type(optimiser).__mro__ if name in vars(cls)), None)
            if owner:
                hook_method(owner, name, self.step_hooks)
        work()  # only now, as OneFlow's constructor keeps the `step` that it finds

    def _step(self, work: Callable[[], Any], optimiser: Any, args: Any, kwargs: Any) -> Any:
        if "step" in self.inside:
            return work()
        stage, place = self.stage, self.births.places.get(id(optimiser)) or ("", 0)
        stage.places["optimiser"] = place
        if id(optimiser) in self.schedules:
            stage.places["schedule"] = self.schedules[id(optimiser)]
        self._before_use()
        is_compared = self._following() and not self.is_held
        summary = {} if is_compared else learning_rates(self.runtime, optimiser)
        self.inside.add("step")
        try:
            if self.is_held:
                result, stage = skip_step(args, kwargs), Stage(_HELD)
                self._note("held")
            else:
                built, called = self.constructions.live(), list(self.called.values())
                result = observe_step(
                    self.runtime, work, optimiser, built, called, stage, self.leading, self.run.variant
                )
        finally:
            self.inside.discard("step")
        if self.tracer:
            stage.trace = self.tracer.take()
            self.tracer.active = self.step + 1 == self.run.traced_step
        if is_compared or self.run.leader is None:
            self.journal.save(stage, f"step-{self.step}", compared=is_compared)
        if not is_compared:
            summary.update(relative_errors(stage, self.leading or stage))
            self.observer.keep("step", self.tree.here() or place, "", summary)
        self.step += 1
        self.stage, self.called = Stage(f"step {self.step}"), {}
        self.counts["call"] = self.counts["loss"] = 0
        self._begin_step()
        self._stop_if_due()
        return result

    def _stop_if_due(self) -> None:
        """End the process at the step that was asked for, where the leader ended, or when time is up."""
        run, program, position = self.run, self.journal.program, self._position()
        is_last = run.last_step is not None and self.step > run.last_step
        is_reached = any((program, position) >= stop for stop in run.until.items())
        may_end = self.step > run.steps or self.counts["call"] > _MOST_CALLS
        if not run.stop or not (is_last or is_reached or (may_end and time.time() > run.deadline)):
            return
        if is_reached or run.leader is None:  # elsewhere the stage would lack what the leader's has
            self._save_last_stage()
        self.journal.append("stops", (program, position))
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
