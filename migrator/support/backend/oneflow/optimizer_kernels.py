"""OneFlow's fused parameter updates."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable

import oneflow as flow

from ..framework import Tensor


@functools.cache
def _update_op(name: str, *state: str) -> Any:
    builder = flow.stateful_op(name)
    for slot in ("model", "model_diff", *state):
        builder = builder.Input(slot)
    return builder.Build()


def sgd_kernel(lr: float, momentum: float, decay: float, nesterov: bool) -> Callable[..., None]:
    if not momentum:
        plain = _update_op("sgd_update")
        return lambda param, grad, _: flow._C.dispatch_sgd_update(
            plain, (param, grad), learning_rate=lr, l2=decay
        )
    op = _update_op("momentum_update", "momentum")
    return lambda *tensors: flow._C.dispatch_momentum_update(
        op, tensors, learning_rate=lr, l2=decay, beta=momentum, nesterov=nesterov
    )


def adam_kernel(
    lr: float, betas: Sequence[float], eps: float, l2: float, shrink: float
) -> Callable[..., None]:
    """Adam without bias correction. `shrink` is the share of the parameter that decays in this step."""
    dispatch = functools.partial(
        flow._C.dispatch_adam_update,
        learning_rate=lr,
        beta1=betas[0],
        beta2=betas[1],
        epsilon=float(eps),
        l2=l2,
        weight_decay=shrink and shrink / lr,
    )

    def update(*tensors: Tensor | None) -> None:
        if tensors[-1] is None:
            dispatch(_update_op("adam_update", "m", "v"), tensors[:-1], amsgrad=False)
        else:
            dispatch(_update_op("adam_update", "m", "v", "max_v"), tensors, amsgrad=True)

    return update


def adagrad_kernel(lr: float, eps: float, decay: float) -> Callable[..., None]:
    op = _update_op("adagrad_update", "sum")
    return lambda *tensors: flow._C.dispatch_adagrad_update(
        op, tensors, learning_rate=lr, l2=decay, epsilon=float(eps), lr_decay=0.0, train_step_val=1
    )
