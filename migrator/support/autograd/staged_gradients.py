"""`autograd.grad` through a `Function` whose `backward` calls it too. `paddle.grad` crashes inside another.

Such a `backward` is put off until the pass has ended. Its results then start a further pass, and as
gradients are linear in their seeds, the passes add up.
"""

from __future__ import annotations

import inspect
import itertools
from types import CodeType
from typing import Any

from ..backend import Tensor, native_grad
from ..backend.common.grad_modes import enable_grad, set_grad_enabled
from ..backend.common.recorded_graph import BackwardPass
from ..unsafe.errors import refuse


class StagedInputs(list):
    """The inputs of such passes, by which a `backward` knows that it may wait."""

    are_needed = False  # since the first such `Function` was applied
    numbers = itertools.count()

    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__(inputs)
        self.waiting: dict[Any, Any] = {}  # for each call, the gradients of its outputs
        self.stage_of: dict[Any, int] = {}
        self.stage = 0

    @staticmethod
    def running() -> Any:
        inputs = next((current.inputs for current in BackwardPass.running()[-1:]), None)
        return inputs if hasattr(inputs, "waiting") else None

    def put_off(self, call: Any, gradients: Any) -> None:
        self.waiting[call] = _added_gradients(self.waiting.get(call, [None] * len(gradients)), gradients)

    def check_is_whole(self, callback: Any) -> None:
        """A hook or a `backward` need not be linear, so it must not get its gradient in parts."""
        if self.stage_of.setdefault(callback, self.stage) != self.stage:
            refuse("Paddle cannot nest autograd.grad above a hook or a Function; start with backward()")


def _added_gradients(left: Any, right: Any) -> list[Any]:
    return [b if a is None else a if b is None else a + b for a, b in zip(left, right)]


def takes_gradients(backward: Any) -> bool:
    pending = [getattr(inspect.unwrap(backward), "__code__", None)]
    while pending:
        if isinstance(code := pending.pop(), CodeType):
            if not {"autograd_grad", "grad"}.isdisjoint(code.co_names):
                return True
            pending += code.co_consts
    return False


def grad_in_stages(outputs: Any, seeds: Any, inputs: list[Tensor], create_graph: bool) -> list[Any]:
    staged = StagedInputs(inputs)
    totals = native_grad(outputs, seeds, staged, True, create_graph)
    while staged.waiting:
        call = max(staged.waiting, key=lambda each: each.number)  # No earlier call adds to its gradients.
        staged.stage += 1
        with set_grad_enabled(create_graph):
            starts, seeds = zip(*call.resume(staged.waiting.pop(call)))
            with enable_grad():
                outputs = [start.clone() for start in starts]  # One tensor may be among them twice.
            totals = _added_gradients(totals, native_grad(outputs, list(seeds), staged, True, create_graph))
    return totals
