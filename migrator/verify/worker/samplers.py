"""Replace the random functions of a framework, and of a support module, by ones that use shared draws.

The real function still runs wherever it has to decide a shape, a dtype or an error. Only its values go.
"""

from __future__ import annotations

import functools
import math
import sys
from typing import Any, Callable

import numpy as np

from .draws import Draws
from .frameworks import Framework
from .tree import Tree

_CHANNEL_DROPOUT = {"dropout1d": 3, "dropout2d": 4, "dropout3d": 5, "feature_alpha_dropout": 0}
_DROPOUT = ("dropout", "alpha_dropout", *_CHANNEL_DROPOUT)
_SELU_FLOOR = -1.7580993408473766


class _Arguments:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], paddle: bool) -> None:
        self.args, self.kwargs, self.paddle = args, kwargs, paddle

    def get(self, position: int, names: str, default: Any = None) -> Any:
        for name in names.split():
            if self.kwargs.get(name) is not None:
                return self.kwargs[name]
        return self.args[position] if len(self.args) > position else default


class Samplers:
    def __init__(self, framework: Framework, draws: Draws, tree: Tree) -> None:
        self.framework, self.draws, self.tree = framework, draws, tree
        self.called_by_user = False
        # For each name: how to get its values, given the call and the real result.
        self.values: dict[str, Callable[[_Arguments, Any], Any]] = {
            "rand": self._unit,
            "rand_like": self._unit,
            "randn": self._standard,
            "randn_like": self._standard,
            "standard_normal": self._standard,
            "uniform": lambda a, r: self._between(a.get(2, "min", -1), a.get(3, "max", 1), r),
            "uniform_": self._uniform,
            "normal": lambda a, r: self._normal(a, r, 0),
            "normal_": lambda a, r: self._normal(a, r, 1),
            "log_normal_": lambda a, r: np.exp(self._normal(a, r, 1, mean=1, std=2)),
            "trunc_normal_": self._truncated,
            "orthogonal_": self._orthogonal,
            "exponential_": lambda a, r: -np.log1p(-self._unit(a, r)) / a.get(1, "lambd lam", 1),
            "cauchy_": self._cauchy,
            "geometric_": lambda a, r: np.ceil(np.log1p(-self._unit(a, r)) / np.log1p(-a.get(1, "p probs"))),
            "randint": lambda a, r: self._randint(a, r, 0),
            "randint_like": lambda a, r: self._randint(a, r, 1),
            "random_": self._random,
            "randperm": lambda a, r: np.argsort(self.draws.uniform(r.shape), kind="stable"),
            "bernoulli": lambda a, r: self._bernoulli(a.get(1, "p", a.get(0, "input x")), r),
            "bernoulli_": lambda a, r: self._bernoulli(a.get(1, "p", 0.5), r),
            "multinomial": self._multinomial,
            "poisson": self._poisson,
        }

    def install_native(self) -> None:
        native, paddle = self.framework.native, self.framework.name == "paddle"
        for owner in (native, native.Tensor):
            self._replace(owner, paddle)
        for name in _DROPOUT:
            self._wrap(native.nn.functional, name, paddle)
            self._wrap(native._C if self.framework.name == "oneflow" else native, name, paddle)
        if self.framework.name == "oneflow":
            self._wrap(native._C, "randperm", paddle)  # its samplers and `random_split` call this one
        if not paddle:
            # PyTorch's `uniform_` and `normal_` here are the tensor's; OneFlow's tensors call these.
            for name in ("trunc_normal_", "orthogonal_", "uniform_", "normal_"):
                self._wrap(native.nn.init, name, paddle)
        self._watch_seed(native, "seed" if paddle else "manual_seed")
        if self.framework.name == "torch":
            self._watch_seed(native.random, "manual_seed")

    def install_support(self, support: Any) -> None:
        self._replace(support, False)
        for name in _DROPOUT:
            self._wrap(support, name, False)
        for name in self.values:
            for prefix in ("init_", "tensor_"):
                self._wrap(support, name, False, prefix)
            # A method that the support module gave to tensors has PyTorch's meaning.
            self._wrap(self.framework.Tensor, name, False)
        self._watch_seed(support, "manual_seed")

    def _replace(self, owner: Any, paddle: bool) -> None:
        for name in self.values:
            self._wrap(owner, name, paddle)

    def _watch_seed(self, owner: Any, name: str) -> None:
        real = getattr(owner, name, None)
        if real is None:
            return

        @functools.wraps(real)
        def seed(*args: Any, **kwargs: Any) -> Any:
            if self.tree.path(sys._getframe(1).f_code.co_filename):
                self.draws.user_seed = int(_Arguments(args, kwargs, False).get(0, "seed"))
                # A calibration run gets other real draws, so that those which are not shared show as drift.
                return real(self.draws.user_seed + self.draws.real_offset)
            return real(*args, **kwargs)

        setattr(owner, name, seed)

    def _wrap(self, owner: Any, name: str, paddle: bool, prefix: str = "") -> None:
        real: Any = getattr(owner, prefix + name, None)
        if not callable(real) or getattr(real, "shares_draws", False):
            return
        draws = self.draws

        @functools.wraps(real)
        def shared(*args: Any, **kwargs: Any) -> Any:
            if draws.busy:
                return real(*args, **kwargs)
            draws.busy = True
            try:
                self._identify(kwargs.get("generator"), sys._getframe(1).f_code.co_filename)
                draw = self._dropout if name in _DROPOUT else self._sample
                return draw(name, _Arguments(args, kwargs, paddle), lambda: real(*args, **kwargs))
            finally:
                draws.busy = False

        shared.shares_draws = True  # type: ignore[attr-defined]
        setattr(owner, prefix + name, shared)

    def _identify(self, own: Any, caller: str) -> None:
        """Note which generator a draw uses, and its state."""
        self.draws.stream, self.called_by_user = None, bool(self.tree.path(caller))
        if hasattr(own, "get_state"):
            self.draws.state = self._state_of(own)
            if self.called_by_user:
                self.draws.stream = int(own.initial_seed())
        else:
            self.draws.state = self.framework.fingerprint()

    def _state_of(self, own: Any) -> Any:
        native = self.framework.native
        if self.framework.name == "oneflow" and isinstance(own, type(native.default_generator)):
            return self._array(native.rand(4, generator=own)).tobytes()  # its `get_state` ignores draws
        return hash(self._array(own.get_state()).tobytes())

    def _sample(self, name: str, call: _Arguments, real: Callable[[], Any]) -> Any:
        framework, result = self.framework, real()
        if not isinstance(result, framework.Tensor) or getattr(result, "is_meta", False):
            return result  # the method of another object, such as a NumPy generator
        if name in ("random_", "randint") and not self.called_by_user and self._is_seed(call, result):
            return result  # each library seeds its loaders in its own way, which must shift no other draw
        in_place = self.draws.in_place = name.endswith("_")
        values = np.broadcast_to(self.values[name](call, result), tuple(result.shape))
        if in_place or call.kwargs.get("out") is not None or framework.needs_gradient(result):
            target = call.get(0, "tensor input x") if in_place else result
            framework.write(target, values)
            return result
        return framework.like(result, values)

    def _is_seed(self, call: _Arguments, result: Any) -> bool:
        bounds = [value for value in (*call.args, *call.kwargs.values()) if isinstance(value, int)]
        return all(size == 1 for size in result.shape) and max(bounds, default=2**63) >= 2**30

    def _dropout(self, name: str, call: _Arguments, real: Callable[[], Any]) -> Any:
        tensor, rate = call.get(0, "input x"), float(call.get(1, "p", 0.5))
        with_axis = call.paddle and name == "dropout"
        training = call.get(3 if with_axis else 2, "training train", "alpha" not in name or call.paddle)
        if not training or not 0 < rate < 1 or getattr(tensor, "is_nested", False):
            return real()
        in_place = call.get(4 if with_axis else 9 if call.paddle else 3, "inplace", False)
        if self.framework.name != "torch" and not in_place:
            real()  # so that a call that the target refuses fails here too
        shape, kept_axes = list(tensor.shape), self._independent_axes(name, call, len(tensor.shape))
        if kept_axes is not None:
            shape = [size if axis in kept_axes else 1 for axis, size in enumerate(shape)]
        keep = self.draws.uniform(shape) < 1 - rate
        if kept_axes is None and len(shape) > 1:
            keep = self._in_own_order(keep, tensor)
        self._note_rate("dropout rate", rate)
        if "alpha" in name:
            scale = 1 / math.sqrt((1 - rate) * (1 + rate * _SELU_FLOOR**2))
            shift = scale * _SELU_FLOOR * (1 - keep - rate)
            return tensor * self.framework.like(tensor, keep * scale) + self.framework.like(tensor, shift)
        is_scaled = not with_axis or "downscale" not in call.get(5, "mode", "")
        mask = self.framework.like(tensor, keep / (1 - rate) if is_scaled else keep)
        if in_place:
            assign = self.framework.from_support("assign")
            if assign:  # it spares the memory that the target, unlike PyTorch, kept for the backward pass
                return assign(tensor, tensor.clone() * mask)
            return tensor.multiply_(mask) if self.framework.name == "paddle" else tensor.mul_(mask)
        return tensor * mask

    def _independent_axes(self, name: str, call: _Arguments, rank: int) -> list[int] | None:
        """The axes along which a mask varies. None for all."""
        if self.draws.by_feature:
            return [rank - 1]
        if name in _CHANNEL_DROPOUT:
            if call.paddle and str(call.get(3, "data_format", "")).endswith("C"):
                return [0, rank - 1]
            return [0] if name != "dropout2d" and rank == _CHANNEL_DROPOUT[name] - 1 else [0, 1]
        axes = call.get(2, "axis") if call.paddle and name == "dropout" else None
        return None if axes is None else [axes] if isinstance(axes, int) else list(axes)

    def _in_own_order(self, keep: np.ndarray, tensor: Any) -> np.ndarray:
        masks, name = self.draws.masks, f"dropout {self.draws.last} in {self.draws.scope}"
        site = self.tree.here(), keep.ndim
        if masks.wants_input(name):
            masks.compare(name, site, self.framework.array(tensor))
        return masks.arranged(keep, site)

    def _note_rate(self, what: str, value: float) -> None:
        """Record a draw's rate or bound, to be compared itself.

        A small change of a rate or a range may leave the few values of one draw as they were.
        """
        self.draws.rates[f"{what} of draw {self.draws.last}"] = value, self.tree.here()

    def _array(self, value: Any) -> np.ndarray:
        return self.framework.array(value) if isinstance(value, self.framework.Tensor) else np.asarray(value)

    def _unit(self, call: _Arguments, result: Any) -> np.ndarray:
        return self.draws.uniform(result.shape, weights=True)

    def _standard(self, call: _Arguments, result: Any) -> np.ndarray:
        return self.draws.normal(result.shape)

    def _between(self, low: Any, high: Any, result: Any) -> np.ndarray:
        return float(low) + (float(high) - float(low)) * self.draws.uniform(result.shape, weights=True)

    def _uniform(self, call: _Arguments, result: Any) -> np.ndarray:
        low = call.get(1, "a from from_ min", -1 if call.paddle else 0)
        return self._between(low, call.get(2, "b to max", 1), result)

    def _normal(self, call: _Arguments, result: Any, first: int, mean: float = 0, std: float = 1) -> Any:
        centre, spread = call.get(first, "mean", mean), call.get(first + 1, "std", std)
        return self._array(centre) + self._array(spread) * self.draws.normal(result.shape)

    def _truncated(self, call: _Arguments, result: Any) -> np.ndarray:
        mean, std = call.get(1, "mean", 0.0), call.get(2, "std", 1.0)
        low, high = (call.get(3, "a", -2.0) - mean) / std, (call.get(4, "b", 2.0) - mean) / std
        grid = np.linspace(max(low, min(high, 0) - 6), min(high, max(low, 0) + 6), 4097)
        cumulative = np.cumsum(np.exp(-(grid**2) / 2))
        return mean + std * np.interp(self._unit(call, result), cumulative / cumulative[-1], grid)

    def _orthogonal(self, call: _Arguments, result: Any) -> np.ndarray:
        matrix = self.draws.normal(result.shape).reshape(result.shape[0], -1)
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        return (call.get(1, "gain", 1) * left @ right).reshape(tuple(result.shape))

    def _cauchy(self, call: _Arguments, result: Any) -> np.ndarray:
        standard = np.tan(np.pi * (self._unit(call, result) - 0.5))
        return call.get(1, "median loc", 0) + call.get(2, "sigma scale", 1) * standard

    def _integers(self, low: Any, high: Any, result: Any) -> np.ndarray:
        span = int(high) - int(low)
        values = int(low) + np.floor(self.draws.uniform(result.shape) * span).astype(np.int64)
        if span < 2**24:  # wider ranges are seeds, which each framework picks in its own way
            self._note_rate("lower bound", float(low))
            self._note_rate("upper bound", float(high))
        return values

    def _randint(self, call: _Arguments, result: Any, first: int) -> np.ndarray:
        bounds = [value for value in call.args[first : first + 2] if self._is_number(value)]
        bounds = [call.kwargs.get("low"), *bounds, call.kwargs.get("high")]
        bounds = [bound for bound in bounds if bound is not None]
        return self._integers(bounds[0] if len(bounds) > 1 else 0, bounds[-1], result)

    def _is_number(self, value: Any) -> bool:
        return isinstance(value, (int, float, np.integer, self.framework.Tensor))

    def _random(self, call: _Arguments, result: Any) -> np.ndarray:
        bounds = [call.get(1, "from from_"), call.get(2, "to")]
        widest = {"bool": 2, "uint8": 256, "int8": 128, "int16": 2**15}.get(
            self.framework.dtype(result), 2**24
        )
        bounds = [bound for bound in bounds if bound is not None] or [widest]
        return self._integers(bounds[0] if len(bounds) > 1 else 0, bounds[-1], result)

    def _bernoulli(self, probability: Any, result: Any) -> np.ndarray:
        chances = self._array(probability)
        values = self.draws.uniform(result.shape) < chances
        if chances.size:
            self._note_rate("probability", float(chances.mean()))
        return values

    def _multinomial(self, call: _Arguments, result: Any) -> np.ndarray:
        weights = self._array(call.get(0, "input x")).astype(np.float64)
        if call.get(2, "replacement", False) or result.shape[-1] == 1:
            cumulative = np.cumsum(weights, -1).reshape(-1, weights.shape[-1])
            picks = self.draws.uniform(result.shape).reshape(len(cumulative), -1) * cumulative[:, -1:]
            chosen = [np.searchsorted(row, pick) for row, pick in zip(cumulative, picks)]
            return np.reshape(chosen, tuple(result.shape))
        # The first arrivals of a race of exponential clocks are a sample without replacement.
        speeds = weights / -np.log(self.draws.uniform(weights.shape))
        return np.argsort(-speeds, -1, kind="stable")[..., : result.shape[-1]]

    def _poisson(self, call: _Arguments, result: Any) -> np.ndarray:
        source = np.random.RandomState(int(self.draws.uniform(()) * 2**24))
        return np.asarray(source.poisson(self._array(call.get(0, "input x"))))
