"""What the built-in optimisers share: checking options, making state, and applying an update rule."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..backend import ON_ONEFLOW, ON_PADDLE, Tensor, cast, native
from ..backend.common.grad_modes import enable_grad, no_grad
from ..core.conversion import is_complex
from ..core.from_data import tensor
from ..core.writes import assign
from ..unsafe.errors import refuse
from .optimizer import Optimizer

_NOT_NEGATIVE_OPTIONS = (
    "lr eps weight_decay momentum lr_decay initial_accumulator_value momentum_decay rho alpha".split()
)


def given_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """An optimiser's defaults are the arguments of its constructor, which passes its `locals()`."""
    return {key: value for key, value in arguments.items() if key not in ("self", "params", "__class__")}


def check_options(options: dict[str, Any]) -> None:
    for key in _NOT_NEGATIVE_OPTIONS:
        value = options.get(key, 0)
        if not isinstance(value, (tuple, list)) and not float(value) >= 0:
            raise ValueError(f"Invalid {key} value: {value}")
    if not all(0 <= float(beta) < 1 for beta in options.get("betas", ())):
        raise ValueError(f"Invalid betas: {options['betas']}")
    if options.get("differentiable"):
        refuse("an optimizer step cannot be differentiated; write the update with tensor operations")


def host_scalar(value: Any) -> Tensor:
    return tensor(float(value), dtype=native.float32, device="cpu")


def _plain_options(group: dict[str, Any]) -> dict[str, Any]:
    """A group with numbers where the user gave tensors or NumPy scalars."""
    options = {**group, "lr": float(group["lr"])}
    for key in ("weight_decay", "momentum"):
        options[key] = float(group.get(key, 0))
    if "betas" in group:
        options["betas"] = tuple(map(float, group["betas"]))
    return options


def working_form(value: Any) -> Any:
    """Half precision is computed in float32, and a complex number is a pair of real ones."""
    if not isinstance(value, Tensor):
        return value
    if value.dtype in (native.float16, native.bfloat16):
        return cast(value, native.float32)
    return native.as_real(value) if is_complex(value) else value


def write_back(target: Tensor, value: Tensor) -> None:
    assign(target, native.as_complex(value) if is_complex(target) else value)


def blend(old: Tensor, new: Tensor, keep: float) -> Tensor:
    return old * keep + new * (1 - keep)


def _count_steps(optimizer: Any, states: list[dict[str, Any]]) -> list[int]:
    """Advance each state's `step`, and return the new counts.

    An operator and a read for each parameter would cost more than its update, so the tensors are views of
    NumPy memory.
    """
    counters = vars(optimizer).setdefault("_step_counters", {})
    counts: list[Any] = []
    for state in states:
        step, memory = counters.get(id(state), (None, None))
        if step is not state["step"]:
            memory = np.array(float(state["step"]), np.float32)
            step = state["step"] = native.from_dlpack(memory) if ON_PADDLE else native.from_numpy(memory)
            counters[id(state)] = step, memory
        elif ON_ONEFLOW and not counts and optimizer.state_was_read:
            step.numpy()  # waits for the queued host operators, which may read or write a count
        count = memory.item() + 1
        memory[()] = count
        counts.append(int(count))
    return counts


class RuleOptimizer(Optimizer):
    """An optimiser given by a formula, and by the target's fused kernel where that is the same formula."""

    _counts_steps = True
    state_was_read = False

    @property
    def state(self) -> Any:
        """Until other code has seen the state, no queued operator can be using it."""
        self.state_was_read = True
        return vars(self)["state"]

    @state.setter
    def state(self, state: Any) -> None:
        self.state_was_read = self.state_was_read or "state" in vars(self)
        self.__dict__["state"] = state

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        check_options(defaults)
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older PyTorch versions saved fewer options, and the step as an int."""
        super().__setstate__(state)
        for group in self.param_groups:
            for key, default in self.defaults.items():
                group.setdefault(key, default)
        for entry in self.state.values():
            if isinstance(entry, dict) and "step" in entry:
                entry["step"] = host_scalar(entry["step"])

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        """The names of the state that starts as zeros of the parameter's shape."""
        return ()

    def _start(self, param: Tensor, options: dict[str, Any]) -> dict[str, Any]:
        return {name: native.zeros_like(param.detach()) for name in self._buffers(options)}

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        """Return the parameter's next value, and rebind the entries of `state` that change."""
        raise NotImplementedError

    def _fused(self, options: dict[str, Any], step: int) -> Callable[..., Any] | None:
        """A kernel that updates a contiguous float32 parameter in place, from its gradient and state."""
        return None

    def _descent(self, x: Tensor, grad: Tensor, options: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Apply weight decay, to the parameter or to the gradient."""
        decay = options["weight_decay"]
        if not decay:
            return x, grad
        if options.get("decoupled_weight_decay"):
            return x * (1 - options["lr"] * decay), grad
        return x, grad + x * decay

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        with no_grad():
            for group in self.param_groups:
                self._step_group(_plain_options(group))
        return loss

    def _step_group(self, options: dict[str, Any]) -> None:
        pairs = [(param, grad) for param in options["params"] if (grad := param.grad) is not None]
        stateful = self._counts_steps or options["momentum"]
        state_of = vars(self)["state"]
        states: list[Any] = [state_of[param] if stateful else {} for param, _ in pairs]
        steps = [0] * len(pairs)
        if self._counts_steps:
            for (param, _), state in zip(pairs, states):
                if "step" not in state:
                    state.update(step=host_scalar(0), **self._start(param, options))
            steps = _count_steps(self, states)
        kernels = {step: self._fused(options, step) for step in set(steps)}
        maximize, float32 = options.get("maximize"), native.float32
        for (param, grad), state, step in zip(pairs, states, steps):
            if maximize:
                grad = -grad
            kernel = kernels[step]
            if kernel and param.dtype is float32 and param.is_contiguous():
                kernel(param, grad, state)
            else:
                self._apply_rule(param, grad, state, options, step)

    def _apply_rule(
        self, param: Tensor, grad: Tensor, state: dict[str, Any], options: dict[str, Any], step: int
    ) -> None:
        if not math.prod(param.shape):
            return
        before = {name: working_form(value) for name, value in state.items() if name != "step"}
        after = dict(before)
        x, grad = self._descent(working_form(param), working_form(grad), options)
        write_back(param, self._rule(x, grad, after, options, step))
        for name, value in after.items():
            if value is before.get(name):
                continue
            if isinstance(value, float):
                state[name] = host_scalar(value)
                continue
            if state.get(name) is None:
                state[name] = native.zeros_like(param.detach())
            write_back(state[name], value)
