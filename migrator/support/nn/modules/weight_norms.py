"""Weight and spectral normalisation, as hooks that recompute a weight before each call."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor, kernel_sum, native, place_of
from ...backend.common.grad_modes import no_grad
from ...core.sampling import randn
from ...core.writes import assign
from ..functional.distances import normalize
from .parameter import Parameter


def norm_except_dim(v: Tensor, pow: float = 2, dim: int = 0) -> Tensor:
    """The norm of each slice along `dim`, or of everything if `dim` is -1."""
    powers = v * v if pow == 2 else v.abs() ** pow
    axes = [axis for axis in range(v.ndim) if axis != dim % v.ndim] if dim != -1 else []
    total = powers.sum() if dim == -1 else kernel_sum(powers, axes, True) if axes else powers
    return native.sqrt(total) if pow == 2 else total ** (1 / pow)


def scale_to_norm(v: Tensor, g: Tensor, dim: int = 0) -> Tensor:
    """The direction of `v` with the length `g`."""
    return v * (g / norm_except_dim(v, 2, dim))


def _find_weight_hook(module: Any, kind: type, name: str) -> Any:
    hooks = module._forward_pre_hooks.items()
    return next((key for key, hook in hooks if isinstance(hook, kind) and vars(hook)["name"] == name), None)


def _remove_weight_hook(module: Any, kind: type, name: str) -> Any:
    key = _find_weight_hook(module, kind, name)
    if key is None:
        raise ValueError(f"{kind.__name__} of '{name}' not found in {module}")
    module._forward_pre_hooks.pop(key).remove(module)
    return module


def _take_over_weight(module: Any, hook: Any) -> Tensor:
    """Register a hook that computes a weight, and return the parameter that it replaces."""
    if _find_weight_hook(module, type(hook), hook.name) is not None:
        raise RuntimeError(f"Cannot register two {type(hook).__name__} hooks on the parameter {hook.name}")
    weight = getattr(module, hook.name)
    if weight is None or not tuple(weight.shape):  # reading the shape also refuses an uninitialised weight
        raise ValueError(f"{hook.name} must be a tensor with at least one axis")
    del module._parameters[hook.name]
    module.register_forward_pre_hook(hook)
    return weight


def _restore_weight(module: Any, name: str, weight: Tensor, *suffixes: str) -> None:
    for suffix in ("", *suffixes):
        delattr(module, name + suffix)
    module.register_parameter(name, Parameter(weight.detach()))


class WeightNorm:
    """The hook of `weight_norm`, which code finds by its class."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name = name
        self.dim = -1 if dim is None else dim

    def compute_weight(self, module: Any) -> Tensor:
        return scale_to_norm(getattr(module, self.name + "_v"), getattr(module, self.name + "_g"), self.dim)

    def __call__(self, module: Any, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def remove(self, module: Any) -> None:
        _restore_weight(module, self.name, self.compute_weight(module), "_g", "_v")

    @staticmethod
    def apply(module: Any, name: str, dim: int | None) -> WeightNorm:
        hook = WeightNorm(name, dim)
        weight = _take_over_weight(module, hook).detach()
        module.register_parameter(name + "_g", Parameter(norm_except_dim(weight, 2, hook.dim)))
        module.register_parameter(name + "_v", Parameter(weight))
        hook(module, ())
        return hook


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """`weight_g` keeps the weight's rank and comes before `weight_v`."""
    WeightNorm.apply(module, name, dim)
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Undoes this module's `weight_norm`."""
    return _remove_weight_hook(module, WeightNorm, name)


def weight_as_matrix(weight: Tensor, dim: int) -> Tensor:
    dim %= weight.ndim
    if dim:
        weight = weight.permute(dim, *(axis for axis in range(weight.ndim) if axis != dim))
    return weight.reshape([weight.shape[0], -1])


def output_axis(module: Any, dim: int | None) -> int:
    return int(getattr(module, "transposed", False) is True) if dim is None else dim


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    draws = (randn(size, dtype=matrix.dtype, device=place_of(matrix)) for size in matrix.shape)
    return [normalize(draw, dim=0, eps=eps) for draw in draws]


def iterate_power(matrix: Tensor, left: Tensor, right: Tensor, count: int, eps: float) -> None:
    """Move two vectors towards the first singular vectors, `right` first."""
    with no_grad():
        for _ in range(count):
            assign(right, normalize(native.matmul(left.unsqueeze(0), matrix).squeeze(0), dim=0, eps=eps))
            assign(left, normalize(native.matmul(matrix, right.unsqueeze(1)).squeeze(1), dim=0, eps=eps))


def largest_singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    # Copies, because a second call before the backward pass writes into the vectors.
    return (u.clone().unsqueeze(1) * native.matmul(matrix, v.clone().unsqueeze(1))).sum()


class SpectralNorm:
    """The hook of `spectral_norm`, which code finds by its class."""

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        if n_power_iterations <= 0:
            raise ValueError(f"Expected n_power_iterations to be positive, but got {n_power_iterations}")
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Any, do_power_iteration: bool) -> Tensor:
        weight, u, v = (getattr(module, self.name + suffix) for suffix in ("_orig", "_u", "_v"))
        matrix = weight_as_matrix(weight, self.dim)
        if do_power_iteration:
            iterate_power(matrix, u, v, self.n_power_iterations, self.eps)
        return weight / largest_singular_value(matrix, u, v)

    def __call__(self, module: Any, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    def remove(self, module: Any) -> None:
        _restore_weight(module, self.name, self.compute_weight(module, False), "_orig", "_u", "_v")

    @staticmethod
    def apply(module: Any, name: str, n_power_iterations: int, dim: int, eps: float) -> SpectralNorm:
        hook = SpectralNorm(name, n_power_iterations, dim, eps)
        weight = _take_over_weight(module, hook)
        module.register_parameter(name + "_orig", weight)
        setattr(module, name, weight.detach())  # so that initialising `weight` reaches the parameter
        for suffix, vector in zip(("_u", "_v"), random_directions(weight_as_matrix(weight, dim), eps)):
            module.register_buffer(name + suffix, vector)
        return hook


def spectral_norm(
    module: Any, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Any:
    """Divide a weight by its largest singular value, with the output axis where PyTorch has it."""
    SpectralNorm.apply(module, name, n_power_iterations, output_axis(module, dim), eps)
    return module


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Undoes `spectral_norm`."""
    return _remove_weight_hook(module, SpectralNorm, name)
