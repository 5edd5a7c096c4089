"""How a support function is called: as a function, a method, an alias or an in-place form."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, TypeVar

from ..backend import TENSOR_TYPES, Tensor
from ..backend.common.features import OUT_KEYWORD, SHARED_KEYWORDS
from .writes import assign, before_write, fill_out

_Operator = TypeVar("_Operator", bound=Callable[..., Any])
_NUMPY_KEYWORDS = {
    "axis": "dim",
    "keepdims": "keepdim",
    "x": "input",
    "a": "input",
    "x1": "input",
    "x2": "other",
}


def _shared_keywords(function: Any) -> frozenset[str]:
    """Those of the keywords of all PyTorch's operators for which a function has no parameter of its own."""
    code = inspect.unwrap(function).__code__
    return frozenset({*_NUMPY_KEYWORDS, "out"}).difference(
        code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    )


def _call_with(shared_keywords: frozenset[str], function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    kwargs = {_NUMPY_KEYWORDS.get(key, key) if key in shared_keywords else key: kwargs[key] for key in kwargs}
    if OUT_KEYWORD and "out" in shared_keywords:
        out = kwargs.pop("out", None)
        if out is not None:
            return fill_out(out, function(*args, **kwargs))
    return function(*args, **kwargs)


def op_named(name: str) -> Callable[[_Operator], _Operator]:
    """Hand an object that is no tensor its own method `name`, and take `out=` and NumPy's keywords."""

    def decorate(function: _Operator) -> Any:
        if SHARED_KEYWORDS:
            keywords = _shared_keywords(function)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if args and not isinstance(args[0], TENSOR_TYPES):
                method = getattr(args[0], name, None)
                if method is not None:
                    return method(*args[1:], **kwargs)
            if SHARED_KEYWORDS and kwargs and not keywords.isdisjoint(kwargs):
                return _call_with(keywords, function, args, kwargs)
            return function(*args, **kwargs)

        return call

    return decorate


def op(function: _Operator) -> _Operator:
    """`op_named`, for a function that has the name of its method."""
    return op_named(function.__name__)(function)


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    named = op_named(name)(function)
    named.__name__ = named.__qualname__ = name  # so that it pickles
    return named


def alias(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The same operator under another of its names."""
    return _named(name, inspect.unwrap(function))


def in_place(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The form of an operator that writes its result into its first argument."""

    def write(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        old = before_write(input, *args, *kwargs.values())
        operands = [old if argument is input else argument for argument in args]
        return assign(input, function(old, *operands, **kwargs))

    return _named(name, write)
