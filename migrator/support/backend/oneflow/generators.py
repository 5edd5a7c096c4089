"""OneFlow's random generators."""

from __future__ import annotations

import numpy as np
import oneflow as flow

from ...unsafe.errors import refuse
from ..framework import Tensor
from .primitives import finish_pending_work


def seed_default_generator(seed: int) -> None:
    finish_pending_work()
    flow.manual_seed(seed)


def _block_before(block: list[int]) -> list[int]:
    """Run the Mersenne Twister backwards: the 624 words from which it made these."""
    words = [0] * 624 + block
    for at in range(623, -1, -1):
        mixed = words[at + 624] ^ words[at + 397]
        joined = (mixed ^ 0x9908B0DF) << 1 | 1 if mixed >> 31 else mixed << 1
        words[at] = joined & 0x80000000
        words[at + 1] = words[at + 1] & 0x80000000 | joined & 0x7FFFFFFF
    return words[:624]


def get_rng_state() -> Tensor:
    """The state is a tensor of bytes, which a checkpoint can hold.

    OneFlow's own holds the Mersenne Twister's block of words, but not how many are used, so that restoring
    it skips the rest. The 624 words before the next one are a state that skips nothing.
    """
    finish_pending_work()
    state = flow.get_rng_state().numpy().view(np.int64).copy()  # the words, and then the seed
    block = state[:624].tolist()
    draw = flow._C.rand  # `verify` replaces `flow.rand` with draws of its own
    words, upcoming = _block_before(block) + block, draw(4).numpy().tobytes()

    def go_to(start: int) -> Tensor:
        state[:624] = words[start : start + 624]
        saved = flow.tensor(state.view(np.uint8))
        flow.set_rng_state(saved)
        return saved

    go_to(0)
    return go_to(draw(628).numpy().tobytes().index(upcoming) // 4)


def set_rng_state(new_state: Tensor) -> None:
    """A state that PyTorch saved is refused."""
    if len(new_state) == 5056:
        refuse("a random state saved by PyTorch does not carry over; call manual_seed instead")
    finish_pending_work()
    flow.set_rng_state(new_state)
