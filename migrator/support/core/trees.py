"""`torch.utils._pytree`: nested tuples, lists and dicts."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, Callable


def tree_map(function: Callable[..., Any], tree: Any, *others: Any, is_leaf: Any = None) -> Any:
    """Apply a function to the leaves of trees that have one structure. The target has no such helper."""
    if is_leaf and is_leaf(tree):
        return function(tree, *others)
    if isinstance(tree, dict):
        mapped = copy.copy(tree)
        for key, part in tree.items():
            mapped[key] = tree_map(function, part, *(other[key] for other in others), is_leaf=is_leaf)
        return mapped
    if isinstance(tree, (tuple, list)):
        parts = [tree_map(function, *row, is_leaf=is_leaf) for row in zip(tree, *others)]
        return type(tree)(*parts) if hasattr(tree, "_fields") else type(tree)(parts)
    return function(tree, *others)


def tree_flatten(tree: Any, is_leaf: Any = None) -> tuple[list[Any], Any]:
    """The leaves, and the structure: a copy of the tree with None for each leaf."""
    leaves: list[Any] = []
    return leaves, tree_map(leaves.append, tree, is_leaf=is_leaf)


def tree_leaves(tree: Any, is_leaf: Any = None) -> list[Any]:
    """The leaves of a tree, in order."""
    return tree_flatten(tree, is_leaf)[0]


def tree_unflatten(leaves: Iterable[Any], treespec: Any) -> Any:
    """Put leaves back into the structure that `tree_flatten` gave."""
    given = list(leaves)
    if len(given) != len(tree_leaves(treespec)):
        raise ValueError(f"The structure has {len(tree_leaves(treespec))} leaves, not {len(given)}")
    remaining = iter(given)
    return tree_map(lambda _: next(remaining), treespec)
