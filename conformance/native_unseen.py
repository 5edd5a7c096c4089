"""python -m conformance.native_unseen TARGET

Port the rules' examples as `--native` would if no run had reached them. Each must then be right, be marked,
or raise. Examples that would make a whole family of names exact for the others are left out.
"""

from __future__ import annotations

import argparse
import ast
import sys
from collections import Counter
from typing import Any

from conformance.harness import PRELUDE, assert_same, case_names, migrated, run_cases
from conformance.rule_examples import HEADER, example_modules
from migrator.analysis.evidence import Evidence
from migrator.model import MARK
from migrator.rewrite.native.scope import exact_by_traits
from migrator.rewrite.native.traits import find_traits
from migrator.table.native import load_native_table

_TOPICS_WITH_OTHER_NEEDS = ("vision", "distributed", "libraries", "einops", "einx", "safetensors")


def functions_of(text: str) -> dict[str, str]:
    lines = text.splitlines(keepends=True)
    found = (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    return {node.name: "".join(lines[node.lineno - 1 : node.end_lineno]) for node in found}


def examples(target: str) -> str:
    table, (modules, _) = load_native_table(target), example_modules()
    texts = (text for name, text in modules.items() if not name.startswith(_TOPICS_WITH_OTHER_NEEDS))
    functions = (function for text in texts for function in functions_of(text).values())
    kept = (each for each in functions if not exact_by_traits(table.families, find_traits(table, [each])))
    return "\n\n".join([HEADER, *kept])


def verdict(want: dict[str, Any], got: dict[str, Any], port: str) -> tuple[str, str]:
    if "value" not in got:
        return "raised", got["error"].strip().rpartition("\n")[2]
    try:
        assert_same(want["value"], got["value"])
    except AssertionError as error:
        return "marked" if MARK in port else "wrong", " ".join(str(error).split())
    return "equal", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--raised", action="store_true", help="also list the examples that raise")
    args = parser.parse_args()
    sources = {"examples.py": examples(args.target), "prelude.py": PRELUDE}
    cases = case_names("examples", sources["examples.py"])
    port = migrated(sources, args.target, evidence=Evidence())
    wanted, found = run_cases(sources, cases, "torch"), run_cases(port, cases, args.target)
    functions, counts = functions_of(port["examples.py"]), Counter[str]()
    for case in (case for case in cases if "value" in wanted[case]):
        text = functions[case.partition(":")[2]]
        kind, detail = verdict(wanted[case], found[case], text)
        counts[kind] += 1
        if kind == "wrong" or (kind == "raised" and args.raised):
            print(f"{kind}: {detail[:200]}\n{text}")
    print(f"{args.target}: {dict(counts)}")
    sys.exit(bool(counts["wrong"]))


if __name__ == "__main__":
    main()
