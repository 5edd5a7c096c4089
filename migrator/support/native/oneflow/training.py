"""Loading data, optimising, and saving, on OneFlow's own classes."""

from __future__ import annotations

import itertools
import math
import pickle
from typing import Any

import oneflow as flow

from ..operators import require


def random_split(dataset: Any, lengths: Any) -> list[Any]:
    """OneFlow's own takes no fractions, and fails without a generator."""
    if math.isclose(sum(lengths), 1):
        lengths = [math.floor(len(dataset) * share) for share in lengths]
        lengths = [each + (place < len(dataset) - sum(lengths)) for place, each in enumerate(lengths)]
    if sum(lengths) != len(dataset):
        raise ValueError("Sum of input lengths does not equal the length of the input dataset!")
    order, ends = flow.randperm(len(dataset)).tolist(), itertools.accumulate(lengths)
    return [flow.utils.data.Subset(dataset, order[end - size : end]) for end, size in zip(ends, lengths)]


class DataLoader(flow.utils.data.DataLoader):
    """OneFlow's loader, whose order `manual_seed` fixes. It needs no pinned memory."""

    def __init__(self, *args: Any, pin_memory: bool = False, **options: Any) -> None:
        super().__init__(*args, generator=flow.default_generator, **options)


class RMSprop(flow.optim.RMSprop):
    """OneFlow's RMSprop with PyTorch's default rate, and with `eps` outside the root."""

    def __init__(
        self, params: Any, lr: float = 0.01, alpha: float = 0.99, eps: float = 1e-8, weight_decay: float = 0,
        momentum: float = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(params, lr, alpha, eps, weight_decay)
        self.momentum = momentum
        self._unread: dict[Any, Any] = {}  # where the kernel writes its first moments
        self._adam = (
            flow.stateful_op("adam_update").Input("model").Input("model_diff").Input("m").Input("v").Build()
        )

    def step(self) -> None:
        with flow.no_grad():
            for group in self.param_groups:
                alpha, decay = group["alpha"], group["weight_decay"]
                for parameter in (each for each in group.parameters if each.grad is not None):
                    gradient = parameter.grad + decay * parameter if decay else parameter.grad
                    state = self._state[parameter]
                    if "square_avg" not in state:
                        state["square_avg"] = flow.zeros_like(parameter)
                    if not self.momentum and parameter.dtype == flow.float32:
                        self._update_fused(parameter, gradient, state["square_avg"], group)
                        continue
                    mean = state["square_avg"].mul_(alpha).addcmul_(gradient, gradient, value=1 - alpha)
                    change = gradient / mean.sqrt().add_(group["eps"])
                    if self.momentum:
                        change = state.get("momentum_buffer", 0.0) * self.momentum + change
                        state["momentum_buffer"] = change
                    parameter.add_(change, alpha=-group["lr"])
        self._state["step"] += 1

    def _update_fused(self, parameter: Any, gradient: Any, mean_square: Any, group: Any) -> None:
        """Adam's kernel with no first moment and no bias correction does the whole update."""
        if parameter not in self._unread:
            self._unread[parameter] = flow.zeros_like(parameter)
        tensors = parameter, gradient, self._unread[parameter], mean_square
        flow._C.dispatch_adam_update(
            self._adam, tensors, learning_rate=group["lr"], beta1=0.0, beta2=group["alpha"],
            epsilon=float(group["eps"]), amsgrad=False,
        )  # fmt: skip


class LossScaler:
    """Loss scaling in eager mode. OneFlow's own `GradScaler` works only inside a `Graph`."""

    def __init__(self, enabled: bool = True) -> None:
        self.enabled, self.factor, self.good_steps = enabled, 65536.0, 0
        self.finite: dict[Any, bool] = {}

    def scale(self, loss: Any) -> Any:
        return loss * self.factor if self.enabled else loss

    def unscale_(self, optimizer: Any) -> None:
        if self.enabled:
            parameters = (each for group in optimizer.param_groups for each in group.parameters)
            sums = [each.grad.div_(self.factor).sum() for each in parameters if each.grad is not None]
            self.finite[optimizer] = math.isfinite(flow.stack(sums).sum().item())

    def step(self, optimizer: Any) -> None:
        if optimizer not in self.finite:
            self.unscale_(optimizer)
        if self.finite.get(optimizer, True):
            optimizer.step()

    def update(self) -> None:
        self.good_steps = self.good_steps + 1 if all(self.finite.values()) else 0
        self.factor *= 0.5 if not self.good_steps else 1 if self.good_steps % 2000 else 2
        self.finite.clear()

    def get_scale(self) -> float:
        return self.factor if self.enabled else 1.0

    def state_dict(self) -> dict[str, Any]:
        return {"scale": self.factor, "_growth_tracker": self.good_steps % 2000} if self.enabled else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.enabled:
            self.factor, self.good_steps = state["scale"], state["_growth_tracker"]


def restore(owner: Any, state: Any, *args: Any, **kwargs: Any) -> Any:
    """`load_state_dict`. An optimiser or a scheduler also takes the state that PyTorch's saved."""
    if isinstance(owner, flow.optim.Optimizer) and "_options" not in state["param_groups"][0]:
        own, names = owner.state_dict(), {"momentum_buffer": "momentum_buf"}
        for group, saved in zip(own["param_groups"], state["param_groups"]):
            group["_options"] = {key: saved.get(key, value) for key, value in group["_options"].items()}
        for index, saved in state["state"].items():
            own["state"][index] = {
                names.get(key, key): value for key, value in saved.items() if key != "step"
            }
            own["state"]["step"] = int(saved.get("step", 1))
        state = own
    elif "last_epoch" in state and hasattr(owner, "last_step"):
        state = {key.replace("epoch", "step"): value for key, value in state.items()}
    return owner.load_state_dict(state, *args, **kwargs)


def save(obj: Any, f: Any) -> None:
    """`flow.save`, which writes a folder. An open file gets a pickle instead."""
    pickle.dump(obj, f) if hasattr(f, "write") else flow.save(obj, f)


def load(f: Any, map_location: Any = None, *, weights_only: Any = None) -> Any:
    """`flow.load`, also from an open file, and with a function as `map_location`."""
    if hasattr(f, "read"):
        return pickle.load(f)
    return flow.load(f, map_location="cpu" if callable(map_location) else map_location)


def join_processes(backend: Any = None) -> None:
    """OneFlow joins its processes on import, so they only wait for each other."""
    flow.comm.barrier()


def data_parallel_module(module: Any, broadcast_buffers: bool = True) -> Any:
    """OneFlow's `DistributedDataParallel`, which returns the module itself. That gets a `module`."""
    require(not hasattr(module, "module"), "the wrapped module has a `module` of its own")
    for buffer in module.buffers():  # OneFlow would wait for the first pass
        flow.comm.broadcast(buffer, 0)
    wrapped = flow.nn.parallel.DistributedDataParallel(module, broadcast_buffers=broadcast_buffers)
    vars(wrapped)["module"] = wrapped
    return wrapped
