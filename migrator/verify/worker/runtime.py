"""A framework, prepared so that its runs can be compared with another's."""

from __future__ import annotations

import functools
import warnings
from typing import Any, Callable

from . import accelerators, own_randomness, pytorch
from .codec import Codec
from .direct import unbiased_variance
from .draws import Draws
from .frameworks import load_framework
from .guard import name_refused_saves
from .samplers import Samplers
from .tree import Tree, after_import, is_support
from .values import RAN_ON, Setup

# Gets a function that does the real work, then the object and the arguments. Returns the result.
Hook = Callable[[Callable[[], Any], Any, "tuple[Any, ...]", "dict[str, Any]"], Any]


class Runtime:
    def __init__(self, setup: Setup, tree: Tree) -> None:
        self.setup, self.tree = setup, tree
        self.framework = load_framework(setup.framework, setup.device)
        self.draws = Draws(setup.seed)
        self.draws.direct = setup.direct
        self.codec = Codec(self.framework, tree, direct=setup.direct and setup.framework != "torch")
        self.remarks: list[str] = []  # about the stage that is being run
        self.notes: set[str] = set()
        self.construction_hooks: list[Hook] = []
        self.call_hooks: list[Hook] = []
        self.support_hooks: list[Callable[[Any], None]] = []
        self._samplers = Samplers(self.framework, self.draws, tree)
        self._samplers.install_native()
        self._hook_calls(self.framework.Module)
        hook_constructors(self.framework.Module, self.construction_hooks)
        after_import(is_support, self.adopt_support)
        if setup.device != "cpu":
            self._use_accelerator()
        if setup.framework == "torch":
            name_refused_saves(self.framework.native)
            pytorch.expose_dropout(self.framework.native, self.draws)
            pytorch.share_shuffling(self.framework.native, keeps_seeded_draws=not setup.direct)
            if setup.device == "cpu" and setup.mentions_cuda:
                pytorch.run_cuda_on_cpu(self.framework.native, lambda: self.note("cuda"))
        else:
            self._share_targets_own()

    def _use_accelerator(self) -> None:
        setup, framework = self.setup, self.framework
        if setup.pretended:
            from .pretend_cuda import PretendCuda, pretend_cuda  # it imports PyTorch

            pretend_cuda(setup.pretended)
            framework.locate = lambda tensor: str(PretendCuda.device_of(tensor) or "") or None
            return
        framework.make_exact()
        framework.locate = self._locate
        self.support_hooks.append(accelerators.expose_attention_dropout)
        if setup.full_precision:
            self.support_hooks.append(
                lambda support: accelerators.keep_full_precision(support, lambda: self.note("precision"))
            )

    def _locate(self, tensor: Any) -> str | None:
        if self.framework.is_sparse(tensor):
            return None
        device = self.framework.device_of(tensor)
        if device != "cpu":
            self.note(RAN_ON + device)
        return None if self.setup.hides_placement else device

    def _share_targets_own(self) -> None:
        framework = self.framework
        share = (
            own_randomness.share_on_paddle if framework.name == "paddle" else own_randomness.share_on_oneflow
        )
        share(framework, self.draws)
        own_randomness.share_numpy(self.draws, self.setup.numpy_stand_ins, self.tree.path)
        if framework.name == "paddle":
            framework.native.jit.enable_to_static(False)  # a traced program would bypass the shared draws
            if self.setup.direct:
                self.call_hooks.append(unbiased_variance(framework, self.remarks))

    def take_remarks(self) -> list[str]:
        taken, self.remarks[:] = list(dict.fromkeys(self.remarks)), []
        return taken

    def note(self, name: str) -> None:
        self.notes.add(name)

    def adopt_support(self, support: Any) -> None:
        if support in self.framework.supports:
            return
        self.framework.supports.append(support)
        self._samplers.install_support(support)
        if hasattr(support, "Module"):
            self._hook_calls(support.Module)
        for hook in self.support_hooks:
            hook(support)

    def restart(self, scope: Any) -> None:
        self.draws.busy = False
        self.draws.restart(scope)
        self.framework.reset(self.setup.seed + self.draws.real_offset)

    def _hook_calls(self, cls: Any) -> None:
        owner = next(base for base in cls.__mro__ if "__call__" in vars(base))
        hook_method(owner, "__call__", self.call_hooks)


_running: set[tuple[int, str]] = set()


def hook_method(cls: Any, name: str, hooks: list[Hook]) -> None:
    """Pass calls of a method through `hooks`: once, however many base classes it goes on to."""
    real = vars(cls)[name]
    if getattr(real, "hooks", None) is hooks:
        return

    @functools.wraps(real)
    def hooked(*everything: Any, **kwargs: Any) -> Any:
        self, args = everything[0], everything[1:]
        key = id(self), name
        if not hooks or key in _running:
            return real(self, *args, **kwargs)
        work = functools.partial(real, self, *args, **kwargs)
        for hook in hooks:
            work = functools.partial(hook, work, self, args, kwargs)
        _running.add(key)
        try:
            return work()
        finally:
            _running.discard(key)

    hooked.hooks = hooks  # type: ignore[attr-defined]
    setattr(cls, name, hooked)


def hook_constructors(base: Any, hooks: list[Hook]) -> None:
    """Hook `__init__` in a class and in all its subclasses, present and future."""

    def visit(cls: Any) -> None:
        if "__init__" in vars(cls):
            hook_method(cls, "__init__", hooks)
        for subclass in type.__subclasses__(cls):
            visit(subclass)

    earlier = vars(base).get("__init_subclass__")

    def on_subclass(cls: Any, **kwargs: Any) -> None:
        if earlier:
            earlier.__func__(cls, **kwargs)
        else:
            super(base, cls).__init_subclass__(**kwargs)
        visit(cls)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        visit(base)
    base.__init_subclass__ = classmethod(on_subclass)
