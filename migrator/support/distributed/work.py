"""Handles of operations between processes."""

from __future__ import annotations

from typing import Any

from .process_groups import GroupMember


class Work:
    """Stands for an asynchronous operation. A collective is over by now; a message goes on `wait`."""

    def __init__(self, outputs: Any) -> None:
        self.outputs = outputs if isinstance(outputs, list) else [outputs]

    def wait(self, timeout: Any = None) -> bool:
        exchange_postponed()
        return True

    is_completed = is_success = wait

    def result(self) -> list[Any]:
        return self.outputs


def exchange_postponed() -> None:
    """The engines' messages block, so all processes pass theirs in one order, which cannot deadlock."""
    messages, GroupMember.postponed = GroupMember.postponed, []
    for _, run in sorted(messages, key=lambda message: message[0]):
        run()
