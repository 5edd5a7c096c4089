"""What NumPy 2 added, for a target that needs NumPy 1: renamed where NumPy 1 has it, and otherwise marked."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from migrator import codes
from migrator.rewrite.context import FileContext, Task

_RENAMED = {
    **{f"a{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    **{f"bitwise_{name}": name for name in ("invert", "left_shift", "right_shift")},
    "bool": "bool_",
    "concat": "concatenate",
    "long": "int_",
    "permute_dims": "transpose",
    "pow": "power",
    "trapezoid": "trapz",
    "ulong": "uint",
}
_INSTEAD = {
    "astype": "the array's method",
    "bitwise_count": "unpackbits",
    "cumulative_prod": "cumprod",
    "cumulative_sum": "cumsum",
    "isdtype": "issubdtype",
    "strings": "numpy.char",
    "unstack": "moveaxis",
    **dict.fromkeys(["matrix_transpose", "linalg.matrix_transpose"], "swapaxes"),
    **dict.fromkeys(["matvec", "vecmat", "vecdot", "linalg.vecdot"], "einsum"),
    **dict.fromkeys(["unique_all", "unique_counts", "unique_inverse", "unique_values"], "unique"),
    **dict.fromkeys(["linalg.matrix_norm", "linalg.vector_norm"], "linalg.norm"),
    **{
        f"linalg.{name}": f"numpy.{name}"
        for name in ("cross", "diagonal", "matmul", "outer", "tensordot", "trace")
    },
    "linalg.svdvals": "linalg.svd with compute_uv=False",
}
_NEW_KEYWORDS = {
    **dict.fromkeys(["sort", "argsort"], "stable"),
    **dict.fromkeys(["std", "var", "nanstd", "nanvar"], "correction mean"),
    **dict.fromkeys(["quantile", "percentile", "nanquantile", "nanpercentile"], "weights"),
    **dict.fromkeys(["linalg.pinv", "linalg.matrix_rank"], "rtol"),
    "asarray": "copy",
    "clip": "min max",
    "linalg.cholesky": "upper",
    "reshape": "shape copy",
    "unique": "sorted",
}
_LAST_PARTS = "|".join({name.rpartition(".")[2] for name in (*_RENAMED, *_INSTEAD)})
_KEYWORDS = "|".join({word for words in _NEW_KEYWORDS.values() for word in words.split()})
# A file that matches may have such a site, though it imports no PyTorch.
MAY_USE = re.compile(rf"\b(?:np|numpy|linalg)\.(?:{_LAST_PARTS})\b|from numpy\b|\b(?:{_KEYWORDS})=")


def tasks(context: FileContext) -> Iterator[Task]:
    facts = context.facts
    for node in facts.of_type(ast.Attribute, ast.Name):
        value = facts.value(node)
        if value.kind != "name" or not value.detail.startswith("numpy."):
            continue
        name, call = value.detail.removeprefix("numpy."), facts.call_of(node)
        if name in _RENAMED and isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            yield node, partial(_rename, context, node, name)
        elif name in _INSTEAD and not _is_probed(context, name):
            yield node, partial(_mark, context, node, f"numpy.{name}", f"use {_INSTEAD[name]}")
        for given in call.keywords if call else ():
            if given.arg in _NEW_KEYWORDS.get(name, "").split():
                yield (
                    node,
                    partial(
                        _mark, context, node, f"`{given.arg}=` of numpy.{name}", "write it the older way"
                    ),
                )
    for statement in facts.imports:
        if isinstance(statement, ast.ImportFrom) and statement.module == "numpy":
            for alias in (alias for alias in statement.names if alias.name in _RENAMED):
                yield alias, partial(_rename_import, context, alias)


def _is_probed(context: FileContext, name: str) -> bool:
    return (
        re.search(rf"""hasattr\([\w.]+,\s*["']{name.rpartition(".")[2]}\b""".encode(), context.edits.source)
        is not None
    )


def _rename(context: FileContext, node: ast.Attribute, name: str) -> None:
    context.replace(node, context.edits.text_of(node).removesuffix(name) + _RENAMED[name])
    context.site(node, f"numpy.{name}", "native", f"numpy.{_RENAMED[name]}", edited=True)


def _rename_import(context: FileContext, alias: ast.alias) -> None:
    context.replace(alias, f"{_RENAMED[alias.name]} as {alias.asname or alias.name}")


def _mark(context: FileContext, node: ast.expr, what: str, hint: str) -> None:
    context.mark(
        node, codes.UNSUPPORTED_API, f"{what} needs NumPy 2, and {context.title} needs NumPy 1", hint
    )
