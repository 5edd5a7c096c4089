"""Adam and its relatives."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..backend import Tensor, adam_kernel, cast, native
from .optimizer_steps import RuleOptimizer, blend, given_options, host_scalar


def _update_moments(grad: Tensor, state: dict[str, Any], betas: tuple[float, float]) -> None:
    state["exp_avg"] = blend(state["exp_avg"], grad, betas[0])
    state["exp_avg_sq"] = blend(state["exp_avg_sq"], grad * grad, betas[1])


class Adam(RuleOptimizer):
    """The target's Adam has other argument names, groups and state. Its fused kernel does the update."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, given_options(locals()))

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 3 if options["amsgrad"] else 2]

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        _update_moments(grad, state, o["betas"])
        square = state["exp_avg_sq"]
        if o["amsgrad"]:
            square = state["max_exp_avg_sq"] = native.maximum(state["max_exp_avg_sq"], square)
        first, second = (1 - beta**step for beta in o["betas"])
        return x - state["exp_avg"] * (o["lr"] / first) / (square.sqrt() / math.sqrt(second) + o["eps"])

    def _fused(self, options: dict[str, Any], step: int) -> Callable[..., Any] | None:
        # The kernels round the betas to float32, so the bias correction has to as well.
        betas = [float(np.float32(beta)) for beta in options["betas"]]
        if max(betas) >= 1:
            return None
        lr, decay, amsgrad = options["lr"], options["weight_decay"], options["amsgrad"]
        root = math.sqrt(1 - betas[1] ** step)
        l2, shrink = (0.0, lr * decay) if options["decoupled_weight_decay"] else (decay, 0.0)
        update = adam_kernel(lr * root / (1 - betas[0] ** step), betas, options["eps"] * root, l2, shrink)
        return lambda param, grad, state: update(
            param, grad, state["exp_avg"], state["exp_avg_sq"], state["max_exp_avg_sq"] if amsgrad else None
        )


class AdamW(Adam):
    """The target's AdamW has other defaults, groups and state. Its fused kernel does the update."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **given_options(locals()), decoupled_weight_decay=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True


class SparseAdam(RuleOptimizer):
    """Gradients are dense here, so the rows that count as present are those whose gradient is not zero."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, given_options(locals()))

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq")

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        present = cast(grad.abs().sum(-1, keepdim=True) > 0, x.dtype)
        for name, value, beta in zip(self._buffers(o), (grad, grad * grad), o["betas"]):
            state[name] = state[name] + present * (value - state[name]) * (1 - beta)
        first, second = (1 - beta**step for beta in o["betas"])
        direction = state["exp_avg"] / (state["exp_avg_sq"].sqrt() + o["eps"])
        return x - present * direction * (o["lr"] * math.sqrt(second) / first)


class Adamax(RuleOptimizer):
    """The target lacks Adamax, or adds `eps` elsewhere."""

    def __init__(
        self,
        params: Any,
        lr: Any = 2e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, given_options(locals()))

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        return ("exp_avg", "exp_inf")

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        beta1, beta2 = o["betas"]
        state["exp_avg"] = blend(state["exp_avg"], grad, beta1)
        state["exp_inf"] = native.maximum(state["exp_inf"] * beta2, grad.abs() + o["eps"])
        return x - state["exp_avg"] / state["exp_inf"] * (o["lr"] / (1 - beta1**step))


class NAdam(RuleOptimizer):
    """The target lacks NAdam, or its groups and state."""

    def __init__(
        self,
        params: Any,
        lr: Any = 2e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, given_options(locals()))

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq")

    def _start(self, param: Tensor, options: dict[str, Any]) -> dict[str, Any]:
        return {"mu_product": host_scalar(1), **super()._start(param, options)}

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        beta1, beta2 = o["betas"]
        mu, mu_next = (beta1 * (1 - 0.5 * 0.96 ** (t * o["momentum_decay"])) for t in (step, step + 1))
        product = state["mu_product"] = float(np.float32(float(state["mu_product"])) * np.float32(mu))
        _update_moments(grad, state, o["betas"])
        ahead = grad * ((1 - mu) / (1 - product)) + state["exp_avg"] * (mu_next / (1 - product * mu_next))
        return x - ahead * o["lr"] / ((state["exp_avg_sq"] / (1 - beta2**step)).sqrt() + o["eps"])


class RAdam(RuleOptimizer):
    """The target lacks RAdam, or its groups and state."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, given_options(locals()))

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq")

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        beta1, beta2 = o["betas"]
        _update_moments(grad, state, o["betas"])
        move = state["exp_avg"] * (o["lr"] / (1 - beta1**step))
        second = 1 - beta2**step
        limit = 2 / (1 - beta2) - 1
        rho = limit - 2 * step * beta2**step / second
        if rho <= 5:
            return x - move
        rectifier = math.sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho))
        return x - move * (rectifier * math.sqrt(second)) / (state["exp_avg_sq"].sqrt() + o["eps"])
