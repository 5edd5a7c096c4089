"""Rewrite a copy of the original so that it reports the value of every expression."""

from __future__ import annotations

import ast
import copy
from typing import Any

from migrator.analysis.evidence import units
from migrator.verify.worker.describing import SEE

Address = tuple[str, str, int]  # a path, a unit's key, and a node's position in the unit

_OBSERVED = (
    ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp
) | (ast.IfExp | ast.List | ast.Tuple | ast.ListComp | ast.Dict)
_NEVER_EVALUATED = ("annotation", "returns", "pattern", "type_params")


def instrument(path: str, tree: ast.Module, addresses: list[Address]) -> str:
    """The text to run. Each observed expression is numbered by the entry that it adds to `addresses`."""
    numbers = {}
    for key, nodes in units(tree):
        for index, node in enumerate(nodes):
            if isinstance(node, _OBSERVED):
                numbers[node] = len(addresses)
                addresses.append((path, key, index))
    return ast.unparse(ast.fix_missing_locations(_Wrapper(numbers).visit(tree))) + "\n"


class _Wrapper(ast.NodeTransformer):
    def __init__(self, numbers: dict[Any, int]) -> None:
        self.numbers = numbers

    def generic_visit(self, node: ast.AST) -> Any:
        skipped = {name: getattr(node, name) for name in _NEVER_EVALUATED if hasattr(node, name)}
        for name in skipped:
            setattr(node, name, None)
        has_slices = isinstance(node, ast.Tuple) and any(isinstance(item, ast.Slice) for item in node.elts)
        super().generic_visit(node)
        vars(node).update(skipped)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return self._observed(node, node) if node in self.numbers and is_read and not has_slices else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        """The target is read once more, to see what it held, unless that would repeat a call."""
        target, read = node.target, copy.deepcopy(node.target)
        self.generic_visit(node)
        if not any(
            isinstance(part, ast.Call | ast.NamedExpr | ast.Await | ast.Yield) for part in ast.walk(read)
        ):
            both = ast.Tuple([self._observed(target, read), node.value], ast.Load())
            node.value = ast.Subscript(both, ast.Constant(1), ast.Load())
        return node

    def _observed(self, node: ast.AST, value: Any) -> ast.Call:
        flag = [ast.Constant(True)] if isinstance(node, ast.Call) else []
        return ast.Call(ast.Name(SEE, ast.Load()), [ast.Constant(self.numbers[node]), value, *flag], [])
