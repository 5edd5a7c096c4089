"""Devices and layers."""

from __future__ import annotations

import warnings
from typing import Any

import oneflow as flow

from ..operators import operate


def device_named(type: Any = None, index: int | None = None) -> Any:
    """A device. Without a GPU `cuda` is the CPU, where OneFlow would end the process."""
    name = f"cuda:{type}" if isinstance(type, int) else str(type or "cpu")
    if not (name.startswith("cuda") and flow.cuda.is_available()):
        return flow.device("cpu" if name.startswith("cuda") else name)
    return flow.device(name if index is None else f"{name}:{index}")


class Linear(flow.nn.Linear):
    """OneFlow's linear layer, which multiplies a single vector from the wrong side, and needs a row."""

    def forward(self, input: Any) -> Any:
        if 0 in input.shape[:-1]:  # the weight's gradient would be whatever the memory held
            row = input.new_zeros(1, self.in_features) + input.sum()
            return flow.nn.Linear.forward(self, row)[:0].reshape(*input.shape[:-1], self.out_features)
        if input.ndim == 1:
            return flow.nn.Linear.forward(self, input.unsqueeze(0)).squeeze(0)
        return flow.nn.Linear.forward(self, input)


class Dropout2d(flow.nn.Dropout2d):
    """OneFlow's own raises on every call."""

    def forward(self, input: Any) -> Any:
        planes = input.new_ones((*input.shape[:2], *[1] * (input.ndim - 2)))
        return input * flow.nn.functional.dropout(planes, self.p) if self.training else input


class LSTMCell(flow.nn.LSTMCell):
    """OneFlow's own raises if it is given no state."""

    def forward(self, input: Any, hx: Any = None) -> Any:
        state = hx or [input.new_zeros(*input.shape[:-1], self.hidden_size)] * 2
        return tuple(flow.nn.LSTMCell.forward(self, input, tuple(state)))


class GRUCell(flow.nn.GRUCell):
    """OneFlow's own raises if it is given no state."""

    def forward(self, input: Any, hx: Any = None) -> Any:
        state = input.new_zeros(*input.shape[:-1], self.hidden_size) if hx is None else hx
        return flow.nn.GRUCell.forward(self, input, state)


def assign_data(owner: Any, value: Any) -> None:
    """`owner.data = value`, which keeps the gradient, and gets that of earlier uses."""
    is_alike = isinstance(owner, flow.Tensor) and owner.is_leaf and owner.shape == value.shape
    gradient = owner.grad if is_alike else None
    if isinstance(owner, flow.Tensor) and value.storage_offset():  # OneFlow would forget where it starts
        warnings.warn("TODO(migrate): M103 `data` gets a copy of this slice, not its memory", stacklevel=2)
        value = value.clone()
    if is_alike and owner.requires_grad:

        def pass_on(late: Any) -> Any:
            with flow.no_grad():
                owner.grad = late.clone() if owner.grad is None else owner.grad + late
            return flow.zeros_like(late)

        owner._register_post_grad_accumulation_hook(pass_on)
        owner.grad = None
    owner.data = value
    if gradient is not None:
        owner.grad = gradient.to(value.device, value.dtype)


def update_data(owner: Any, symbol: str, value: Any) -> None:
    """`owner.data += value` and the like, which keeps the gradient."""
    result = operate(owner.data, symbol, value)
    if not isinstance(owner, flow.Tensor):
        owner.data = result


def detached(input: Any) -> Any:
    """`detach`, which keeps where a view starts. Views of OneFlow's result would read other elements."""
    if not (isinstance(input, flow.Tensor) and input.is_eager and input.storage_offset() and input.numel()):
        return input.detach()
    return flow.as_strided(input.detach(), input.shape, input.stride(), input.storage_offset())


def detached_state(module: Any) -> Any:
    """`state_dict`, whose tensors need no gradient."""
    state = module.state_dict()
    state.update({name: value.detach() for name, value in state.items()})
    return state


class cudnn_flags:
    """OneFlow's eager mode has no such switches. They choose kernels, and change no result."""

    benchmark = deterministic = False


def device_text(device: Any) -> str:
    """OneFlow would write `cpu:0`."""
    return "cpu" if str(device) == "cpu:0" else str(device)
