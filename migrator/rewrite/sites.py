"""Find each site of a file among the analysed nodes, and rewrite the inner ones first."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from migrator.analysis.summary import dotted_name
from migrator.rewrite import fstrings, lookups, members, names, newer_numpy, seeded_splits
from migrator.rewrite.context import FileContext, Task
from migrator.rewrite.doubtful_writes import doubtful_write_tasks
from migrator.rewrite.exceptions import exception_tasks
from migrator.rewrite.native.dispatch import native_tasks
from migrator.rewrite.process_state import process_tasks
from migrator.targets import TARGETS

_NAMES = (ast.Name, ast.Attribute)
_PLAIN = frozenset({ast.Name, ast.Constant, ast.Assign, ast.Tuple})  # most nodes; only their value can matter


def rewrite_sites(context: FileContext, *, has_tensors: bool = True) -> None:
    found = native_tasks(context, partial(_tasks, context)) if has_tensors else _tasks(context)
    tasks = [task for task in found if has_tensors or not _is_about_tensors(task)]
    if has_tensors:
        tasks += [*exception_tasks(context), *doubtful_write_tasks(context), *process_tasks(context)]
    if TARGETS[context.target].newest_numpy:
        tasks += newer_numpy.tasks(context)
    seeded_splits.report_splits(context)
    context.run_inner_first(tasks)


def _is_about_tensors(task: Task) -> bool:
    work = getattr(task[1], "func", task[1])
    return work is not members.call_support and work.__module__ in (members.__name__, fstrings.__name__)


def _tasks(context: FileContext) -> Iterator[Task]:
    facts, table = context.facts, context.table
    wrappers: list[Task] = []
    for node, value in facts.values.items():
        if type(node) in _PLAIN and value.kind not in ("name", "shape"):
            continue
        if isinstance(node, _NAMES):
            if value.kind == "name" and table.covers(value.detail):
                parent = facts.parents[node]
                if not (isinstance(parent, ast.Attribute) and facts.value(parent).kind == "name"):
                    yield facts.call_of(node) or node, partial(names.rewrite_name, context, node)
            elif isinstance(node, ast.Attribute) and value.detail == "sys.modules":
                yield from _loaded_module_uses(context, node)
            elif isinstance(node, ast.Attribute) and facts.value(node.value).kind != "module":
                call = facts.call_of(node)
                if rule := table.members.get(node.attr):
                    yield call or node, partial(members.rewrite_member, context, node, rule)
                elif call and (rule := members.newer_python_rule(context, node, call)):
                    yield call, partial(members.call_support, context, node, rule, call)
                elif call and node.attr in members.MODULE_METHODS:
                    yield node, partial(members.count_module_method, context, node)
                elif call and facts.value(node.value).is_tensor and not node.attr.startswith("_"):
                    yield node, partial(members.rewrite_unknown_member, context, node)
        elif isinstance(node, ast.Call):
            yield from _indirect_uses(context, node)
        elif isinstance(node, ast.FormattedValue):
            wrappers.append((node.value, partial(fstrings.keep_shown_text, node, context.edits)))
        if value.kind == "shape" and isinstance(node, ast.expr) and members.needs_tuple(node, facts):
            wrappers.append((node, partial(members.rewrite_shape, context, node)))
    yield from wrappers
    for test in facts.of_type(ast.Compare):
        if names.tests_for_tensor_class(test, facts):
            yield test, partial(names.compare_by_equality, context, test)
    for function in facts.of_type(ast.FunctionDef):
        if function.name in ("__torch_function__", "__torch_dispatch__") and function.args.args:
            yield function.args.args[0], partial(names.mark_override_hook, context, function)
    for node in facts.quoted_types:
        yield node, partial(names.rewrite_quoted_type, context, node)
    if names.stands_for_torch(context, "torch"):
        for node in facts.parents:
            if isinstance(node, ast.Name) and node.id == "torch" and isinstance(node.ctx, ast.Store):
                yield node, partial(names.rename_to_target, context, node)


def _indirect_uses(context: FileContext, call: ast.Call) -> Iterator[Task]:
    callee = context.facts.value(call.func).detail
    if callee in ("getattr", "hasattr") and len(call.args) > 1:
        yield call, partial(members.rewrite_member_by_name, context, call)
    elif call.args and (module := _module_named(context, call.args[0])):
        if callee in ("importlib.import_module", "__import__", "sys.modules.get"):
            yield call, partial(names.rewrite_dynamic_import, context, call, module)
        elif callee == "importlib.util.find_spec":
            yield call.args[0], partial(names.rewrite_presence_test, context, call.args[0], module)
        elif callee in ("importlib.metadata.version", "importlib_metadata.version") and module == "torch":
            yield call, partial(names.rewrite_version_lookup, context, call)
        elif "import" in (dotted_name(call.func) or "").rpartition(".")[2].lower():
            yield call, partial(names.mark_import_by_name, context, call, module)
        else:
            yield from lookups.tasks(context, call)
    else:
        yield from lookups.tasks(context, call)


def _loaded_module_uses(context: FileContext, modules: ast.Attribute) -> Iterator[Task]:
    """`"torch" in sys.modules` and `sys.modules["torch"]`."""
    use = context.facts.parents[modules]
    is_lookup = isinstance(use, ast.Subscript) and isinstance(use.ctx, ast.Load)
    if isinstance(use, ast.Compare) and (module := _module_named(context, use.left)):
        yield use.left, partial(names.rewrite_presence_test, context, use.left, module)
    elif isinstance(use, ast.Compare):
        yield from lookups.loaded_test(context, use)
    elif isinstance(use, ast.Subscript) and is_lookup and (module := _module_named(context, use.slice)):
        yield use, partial(names.rewrite_dynamic_import, context, use, module)


def _module_named(context: FileContext, node: ast.expr) -> str | None:
    name = node.value if isinstance(node, ast.Constant) else None
    return name if isinstance(name, str) and context.table.covers(name) else None
