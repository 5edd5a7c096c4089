"""Schedules that compute each rate from the last one, so that they chain and follow edits by hand."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from .optimizer import Optimizer
from .schedulers import LRScheduler, callable_state, for_each_group


class _FunctionSchedule(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        self.lr_lambdas = for_each_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "lr_lambdas": [callable_state(f) for f in self.lr_lambdas]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            if state:
                vars(function).update(state)


class LambdaLR(_FunctionSchedule):
    """The target's schedule takes a rate, not an optimiser and its groups."""

    def get_lr(self) -> list[Any]:
        return [base * function(self.last_epoch) for base, function in zip(self.base_lrs, self.lr_lambdas)]


class MultiplicativeLR(_FunctionSchedule):
    """The target's schedule takes a rate, not an optimiser and its groups."""

    def get_lr(self) -> list[Any]:
        if self._is_initial:
            return self._scaled(1)
        return [rate * function(self.last_epoch) for rate, function in zip(self._scaled(1), self.lr_lambdas)]


class _FactorSchedule(LRScheduler):
    """A schedule whose rate is the initial one times a function of the epoch."""

    def _level(self, epoch: Any) -> float:
        raise NotImplementedError

    def _change(self) -> float:
        """The factor between the last epoch's rate and this one's."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        return self._scaled(self._change())

    def _get_closed_form_lr(self) -> list[Any]:
        return [base * self._level(self.last_epoch) for base in self.base_lrs]


class StepLR(_FactorSchedule):
    """The target's schedule does not continue from the rate in the optimiser's groups."""

    def __init__(
        self,
        optimizer: Optimizer,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: Any) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change(self) -> float:
        return self.gamma if self.last_epoch and self.last_epoch % self.step_size == 0 else 1


class MultiStepLR(_FactorSchedule):
    """The target's schedule does not continue from the rate in the optimiser's groups."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: Any) -> float:
        return self.gamma ** sum(milestone <= epoch for milestone in Counter(self.milestones).elements())

    def _change(self) -> float:
        return self.gamma ** Counter(self.milestones)[self.last_epoch]  # old checkpoints hold a list


class ExponentialLR(_FactorSchedule):
    """The target's schedule does not continue from the rate in the optimiser's groups."""

    def __init__(
        self, optimizer: Optimizer, gamma: float, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: Any) -> float:
        return self.gamma**epoch

    def _change(self) -> float:
        return 1 if self._is_initial else self.gamma


class ConstantLR(_FactorSchedule):
    """The target's schedule does not continue from the rate in the optimiser's groups."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"The factor must be between 0 and 1, not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: Any) -> float:
        return self.factor if epoch < self.total_iters else 1

    def _change(self) -> float:
        if self.last_epoch == 0:
            return self.factor
        return 1 / self.factor if self.last_epoch == self.total_iters else 1


class LinearLR(_FactorSchedule):
    """The target's schedule does not continue from the rate in the optimiser's groups."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError("start_factor must be in (0, 1], and end_factor in [0, 1]")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: Any) -> float:
        return self.start_factor + (self.end_factor - self.start_factor) * min(1, epoch / self.total_iters)

    def _change(self) -> float:
        if self.last_epoch == 0:
            return self.start_factor
        if self._is_initial or self.last_epoch > self.total_iters:
            return 1
        return self._level(self.last_epoch) / self._level(self.last_epoch - 1)


class PolynomialLR(_FactorSchedule):
    """The target's schedule does not continue from the rate in the optimiser's groups."""

    def __init__(
        self,
        optimizer: Optimizer,
        total_iters: int = 5,
        power: float = 1.0,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _level(self, epoch: Any) -> float:
        return (1 - min(1, epoch / self.total_iters)) ** self.power

    def _change(self) -> float:
        if self._is_initial or self.last_epoch > self.total_iters:
            return 1
        left = self.total_iters - self.last_epoch
        return (left / (left + 1)) ** self.power


def cosine_descent(progress: float) -> float:
    """Falls from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingLR(LRScheduler):
    """The target's schedule does not continue from the rate in the optimiser's groups."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_max: int,
        eta_min: float = 0.0,
        last_epoch: int = -1,
        verbose: Any = False,
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        epoch, floor, rates = self.last_epoch, self.eta_min, self._scaled(1)
        if self._is_initial:
            return rates
        if self._step_count == 1 and epoch > 0:
            return self._get_closed_form_lr()
        level = cosine_descent(epoch / self.T_max)
        if (epoch - 1 - self.T_max) % (2 * self.T_max) == 0:  # leaving the trough, where no ratio exists
            return [rate + (base - floor) * level for rate, base in zip(rates, self.base_lrs)]
        ratio = level / cosine_descent((epoch - 1) / self.T_max)
        return [floor + (rate - floor) * ratio for rate in rates]

    def _get_closed_form_lr(self) -> list[Any]:
        level = cosine_descent(self.last_epoch / self.T_max)
        return [self.eta_min + (base - self.eta_min) * level for base in self.base_lrs]
