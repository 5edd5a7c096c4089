"""`torch._foreach_*`: one operator applied to each tensor of a list."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Tensor
from ..core.devices import device_of
from ..core.tensor_members import clone
from ..core.writes import assign
from ..numerics.linalg_norms import linalg_vector_norm
from ..numerics.special_functions import erfc, lgamma
from ..operators.arithmetic import add, addcdiv, addcmul, div, lerp, mul, pow, sub
from ..operators.elementwise import (
    acos,
    asin,
    atan,
    cos,
    cosh,
    erf,
    exp,
    expm1,
    log,
    log1p,
    log2,
    log10,
    reciprocal,
    rsqrt,
    sigmoid,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)
from ..operators.products import mm
from ..operators.reductions import amax, sum
from ..operators.rounding import abs, ceil, clamp_max, clamp_min, floor, frac, neg, round, sign, trunc


def _for_each_tensor(function: Callable[..., Any], in_place: bool = False) -> Callable[..., Any]:
    """The target has no operators on lists of tensors."""

    def apply(tensors: Any, *operands: Any, **options: Any) -> Any:
        if not len(tensors):
            raise RuntimeError("Tensor list must have at least one tensor.")
        columns = [
            value if isinstance(value, (list, tuple)) else [value] * len(tensors) for value in operands
        ]
        if any(len(column) != len(tensors) for column in columns):
            raise RuntimeError("Tensor lists must have the same number of tensors.")
        results = []
        for input, *arguments in zip(tensors, *columns):
            result = function(input, *arguments, **options)
            results.append(assign(input, result) if in_place else result)
        return tensors if in_place else tuple(results)

    return apply


def _with_factor(function: Callable[..., Tensor], in_place: bool = False) -> Callable[..., Any]:
    """The target has no operators on lists of tensors."""
    apply = _for_each_tensor(lambda input, a, b, value: function(input, a, b, value=value), in_place)

    def with_factor(tensors: Any, tensor1: Any, tensor2: Any, value: Any = 1, scalars: Any = None) -> Any:
        factors = value if scalars is None else scalars
        return apply(tensors, tensor1, tensor2, factors.tolist() if isinstance(factors, Tensor) else factors)

    return with_factor


def _foreach_pow(base: Any, exponent: Any) -> Any:
    """The target has no operators on lists of tensors."""
    if isinstance(base, (list, tuple)):
        return _for_each_tensor(pow)(base, exponent)
    return tuple(pow(base, power) for power in exponent)


_foreach_pow_ = _for_each_tensor(pow, in_place=True)
_foreach_norm = _for_each_tensor(linalg_vector_norm)
_foreach_max = _for_each_tensor(amax)
_foreach_zero_ = _for_each_tensor(lambda input: 0, in_place=True)
_foreach_copy_ = _for_each_tensor(lambda input, source, non_blocking=False: source, in_place=True)
_foreach_addcmul = _with_factor(addcmul)
_foreach_addcmul_ = _with_factor(addcmul, in_place=True)
_foreach_addcdiv = _with_factor(addcdiv)
_foreach_addcdiv_ = _with_factor(addcdiv, in_place=True)
_foreach_add = _for_each_tensor(add)
_foreach_add_ = _for_each_tensor(add, in_place=True)
_foreach_sub = _for_each_tensor(sub)
_foreach_sub_ = _for_each_tensor(sub, in_place=True)
_foreach_mul = _for_each_tensor(mul)
_foreach_mul_ = _for_each_tensor(mul, in_place=True)
_foreach_div = _for_each_tensor(div)
_foreach_div_ = _for_each_tensor(div, in_place=True)
_foreach_lerp = _for_each_tensor(lerp)
_foreach_lerp_ = _for_each_tensor(lerp, in_place=True)
_foreach_clamp_min = _for_each_tensor(clamp_min)
_foreach_clamp_min_ = _for_each_tensor(clamp_min, in_place=True)
_foreach_clamp_max = _for_each_tensor(clamp_max)
_foreach_clamp_max_ = _for_each_tensor(clamp_max, in_place=True)
_foreach_abs = _for_each_tensor(abs)
_foreach_abs_ = _for_each_tensor(abs, in_place=True)
_foreach_ceil = _for_each_tensor(ceil)
_foreach_ceil_ = _for_each_tensor(ceil, in_place=True)
_foreach_cos = _for_each_tensor(cos)
_foreach_cos_ = _for_each_tensor(cos, in_place=True)
_foreach_erf = _for_each_tensor(erf)
_foreach_erf_ = _for_each_tensor(erf, in_place=True)
_foreach_exp = _for_each_tensor(exp)
_foreach_exp_ = _for_each_tensor(exp, in_place=True)
_foreach_expm1 = _for_each_tensor(expm1)
_foreach_expm1_ = _for_each_tensor(expm1, in_place=True)
_foreach_floor = _for_each_tensor(floor)
_foreach_floor_ = _for_each_tensor(floor, in_place=True)
_foreach_log = _for_each_tensor(log)
_foreach_log_ = _for_each_tensor(log, in_place=True)
_foreach_log1p = _for_each_tensor(log1p)
_foreach_log1p_ = _for_each_tensor(log1p, in_place=True)
_foreach_neg = _for_each_tensor(neg)
_foreach_neg_ = _for_each_tensor(neg, in_place=True)
_foreach_reciprocal = _for_each_tensor(reciprocal)
_foreach_reciprocal_ = _for_each_tensor(reciprocal, in_place=True)
_foreach_round = _for_each_tensor(round)
_foreach_round_ = _for_each_tensor(round, in_place=True)
_foreach_rsqrt = _for_each_tensor(rsqrt)
_foreach_rsqrt_ = _for_each_tensor(rsqrt, in_place=True)
_foreach_sigmoid = _for_each_tensor(sigmoid)
_foreach_sigmoid_ = _for_each_tensor(sigmoid, in_place=True)
_foreach_sign = _for_each_tensor(sign)
_foreach_sign_ = _for_each_tensor(sign, in_place=True)
_foreach_sin = _for_each_tensor(sin)
_foreach_sin_ = _for_each_tensor(sin, in_place=True)
_foreach_sqrt = _for_each_tensor(sqrt)
_foreach_sqrt_ = _for_each_tensor(sqrt, in_place=True)
_foreach_acos = _for_each_tensor(acos)
_foreach_acos_ = _for_each_tensor(acos, in_place=True)
_foreach_asin = _for_each_tensor(asin)
_foreach_asin_ = _for_each_tensor(asin, in_place=True)
_foreach_atan = _for_each_tensor(atan)
_foreach_atan_ = _for_each_tensor(atan, in_place=True)
_foreach_cosh = _for_each_tensor(cosh)
_foreach_cosh_ = _for_each_tensor(cosh, in_place=True)
_foreach_erfc = _for_each_tensor(erfc)
_foreach_erfc_ = _for_each_tensor(erfc, in_place=True)
_foreach_frac = _for_each_tensor(frac)
_foreach_frac_ = _for_each_tensor(frac, in_place=True)
_foreach_lgamma = _for_each_tensor(lgamma)
_foreach_lgamma_ = _for_each_tensor(lgamma, in_place=True)
_foreach_log10 = _for_each_tensor(log10)
_foreach_log10_ = _for_each_tensor(log10, in_place=True)
_foreach_log2 = _for_each_tensor(log2)
_foreach_log2_ = _for_each_tensor(log2, in_place=True)
_foreach_sinh = _for_each_tensor(sinh)
_foreach_sinh_ = _for_each_tensor(sinh, in_place=True)
_foreach_tan = _for_each_tensor(tan)
_foreach_tan_ = _for_each_tensor(tan, in_place=True)
_foreach_trunc = _for_each_tensor(trunc)
_foreach_trunc_ = _for_each_tensor(trunc, in_place=True)
_foreach_clone = _for_each_tensor(clone)
_foreach_mm = _for_each_tensor(mm)
_foreach_powsum = _for_each_tensor(lambda input, ord=2, dtype=None: sum(pow(abs(input), ord), dtype=dtype))
_foreach_tanh = _for_each_tensor(tanh)
_foreach_tanh_ = _for_each_tensor(tanh, in_place=True)


def _group_tensors_by_device_and_dtype(tensorlistlist: Any, with_indices: bool = False) -> dict[Any, Any]:
    """Split parallel lists by the device and dtype of the first list's tensors."""
    groups: dict[Any, Any] = {}
    for index, tensor in enumerate(tensorlistlist[0]):
        key = (device_of(tensor), tensor.dtype)
        lists, indices = groups.setdefault(key, ([[] for _ in tensorlistlist], []))
        for group, given in zip(lists, tensorlistlist):
            group.extend(given[index : index + 1])  # a list may be empty
        if with_indices:
            indices.append(index)
    return groups
