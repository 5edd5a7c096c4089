"""`torch.utils._pytree`: nested containers, and the registry of classes that count as containers."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

from ..backend.common.registry import process_wide


class NodeDef(NamedTuple):
    """How a class is taken apart and put together."""

    type: Any
    flatten_fn: Callable[[Any], tuple[list[Any], Any]]
    unflatten_fn: Callable[[Any, Any], Any]
    flatten_with_keys_fn: Any = None


@dataclass(frozen=True)
class SequenceKey:
    """One step of the path to a leaf."""

    idx: int

    def __str__(self) -> str:
        return f"[{self.idx!r}]"

    def get(self, sequence: Any) -> Any:
        return sequence[self.idx]


@dataclass(frozen=True)
class MappingKey:
    """One step of the path to a leaf."""

    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, mapping: Any) -> Any:
        return mapping[self.key]


@dataclass(frozen=True)
class GetAttrKey:
    """One step of the path to a leaf."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, obj: Any) -> Any:
        return getattr(obj, self.name)


def dict_flatten(d: Any) -> tuple[list[Any], Any]:
    """The values of a dictionary, and its keys."""
    return list(d.values()), list(d)


def dict_flatten_with_keys(d: Any) -> tuple[list[Any], Any]:
    """The same, with the step to each value."""
    return [(MappingKey(key), value) for key, value in d.items()], list(d)


def dict_unflatten(values: Iterable[Any], context: Any) -> dict[Any, Any]:
    """The reverse of taking a dictionary apart."""
    return dict(zip(context, values))


def _sequence_node(kind: Any, context_of: Any, build: Any, key_at: Any = None) -> NodeDef:
    def with_keys(node: Any) -> Any:
        keys = [key_at(node, place) if key_at else SequenceKey(place) for place in range(len(node))]
        return list(zip(keys, node)), context_of(node)

    return NodeDef(kind, lambda node: (list(node), context_of(node)), build, with_keys)


def _built_in_nodes() -> dict[Any, NodeDef]:
    ordered, default = collections.OrderedDict, collections.defaultdict
    nodes = [
        _sequence_node(tuple, lambda _: None, lambda values, _: tuple(values)),
        _sequence_node(list, lambda _: None, lambda values, _: list(values)),
        _sequence_node(collections.deque, lambda node: node.maxlen, collections.deque),
        _sequence_node(
            collections.namedtuple,
            type,
            lambda values, kind: kind(*values),
            lambda node, place: GetAttrKey(node._fields[place]),
        ),
        NodeDef(dict, dict_flatten, dict_unflatten, dict_flatten_with_keys),
        NodeDef(
            ordered, dict_flatten, lambda values, keys: ordered(zip(keys, values)), dict_flatten_with_keys
        ),
        NodeDef(
            default,
            lambda node: (list(node.values()), [node.default_factory, list(node)]),
            lambda values, context: default(context[0], zip(context[1], values)),
            lambda node: (dict_flatten_with_keys(node)[0], [node.default_factory, list(node)]),
        ),
    ]
    return {node.type: node for node in nodes}


# A library registers its classes in one copy of the support code, and a port asks in another.
SUPPORTED_NODES: dict[Any, NodeDef] = process_wide("_migrate_trees").setdefault("nodes", _built_in_nodes())


def register_pytree_node(
    cls: Any,
    flatten_fn: Any,
    unflatten_fn: Any,
    *names: Any,
    flatten_with_keys_fn: Any = None,
    **options: Any,
) -> None:
    """Make a class count as a container. The target has no such registry."""
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)


def deregister_pytree_node(cls: Any) -> None:
    """Make a class count as a leaf again."""
    del SUPPORTED_NODES[cls]


def tree_node_type(tree: Any) -> Any:
    """The class under which a container is registered. All named tuples share one entry."""
    is_named = isinstance(tree, tuple) and hasattr(tree, "_fields") and type(tree) not in SUPPORTED_NODES
    return collections.namedtuple if is_named else type(tree)


def tree_is_leaf(tree: Any, is_leaf: Any = None) -> bool:
    """A subclass of a container is a leaf, unless it is registered."""
    return bool(is_leaf and is_leaf(tree)) or tree_node_type(tree) not in SUPPORTED_NODES


class TreeSpec:
    """The structure of a tree without its leaves."""

    def __init__(self, type: Any = None, context: Any = None, children_specs: Iterable[Any] = ()) -> None:
        self.type, self.context, self.children_specs = type, context, list(children_specs)
        self.num_children = len(self.children_specs)
        self.num_leaves: int = 1 if type is None else sum(each.num_leaves for each in self.children_specs)
        self.num_nodes: int = 1 + sum(each.num_nodes for each in self.children_specs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    def __repr__(self) -> str:
        return (
            "*"
            if self.is_leaf()
            else f"TreeSpec({self.type.__name__}, {self.context}, {self.children_specs})"
        )

    def is_leaf(self) -> bool:
        return self.type is None

    def children(self) -> list[TreeSpec]:
        return list(self.children_specs)

    def child(self, index: int) -> TreeSpec:
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        given = list(leaves)
        if len(given) != self.num_leaves:
            raise ValueError(f"The structure has {self.num_leaves} leaves, not {len(given)}")
        return self._built_from(iter(given))

    def _built_from(self, leaves: Iterator[Any]) -> Any:
        if self.is_leaf():
            return next(leaves)
        parts = [each._built_from(leaves) for each in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(parts, self.context)

    def flatten_up_to(self, tree: Any) -> list[Any]:
        """The parts of a tree that stand where this structure has leaves."""
        if self.is_leaf():
            return [tree]
        dictionaries = (dict, collections.OrderedDict, collections.defaultdict)
        if self.type in dictionaries and type(tree) in dictionaries:
            keys = self.context[1] if self.type is collections.defaultdict else self.context
            parts, fits = [tree.get(key) for key in keys], set(keys) == set(tree)
        elif fits := tree_node_type(tree) is self.type:
            parts, context = SUPPORTED_NODES[self.type].flatten_fn(tree)
            fits = len(parts) == self.num_children and (
                context == self.context or self.type is collections.deque
            )
        if not fits:
            raise ValueError(f"A {type(tree).__name__} does not have the structure {self}")
        return [leaf for spec, part in zip(self.children_specs, parts) for leaf in spec.flatten_up_to(part)]


def tree_flatten(tree: Any, is_leaf: Any = None) -> tuple[list[Any], TreeSpec]:
    """The leaves of nested containers, and their structure. The target has no such helper."""
    leaves: list[Any] = []
    return leaves, _collect_leaves(tree, is_leaf, leaves)


def _collect_leaves(node: Any, is_leaf: Any, leaves: list[Any]) -> TreeSpec:
    if tree_is_leaf(node, is_leaf):
        leaves.append(node)
        return TreeSpec()
    parts, context = SUPPORTED_NODES[tree_node_type(node)].flatten_fn(node)
    return TreeSpec(tree_node_type(node), context, [_collect_leaves(part, is_leaf, leaves) for part in parts])


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """Put leaves back into the structure that `tree_flatten` gave."""
    return treespec.unflatten(leaves)


def tree_leaves(tree: Any, is_leaf: Any = None) -> list[Any]:
    """The leaves of a tree, in order."""
    return tree_flatten(tree, is_leaf)[0]


def tree_iter(tree: Any, is_leaf: Any = None) -> Iterator[Any]:
    """The leaves of a tree, in order."""
    return iter(tree_leaves(tree, is_leaf))


def arg_tree_leaves(*args: Any, **kwargs: Any) -> list[Any]:
    """The leaves of a call's arguments."""
    return tree_leaves((args, kwargs))


def tree_structure(tree: Any, is_leaf: Any = None) -> TreeSpec:
    """The structure of a tree without its leaves."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Any = None) -> Any:
    """Apply a function to the leaves of trees that have one structure. The target has no such helper."""
    leaves, structure = tree_flatten(tree, is_leaf)
    return structure.unflatten(map(func, leaves, *map(structure.flatten_up_to, rests)))


def tree_map_(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Any = None) -> Any:
    """Call a function on each leaf for its effect."""
    leaves, structure = tree_flatten(tree, is_leaf)
    for row in zip(leaves, *map(structure.flatten_up_to, rests)):
        func(*row)
    return tree


def map_only(chosen: Any) -> Callable[[Any], Any]:
    """A decorator that lets other values pass. `chosen` is a class, several, or a predicate."""
    is_chosen = chosen if callable(chosen) and not isinstance(chosen, type) else None

    def decorate(func: Any) -> Any:
        @functools.wraps(func)
        def call(value: Any) -> Any:
            return func(value) if (is_chosen(value) if is_chosen else isinstance(value, chosen)) else value

        return call

    return decorate


def tree_map_only(chosen: Any, func: Any, tree: Any, is_leaf: Any = None) -> Any:
    """Apply a function to the leaves of some classes."""
    return tree_map(map_only(chosen)(func), tree, is_leaf=is_leaf)


def tree_map_only_(chosen: Any, func: Any, tree: Any, is_leaf: Any = None) -> Any:
    """Call a function on the leaves of some classes for its effect."""
    return tree_map_(map_only(chosen)(func), tree, is_leaf=is_leaf)


def tree_all(pred: Any, tree: Any, is_leaf: Any = None) -> bool:
    """Say whether every leaf passes a test."""
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Any, tree: Any, is_leaf: Any = None) -> bool:
    """Say whether a leaf passes a test."""
    return any(map(pred, tree_leaves(tree, is_leaf)))


def tree_all_only(kind: Any, pred: Any, tree: Any, is_leaf: Any = None) -> bool:
    """Say whether every leaf of a class passes a test."""
    return tree_all(lambda leaf: not isinstance(leaf, kind) or pred(leaf), tree, is_leaf)


def tree_any_only(kind: Any, pred: Any, tree: Any, is_leaf: Any = None) -> bool:
    """Say whether a leaf of a class passes a test."""
    return tree_any(lambda leaf: isinstance(leaf, kind) and pred(leaf), tree, is_leaf)


def tree_leaves_with_path(tree: Any, is_leaf: Any = None) -> list[tuple[tuple[Any, ...], Any]]:
    """Each leaf, with the steps that lead to it."""
    if tree_is_leaf(tree, is_leaf):
        return [((), tree)]
    with_keys = SUPPORTED_NODES[tree_node_type(tree)].flatten_with_keys_fn
    if with_keys is None:
        raise ValueError(f"Did not find a flatten_with_keys_fn for type: {type(tree)}.")
    parts = ((key, tree_leaves_with_path(part, is_leaf)) for key, part in with_keys(tree)[0])
    return [((key, *path), leaf) for key, leaves in parts for path, leaf in leaves]


def tree_flatten_with_path(tree: Any, is_leaf: Any = None) -> tuple[list[Any], TreeSpec]:
    """Each leaf with the steps that lead to it, and the structure."""
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(func: Any, tree: Any, *rests: Any, is_leaf: Any = None) -> Any:
    """Like `tree_map`, with the path to each leaf as the first argument."""
    paths = iter(tree_leaves_with_path(tree, is_leaf))
    return tree_map(lambda *leaves: func(next(paths)[0], *leaves), tree, *rests, is_leaf=is_leaf)


def keystr(kp: Iterable[Any]) -> str:
    """A path as code would spell it."""
    return "".join(map(str, kp))


def key_get(obj: Any, kp: Iterable[Any]) -> Any:
    """The part of a tree at the end of a path."""
    return functools.reduce(lambda part, key: key.get(part), kp, obj)


class _LeafType(type):
    def __instancecheck__(cls, spec: Any) -> bool:
        return isinstance(spec, TreeSpec) and spec.is_leaf()


class LeafSpec(TreeSpec, metaclass=_LeafType):
    """The structure of a tree that is one leaf."""
