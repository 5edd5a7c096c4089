"""What only the original needs: fused kernels opened up, CUDA code on a CPU, and rounding noise."""

from __future__ import annotations

import functools
import importlib
from contextlib import contextmanager
from typing import Any, Callable, Iterator

import numpy as np

from .draws import Draws, nudge
from .frameworks import Framework
from .values import Variant

_BATCH_NORM_OPTIONS = ("running_mean", "running_var", "weight", "bias", "training", "momentum", "eps")
_LONG_SUMS = ("norm", "vector_norm", "softmax", "log_softmax", "logsumexp")
_PRODUCTS = ("linear", *(f"{kind}{rank}d" for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)))
_ROUNDED = ("exp", "log", "pow", "__pow__", "__rpow__", "rsqrt", "linspace", "logspace", "sin", "cos")


def expose_dropout(torch: Any, draws: Draws) -> None:
    """Make attention and recurrent layers call the shared `F.dropout`, instead of drawing inside C++."""
    functional = torch.nn.functional
    if hasattr(functional, "scaled_dot_product_attention"):
        functional.scaled_dot_product_attention = _attention(torch, functional.scaled_dot_product_attention)
    if hasattr(torch, "_VF"):
        expose_recurrent_dropout(torch, torch._VF, draws)


def expose_recurrent_dropout(torch: Any, kernels: Any, draws: Draws) -> None:
    """OneFlow's kernels take the same arguments."""
    for name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        setattr(kernels, name, _layer_by_layer(torch, getattr(kernels, name), draws))


def share_shuffling(torch: Any, *, keeps_seeded_draws: bool = False) -> None:
    """Make the loaders draw once for each pass, through the functions that are shared.

    With a generator the support code draws as often as PyTorch really does, so its original must too.
    """

    def indices(self: Any) -> Iterator[int]:
        count, wanted = len(self.data_source), self.num_samples
        options = {"generator": self.generator} if getattr(self, "generator", None) else {}
        is_seeded = keeps_seeded_draws and bool(options)
        if self.replacement:
            block = 32 if is_seeded else wanted
            for done in range(0, wanted, block):
                yield from torch.randint(count, (min(block, wanted - done),), **options).tolist()
            return
        for done in range(0, wanted + is_seeded, count):
            yield from torch.randperm(count, **options).tolist()[: wanted - done]

    data = importlib.import_module(f"{torch.__name__}.utils.data")
    data.dataset.randperm = torch.randperm  # it was imported by name
    if hasattr(data.RandomSampler, "num_samples"):
        data.RandomSampler.__iter__ = indices


def _attention(torch: Any, real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def attention(
        query: Any,
        key: Any,
        value: Any,
        attn_mask: Any = None,
        dropout_p: float = 0.0,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if not dropout_p or query.is_nested:
            return real(query, key, value, attn_mask, dropout_p, *args, **kwargs)
        # Attending to an identity matrix gives the weights, with all of the kernel's masking.
        eye = torch.eye(key.shape[-2], dtype=value.dtype, device=value.device)
        weights = real(query, key, eye.expand(*value.shape[:-1], -1), attn_mask, 0.0, *args, **kwargs)
        if kwargs.get("enable_gqa"):
            value = value.repeat_interleave(query.shape[-3] // value.shape[-3], -3)
        return torch.nn.functional.dropout(weights, dropout_p) @ value

    return attention


def _layer_by_layer(torch: Any, real: Callable[..., Any], draws: Draws) -> Callable[..., Any]:
    def recurrent(*args: Any) -> Any:
        packed = not isinstance(args[3], bool)
        data, sizes = args[0], args[1:2] if packed else ()
        state, weights, biased, layers, rate, training, both_ways, *batch_first = args[1 + packed :]
        if not (rate and training and layers > 1):
            return real(*args)
        flip = batch_first == [True]
        data = data.transpose(0, 1) if flip else data
        count, rows, finals = len(weights) // layers, 1 + both_ways, []
        for layer in range(layers):
            own = slice(layer * rows, (layer + 1) * rows)
            start = state[own] if torch.is_tensor(state) else [part[own] for part in state]
            rest = (biased, 1, 0.0, training, both_ways, *(() if packed else (False,)))
            data, *final = real(data, *sizes, start, weights[layer * count : (layer + 1) * count], *rest)
            finals.append(final)
            if layer < layers - 1:
                with draws.ragged(packed):
                    data = torch.nn.functional.dropout(data, rate)
        return (data.transpose(0, 1) if flip else data, *(torch.cat(list(parts)) for parts in zip(*finals)))

    return recurrent


def run_cuda_on_cpu(torch: Any, used: Callable[[], None]) -> None:
    """Let code that assumes a GPU run without one. `used` is called whenever that matters."""

    def stay(self: Any, *args: Any, **kwargs: Any) -> Any:
        used()
        return self

    def on_cpu(value: Any) -> Any:
        if isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == "cuda":
            used()
            return torch.device("cpu")
        return value

    torch.Tensor.cuda = torch.Tensor.pin_memory = stay
    for name in ("set_device", "synchronize"):
        setattr(torch.cuda, name, lambda *args, **kwargs: None)
    for kind in ("Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool"):
        setattr(torch.cuda, kind + "Tensor", getattr(torch, kind + "Tensor", None))
    base: Any = getattr(getattr(torch, "overrides", None), "TorchFunctionMode", None)
    if base is None:
        return

    class CudaIsCpu(base):
        def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = {key: on_cpu(value) for key, value in (kwargs or {}).items()}
            return func(*(map(on_cpu, args) if getattr(func, "__name__", "") == "to" else args), **kwargs)

    CudaIsCpu().__enter__()


@contextmanager
def rounding_noise(framework: Framework, variant: Variant) -> Iterator[None]:
    """Change the last bit of functions that libraries round differently.

    A table of sines has no input to change, yet one bit of its frequencies moves it by far more.
    Long sums, as in norms, softmaxes and convolutions, are taken in float64: PyTorch's are off by many bits.
    A batch norm's mean is moved too: PyTorch sums it in float64, and no changed input shows its rounding.
    """
    torch = framework.native

    def noisy(real: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = real(*args, **kwargs)
            if not torch.is_tensor(result) or result.dtype != torch.float32 or result.layout != torch.strided:
                return result
            array = framework.array(result)
            factors = nudge(np.ones_like(array), "float32", variant, array.shape)
            is_round = (array.view(np.int32) & 0xFF) == 0  # such results are exact everywhere
            return result * framework.like(result, np.where(is_round, 1, factors))

        return call

    def is_single(value: Any) -> bool:
        return torch.is_tensor(value) and value.dtype == torch.float32

    def widened(value: Any) -> Any:
        return value.double() if is_single(value) else value

    def precise(real: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            names_dtype = any(isinstance(each, torch.dtype) for each in (*args, *kwargs.values()))
            is_plain = not (names_dtype or kwargs.get("out") is not None or torch.is_autocast_enabled())
            if not (args and is_single(args[0]) and is_plain):
                return real(*args, **kwargs)
            return real(*map(widened, args), **{key: widened(each) for key, each in kwargs.items()}).float()

        return call

    def precise_each(real: Callable[..., Any]) -> Callable[..., Any]:
        one = precise(lambda tensor, *args, **kwargs: real([tensor], *args, **kwargs)[0])
        return lambda tensors, *args, **kwargs: tuple(one(each, *args, **kwargs) for each in tensors)

    def off_centre(real: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(real)
        def batch_norm(input: Any, *args: Any, **kwargs: Any) -> Any:
            result = real(input, *args, **kwargs)
            given = dict(zip(_BATCH_NORM_OPTIONS, args), **kwargs)
            if not given.get("training") or input.dtype != torch.float32 or not input.numel():
                return result
            channels = np.moveaxis(framework.array(input), 1, 0).reshape(input.shape[1], -1).astype(float)
            mean = channels.mean(1)
            bits = max(1, np.sqrt(channels.shape[1]) / 16)  # a long sum's roundings add up like a random walk
            error = bits * (nudge(mean, "float32", variant, mean.shape) - mean)
            shift = error / np.sqrt(channels.var(1) + given.get("eps", 1e-5))
            shift *= 1 if given.get("weight") is None else framework.array(given["weight"])
            return result + framework.like(result, shift.reshape(-1, *[1] * (input.dim() - 2)))

        return batch_norm

    wrappers: list[tuple[Any, str, Callable[..., Any]]] = []
    if variant.noise and framework.name == "torch":
        wrappers += [(owner, name, noisy) for owner in (torch, torch.Tensor) for name in _ROUNDED]
        if abs(variant.noise) >= 1:  # less only asks whether the original is random
            wrappers.append((torch.nn.functional, "batch_norm", off_centre))
            owners = (torch, torch.Tensor, getattr(torch, "linalg", None))
            wrappers += [(owner, name, precise) for owner in owners for name in _LONG_SUMS]
            wrappers.append((torch.nn.functional, "cross_entropy", precise))
            wrappers.append((torch, "_foreach_norm", precise_each))  # by which gradients are clipped
        if abs(variant.noise) > 1:  # These take long in float64, so they wait until one bit has not sufficed.
            wrappers += [(torch.nn.functional, name, precise) for name in _PRODUCTS]
    wrappers = [(owner, name, wrap) for owner, name, wrap in wrappers if hasattr(owner, name)]
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in wrappers]
    for owner, name, wrap in wrappers:
        setattr(owner, name, wrap(getattr(owner, name)))
    try:
        yield
    finally:
        for owner, name, real in originals:
            setattr(owner, name, real)


@contextmanager
def marked_if_uninitialised(framework: Framework) -> Iterator[None]:
    """Fill new memory with NaN, by PyTorch's deterministic mode, so that a weight that is never set shows."""
    torch = framework.native
    switch = hasattr(torch.utils, "deterministic") and not torch.are_deterministic_algorithms_enabled()
    if switch:
        torch._C._set_deterministic_algorithms(True, warn_only=True)  # the public function loads the compiler
    try:
        yield
    finally:
        if switch:
            torch._C._set_deterministic_algorithms(False)


@contextmanager
def filled_if_uninitialised(framework: Framework, value: float) -> Iterator[None]:
    """Fill new memory with a number, so that a result which holds some differs between two runs by design."""
    torch = framework.native

    def filling(real: Callable[..., Any], takes_data: bool) -> Callable[..., Any]:
        @functools.wraps(real)
        def call(*args: Any, **kwargs: Any) -> Any:
            result = real(*args, **kwargs)
            has_data = takes_data and not all(isinstance(each, (int, torch.Size)) for each in args[1:])
            if not has_data and result.layout == torch.strided and result.is_floating_point():
                result.data.fill_(value)
            return result

        return call

    makers = [(torch, "empty"), (torch, "empty_like"), (torch.Tensor, "new_empty"), (torch.Tensor, "new")]
    originals = [(owner, name, getattr(owner, name)) for owner, name in makers if framework.name == "torch"]
    for owner, name, real in originals:
        setattr(owner, name, filling(real, takes_data=name == "new"))
    try:
        yield
    finally:
        for owner, name, real in originals:
            setattr(owner, name, real)
