"""Turning `requires_grad` off and on again, while a leaf is in use.

Paddle gives a gradient to a leaf that was frozen after its use. OneFlow forgets the gradient, the hooks and
the earlier uses of a leaf that is thawed.
"""

from __future__ import annotations

import weakref
from typing import Any

from ..backend import ON_ONEFLOW, ON_PADDLE, Tensor, after_accumulation, node_of, set_grad
from ..backend.common.grad_modes import enable_grad
from ..backend.common.registry import original
from ..backend.common.tensor_notes import notes_on

if ON_PADDLE:
    from ..backend.paddle.gradients import grad
else:
    from ..backend.oneflow.members import forward_late_gradients


def _guard_gradient(leaf: Tensor) -> None:
    """While the leaf is frozen, move its gradient out of the way of what arrives, and put it back."""
    owner, kept = weakref.ref(leaf), []

    def exchange(gradient: Tensor | None) -> None:
        held: Any = owner()
        held.stop_gradient = False
        set_grad(held, gradient)
        held.stop_gradient = True

    def before(arriving: Tensor) -> None:
        if (held := owner()) is not None and held.stop_gradient:
            kept.append(grad(held))
            exchange(None)

    def after() -> None:
        if kept:
            exchange(kept.pop())

    original(Tensor, "register_hook")(leaf, before)
    after_accumulation(leaf, after)


def _freeze(leaf: Tensor) -> None:
    if ON_PADDLE:
        if not notes_on(leaf).get("guarded"):
            _guard_gradient(leaf)
        notes_on(leaf)["guarded"] = True
    elif node_of(leaf) is not None:
        notes_on(leaf)["frozen in use"] = True
        if type(leaf).__weakrefoffset__:  # a plain tensor would hold itself through the hook
            forward_late_gradients(leaf, weakref.ref(leaf))


def _thaw(leaf: Tensor) -> None:
    """OneFlow starts a new record at the next use. Start it now, with all that the old one had."""
    gradient, leaf.grad = leaf.grad, None
    original(Tensor, "requires_grad").__set__(leaf, True)
    with enable_grad():
        leaf.unsqueeze(0)
    leaf.grad = gradient
    for hook in notes_on(leaf).get("hooks", ()):
        original(Tensor, "register_hook")(leaf, hook)
    for hook in notes_on(leaf).get("after_accumulation", ()):
        leaf._register_post_grad_accumulation_hook(hook)


def patch_freezing() -> None:
    own = original(Tensor, "requires_grad")

    def requires_grad_(tensor: Tensor, requires_grad: bool = True) -> Tensor:
        if not requires_grad and tensor.requires_grad and tensor.is_leaf:
            _freeze(tensor)
        elif ON_ONEFLOW and requires_grad and getattr(tensor, "_notes", {}).pop("frozen in use", False):
            _thaw(tensor)
        if tensor.requires_grad != bool(requires_grad):
            own.__set__(tensor, bool(requires_grad))
        return tensor

    original(Tensor, "requires_grad_")
    setter: Any = requires_grad_
    Tensor.requires_grad = property(own.fget if ON_PADDLE else own.__get__, setter)
    Tensor.requires_grad_ = requires_grad_
