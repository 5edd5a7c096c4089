"""Schedules that rise and fall, some with the momentum moving the other way."""

from __future__ import annotations

import math
from typing import Any, Callable

from .optimizer import Optimizer
from .schedulers import LRScheduler, callable_state, for_each_group, set_rate
from .schedulers_decay import cosine_descent


class CosineAnnealingWarmRestarts(LRScheduler):
    """The target's schedule does not edit the optimiser's groups, or take a fractional epoch."""

    last_epoch: int

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        if not (isinstance(T_0, int) and isinstance(T_mult, int) and T_0 > 0 and T_mult > 0):
            raise ValueError(f"T_0 and T_mult must be positive integers, not {T_0} and {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        level = cosine_descent(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * level for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        if epoch is None and self.last_epoch >= 0:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            epoch = epoch or 0
            if epoch < 0:
                raise ValueError(f"Expected non-negative epoch, but got {epoch}")
            self.T_cur, self.T_i = epoch if self.T_mult > 1 else epoch % self.T_0, self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self.last_epoch = math.floor(epoch)
        self._apply(self.get_lr)


class _MomentumCycle(LRScheduler):
    def _cycle_momentum(self, low: Any, high: Any, fresh: bool) -> tuple[list[float], list[float]]:
        if not {"momentum", "betas"} & set(self.optimizer.defaults):
            raise ValueError("cycle_momentum needs an optimizer with momentum or betas")
        self.use_beta1 = "betas" in self.optimizer.defaults
        lows = for_each_group(self.optimizer, "base_momentum", low)
        highs = for_each_group(self.optimizer, "max_momentum", high)
        if fresh:
            for group, low, high in zip(self.optimizer.param_groups, lows, highs):
                group.update(max_momentum=high, base_momentum=low)
        return lows, highs

    def _set_momentum(self, group: dict[str, Any], momentum: float) -> None:
        if getattr(self, "use_beta1", "betas" in group):
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_MomentumCycle):
    """The target's schedule, where it has one, leaves the momentum alone."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: Any,
        max_lr: Any,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: Any = 0.8,
        max_momentum: Any = 0.9,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        self._attach(optimizer)
        if scale_fn is None:
            if mode not in ("triangular", "triangular2", "exp_range"):
                raise ValueError(f"Unknown mode {mode!r}, and no scale_fn")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        lows = for_each_group(optimizer, "base_lr", base_lr)
        if last_epoch == -1:
            for group, rate in zip(optimizer.param_groups, lows):
                set_rate(group, rate)
        self.max_lrs = for_each_group(optimizer, "max_lr", max_lr)
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode, self._scale_fn_custom = mode, gamma, scale_mode, scale_fn
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            limits = self._cycle_momentum(base_momentum, max_momentum, last_epoch == -1)
            self.base_momentums, self.max_momentums = limits
        super().__init__(optimizer, last_epoch)
        self.base_lrs = lows

    def scale_fn(self, x: float) -> float:
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Any]:
        done, place = divmod(self.last_epoch / self.total_size, 1)
        height = place / self.step_ratio if place <= self.step_ratio else (1 - place) / (1 - self.step_ratio)
        height *= self.scale_fn(int(done) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            for group, low, high in zip(self.optimizer.param_groups, self.base_momentums, self.max_momentums):
                self._set_momentum(group, high - (high - low) * height)
        return [low + (high - low) * height for low, high in zip(self.base_lrs, self.max_lrs)]

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "_scale_fn_custom": callable_state(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "_scale_fn_custom": self._scale_fn_custom})
        if state_dict.get("_scale_fn_custom"):
            vars(self._scale_fn_custom).update(state_dict["_scale_fn_custom"])


def _cycle_phase(end_step: float, rates: str, momenta: str) -> dict[str, Any]:
    """A phase names the entries of a group between which it moves."""
    keys = ("end_step", "start_lr", "end_lr", "start_momentum", "end_momentum")
    return dict(zip(keys, (end_step, *rates.split(), *momenta.split())))


class OneCycleLR(_MomentumCycle):
    """The target's schedule, where it has one, ends at another rate and leaves the momentum alone."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: Any,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: Any = 0.85,
        max_momentum: Any = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        self._attach(optimizer)
        total = (epochs or 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        if not isinstance(total, int) or total <= 0:
            raise ValueError("Give total_steps, or epochs and steps_per_epoch, as positive integers")
        if not 0 <= pct_start <= 1 or anneal_strategy not in ("cos", "linear"):
            raise ValueError("pct_start must be between 0 and 1, and anneal_strategy 'cos' or 'linear'")
        self.total_steps, self._anneal_func_type, self.cycle_momentum = total, anneal_strategy, cycle_momentum
        peak, falling = float(pct_start * total) - 1, "base_momentum max_momentum"
        self._schedule_phases = [_cycle_phase(peak, "initial_lr max_lr", "max_momentum base_momentum")]
        if three_phase:
            self._schedule_phases.append(_cycle_phase(2 * peak, "max_lr initial_lr", falling))
            self._schedule_phases.append(_cycle_phase(total - 1, "initial_lr min_lr", "max_momentum " * 2))
        else:
            self._schedule_phases.append(_cycle_phase(total - 1, "max_lr min_lr", falling))
        if last_epoch == -1:
            for group, high in zip(optimizer.param_groups, for_each_group(optimizer, "max_lr", max_lr)):
                start = high / div_factor
                group.update(initial_lr=start, max_lr=high, min_lr=start / final_div_factor)
        if cycle_momentum:
            self._cycle_momentum(base_momentum, max_momentum, last_epoch == -1)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        step, start = self.last_epoch, 0.0
        if step > self.total_steps:
            raise ValueError(f"Tried to step {step} times. The number of total steps is {self.total_steps}")
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        progress = (step - start) / (phase["end_step"] - start)
        left = cosine_descent(progress) if self._anneal_func_type == "cos" else 1 - progress

        def between(group: dict[str, Any], name: str) -> float:
            first, last = group[phase[f"start_{name}"]], group[phase[f"end_{name}"]]
            return last + (first - last) * left

        if self.cycle_momentum:
            for group in self.optimizer.param_groups:
                self._set_momentum(group, between(group, "momentum"))
        return [between(group, "lr") for group in self.optimizer.param_groups]
