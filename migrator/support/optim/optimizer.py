"""The base class of optimisers: parameter groups, state, hooks and `state_dict`."""

from __future__ import annotations

import copy
import functools
import types
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from typing import Any, Callable

from ..backend import Tensor, cast, place_of
from ..backend.common.grad_modes import no_grad
from ..backend.common.sizes import as_contiguous
from ..core.conversion import is_floating_point, to
from ..core.writes import assign
from ..nn.modules.module_hooks import RemovableHandle


class _RequiredOption:
    def __repr__(self) -> str:
        return "<required parameter>"


optimizer_required = _RequiredOption()
OptimizerParameters = Iterable[Any]


def _add_optimizer_hook(owner: Any, kind: str, hook: Callable[..., Any], first: bool = False) -> Any:
    hooks = vars(owner).setdefault("_hooks", {}).setdefault(kind, OrderedDict())
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    hooks.move_to_end(handle.id, last=not first)
    return handle


def _optimizer_hooks(owner: Any, kind: str) -> list[Callable[..., Any]]:
    return list(vars(owner).get("_hooks", {}).get(kind, {}).values())


def _with_step_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        everyone = Optimizer._everyone
        # The hooks run once, around the outermost `step`, however many `super().step()` calls follow.
        if not ("_hooks" in vars(self) or vars(everyone)) or "_stepping" in vars(self):
            return step(self, *args, **kwargs)
        args = (self, *args)
        for hook in _optimizer_hooks(everyone, "before step") + _optimizer_hooks(self, "before step"):
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        vars(self)["_stepping"] = True
        try:
            result = step(*args, **kwargs)
        finally:
            del vars(self)["_stepping"]
        for hook in _optimizer_hooks(self, "after step") + _optimizer_hooks(everyone, "after step"):
            hook(self, args, kwargs)
        return result

    return hooked


def _placed_like(param: Tensor, value: Any) -> Any:
    """Move saved state to its parameter's device and floating dtype."""
    if isinstance(value, Tensor):
        value = as_contiguous(value)  # the fused kernels ignore strides
        return to(cast(value, param.dtype) if is_floating_point(param) else value, place_of(param))
    if isinstance(value, dict):
        return {key: item if key == "step" else _placed_like(param, item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(_placed_like(param, item) for item in value)
    return value


class Optimizer:
    """The target's optimisers have no live `param_groups` and `state`, and another `state_dict` layout."""

    _everyone = types.SimpleNamespace()  # holds the hooks of all optimisers

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("An optimizer takes an iterable of tensors or of dicts, not one tensor")
        self.defaults = defaults
        self.state: Any = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        groups = list(params)
        if not groups:
            raise ValueError("optimizer got an empty parameter list")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in vars(cls):
            cls.step = _with_step_hooks(cls.step)  # type: ignore[method-assign]

    def _patch_step_function(self) -> None:
        """Wrappers that skip `__init__` call it to get the step hooks, which each subclass has here."""

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        text = ""
        for number, group in enumerate(self.param_groups):
            text += f"\nParameter Group {number}\n"
            text += "".join(f"    {key}: {group[key]}\n" for key in sorted(group) if key != "params")
        return f"{type(self).__name__} ({text})"

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if not isinstance(param_group, dict):
            raise TypeError(f"A parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("The parameters must be in a collection with a fixed order, not in a set")
        given = [given] if isinstance(given, Tensor) else list(given)
        names = [item[0] for item in given if isinstance(item, tuple)]
        params = param_group["params"] = [item[1] if isinstance(item, tuple) else item for item in given]
        if names:
            param_group["param_names"] = names
        named = [("param_names" in group) for group in (param_group, *self.param_groups[:1])]
        if len(names) not in (0, len(params)) or named[0] != named[-1]:
            raise ValueError("Either all parameters of an optimizer have names, or none has")
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"An optimizer can only optimize tensors, not {type(param).__name__}")
            if not param.is_leaf and param.requires_grad:
                raise ValueError("can't optimize a non-leaf Tensor")
        for key, default in self.defaults.items():
            if param_group.setdefault(key, default) is optimizer_required:
                raise ValueError(f"A parameter group gives no value for the required option {key}")
        identities = set(map(id, params))
        if len(identities) < len(params):
            warnings.warn("A parameter group holds a parameter twice", stacklevel=3)
        if any(id(param) in identities for group in self.param_groups for param in group["params"]):
            raise ValueError("some parameters appear in more than one parameter group")
        self.param_groups.append(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for param in group["params"]:
                if param.grad is None:
                    continue
                if set_to_none:
                    param.grad = None
                else:
                    with no_grad():
                        assign(param.grad, 0)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        for hook in _optimizer_hooks(self, "before save"):
            hook(self)
        numbers: dict[int, int] = {}
        for number, param in enumerate(param for group in self.param_groups for param in group["params"]):
            numbers.setdefault(id(param), number)
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [numbers[id(param)] for param in group["params"]]}
            for group in self.param_groups
        ]
        state = {numbers[id(k)] if isinstance(k, Tensor) else k: value for k, value in self.state.items()}
        result = {"state": state, "param_groups": groups}
        for hook in _optimizer_hooks(self, "after save"):
            result = hook(self, result) or result
        return result

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state_dict = dict(state_dict)
        for hook in _optimizer_hooks(self, "before load"):
            state_dict = hook(self, state_dict) or state_dict
        groups = copy.deepcopy(state_dict["param_groups"])
        saved, own = ([len(group["params"]) for group in side] for side in (groups, self.param_groups))
        if saved != own:
            raise ValueError(f"The saved parameter groups have the sizes {saved}, and the optimizer's {own}")
        params: dict[Any, Tensor] = {}
        for group, current in zip(groups, self.param_groups):
            params.update(zip(group["params"], current["params"]))
            group["params"] = current["params"]
            if "param_names" in current:
                group.setdefault("param_names", current["param_names"])
        state: Any = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = _placed_like(params[key], value) if key in params else value
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in _optimizer_hooks(self, "after load"):
            hook(self)

    def register_step_pre_hook(self, hook: Callable[..., Any]) -> Any:
        return _add_optimizer_hook(self, "before step", hook)

    def register_step_post_hook(self, hook: Callable[..., Any]) -> Any:
        return _add_optimizer_hook(self, "after step", hook)

    def register_state_dict_pre_hook(self, hook: Callable[..., Any], prepend: bool = False) -> Any:
        return _add_optimizer_hook(self, "before save", hook, prepend)

    def register_state_dict_post_hook(self, hook: Callable[..., Any], prepend: bool = False) -> Any:
        return _add_optimizer_hook(self, "after save", hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any], prepend: bool = False) -> Any:
        return _add_optimizer_hook(self, "before load", hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any], prepend: bool = False) -> Any:
        return _add_optimizer_hook(self, "after load", hook, prepend)

    def _cuda_graph_capture_health_check(self) -> None:
        """Optimisers modelled on PyTorch's call this. Nothing is ever captured here."""


def register_optimizer_step_pre_hook(hook: Callable[..., Any]) -> Any:
    """The target has no hook that runs before the step of every optimiser."""
    return _add_optimizer_hook(Optimizer._everyone, "before step", hook)


def register_optimizer_step_post_hook(hook: Callable[..., Any]) -> Any:
    """The target has no hook that runs after the step of every optimiser."""
    return _add_optimizer_hook(Optimizer._everyone, "after step", hook)
