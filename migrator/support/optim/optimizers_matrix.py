"""Optimisers that treat a parameter as a matrix."""

from __future__ import annotations

import math
from typing import Any

from ..backend import Tensor, cast, native
from ..nn.functional.losses import mean_of_all
from .optimizer_steps import RuleOptimizer, blend, given_options


def _root_mean_square(x: Tensor) -> Tensor:
    return mean_of_all(x * x).sqrt()


class Adafactor(RuleOptimizer):
    """The target lacks Adafactor."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if beta2_decay > 0 or d < 1 or min(eps[0] or 0, eps[1]) < 0:
            raise ValueError("Adafactor needs beta2_decay <= 0, d >= 1 and eps >= 0")
        super().__init__(params, given_options(locals()))

    def _start(self, param: Tensor, options: dict[str, Any]) -> dict[str, Any]:
        blank = native.zeros_like(param.detach())
        if param.ndim < 2:
            return {"variance": blank}
        return {"row_var": blank.sum(-1, keepdim=True), "col_var": blank.sum(-2, keepdim=True)}

    def _descent(self, x: Tensor, grad: Tensor, options: dict[str, Any]) -> tuple[Tensor, Tensor]:
        return x, grad  # the step size depends on the parameter before its decay

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        floor, smallest_scale = o["eps"]
        if floor is None:
            floor = 2.0**-52 if x.dtype == native.float64 else 2.0**-23
        keep, square = 1 - step ** o["beta2_decay"], grad * grad
        if x.ndim < 2:
            variance = state["variance"] = blend(state["variance"], square, keep)
        else:
            rows = state["row_var"] = blend(state["row_var"], square.mean(-1, keepdim=True), keep)
            columns = state["col_var"] = blend(state["col_var"], square.mean(-2, keepdim=True), keep)
            variance = rows * columns / rows.mean(-2, keepdim=True).clip(min=floor)
        direction = grad / variance.sqrt().clip(min=floor)
        size = _root_mean_square(x).clip(min=smallest_scale) * min(o["lr"], 1 / math.sqrt(step))
        size = size / (_root_mean_square(direction) / o["d"]).clip(min=1.0)
        return x * (1 - o["lr"] * o["weight_decay"]) - direction * size


def _as_bfloat16_values(x: Tensor) -> Tensor:
    return cast(cast(x, native.bfloat16), native.float32)


def _orthogonalised(matrix: Tensor, options: dict[str, Any]) -> Tensor:
    """Newton-Schulz steps. PyTorch takes them in bfloat16, so each result is rounded to it."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.t(), options).t()
    a, b, c = options["ns_coefficients"]
    x = _as_bfloat16_values(matrix)
    x = _as_bfloat16_values(x / _as_bfloat16_values((x * x).sum().sqrt().clip(min=options["eps"])))
    for _ in range(options["ns_steps"]):
        gram = _as_bfloat16_values(x @ x.t())
        polynomial = _as_bfloat16_values(gram * b + (gram @ gram) * c)
        x = _as_bfloat16_values(x * a + polynomial @ x)
    return x


class Muon(RuleOptimizer):
    """The target lacks Muon."""

    _counts_steps = False

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in (None, "original", "match_rms_adamw"):
            raise ValueError(f"Unknown adjust_lr_fn: {adjust_lr_fn}")
        super().__init__(params, given_options(locals()))
        if any(param.ndim != 2 for group in self.param_groups for param in group["params"]):
            raise ValueError("Muon only supports 2D parameters")

    def _descent(self, x: Tensor, grad: Tensor, options: dict[str, Any]) -> tuple[Tensor, Tensor]:
        return x * (1 - options["lr"] * options["weight_decay"]), grad

    def _rule(self, x: Tensor, grad: Tensor, state: dict[str, Any], o: dict[str, Any], step: int) -> Tensor:
        old = state.get("momentum_buffer", native.zeros_like(grad))
        velocity = state["momentum_buffer"] = blend(old, grad, o["momentum"])
        direction = _orthogonalised(blend(velocity, grad, o["momentum"]) if o["nesterov"] else velocity, o)
        rows, columns = x.shape
        if o["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(max(1, rows / columns))
        return x - cast(direction, x.dtype) * (o["lr"] * scale)
