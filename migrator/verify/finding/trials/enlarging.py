"""Find how far a call's inputs can grow along the axes that it reduces. Small inputs hide faults of size."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Callable

import numpy as np

from ...worker.draws import generator
from ...worker.guard import OutOfTime, cpu_limit
from ...worker.running import hooked
from ...worker.runtime import Runtime
from ...worker.values import Built, Call, Case, TensorValue, leaves, transform

_LARGE_INPUT = 12_000_000  # values
# The values that all operations together may produce. Layers cost far more for each.
_MOST_WORK, _MOST_WORK_OF_LAYERS = 40_000_000, 8_000_000
_NOISE = 100_003  # a prime, so that its repetitions line up with no axis
_NARROW = 0.03
_WORK_OF_A_CALL = 3000
_SECONDS = 2.0
_REDUCTION = re.compile(
    r"(linalg_)?(nan)?(sum|mean|var|std|var_mean|std_mean|norm|vector_norm|logsumexp|a?max|a?min|median|dot|"
    r"count_nonzero|cumsum|cosine_similarity|normalize)|\w+_loss|\w*cross_entropy\w*|kl_div|adaptive_avg_pool\w+"
)
_NORM = re.compile(r"(batch|instance|group|layer)_norm|(log_)?softmax")
_LAYER = re.compile(r"conv\w*|linear")  # beside these, a norm is too common to be worth a large input
_RECURRENT = re.compile(r"lstm|gru|rnn_\w+")  # a port may loop over the steps in Python


@dataclass
class _Cost:
    work: float = 0.0
    reduced: float = 0.0  # the most terms in one result of a reduction
    normalised: float = 0.0
    has_layers: bool = False

    @property
    def terms(self) -> float:
        return max(self.reduced, 0 if self.has_layers else self.normalised)


def _tensors(call: Call) -> list[TensorValue]:
    return [leaf for leaf in leaves((call.args, call.kwargs)) if isinstance(leaf, TensorValue)]


def enlarged(call: Call, size: int, factor: int, is_narrow: bool = False) -> Call:
    """Stretch each axis of this size. Its two halves differ, so that a sum over a part of it shows.

    Signed values are drawn anew, around a level above zero. If `is_narrow` they keep close to it: a sum
    that adds its terms one by one then rounds each in the same direction.
    """
    picks = np.sort(generator("enlarged", size).randint(size, size=size * factor))

    def stretch(value: Any) -> Any:
        if not isinstance(value, TensorValue) or size not in value.array.shape:
            return value
        array, axes = value.array, [axis for axis, length in enumerate(value.array.shape) if length == size]
        for axis in axes:
            array = np.take(array, picks, axis)
        if array.dtype.kind == "f" and (value.array < 0).any() and np.isfinite(value.array).all():
            noise = generator("enlarged", value.array.tobytes()[:64]).standard_normal(_NOISE)
            levels = np.where(np.arange(len(picks)) < len(picks) // 2, 0.7, 1.3)
            levels = levels.reshape([-1 if axis == axes[0] else 1 for axis in range(array.ndim)])
            noise = np.resize((noise * (_NARROW if is_narrow else 1)).astype(array.dtype), array.shape)
            array = (noise + levels.astype(array.dtype)) * value.array.std()
        return replace(value, array=array)

    args, kwargs = transform((call.args, call.kwargs), stretch)
    return replace(call, args=args, kwargs=kwargs, gradients=False, jitter=False)


def find_growth(runtime: Runtime, case: Case) -> list[tuple[int, int, bool]]:
    """At most two sizes in the first call's inputs, as the arguments with which `enlarged` grows them."""
    call = case.calls[0]
    if call.raises or not hasattr(getattr(runtime.framework.native, "overrides", None), "TorchFunctionMode"):
        return []
    tensors = _tensors(call)
    base = _measure(runtime, case, call) if tensors and not any(each.sparse for each in tensors) else None
    if not base or not base.terms or base.work > _MOST_WORK / 50:
        return []
    found, most = [], _MOST_WORK_OF_LAYERS if base.has_layers else _MOST_WORK
    # Narrow values would make a norm, or a difference of two inputs, ill-conditioned.
    is_narrow = len(tensors) == 1 and not (base.has_layers or base.normalised)
    for size in dict.fromkeys(size for each in tensors for size in each.array.shape if size > 1):
        power = max(each.array.shape.count(size) for each in tensors)
        largest = max(each.array.size for each in tensors if size in each.array.shape)
        if power > 2:
            continue
        twice, four_times = (_measure(runtime, case, enlarged(call, size, factor)) for factor in (2, 4))
        if twice and four_times and four_times.terms > twice.terms:
            # The work may grow with the square of a size, as attention's does, and still be small here.
            square = max(four_times.work - 3 * twice.work + 2 * base.work, 0) / 6
            linear = max(twice.work - base.work - 3 * square, 1)
            limits = (_LARGE_INPUT / largest) ** (1 / power), most / linear
            factor = int(min(*limits, math.sqrt(most / square) if square else math.inf))
            found += [(size, factor, is_narrow)] * (factor > 8)
    return found[:1] if base.has_layers else list(dict.fromkeys(found[:1] + found[-1:]))


def _measure(runtime: Runtime, case: Case, call: Call) -> _Cost | None:
    """Run a call and count its work. Reductions inside the tree's other modules are left to their checks."""
    torch, cost, depth = runtime.framework.native, _Cost(), [0]
    base: Any = torch.overrides.TorchFunctionMode

    class Counting(base):
        def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = func(*args, **(kwargs or {}))
            first = result[0] if isinstance(result, tuple) and result else result
            if torch.is_tensor(first) and args and torch.is_tensor(args[0]):
                _count(cost, getattr(func, "__name__", ""), args[0].numel(), first.numel(), depth[0] <= 1)
            return result

    def nest(work: Callable[[], Any], module: Any, args: Any, kwargs: Any) -> Any:
        is_own = bool(runtime.tree.home(type(module)))
        depth[0] += is_own
        try:
            return work()
        finally:
            depth[0] -= is_own

    try:
        with cpu_limit(_SECONDS):
            runtime.restart("trial")
            subject = runtime.codec.decode(case.subject)
            if isinstance(case.subject, Built):
                runtime.framework.move(subject)
            function = subject if call.method in ("", "forward") else getattr(subject, call.method)
            args, kwargs = runtime.codec.decode((call.args, call.kwargs))
            with hooked(runtime.call_hooks, nest), Counting():
                function(*args, **kwargs)
    except (Exception, SystemExit, OutOfTime):
        return None
    return cost if math.isfinite(cost.work) else None


def _count(cost: _Cost, name: str, given: int, made: int, is_own: bool) -> None:
    cost.work += math.inf if _RECURRENT.fullmatch(name) else made + _WORK_OF_A_CALL
    cost.has_layers |= bool(_LAYER.fullmatch(name))
    if is_own and _REDUCTION.fullmatch(name) and (made < given or name in ("cumsum", "normalize")):
        cost.reduced = max(cost.reduced, given / made if 0 < made < given else given)
    elif is_own and _NORM.fullmatch(name):
        cost.normalised = max(cost.normalised, given)
