"""The sets on which distributions and their parameters are defined."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Tensor, native, place_of
from ..core.creation import ones
from ..core.dtypes import as_float
from ..numerics.linalg_solvers import linalg_cholesky_ex
from ..numerics.linalg_spectral import linalg_eigvalsh
from ..operators.comparison import ge, gt, isclose, le, lt
from ..operators.diagonals import diagonal, tril
from ..operators.joining import split, stack, unbind


class Constraint:
    """A set of values. The targets have no such class with PyTorch's interface."""

    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _NamedSet(Constraint):
    def __init__(self, name: str, test: Callable[..., Tensor], event_dim: int = 0, discrete: bool = False):
        self.name, self._test, self.event_dim, self.is_discrete = name, test, event_dim, discrete

    def check(self, value: Tensor) -> Tensor:
        return self._test(value)

    def __repr__(self) -> str:
        return f"{self.name}()"


class _Dependent(Constraint):
    def __init__(self, *, is_discrete: bool = False, event_dim: int = 0) -> None:
        self.is_discrete, self.event_dim = is_discrete, event_dim

    def __call__(self, **traits: Any) -> _Dependent:
        return _Dependent(**traits)

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("Cannot determine validity of dependent constraint")


class constraints_dependent_property(property, _Dependent):
    """A property that, read from the class, stands for a constraint that depends on the parameters."""

    def __init__(self, fn: Any = None, **traits: Any) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, **traits)

    def __call__(self, fn: Any) -> Any:  # type: ignore[override]
        return constraints_dependent_property(fn, is_discrete=self.is_discrete, event_dim=self.event_dim)


def constraints_is_dependent(constraint: Any) -> bool:
    """Say whether a constraint is only a placeholder."""
    return isinstance(constraint, _Dependent)


def _all_rightmost(mask: Tensor, count: int) -> Tensor:
    for _ in range(count):
        mask = mask.all(-1)
    return mask


class constraints_independent(Constraint):
    """A constraint that holds for whole events."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint, self.reinterpreted_batch_ndims = base_constraint, reinterpreted_batch_ndims
        self.is_discrete = base_constraint.is_discrete
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        if value.ndim < self.event_dim:
            raise ValueError(f"Expected value.dim() >= {self.event_dim} but got {value.ndim}")
        return _all_rightmost(self.base_constraint.check(value), self.reinterpreted_batch_ndims)


class _Bounded(Constraint):
    """Numbers between two bounds. A subclass says which bounds it has, and whether they belong to it."""

    above: Any = None
    below: Any = None
    lower_bound: Any
    upper_bound: Any

    def __init__(self, lower_bound: Any = None, upper_bound: Any = None) -> None:
        if self.above:
            self.lower_bound = lower_bound
        if self.below:
            self.upper_bound = lower_bound if upper_bound is None else upper_bound

    def check(self, value: Tensor) -> Tensor:
        tests = [self.above(value, self.lower_bound)] if self.above else []
        if self.below:
            tests.append(self.below(value, self.upper_bound))
        if self.is_discrete:
            tests.append(as_float(value) == native.floor(as_float(value)))
        for test in tests[1:]:
            tests[0] = native.logical_and(tests[0], test)
        return tests[0]

    def __repr__(self) -> str:
        name = type(self).__name__.replace("constraints_", "").title().replace("_", "")
        return f"{name}({', '.join(f'{key}={bound}' for key, bound in vars(self).items())})"


class constraints_greater_than(_Bounded):
    """The numbers above a bound."""

    above = staticmethod(gt)


class constraints_greater_than_eq(_Bounded):
    """The numbers from a bound up."""

    above = staticmethod(ge)


class constraints_less_than(_Bounded):
    """The numbers below a bound."""

    below = staticmethod(lt)


class constraints_interval(_Bounded):
    """A closed interval."""

    above, below = staticmethod(ge), staticmethod(le)


class constraints_half_open_interval(_Bounded):
    """An interval without its upper bound."""

    above, below = staticmethod(ge), staticmethod(lt)


class constraints_integer_interval(constraints_interval):
    """The integers of a closed interval."""

    is_discrete = True


class _IntegerGreaterThan(constraints_greater_than_eq):
    is_discrete = True


class constraints_multinomial(Constraint):
    """Counts whose sum is at most a bound."""

    is_discrete, event_dim = True, 1

    def __init__(self, upper_bound: Any) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return native.logical_and((value >= 0).all(-1), le(value.sum(-1), self.upper_bound))


class constraints_stack(Constraint):
    """One constraint for each slice along an axis."""

    def __init__(self, cseq: Any, dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.is_discrete = any(part.is_discrete for part in self.cseq)
        self.event_dim = max(part.event_dim for part in self.cseq)
        self.event_dim += dim + self.event_dim < 0

    def check(self, value: Tensor) -> Tensor:
        return stack([part.check(piece) for part, piece in zip(self.cseq, unbind(value, self.dim))], self.dim)


class constraints_cat(Constraint):
    """One constraint for each run of entries along an axis."""

    def __init__(self, cseq: Any, dim: int = 0, lengths: Any = None) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        self.is_discrete = any(part.is_discrete for part in self.cseq)
        self.event_dim = max(part.event_dim for part in self.cseq)

    def check(self, value: Tensor) -> Tensor:
        pieces = split(value, self.lengths, self.dim)
        return native.concat([part.check(piece) for part, piece in zip(self.cseq, pieces)], self.dim)


# Named functions, so that a distribution that holds a constraint pickles.
def _is_number(value: Tensor) -> Tensor:
    return value == value


def _is_zero_or_one(value: Tensor) -> Tensor:
    value = as_float(value)
    return native.logical_or(value == 0, value == 1)


def _is_one_hot(value: Tensor) -> Tensor:
    return native.logical_and(_is_zero_or_one(value).all(-1), value.sum(-1) == 1)


def _is_on_simplex(value: Tensor) -> Tensor:
    # The targets add in another order than PyTorch, whose limit of 1e-6 they can miss on long vectors.
    return native.logical_and((value >= 0).all(-1), (value.sum(-1) - 1).abs() < 1e-5)


def _is_square(value: Tensor) -> Tensor:
    return ones(tuple(value.shape)[:-2], device=place_of(value)) == float(value.shape[-1] == value.shape[-2])


def _is_symmetric(value: Tensor) -> Tensor:
    if value.shape[-1] != value.shape[-2]:
        return _is_square(value)
    return _all_rightmost(isclose(value, value.transpose(-1, -2), atol=1e-6), 2)


def _is_lower_triangular(value: Tensor) -> Tensor:
    return _all_rightmost(tril(value) == value, 2)


def _is_lower_cholesky(value: Tensor) -> Tensor:
    return native.logical_and(_is_lower_triangular(value), (diagonal(value, 0, -2, -1) > 0).all(-1))


def _is_correlation_cholesky(value: Tensor) -> Tensor:
    return native.logical_and(_is_lower_cholesky(value), (((value * value).sum(-1) - 1).abs() < 1e-5).all(-1))


def _is_positive_definite(value: Tensor) -> Tensor:
    symmetric = _is_symmetric(value)
    return linalg_cholesky_ex(value.detach()).info == 0 if bool(symmetric.all()) else symmetric


def _is_positive_semidefinite(value: Tensor) -> Tensor:
    symmetric = _is_symmetric(value)
    return (linalg_eigvalsh(value.detach()) >= 0).all(-1) if bool(symmetric.all()) else symmetric


constraints_dependent = _Dependent()
constraints_real = _NamedSet("Real", _is_number)
constraints_real_vector = constraints_independent(constraints_real, 1)
constraints_boolean = _NamedSet("Boolean", _is_zero_or_one, discrete=True)
constraints_one_hot = _NamedSet("OneHot", _is_one_hot, 1, discrete=True)
constraints_simplex = _NamedSet("Simplex", _is_on_simplex, 1)
constraints_square = _NamedSet("Square", _is_square, 2)
constraints_symmetric = _NamedSet("Symmetric", _is_symmetric, 2)
constraints_lower_triangular = _NamedSet("LowerTriangular", _is_lower_triangular, 2)
constraints_lower_cholesky = _NamedSet("LowerCholesky", _is_lower_cholesky, 2)
constraints_corr_cholesky = _NamedSet("CorrCholesky", _is_correlation_cholesky, 2)
constraints_positive_definite = _NamedSet("PositiveDefinite", _is_positive_definite, 2)
constraints_positive_semidefinite = _NamedSet("PositiveSemidefinite", _is_positive_semidefinite, 2)
constraints_positive = constraints_greater_than(0.0)
constraints_nonnegative = constraints_greater_than_eq(0.0)
constraints_unit_interval = constraints_interval(0.0, 1.0)
constraints_nonnegative_integer = _IntegerGreaterThan(0)
constraints_positive_integer = _IntegerGreaterThan(1)
