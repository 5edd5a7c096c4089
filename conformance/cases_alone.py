"""Migrate each differential case as a program of its own, and compare it with PyTorch.

    python -m conformance.cases_alone paddle|oneflow [FILE...]

The tests migrate many cases together, so one case may bring a patch that another needs. Here each gets only
the support code that it reaches itself. FILE holds `case_*` functions; the default is `tests/support/cases`.
"""

from __future__ import annotations

import ast
import sys
from pathlib import Path

from conformance.harness import HERE, PRELUDE, assert_same_outcome, case_names, migrated, run_cases
from migrator.model import MARK

CASES = HERE.parent / "tests" / "support" / "cases"


def trimmed(statements: list[ast.stmt], *functions: str) -> str:
    """The statements that some functions need, by the names that they bind."""

    def bound(node: ast.stmt) -> set[str]:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            return {node.name}
        if isinstance(node, ast.Import | ast.ImportFrom):
            return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        return {
            part.id for part in ast.walk(node) if isinstance(part, ast.Name) and type(part.ctx) is ast.Store
        }

    wanted, kept = set(functions), []
    while new := [node for node in statements if node not in kept and bound(node) & wanted]:
        kept += new
        wanted |= {part.id for node in new for part in ast.walk(node) if isinstance(part, ast.Name)}
    return "\n".join(ast.unparse(node) for node in statements if node in kept) + "\n"


def programs(path: Path) -> dict[str, str]:
    """Each case's text, by `package.module:function`."""
    text = path.read_text()
    own = [node for node in ast.parse(text).body if getattr(node, "module", None) != "prelude"]
    statements = [*(ast.parse(PRELUDE).body if "prelude" in text else ()), *own]
    functions = [name.partition(":")[2] for name in case_names(path.stem, text)]
    return {f"{path.stem}_{name}.alone:{name}": trimmed(statements, name) for name in functions}


def main(target: str, *paths: str) -> None:
    files = [Path(path) for path in paths] or [
        path for path in CASES.glob("*.py") if "vision" not in path.name
    ]
    cases = {case: text for path in sorted(files) for case, text in programs(path).items()}
    originals, ports = {}, {}
    for case, text in cases.items():
        package = case.partition(".")[0]
        project = {f"{package}/__init__.py": "", f"{package}/alone.py": text}
        originals |= project
        ports |= migrated(project, target, source_version="2.13")
    expected = run_cases(originals, list(cases), "torch")
    found = run_cases(ports, list(cases), target, apart=True)
    wrong = 0
    for case in cases:
        try:
            if "error" not in expected[case] and MARK not in found[case].get("error", ""):
                assert_same_outcome(expected[case], found[case])
        except AssertionError as error:
            wrong += 1
            print(case, *str(error).strip().splitlines()[-3:], sep="\n    ")
    print(f"{len(cases) - wrong} of {len(cases)} cases are equal or refused on {target}")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
