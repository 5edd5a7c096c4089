"""Limited-memory BFGS, with an optional line search for the strong Wolfe conditions."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple

from ..backend import Tensor, native
from ..backend.common.grad_modes import enable_grad, no_grad
from .optimizer import Optimizer
from .optimizer_steps import check_options, given_options, working_form, write_back


class _Probe(NamedTuple):
    """The objective at distance `t` along the search direction."""

    t: float
    loss: float
    slope: float
    grad: Tensor


def _inner(a: Tensor, b: Tensor) -> float:
    return (a * b).sum().item()


def _largest_entry(x: Tensor) -> float:
    return x.abs().max().item()


def _cubic_minimum(a: _Probe, b: _Probe, low: float, high: float) -> float:
    """The minimum, within bounds, of the cubic through two probes (Nocedal and Wright, equation 3.59)."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    try:
        d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
        d2 = math.sqrt(d1 * d1 - a.slope * b.slope)
        t = b.t - (b.t - a.t) * (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2)
    except (ValueError, ZeroDivisionError):
        t = math.nan
    return (low + high) / 2 if math.isnan(t) else min(max(t, low), high)


def _wolfe_search(
    probe: Callable[[float], _Probe], start: _Probe, t: float, reach: float, budget: int
) -> _Probe:
    """Widen an interval until it holds an acceptable step, then narrow it. `reach` is the longest entry."""

    def too_high(point: _Probe) -> bool:
        return point.loss > start.loss + 1e-4 * point.t * start.slope

    def flat(point: _Probe) -> bool:
        return abs(point.slope) <= -0.9 * start.slope

    previous, point, used = start, probe(t), 0
    while used < budget:
        if too_high(point) or (used > 1 and point.loss >= previous.loss):
            break
        if flat(point):
            return point
        if point.slope >= 0:
            break
        t = _cubic_minimum(previous, point, point.t + 0.01 * (point.t - previous.t), 10 * point.t)
        previous, point, used = point, probe(t), used + 1
    else:
        previous = start

    best, other = (previous, point) if previous.loss <= point.loss else (point, previous)
    stalled = False
    while used < budget and abs(best.t - other.t) * reach >= 1e-9:
        low, high = sorted((best.t, other.t))
        t, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
        near_edge = min(high - t, t - low) < margin
        if near_edge and (stalled or not low < t < high):
            t, near_edge = (high - margin if abs(t - high) < abs(t - low) else low + margin), False
        point, stalled, used = probe(t), near_edge, used + 1
        if too_high(point) or point.loss >= best.loss:
            best, other = (best, point) if best.loss <= point.loss else (point, best)
        elif flat(point):
            return point
        else:
            best, other = point, (best if point.slope * (other.t - best.t) >= 0 else other)
    return best


def _lbfgs_direction(state: dict[str, Any], grad: Tensor, history_size: int) -> Tensor:
    """Record the last move, then multiply by the inverse Hessian with the two-loop recursion."""
    change, move = grad - state["prev_flat_grad"], state["d"] * float(state["t"])
    curvature = (change * move).sum()
    if curvature.item() > 1e-10:
        for name, value in (("old_dirs", change), ("old_stps", move), ("ro", 1 / curvature)):
            state[name] = [*state[name], value][-history_size:]
        state["H_diag"] = curvature / (change * change).sum()
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"]))
    direction, weights = -grad, []
    for change, move, rho in reversed(history):
        weights.append((move * direction).sum() * rho)
        direction = direction - change * weights[-1]
    direction = direction * state["H_diag"]
    for (change, move, rho), weight in zip(history, reversed(weights)):
        direction = direction + move * (weight - (change * direction).sum() * rho)
    state["al"] = weights[::-1] + [None] * (history_size - len(weights))
    return direction


class LBFGS(Optimizer):
    """The target lacks L-BFGS, or its groups and state."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, given_options(locals()))
        check_options(self.defaults)
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")

    def _flat(self, values: list[Tensor]) -> Tensor:
        return native.concat([working_form(value).reshape([-1]) for value in values], 0)

    def _move_to(self, position: Tensor) -> None:
        start = 0
        for param in self.param_groups[0]["params"]:
            shape = list(working_form(param).shape)
            write_back(param, position[start : start + math.prod(shape)].reshape(shape))
            start += math.prod(shape)

    def step(self, closure: Any = None) -> Any:
        options = self.param_groups[0]
        params = options["params"]
        if options["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError("only 'strong_wolfe' is supported")
        state = self.state[params[0]]
        losses: list[Any] = []

        def evaluate() -> tuple[float, Tensor]:
            with enable_grad():
                loss = closure()
            losses.append(None if losses else loss)
            state["func_evals"] = state.get("func_evals", 0) + 1
            grads = [native.zeros_like(p) if p.grad is None else p.grad for p in params]
            return loss.item() if isinstance(loss, Tensor) else float(loss), self._flat(grads) * 1

        with no_grad():
            loss, grad = evaluate()
            state.setdefault("n_iter", 0)
            for iteration in range(1, options["max_iter"] + 1):
                if _largest_entry(grad) <= options["tolerance_grad"]:
                    break
                direction, t = self._plan(state, loss, grad)
                slope = _inner(grad, direction)
                if slope > -options["tolerance_change"]:
                    break
                origin, reach = self._flat(params) * 1, _largest_entry(direction)

                def probe(t: float, origin: Tensor = origin, direction: Tensor = direction) -> _Probe:
                    self._move_to(origin + direction * t)
                    loss, grad = evaluate()
                    return _Probe(t, loss, _inner(grad, direction), grad)

                if options["line_search_fn"]:
                    budget = options["max_eval"] - len(losses)
                    t, loss, _, grad = _wolfe_search(probe, _Probe(0, loss, slope, grad), t, reach, budget)
                    state["t"] = t
                if options["line_search_fn"] or iteration == options["max_iter"]:
                    self._move_to(origin + direction * t)
                else:
                    _, loss, _, grad = probe(t)
                if len(losses) >= options["max_eval"] or reach * abs(t) <= options["tolerance_change"]:
                    break
                if abs(loss - state["prev_loss"]) < options["tolerance_change"]:
                    break
        return losses[0]

    def _plan(self, state: dict[str, Any], loss: float, grad: Tensor) -> tuple[Tensor, float]:
        """Choose the next direction and the first step length to try."""
        options = self.param_groups[0]
        state["n_iter"] += 1
        t = float(options["lr"])
        if state["n_iter"] == 1:
            state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
            direction, t = -grad, t * min(1, 1 / grad.abs().sum().item())
        else:
            direction = _lbfgs_direction(state, grad, options["history_size"])
        state.update(d=direction, t=t, prev_flat_grad=grad, prev_loss=loss)
        return direction, t
