"""Running averages of a model's weights: `torch.optim.swa_utils`."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, Callable

from ..backend import Tensor, cast, native, place_of
from ..backend.common.grad_modes import no_grad
from ..core.conversion import is_floating_point, to
from ..core.from_data import tensor
from ..core.writes import assign
from ..nn.layers.norms import _BatchNorm
from ..nn.modules.module import Module
from .optimizer import Optimizer
from .schedulers import LRScheduler, for_each_group
from .schedulers_decay import cosine_descent


def _moved_towards(average: Tensor, current: Tensor, share: float) -> Tensor:
    if not is_floating_point(average):
        average, current = cast(average, native.float32), cast(current, native.float32)
    return average + (current - average) * share


def get_swa_avg_fn() -> Callable[..., Tensor]:
    """The target has no equal-weight average of parameters."""
    return lambda average, current, count: _moved_towards(average, current, 1 / (int(count) + 1))


def get_ema_avg_fn(decay: float = 0.999) -> Callable[..., Tensor]:
    """The target has no exponential average of parameters."""
    if not 0 <= decay <= 1:
        raise ValueError(f"The decay must be between 0 and 1, not {decay}")
    return lambda average, current, count: _moved_towards(average, current, 1 - decay)


def _averaging_in_place(rule: Callable[..., Tensor]) -> Callable[..., None]:
    def update(averages: list[Tensor], currents: list[Tensor], count: Any) -> None:
        with no_grad():
            for average, current in zip(averages, currents):
                assign(average, rule(average, current, count))

    return update


def get_swa_multi_avg_fn() -> Callable[..., None]:
    """The target has no equal-weight average of parameters."""
    return _averaging_in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> Callable[..., None]:
    """The target has no exponential average of parameters."""
    return _averaging_in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """The target has no copy of a model that follows the average of its weights."""

    n_averaged: Any

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Callable[..., Tensor] | None = None,
        multi_avg_fn: Callable[..., None] | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn and multi_avg_fn:
            raise AssertionError("Only one of avg_fn and multi_avg_fn should be provided")
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        averaged = list(zip(self.module.parameters(), model.parameters()))
        copied = list(zip(self.module.buffers(), model.buffers()))
        if self.n_averaged.item() == 0:
            averaged, copied = [], averaged + copied
        elif self.use_buffers:
            averaged, copied = averaged + copied, []
        with no_grad():
            if averaged:
                update = self.multi_avg_fn or _averaging_in_place(self.avg_fn or get_swa_avg_fn())
                currents = [to(current.detach(), place_of(own)) for own, current in averaged]
                update([own.detach() for own, _ in averaged], currents, self.n_averaged)
            for own, current in copied:
                assign(own, to(current, place_of(own)))
            assign(self.n_averaged, self.n_averaged + 1)


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """The target cannot recompute BatchNorm statistics as a plain average over a data set."""
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    model.train()
    with no_grad():
        for layer in momenta:
            layer.reset_running_stats()
            layer.momentum = None
        for batch in loader:
            inputs = batch[0] if isinstance(batch, (list, tuple)) else batch
            model(inputs if device is None else to(inputs, device))
    for layer, momentum in momenta.items():
        layer.momentum = momentum
    model.train(was_training)


class SWALR(LRScheduler):
    """The target has no schedule that settles on a constant rate for weight averaging."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: Any,
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        if (
            anneal_strategy not in ("cos", "linear")
            or not isinstance(anneal_epochs, int)
            or anneal_epochs < 0
        ):
            raise ValueError("anneal_strategy must be 'cos' or 'linear', and anneal_epochs an integer >= 0")
        for group, rate in zip(optimizer.param_groups, for_each_group(optimizer, "swa_lr", swa_lr)):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _left(self, step: int) -> float:
        progress = max(0, min(1, step / max(1, self.anneal_epochs)))
        return cosine_descent(progress) if self._anneal_strategy == "cos" else 1 - progress

    def get_lr(self) -> list[Any]:
        step = max(self._step_count - 1, 0 if self.anneal_epochs else 1)
        before = self._left(step - 1)
        ratio = self._left(step) / before if before else 0
        return [g["swa_lr"] + (g["lr"] - g["swa_lr"]) * ratio for g in self.optimizer.param_groups]
