"""Offer each site of a file to the native spellings first, and to its exact spelling after them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from migrator.rewrite import members, names
from migrator.rewrite.context import FileContext, Task
from migrator.rewrite.native import api_sites, language_sites
from migrator.rewrite.native.spelling import Speller

_MEMBER_TASKS = (members.rewrite_member, members.count_module_method, members.rewrite_unknown_member)


def native_tasks(context: FileContext, exact_tasks: Callable[[], Iterable[Task]]) -> Iterator[Task]:
    if not context.is_native:
        yield from exact_tasks()
        return
    speller = Speller(context)
    if context.is_native:
        speller.known.refine_values()
        context.describe = speller.describe
        api_sites.bind_imports(speller)
    visited = set()
    for node, work in exact_tasks():
        function, arguments = getattr(work, "func", None), getattr(work, "args", ())
        if function is names.rewrite_name:
            work = partial(api_sites.rewrite_name, speller, arguments[1], work)
        elif function in _MEMBER_TASKS:
            visited.add(arguments[1])
            node = context.facts.call_of(arguments[1]) or node
            work = partial(api_sites.rewrite_member, speller, arguments[1], work)
        elif function is members.rewrite_shape and context.is_native:
            work = partial(_as_tuple, context, node)
        yield node, work
    if context.is_native:
        for attribute in context.facts.of_type(ast.Attribute):
            if attribute not in visited and context.facts.value(attribute).kind != "name":
                work = partial(api_sites.rewrite_member, speller, attribute, lambda: None)
                yield context.facts.call_of(attribute) or attribute, work
        yield from language_sites.tasks(speller)


def _as_tuple(context: FileContext, shape: ast.AST) -> None:
    context.replace(shape, f"tuple({context.edits.text_of(shape)})")
