"""Loading data, optimising, and saving, on Paddle's own classes."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import paddle

from ..operators import require
from .devices import device_named


class _SeededShuffle(paddle.io.Sampler):
    def __iter__(self) -> Iterator[int]:
        return iter(paddle.randperm(len(self), device="cpu").tolist())

    def __len__(self) -> int:
        return len(self.data_source)


def _as_tensors(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _as_tensors(value) for key, value in batch.items()}
    if isinstance(batch, list):
        return [_as_tensors(field) for field in batch]
    return paddle.to_tensor(batch, place="cpu") if isinstance(batch, np.ndarray) else batch


class DataLoader(paddle.io.DataLoader):
    """Paddle's loader. Batches stay on the CPU, and `paddle.seed` fixes the order, not NumPy's seed."""

    def __init__(
        self, dataset: Any, batch_size: int = 1, shuffle: bool = False, sampler: Any = None, *,
        drop_last: bool = False, pin_memory: bool = False, **options: Any,
    ) -> None:  # fmt: skip
        require("collate_fn" not in options, "Paddle's loader would turn a collated array into a tensor")
        if sampler is None:
            sampler = (_SeededShuffle if shuffle else paddle.io.SequenceSampler)(dataset)
        batches = paddle.io.BatchSampler(sampler=sampler, batch_size=batch_size, drop_last=drop_last)
        super().__init__(dataset, places="cpu", batch_sampler=batches, **options)
        self.sampler, self.batch_size = sampler, batch_size

    def __iter__(self) -> Any:
        """Without workers, a batch is made when it is asked for. Paddle's thread would reorder draws."""
        if self.num_workers or not paddle.in_dynamic_mode():
            return super().__iter__()
        collate = paddle.io.dataloader.collate.default_collate_fn
        return (_as_tensors(collate([self.dataset[i] for i in batch])) for batch in self.batch_sampler)


class DistributedSampler(paddle.io.DistributedBatchSampler):
    """Paddle's sampler, dealing single indices. Only `set_epoch` changes the order."""

    def __init__(
        self, dataset: Any, num_replicas: Any = None, rank: Any = None, shuffle: bool = True
    ) -> None:
        super().__init__(dataset, 1, num_replicas, rank, shuffle)

    def __iter__(self) -> Iterator[Any]:
        epoch, order = self.epoch, [index for (index,) in super().__iter__()]
        self.set_epoch(epoch)
        return iter(order)


class RMSprop(paddle.optimizer.RMSProp):
    """Paddle's RMSProp with PyTorch's defaults, and with `eps` outside the root."""

    def __init__(
        self, params: Any, lr: float = 0.01, alpha: float = 0.99, eps: float = 1e-8, weight_decay: float = 0,
        momentum: float = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(
            float(lr), alpha, eps, momentum, parameters=params, weight_decay=weight_decay or None
        )

    def step(self) -> None:
        kernels, rate, squares = paddle._C_ops, self.get_lr(), self._accumulators["mean_square"]
        velocities = self._accumulators["momentum"]
        step_size, zero = (kernels.full([1], each, paddle.float32, paddle.CPUPlace()) for each in (rate, 0.0))
        # Adam's kernel with no first moment and no bias correction does this whole update.
        adam = None, zero, zero, None, None, 0.0, self._rho, self._epsilon, False, 1000, False, True, False
        with paddle.no_grad():
            for parameter in () if self._get_auxiliary_var("found_inf") else self._parameter_list:
                if (gradient := parameter._grad_ivar()) is None:
                    continue
                gradient = self._create_regularization_of_grad(parameter, gradient, self.regularization)
                if parameter.name not in squares:
                    self._add_accumulator("mean_square", parameter)
                    self._add_accumulator("momentum", parameter)
                mean, velocity = squares[parameter.name], velocities[parameter.name]
                if not self._momentum and parameter.dtype == paddle.float32:
                    kernels.adam_(parameter, gradient, step_size, velocity, mean, *adam)
                    continue
                kernels.scale_(mean, self._rho, 0.0, True)
                kernels.add_(mean, kernels.scale_(kernels.square(gradient), 1 - self._rho, 0.0, True))
                root = kernels.scale_(kernels.sqrt(mean), 1.0, self._epsilon, True)
                change = kernels.divide(gradient, root)
                if self._momentum:
                    change = kernels.add_(kernels.scale_(velocity, self._momentum, 0.0, True), change)
                kernels.subtract_(parameter, kernels.scale(change, rate, 0.0, True))


def scheduled(optimizer: Any, scheduler: Any) -> Any:
    """Give an optimiser its schedule, and return the schedule."""
    require(isinstance(optimizer._learning_rate, float), "a Paddle optimiser takes only one scheduler")
    optimizer.set_lr_scheduler(scheduler)
    return scheduler


def restore(owner: Any, state: Any, *args: Any, **kwargs: Any) -> Any:
    """`load_state_dict`. An optimiser or a scheduler also takes the state that PyTorch's saved."""
    if isinstance(owner, paddle.optimizer.lr.LRScheduler):
        state = {"last_lr": state.get("_last_lr", [owner.last_lr])[0], **state}
        return owner.set_state_dict({key: state[key] for key in owner.state_dict()})
    if not isinstance(owner, paddle.optimizer.Optimizer):
        return owner.load_state_dict(state, *args, **kwargs)
    groups = [each["params"] if isinstance(each, dict) else [each] for each in owner._param_groups]
    parameters = [parameter for group in groups for parameter in group]
    if "param_groups" in state:
        return _restore_pytorch_moments(owner, parameters, state)
    # Paddle keys the moments by generated names, which depend on what else the process has built.
    moment = re.compile(r"(.+?)(_(?:velocity|moment|beta[12]_pow|mean_square|_avg_squared).*)_\d+")
    saved = list(dict.fromkeys(found[1] for key in state if (found := moment.fullmatch(key))))
    trained = [each.name for each in parameters if not each.stop_gradient]
    names = dict(zip(saved, trained)) if len(saved) == len(trained) else {}
    if not names or set(saved) == set(trained):
        return owner.set_state_dict(state)
    return owner.set_state_dict(
        {moment.sub(lambda m: f"{names[m[1]]}{m[2]}_0", key): state[key] for key in state}
    )


def _restore_pytorch_moments(optimizer: Any, parameters: list[Any], state: Any) -> None:
    optimizer._create_accumulators(paddle.base.framework.default_main_program().global_block(), parameters)
    names = {"momentum_buffer": "velocity", "square_avg": "mean_square", "exp_avg": "moment1"}
    names.update(exp_avg_sq="moment2", max_exp_avg_sq="moment2_max", sum="moment")
    if isinstance(optimizer, paddle.optimizer.Adadelta):
        names.update(square_avg="_avg_squared_grad", acc_delta="_avg_squared_update")
    elif isinstance(optimizer, paddle.optimizer.RMSProp):
        names.update(momentum_buffer="momentum")
    for index, saved in state["state"].items():
        values = {names[key]: value for key, value in saved.items() if key != "step" and value is not None}
        for rate in ("beta1", "beta2") if "exp_avg" in saved else ():
            values[f"{rate}_pow_acc"] = paddle.full(
                [1], getattr(optimizer, f"_{rate}") ** (int(saved["step"]) + 1)
            )
        for name, value in values.items():
            optimizer._accumulators[name][parameters[index].name].set_value(value)
    if isinstance(optimizer._learning_rate, float):
        optimizer.set_lr(state["param_groups"][0]["lr"])


def save(obj: Any, f: Any) -> None:
    """`paddle.save`, which takes neither an open file nor a `Path`."""
    if not hasattr(f, "write"):
        return paddle.save(obj, os.fspath(f))
    paddle.save(obj, buffer := io.BytesIO())
    f.write(buffer.getvalue())


def load(f: Any, map_location: Any = None, *, weights_only: Any = None) -> Any:
    """`paddle.load` onto a chosen device, also from an open file or a `Path`."""
    device = (
        paddle.get_device() if map_location is None else "cpu" if callable(map_location) else map_location
    )
    with paddle.base.framework._dygraph_place_guard(paddle.device._convert_to_place(device_named(device))):
        return paddle.load(io.BytesIO(f.read()) if hasattr(f, "read") else os.fspath(f))


def _export_ranks() -> None:
    """Set the variables that `torchrun` would, from those of Paddle's launcher."""
    names = {
        "RANK": "PADDLE_TRAINER_ID",
        "LOCAL_RANK": "PADDLE_LOCAL_RANK",
        "WORLD_SIZE": "PADDLE_TRAINERS_NUM",
    }
    for name, own in names.items():
        if own in os.environ:
            os.environ.setdefault(name, os.environ[own])


# Scripts read these before they start the group, so they are set on import.
_RANKS_EXPORTED = _export_ranks()  # type: ignore[func-returns-value]


def join_processes(backend: Any = None, _: None = _RANKS_EXPORTED) -> None:
    """`init_parallel_env`, over Gloo where there is no accelerator."""
    if paddle.get_device() == "cpu":
        os.environ.setdefault("PADDLE_DISTRI_BACKEND", "gloo")
    paddle.distributed.init_parallel_env()


class DataParallelLayer(paddle.DataParallel):
    """`paddle.DataParallel`. It has `module`, and takes the first process's buffers before each pass."""

    def __init__(
        self, module: Any, find_unused_parameters: bool = False, broadcast_buffers: bool = True
    ) -> None:
        super().__init__(module, find_unused_parameters=find_unused_parameters)
        self.broadcast_buffers = broadcast_buffers

    @property
    def module(self) -> Any:
        return self._layers

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and paddle.is_grad_enabled() and paddle.distributed.get_world_size() > 1:
            for buffer in self._layers.buffers():
                paddle.distributed.broadcast(buffer, 0)
        return super().forward(*inputs, **kwargs)
