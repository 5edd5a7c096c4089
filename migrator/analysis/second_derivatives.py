"""Where gradients are differentiated again.

Most fused kernels have no second derivative, and the choice of kernel is made before the forward pass. So the
slower forms are switched on for one function if its forward pass is inside it, and else when its file is
imported.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from migrator.analysis.summary import dotted_name, statements

_WORDS = ("create_graph", "hessian(", "vp(", "vhp(", "jacfwd(", "jacrev(", "gradgradcheck(", "func.grad")
_POSITIONAL_FLAG = re.compile(r"\bgrad\((?:[^\n]*,){4}")
_POSITIONAL_IN_BACKWARD = re.compile(r"\.backward\((?:[^\n]*,){2}")
_TRANSFORM = re.compile(r"(.*\.)?(hessian|v?hvp|vhp|jvp|jacfwd|jacrev|gradgradcheck|func\.grad\w*)")
_NEW_TENSOR = frozenset(
    """
    Variable arange clone detach from_numpy lerp linspace ones rand rand_like randn randn_like tensor zeros
    """.split()
)


class SecondDerivatives(NamedTuple):
    functions: list[ast.FunctionDef]  # each records all that it differentiates twice
    elsewhere: bool  # some forward pass may be anywhere


def find_second_derivatives(text: str, tree: ast.Module, *, is_library: bool = False) -> SecondDerivatives:
    """A library is imported whole and used in part, so there only the function itself counts."""
    functions: dict[ast.FunctionDef, None] = {}
    elsewhere = False
    # Text alone tells for most files.
    is_positional = ("autograd" in text and _POSITIONAL_FLAG.search(text)) or _POSITIONAL_IN_BACKWARD.search(
        text
    )
    if is_positional or any(word in text for word in _WORDS):
        for node, function in _with_functions(tree, None):
            if _takes_second_derivative(node):
                if function and (is_library or _records_own_pass(node, function)):
                    functions[function] = None
                elif not is_library:
                    elsewhere = True
    return SecondDerivatives([] if elsewhere else list(functions), elsewhere)


def _with_functions(
    node: ast.AST, function: ast.AST | None
) -> Iterator[tuple[ast.AST, ast.FunctionDef | None]]:
    yield node, function if isinstance(function, ast.FunctionDef) else None
    is_scope = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    for child in ast.iter_child_nodes(node):
        yield from _with_functions(child, node if is_scope else function)


def _leaf_name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _takes_second_derivative(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Constant) and node.value == "create_graph"
    name = _leaf_name(node.func)
    flags = [keyword.value for keyword in node.keywords if keyword.arg == "create_graph"]
    flags += node.args[4:5] if name == "grad" else []
    flags += _positional_flag_of_backward(node) if name == "backward" else []
    is_asked = any(getattr(flag, "value", True) is not False for flag in flags)
    return is_asked or _TRANSFORM.fullmatch(dotted_name(node.func) or name) is not None


def _positional_flag_of_backward(call: ast.Call) -> list[ast.expr]:
    """A `Function` has a `backward` too, which takes its context and then any number of gradients."""
    place = 3 if (dotted_name(call.func) or "").endswith("autograd.backward") else 2
    takes_context = bool(call.args) and dotted_name(call.args[0]) in ("ctx", "self")
    return [] if takes_context else call.args[place : place + 1]


def _records_own_pass(call: ast.AST, function: ast.FunctionDef) -> bool:
    """Only what is computed from the inputs is differentiated twice, so it is enough that they are new."""
    if not isinstance(call, ast.Call) or _leaf_name(call.func) != "grad":
        return False
    if any(
        isinstance(node, ast.Yield | ast.YieldFrom | ast.Global | ast.Nonlocal) for node in ast.walk(function)
    ):
        return False
    given = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg == "inputs")]
    inputs = [part for value in given for part in getattr(value, "elts", [value])]
    return bool(inputs) and all(isinstance(one, ast.Name) and _is_made_in(one, function) for one in inputs)


def _is_made_in(variable: ast.Name, function: ast.FunctionDef) -> bool:
    """Say whether each value that a variable has at this use was made in the function."""
    name = variable.id
    assignments = [
        node
        for node in statements(function.body, enter_scopes=False)
        if isinstance(node, ast.Assign) and list(map(dotted_name, node.targets)) == [name]
    ]
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    stores = [node for node in names if node.id == name and isinstance(node.ctx, ast.Store)]
    is_parameter = any(isinstance(node, ast.arg) and node.arg == name for node in ast.walk(function.args))
    if not assignments or len(stores) > len(assignments) or not _is_new(assignments[0].value, None):
        return False
    is_replaced = assignments[0] in function.body and assignments[0].lineno < variable.lineno
    return (is_replaced or not is_parameter) and all(_is_new(node.value, name) for node in assignments)


def _is_new(value: ast.expr, own_name: str | None) -> bool:
    if isinstance(value, ast.Call):
        from_new = isinstance(value.func, ast.Attribute) and _is_new(value.func.value, own_name)
        return from_new or _leaf_name(value.func) in _NEW_TENSOR
    # A sum may join two lists of old tensors. In a sum of products it cannot.
    is_arithmetic = isinstance(value, ast.BinOp) and (
        not isinstance(value.op, ast.Add) or isinstance(value.right, ast.BinOp) or _is_new(value.left, None)
    )
    return is_arithmetic or (own_name is not None and dotted_name(value) == own_name)
