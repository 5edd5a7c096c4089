"""Code that reaches PyTorch, or tensors, through strings: look-ups of a package by its name, and `eval`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from migrator import codes
from migrator.analysis.summary import dotted_name
from migrator.rewrite.context import FileContext, Task
from migrator.rewrite.needs import EVERY_MEMBER

# A file that matches may have such a site, though it imports no PyTorch.
MAY_LOOK_UP = re.compile(r"importlib|pkg_resources|pkgutil|__import__|sys\.modules|lightning_utilities")

_IMPORTERS = ("importlib.import_module", "__import__")
_LOOKUPS = re.compile(
    r"importlib\.(util\.find_spec|import_module)|__import__|pkgutil\.find_loader|pkg_resources\.get_distribution"
    r"|(importlib[._])?metadata\.(version|distribution|metadata)"
)
# These are installed beside the port as they are, so the call is the only place to answer.
_OTHERS_HELPERS = re.compile(
    r"lightning_utilities\.[\w.]*\b(RequirementCache|ModuleAvailableCache|compare_version|(package|module)_available)"
)
_ASKS = re.compile(r"(?i)avail|install|version|require|exist")
_REQUIREMENT = re.compile(r"torch(\.[a-z_.]+|\s*[<>=!~].*)?")
_METHOD_CALL = re.compile(r"[\w)\]]\.(\w+)\(")


def tasks(context: FileContext, call: ast.Call) -> Iterator[Task]:
    """For a call whose first argument is not the plain name of a PyTorch module."""
    function = context.facts.value(call.func)
    is_known = function.kind in ("name", "builtin")
    callee = function.detail if is_known else dotted_name(call.func) or ""
    if callee.endswith("metadata.packages_distributions") and _may_name_torch(context, call):
        yield call, partial(_wrap, context, call, "with_pytorch_listed")
    if not call.args or isinstance(first := call.args[0], ast.Starred):
        return
    if callee in ("eval", "exec") and is_known:
        yield call, partial(_mark_evaluated_text, context, call)
        return
    is_torch = isinstance(first, ast.Constant) and bool(_REQUIREMENT.fullmatch(str(first.value)))
    if _LOOKUPS.fullmatch(callee) or _OTHERS_HELPERS.fullmatch(callee):
        if is_torch or (_may_name_torch(context, first) and not _is_relative_import(callee, call)):
            yield call, partial(_look_up, context, call)
    elif is_torch and function.origin == "import" and _ASKS.search(callee.rpartition(".")[2]):
        yield call, partial(_mark_question, context, call, callee)


def loaded_test(context: FileContext, test: ast.Compare) -> Iterator[Task]:
    """`name in sys.modules`."""
    if _may_name_torch(context, test.left):
        yield test.left, partial(_wrap, context, test.left, "provider_of")
        # Code that has asked goes on to take the module.
        guarded = context.facts.parents[test]
        for node in ast.walk(guarded) if isinstance(guarded, ast.If | ast.IfExp) else ():
            if not isinstance(node, ast.Subscript) or dotted_name(node.value) != "sys.modules":
                continue
            if isinstance(node.ctx, ast.Load) and ast.dump(node.slice) == ast.dump(test.left):
                yield node, partial(_take_loaded, context, node)


def _take_loaded(context: FileContext, node: ast.Subscript) -> None:
    context.replace(node, f"{context.support(node, 'loaded_module')}({context.edits.text_of(node.slice)})")
    # Loaders replace its functions, so that they leave loaded weights alone.
    if b"torch.nn.init" in context.edits.source:
        context.needs.members.add(("torch.nn.init", EVERY_MEMBER))


def _may_name_torch(context: FileContext, node: ast.expr) -> bool:
    """A computed name, in a project that spells PyTorch's somewhere. `setup.py` runs without the target."""
    start = node.left if isinstance(node, ast.BinOp) else node
    start = start.values[0] if isinstance(start, ast.JoinedStr) and start.values else start
    if isinstance(start, ast.Constant):
        return start is not node and str(start.value).startswith("torch.")
    is_own = (dotted_name(start.value if isinstance(start, ast.FormattedValue) else start) or "").endswith(
        "__"
    )
    return context.habits.names_torch and not is_own and context.path.rpartition("/")[2] != "setup.py"


def _is_relative_import(callee: str, call: ast.Call) -> bool:
    return callee == _IMPORTERS[0] and len(call.args) + len(call.keywords) > 1


def _look_up(context: FileContext, call: ast.Call) -> None:
    edits = context.edits
    (start, end), name_end = edits.span(call), edits.span(call.func)[1]
    function, arguments = edits.text(start, name_end), edits.text(name_end, end)
    if start == edits.span(call.func)[0]:  # The name is not in brackets.
        rest = arguments.partition("(")[2]
        gap = "" if rest[:1].isspace() else " "
        context.replace(call, f"{context.support(call, 'look_up')}({function},{gap}{rest}")
        context.site(call, "torch.__version__", "support", "compat.look_up", edited=True)


def _wrap(context: FileContext, node: ast.expr, function: str) -> None:
    context.replace(node, f"{context.support(node, function)}({context.edits.text_of(node)})")
    context.site(node, "torch.__version__", "support", f"compat.{function}", edited=True)


def _mark_question(context: FileContext, call: ast.Call, callee: str) -> None:
    hint = "it will find none; write the answer that you need"
    context.mark(call, codes.KNOWN_DIFFERENCE, f"{callee} asks for PyTorch by name", hint)


def _mark_evaluated_text(context: FileContext, call: ast.Call) -> None:
    """Methods in a string are not rewritten, so there they have the target's meaning."""
    sources: list[ast.expr] = [call.args[0]]
    if isinstance(name := call.args[0], ast.Name):
        stores = (node for node in context.facts.parents if isinstance(node, ast.Name) and node.id == name.id)
        sources += [
            statement.value
            for node in stores
            if isinstance(node.ctx, ast.Store)
            and isinstance(statement := context.facts.parents[node], ast.Assign)
        ]
    texts = [
        str(node.value) for source in sources for node in ast.walk(source) if isinstance(node, ast.Constant)
    ]
    for method in _METHOD_CALL.findall("x".join(["", *texts])):
        rule = context.table.members.get(method)
        is_namespace = any(re.search(rf"\b(torch|nn|F|np|math)\.{method}\(", text) for text in texts)
        if rule and not is_namespace and not rule.spelling(context.target, "exact"):
            message = f"`.{method}` in a string is not migrated"
            return context.mark(
                call, codes.KNOWN_DIFFERENCE, message, "if it is a tensor's, write it as code"
            )
    if any(re.search(r"\b(import|from) torch\b", text) for text in texts):
        context.mark(call, codes.UNSUPPORTED_USE, "PyTorch is imported in a string", "write it as code")
