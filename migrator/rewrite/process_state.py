"""Edits for state that a whole process shares: the choice of kernels, and the root logger."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from migrator.analysis.modules import Project
from migrator.analysis.second_derivatives import find_second_derivatives
from migrator.analysis.summary import Import, imported
from migrator.rewrite.context import FileContext, Task
from migrator.rewrite.native.scope import GENERAL
from migrator.targets import TARGETS


def process_tasks(context: FileContext) -> Iterator[Task]:
    is_library = context.project.libraries.every
    text = context.edits.source.decode()
    found = find_second_derivatives(text, context.tree, is_library=is_library)
    if context.is_native and GENERAL not in context.scope.exact:
        pass  # only the general definitions have other kernels for second derivatives
    elif found.elsewhere or (not is_library and _imports_second_derivatives_late(context)):
        first = context.tree.body[-1]
        context.opening_calls.append(f"{context.support(first, 'allow_second_derivatives')}()")
    else:
        for function in found.functions:
            _decorate(context, function)
    if TARGETS[context.target].configures_logging:
        yield from _logging_tasks(context)


def _decorate(context: FileContext, function: ast.FunctionDef) -> None:
    indent = re.match(rb"\s*", context.edits.line_of(function))[0].decode()  # type: ignore[index]
    decorator = f"{indent}@{context.support(function, 'second_derivatives')}()"
    context.edits.insert_line(function.lineno, decorator)


def _imports_second_derivatives_late(context: FileContext) -> bool:
    """An import inside a function may come after the forward pass."""
    project, facts = context.project, context.facts
    if not project.second_order_files:
        return False
    late = (node for node in facts.imports if not facts.runs_at_import(node))
    sources = {
        imported(node, alias)[1] if isinstance(node, ast.ImportFrom) else Import(0, alias.name)
        for node in late
        for alias in node.names
    }
    return not project.second_order_files.isdisjoint(project.loaded_by(context.path, sources))


def _logging_tasks(context: FileContext) -> Iterator[Task]:
    """Importing the target gives the root logger a handler, after which `basicConfig` does nothing.

    The support module takes it away again. A script with one such call needs only `force=True`.
    """
    project = context.project
    if not all(_is_configured_once(project, path) for path in project.logging_files):
        if context.project.imports_torch(context.path):
            context.support_users.append(context.tree.body[-1])
            if context.is_native:
                context.opening_calls.append(
                    f"{context.support(context.tree.body[-1], 'restore_root_logger')}()"
                )
    elif context.path in project.logging_files:
        for call in context.facts.of_type(ast.Call):
            if context.facts.value(call.func).detail == "logging.basicConfig":
                yield call, partial(_force, context, call)


def _is_configured_once(project: Project, path: str) -> bool:
    is_script = path not in project.imported_by_others and project.imports_torch(path)
    return is_script and project.summaries[path].root_logger_uses == ["once"]


def _force(context: FileContext, call: ast.Call) -> None:
    given = {keyword.arg for keyword in call.keywords}
    added = ['level="WARNING"'] * ("level" not in given) + ["force=True"] * ("force" not in given)
    if added:
        end = context.edits.span(call.keywords[-1])[1] if given else context.edits.span(call)[1] - 1
        context.edits.replace(end, end, ", " * bool(given) + ", ".join(added))
