"""What the functions of a whole project do with the memory of their arguments."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from migrator.rewrite.native.memory import Effect, Effects, seen_from_outside
from migrator.rewrite.native.sharing import find_sharing
from migrator.rewrite.parsing import parse

ListedEffects = tuple[tuple[str, tuple[Effect, ...]], ...]  # in order, since a cache takes it for a key

_LONGEST_CHAIN = 5  # of calls that pass an effect on


@functools.lru_cache(maxsize=1)  # a fall-back converts the same texts again
def find_effects(texts: tuple[str, ...]) -> ListedEffects:
    files: list[tuple[ast.Module, set[str]]] = []
    for text in texts:
        with contextlib.suppress(
            SyntaxError, ValueError, RecursionError, MemoryError
        ):  # it is reported later
            files.append((parse(text), set(re.findall(r"\w+", text))))
    effects: dict[str, frozenset[Effect]] = {}
    pending = files
    for _ in range(_LONGEST_CHAIN):
        before = dict(effects)
        for tree, _words in pending:
            for name, found in find_sharing(tree, effects).effects.items():
                effects[name] = effects.get(name, frozenset()) | found
        for name, common in _of_any_class(effects):
            effects[name] = effects.get(name, frozenset()) | common
        changed = {_called_as(name) for name, found in effects.items() if found - before.get(name, set())}
        pending = [(tree, words) for tree, words in files if not words.isdisjoint(changed)]
    return tuple(sorted((name, tuple(sorted(found))) for name, found in effects.items() if found))


def _of_any_class(effects: Effects) -> Iterator[tuple[str, set[Effect]]]:
    """A method of an unknown object does to its arguments what all methods of that name do."""
    by_method = defaultdict(list)
    for name, found in effects.items():
        if method := re.fullmatch(r"\w+(\.\w+)", name):
            by_method[method[1]].append(seen_from_outside(found))
    return ((method, set.intersection(*found)) for method, found in by_method.items())


def _called_as(name: str) -> str:
    """The word that a file has if it calls this."""
    return re.split(r"[. ]", name.removesuffix(".forward"))[-1]
