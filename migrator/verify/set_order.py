"""Tell a fault of the port from a set of strings that two Pythons order differently."""

from __future__ import annotations

from collections.abc import Callable

from migrator.verify.interpreters import order_sets_alike, uses_sets, version_of
from migrator.verify.results import Check
from migrator.verify.sides import Side

HASH_SEEDS = (1, 2, 3)  # a set of two strings keeps its order under every second seed


def blame_set_order(check: Check, original: Side, port: Side, differs_under: Callable[[int], bool]) -> None:
    """Withdraw a mismatch if the original differs from itself in the same way under another hash seed."""
    if check.status != "mismatch" or order_sets_alike(original.python, port.python):
        return
    if uses_sets(original.tree) and any(map(differs_under, HASH_SEEDS)):
        ours, theirs = version_of(original.python), version_of(port.python)
        check.status, check.differences, check.location = "unverified", [], None
        check.reason = (
            f"the original's results depend on the order of a set of strings, and Python {ours} and {theirs} "
            "order it differently. Put sorted() around the set in both trees, or run both on one Python: "
            f"give --source-python a Python {theirs} that has PyTorch, which "
            f"`migrate env --target torch --python python{theirs}` builds"
        )
