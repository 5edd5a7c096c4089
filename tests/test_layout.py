"""The project keeps its own layout."""

import ast
import re
from pathlib import Path

import pytest

from migrator.targets import FRAMEWORKS, TARGETS

ROOT = Path(__file__).parents[1]
# The records themselves, and the code that runs inside a target.
MAY_NAME_TARGETS = ("migrator/targets.py", "migrator/support/", "migrator/verify/worker/")


def sources(folder):
    return {path.relative_to(ROOT).as_posix(): path.read_text() for path in (ROOT / folder).rglob("*.py")}


def test_only_the_records_spell_a_targets_name():
    names = [word for name in FRAMEWORKS for word in (name, TARGETS[name].title)]
    pattern = re.compile(rf"\b({'|'.join(names)})(paddle|_compat)?\b")
    found = []
    for path, text in sources("migrator").items():
        if path.startswith(MAY_NAME_TARGETS) or not pattern.search(text):
            continue
        nodes = list(ast.walk(ast.parse(text)))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        found += [
            f"{path}:{node.lineno}"
            for node in nodes
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
            if node not in docstrings and pattern.search(node.value)
        ]
    assert found == []


@pytest.mark.parametrize(
    ("folder", "barred"),
    [
        ("tests", "benchmarks"),
        ("benchmarks", "tests"),
        ("conformance", "tests|benchmarks"),
        ("migrator", "tests|benchmarks|conformance"),
        ("migrator/table", r"migrator\.(analysis|rewrite|project|verify|report|commands)"),
        ("migrator/analysis", r"migrator\.(rewrite|project|verify|report|commands)"),
    ],
)
def test_imports_only_look_down(folder, barred):
    pattern = re.compile(rf"^\s*(from|import) ({barred})\b", re.MULTILINE)
    assert [path for path, text in sources(folder).items() if pattern.search(text)] == []


def test_rules_fit_110_columns():
    wide = [
        f"{path.name}:{number}"
        for path in (ROOT / "rules").rglob("*.toml")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if len(line) > 110
    ]
    assert wide == []
