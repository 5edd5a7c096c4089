"""The parametrisations that come with PyTorch."""

from __future__ import annotations

import functools
from typing import Any

from ...backend import Tensor, place_of
from ...core.creation import zeros_like
from ...core.ranges import eye
from ...core.sampling import randn
from ...numerics.linalg_norms import linalg_matrix_exp
from ...numerics.linalg_solvers import linalg_solve
from ...numerics.linalg_spectral import linalg_householder_product, linalg_qr
from ...operators.diagonals import diagonal, tril
from ...operators.joining import cat
from ...operators.products import matmul
from ...operators.rounding import sign, trunc
from ...operators.shapes import transpose
from ...unsafe.errors import refuse
from ..functional.distances import normalize
from ..functional.padding import pad
from .module import Module
from .parametrize import register_parametrization
from .weight_norms import (
    iterate_power,
    largest_singular_value,
    norm_except_dim,
    output_axis,
    random_directions,
    scale_to_norm,
    weight_as_matrix,
)


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return scale_to_norm(weight_v, weight_g, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norm_except_dim(weight, 2, self.dim), weight


def _rename_hook_era_keys(name: str, state_dict: Any, prefix: str, *unused: Any) -> None:
    old = [f"{prefix}{name}_g", f"{prefix}{name}_v"]
    for place, key in enumerate(old if all(key in state_dict for key in old) else ()):
        state_dict[f"{prefix}parametrizations.{name}.original{place}"] = state_dict.pop(key)


def parametrizations_weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """The target has no parametrisations. Checkpoints of the older `weight_norm` load too."""
    module._register_load_state_dict_pre_hook(functools.partial(_rename_hook_era_keys, name))
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


class _SpectralNorm(Module):
    _v: Any
    _u: Any

    def __init__(self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        super().__init__()
        if n_power_iterations <= 0:
            raise ValueError(f"Expected n_power_iterations to be positive, but got {n_power_iterations}")
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            matrix = weight_as_matrix(weight, dim)
            for name, vector in zip(("_u", "_v"), random_directions(matrix, eps)):
                self.register_buffer(name, vector)
            iterate_power(matrix.t(), self._v, self._u, 15, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return normalize(weight, dim=0, eps=self.eps)
        matrix = weight_as_matrix(weight, self.dim)
        if self.training:
            iterate_power(matrix.t(), self._v, self._u, self.n_power_iterations, self.eps)
        return weight / largest_singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def parametrizations_spectral_norm(
    module: Any, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Any:
    """The target has no parametrisations."""
    function = _SpectralNorm(getattr(module, name), n_power_iterations, output_axis(module, dim), eps)
    return register_parametrization(module, name, function)


def _upright(matrix: Tensor, wide: bool) -> Tensor:
    return transpose(matrix, -1, -2) if wide else matrix


class _Orthogonal(Module):
    """An orthogonal `base`, times an orthogonal function of the free tensor's lower triangle."""

    def __init__(self, orthogonal_map: str) -> None:
        super().__init__()
        self.orthogonal_map = orthogonal_map
        self.register_buffer("base", None)

    def forward(self, X: Tensor) -> Tensor:
        wide = X.shape[-2] < X.shape[-1]
        X = _upright(X, wide)
        rows, columns = X.shape[-2], X.shape[-1]
        if self.orthogonal_map == "householder":
            vectors = tril(X, -1)
            Q = linalg_householder_product(vectors, 2 / (1 + (vectors * vectors).sum(-2)))
            Q = Q * trunc(diagonal(X.detach(), 0, -2, -1)).unsqueeze(-2)
        else:
            lower = pad(tril(X), (0, rows - columns))
            skew, identity = lower - transpose(lower, -1, -2), eye(rows, dtype=X.dtype, device=place_of(X))
            is_cayley = self.orthogonal_map == "cayley"
            Q = (
                linalg_solve(identity - skew / 2, identity + skew / 2)
                if is_cayley
                else linalg_matrix_exp(skew)
            )
        return _upright(matmul(self.base, Q[..., :columns]), wide)

    def right_inverse(self, Q: Tensor) -> Tensor:
        tall = _upright(Q, Q.shape[-2] < Q.shape[-1])
        *batch, rows, columns = tall.shape
        if rows > columns:
            tall = cat([tall, randn(*batch, rows, rows - columns, dtype=Q.dtype, device=place_of(Q))], -1)
        factor, triangle = linalg_qr(tall)
        self.base = factor * sign(diagonal(triangle, 0, -2, -1)).unsqueeze(-2)
        return zeros_like(Q) - eye(Q.shape[-2], Q.shape[-1], dtype=Q.dtype, device=place_of(Q))


def parametrizations_orthogonal(
    module: Any, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> Any:
    """The target has no parametrisations."""
    weight = getattr(module, name)
    if weight.ndim < 2 or orthogonal_map not in (None, "matrix_exp", "cayley", "householder"):
        raise ValueError(
            "orthogonal needs a matrix, and an orthogonal_map of matrix_exp, cayley or householder"
        )
    if not use_trivialization:
        refuse("orthogonal with use_trivialization=False is not available; leave the argument out")
    default = "matrix_exp" if weight.shape[-1] == weight.shape[-2] else "householder"
    return register_parametrization(module, name, _Orthogonal(orthogonal_map or default), unsafe=True)
