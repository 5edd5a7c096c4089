"""Stochastic gradient descent and the older adaptive methods."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Tensor, adagrad_kernel, adam_kernel, cast, native, sgd_kernel
from .optimizer_steps import RuleOptimizer, blend, given_options, host_scalar, working_form, write_back


def _filled_like(param: Tensor, value: float) -> Tensor:
    """Fill both parts of a complex number."""
    result = native.zeros_like(param.detach())
    write_back(result, working_form(result) + float(value))
    return result


class SGD(RuleOptimizer):
    """The target's SGD has other groups and state, and other dampening. Its fused kernel does the update."""

    _counts_steps = False

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: Any = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        super().__init__(params, given_options(locals()))

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        if o["momentum"]:
            old = state.get("momentum_buffer")
            velocity = grad if old is None else old * o["momentum"] + grad * (1 - o["dampening"])
            state["momentum_buffer"] = velocity
            grad = grad + velocity * o["momentum"] if o["nesterov"] else velocity
        return x - grad * o["lr"]

    def _fused(self, options: dict[str, Any], step: int) -> Callable[..., Any] | None:
        momentum = options["momentum"]
        if momentum and options["dampening"]:
            return None
        update = sgd_kernel(options["lr"], momentum, options["weight_decay"], bool(options["nesterov"]))

        def apply(param: Tensor, grad: Tensor, state: dict[str, Any]) -> None:
            if momentum and state.get("momentum_buffer") is None:
                state["momentum_buffer"] = native.zeros_like(param.detach())
            update(param, grad, state.get("momentum_buffer"))

        return apply


class RMSprop(RuleOptimizer):
    """The target's RMSprop adds `eps` under the root, and has other defaults."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, given_options(locals()))

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        wanted = {"square_avg": True, "momentum_buffer": options["momentum"], "grad_avg": options["centered"]}
        return tuple(name for name in wanted if wanted[name])

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        spread = state["square_avg"] = blend(state["square_avg"], grad * grad, o["alpha"])
        if o["centered"]:
            mean = state["grad_avg"] = blend(state["grad_avg"], grad, o["alpha"])
            spread = spread - mean * mean
        direction = grad / (spread.sqrt() + o["eps"])
        if o["momentum"]:
            direction = state["momentum_buffer"] = state["momentum_buffer"] * o["momentum"] + direction
        return x - direction * o["lr"]

    def _fused(self, options: dict[str, Any], step: int) -> Callable[..., Any] | None:
        # Plain RMSprop is Adam without a first moment. Above 0.99, `1 - alpha` is too coarse in float32.
        if options["momentum"] or options["centered"] or options["alpha"] > 0.99:
            return None
        betas = (0.0, float(options["alpha"]))
        update = adam_kernel(options["lr"], betas, options["eps"], options["weight_decay"], 0.0)
        return lambda param, grad, state: update(param, grad, grad.clone(), state["square_avg"], None)


class Adagrad(RuleOptimizer):
    """The target's Adagrad has other defaults, groups and state."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, given_options(locals()))
        for group in self.param_groups:
            for param in group["params"]:
                self.state[param].update(step=host_scalar(0), **self._start(param, group))

    def _start(self, param: Tensor, options: dict[str, Any]) -> dict[str, Any]:
        return {"sum": _filled_like(param, self.defaults["initial_accumulator_value"])}

    def _rate(self, options: dict[str, Any], step: int) -> float:
        return options["lr"] / (1 + (step - 1) * options["lr_decay"])

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        state["sum"] = state["sum"] + grad * grad
        return x - grad / (state["sum"].sqrt() + o["eps"]) * self._rate(o, step)

    def _fused(self, options: dict[str, Any], step: int) -> Callable[..., Any] | None:
        update = adagrad_kernel(self._rate(options, step), options["eps"], options["weight_decay"])
        return lambda param, grad, state: update(param, grad, state["sum"])


class Adadelta(RuleOptimizer):
    """The target's Adadelta has other defaults, groups and state."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if rho > 1:
            raise ValueError(f"Invalid rho value: {rho}")
        super().__init__(params, given_options(locals()))

    def _buffers(self, options: dict[str, Any]) -> tuple[str, ...]:
        return ("square_avg", "acc_delta")

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        state["square_avg"] = blend(state["square_avg"], grad * grad, o["rho"])
        delta = (state["acc_delta"] + o["eps"]).sqrt() / (state["square_avg"] + o["eps"]).sqrt() * grad
        state["acc_delta"] = blend(state["acc_delta"], delta * delta, o["rho"])
        return x - delta * o["lr"]


class ASGD(RuleOptimizer):
    """The target lacks averaged SGD, or gives the name to another method."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, given_options(locals()))

    def _start(self, param: Tensor, options: dict[str, Any]) -> dict[str, Any]:
        return {"eta": host_scalar(options["lr"]), "mu": host_scalar(1), "ax": _filled_like(param, 0)}

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        eta, mu = float(state["eta"]), float(state["mu"])
        x = x * (1 - o["lambd"] * eta) - grad * eta
        state["ax"] = x if mu == 1 else state["ax"] + (x - state["ax"]) * mu
        state["eta"] = o["lr"] / (1 + o["lambd"] * o["lr"] * step) ** o["alpha"]
        state["mu"] = 1 / max(1, step - o["t0"])
        return x


class Rprop(RuleOptimizer):
    """The target lacks Rprop, or its groups and state."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid eta values: {etas}")
        super().__init__(params, given_options(locals()))

    def _start(self, param: Tensor, options: dict[str, Any]) -> dict[str, Any]:
        return {"prev": _filled_like(param, 0), "step_size": _filled_like(param, options["lr"])}

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        agreement = grad * state["prev"]
        turned, kept = cast(agreement < 0, x.dtype), cast(agreement > 0, x.dtype)
        factor = turned * o["etas"][0] + kept * o["etas"][1] + (1 - turned - kept)
        state["step_size"] = (state["step_size"] * factor).clip(*map(float, o["step_sizes"]))
        state["prev"] = grad * (1 - turned)
        return x - state["prev"].sign() * state["step_size"]
