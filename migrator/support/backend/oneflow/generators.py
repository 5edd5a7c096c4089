"""OneFlow's random generators."""

from __future__ import annotations

import oneflow as flow

from ...unsafe.errors import refuse
from ..framework import Tensor
from .primitives import finish_pending_work


def seed_default_generator(seed: int) -> None:
    finish_pending_work()
    flow.manual_seed(seed)


def get_rng_state() -> Tensor:
    """The state is a tensor of bytes, which a checkpoint can hold."""
    finish_pending_work()
    state = flow.get_rng_state()
    flow.set_rng_state(state)  # a restored state skips to its next block of draws, so this run must too
    return state


def set_rng_state(new_state: Tensor) -> None:
    """A state that PyTorch saved is refused."""
    if len(new_state) == 5056:
        refuse("a random state saved by PyTorch does not carry over; call manual_seed instead")
    finish_pending_work()
    flow.set_rng_state(new_state)
