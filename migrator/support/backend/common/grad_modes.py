"""Switching gradient recording on and off."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from ..framework import ON_PADDLE, Tensor, native

if ON_PADDLE:
    from ..paddle.graph_nodes import switch_grad
else:
    from ..oneflow.graph_nodes import switch_grad


is_grad_enabled = native.is_grad_enabled


def needs_grad(*values: Any) -> bool:
    """Say whether an operator on these values would be recorded for the backward pass."""
    if is_grad_enabled():
        for value in values:
            if isinstance(value, Tensor) and value.requires_grad:
                return True
    return False


class _GradMode:
    """A context manager that can be entered repeatedly, and a decorator for functions and generators."""

    mode = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):  # a decorator without parentheses
            return cls()(args[0])
        self = super().__new__(cls)
        self.previous = []
        return self

    previous: list[bool]

    def __enter__(self) -> None:
        self.previous.append(is_grad_enabled())
        switch_grad(self.mode)

    def __exit__(self, *exception: Any) -> None:
        switch_grad(self.previous.pop())

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        previous = is_grad_enabled()
        switch_grad(self.mode)
        try:
            return function(*args, **kwargs)
        finally:
            switch_grad(previous)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return self._run(function, *args, **kwargs)

        @functools.wraps(function)
        def generate(*args: Any, **kwargs: Any) -> Any:
            # The mode holds while the generator runs, and not while it waits.
            generator = function(*args, **kwargs)
            resume, message = generator.send, None
            while True:
                try:
                    item = self._run(resume, message)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, message = generator.send, (yield item)
                except BaseException as error:
                    resume, message = generator.throw, error

        return generate if inspect.isgeneratorfunction(function) else call


class no_grad(_GradMode):
    """Works as a context, and as a decorator with or without parentheses, on generators too."""


class enable_grad(_GradMode):
    """Works as a context, and as a decorator with or without parentheses, on generators too."""

    mode = True


class inference_mode(_GradMode):
    """Records no gradients, as `no_grad`."""

    def __init__(self, mode: bool = True) -> None:
        self.mode = not mode


class set_grad_enabled(_GradMode):
    """Takes effect at once, so it works as a statement, as a context and as a decorator."""

    def __init__(self, mode: bool) -> None:
        self.mode, self.before = bool(mode), is_grad_enabled()
        switch_grad(self.mode)

    def __enter__(self) -> None:
        switch_grad(self.mode)

    def __exit__(self, *exception: Any) -> None:
        switch_grad(self.before)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        switch_grad(self.before)
        return super().__call__(function)
