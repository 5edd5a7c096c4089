"""Collect the literal values that a tree's code and configuration give to each name."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from typing import Any

from migrator.verify.subjects import readable
from migrator.verify.trees import CodeTree


def find_hints(tree: CodeTree) -> dict[str, list[Any]]:
    """Literal values by parameter name, and by `Callee.name` or `Callee.position`, from the whole tree."""
    hints: dict[str, list[Any]] = defaultdict(list)

    def note(key: str, node: ast.AST | str) -> None:
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return
        usable = value is not None and not isinstance(value, set | bytes) and len(repr(value)) < 400
        if usable and len(hints[key]) < 3 and value not in hints[key]:
            hints[key].append(value)

    for path in tree.texts:
        for node in ast.walk(readable(tree, path) or ast.Pass()):
            if isinstance(node, ast.Call):
                _note_call(node, note)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                note((getattr(target, "attr", None) or getattr(target, "id", "")).lower(), node.value)
            elif isinstance(node, ast.Dict):
                for key, value in zip(node.keys, node.values):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str):
                        note(key.value, value)
    for path, file in tree.files.items():
        if path.endswith((".yaml", ".yml", ".json")) and file.is_file() and file.stat().st_size < 100_000:
            for key, text in re.findall(
                r'(?m)^\s*"?(\w+)"?: +([^#\n]+?),?\s*(?:#.*)?$', file.read_text("latin-1")
            ):
                word = {"true": "True", "false": "False"}.get(
                    text, repr(text) if text.isidentifier() else text
                )
                note(key, word)
    return {key: values for key, values in hints.items() if key and values}


def _note_call(call: ast.Call, note: Any) -> None:
    callee = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    for position, argument in enumerate(call.args):
        note(f"{callee}.{position}", argument)
    for keyword in call.keywords:
        if callee == "add_argument" and keyword.arg == "default":
            for flag in call.args:
                note(str(getattr(flag, "value", "")).lstrip("-").replace("-", "_"), keyword.value)
        elif keyword.arg:
            note(f"{callee}.{keyword.arg}", keyword.value)
            note(keyword.arg, keyword.value)
