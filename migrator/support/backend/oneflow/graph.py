"""Running a `Module` inside `flow.nn.Graph`."""

from __future__ import annotations

import functools
import inspect
import warnings
from typing import Any, Callable

import oneflow as flow

from ..common.callers import is_migrated
from ..framework import Tensor


class _ModuleProxy(flow.nn.graph.proxy.ProxyModule):
    """Runs the module itself on the graph's variables.

    OneFlow's own proxy stands in for `self`, which loses hooks, properties, `super()` and `isinstance`.
    """

    def _run_on_variables(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        variables = {
            id(held.to(Tensor)): (proxy, name)
            for proxy in self.modules()
            for name, held in (*proxy._parameters.items(), *proxy._buffers.items())
        }
        modules = self.to(flow.nn.Module).modules()
        saved = [(held, dict(held)) for module in modules for held in (module._parameters, module._buffers)]
        try:
            for registry, tensors in saved:
                for name, tensor in tensors.items():
                    if id(tensor) in variables and flow.framework.graph_build_util.lazy_mode.is_enabled():
                        registry[name] = getattr(*variables[id(tensor)])
            with self.to(flow.nn.graph.GraphModule).scope_context(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".* is called in a nn.Graph, but not registered")
                return function(*args, **kwargs)
        finally:
            for registry, tensors in saved:
                registry.update(tensors)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run_on_variables(self.to(flow.nn.Module), *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if not inspect.ismethod(found) or name in ("items", "values"):
            return found
        return functools.partial(self._run_on_variables, getattr(self.to(flow.nn.Module), name))

    # A container's own methods, applied to the proxy, give the proxies of its members.

    def __iter__(self) -> Any:
        return type(self.to(flow.nn.Module)).__iter__(self)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return list(self)[key]
        return type(self.to(flow.nn.Module)).__getitem__(self, key)

    def __len__(self) -> int:
        return len(self.to(flow.nn.Module))

    def __bool__(self) -> bool:
        return True


def _choose_proxy(native_choice: Callable[[Any], Any], member: Any) -> Any:
    if member is None:  # a child that is switched off
        return lambda *args: None
    names = getattr(getattr(type(member), "forward", None), "__globals__", {})
    return _ModuleProxy if isinstance(member, LayerBase) or is_migrated(names) else native_choice(member)


def _runs_in_graphs(cls: Any) -> Any:
    for home in (flow.nn.graph.proxy, flow.nn.graph.graph):
        home.get_proxy_cls = functools.partial(_choose_proxy, home.get_proxy_cls)
    return cls


@_runs_in_graphs
class LayerBase(flow.nn.Module):
    pass
