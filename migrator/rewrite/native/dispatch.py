"""Offer each site of a file to the native spellings first, and to its exact spelling after them."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from migrator.rewrite import members, names
from migrator.rewrite.context import FileContext, Task
from migrator.rewrite.native import api_sites, language_sites, leaves
from migrator.rewrite.native.patterns import with_patterns
from migrator.rewrite.native.spelling import Speller

_MEMBER_TASKS = (members.rewrite_member, members.count_module_method, members.rewrite_unknown_member)


def native_tasks(context: FileContext, exact_tasks: Callable[[], Iterable[Task]]) -> Iterator[Task]:
    speller = Speller(context)
    if not context.is_native:
        return _by_default(speller, exact_tasks)
    speller.known.refine_values()
    # A wrap of a result comes after whatever spells the result.
    spelled = with_patterns(speller, _with_evidence(speller, exact_tasks))
    return itertools.chain(spelled, leaves.tasks(speller), language_sites.conversions(speller))


def _by_default(speller: Speller, exact_tasks: Callable[[], Iterable[Task]]) -> Iterator[Task]:
    """Only names, and writes to a weight's `data`, have spellings that are exact for all inputs."""
    for node, work in exact_tasks():
        if isinstance(work, partial) and work.func is names.rewrite_name:
            work = partial(api_sites.rewrite_name, speller, work.args[1], work)
        elif (
            isinstance(work, partial) and work.func is members.rewrite_member and work.args[1].attr[-1] == "_"
        ):
            work = partial(api_sites.rewrite_write, speller, work.args[1], work)
        yield node, work


def _with_evidence(speller: Speller, exact_tasks: Callable[[], Iterable[Task]]) -> Iterator[Task]:
    context = speller.context
    context.describe = speller.describe
    api_sites.bind_imports(speller)
    visited = set()
    for node, work in exact_tasks():
        function, arguments = (work.func, list(work.args)) if isinstance(work, partial) else (None, [])
        if function is names.rewrite_name:
            work = partial(api_sites.rewrite_name, speller, arguments[1], work)
        elif function in _MEMBER_TASKS:
            visited.add(arguments[1])
            node = context.facts.call_of(arguments[1]) or node
            work = partial(api_sites.rewrite_member, speller, arguments[1], work)
        elif function is members.rewrite_shape and context.facts.builtin_taking(node, 0) != "isinstance":
            work = partial(_as_tuple, context, node)
        yield node, work
    for attribute in context.facts.of_type(ast.Attribute):
        if attribute not in visited and context.facts.value(attribute).kind != "name":
            work = partial(api_sites.rewrite_member, speller, attribute, lambda: None)
            yield context.facts.call_of(attribute) or attribute, work
    yield from language_sites.tasks(speller)


def _as_tuple(context: FileContext, shape: ast.AST) -> None:
    context.replace(shape, f"tuple({context.edits.text_of(shape)})")
