"""python -m conformance.op_db.native TARGET [GLOB...]

Check that the spellings of `--native` are right or raise on inputs that no run has shown. Each sample of
`op_db` is ported twice: with no facts, and with the facts of a run on a dense float32 matrix. It then runs
on its own dtype and shape, with no fall-back. Sites that take a general definition are left to `op_db`.
"""

from __future__ import annotations

import argparse
import ast
import contextlib
import re
import sys
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli

from conformance.op_db.cases import Case, Library, Operator
from conformance.op_db.sweep import Porting, Result, definition, function_names, sweep
from conformance.op_db.worker import Runner
from migrator.analysis.evidence import Evidence
from migrator.environments import interpreter
from migrator.model import Options
from migrator.native.instrumenting import Address, instrument
from migrator.native.recording import add_to_evidence
from migrator.rewrite.thin import thin_definitions
from migrator.table.native import load_native_table
from migrator.verify.worker.describing import SEE, Observer

_DIFFERENCES = tomli.loads(Path(__file__).with_name("native_differences.toml").read_text(encoding="utf-8"))


class _OrdinaryInputs(Observer):
    """Describes each tensor as if it had axes and elements, and lay in order."""

    def __init__(self, addresses: list[Address], evidence: Evidence) -> None:
        super().__init__()
        self.addresses, self.evidence = addresses, evidence

    def write(self, number: int, description: str) -> None:
        ordinary = re.sub(" (empty|strided)", "", description).replace("rank0", "rank2")
        add_to_evidence(self.evidence, self.addresses[number], ordinary)


class NativePorting(Porting):
    """Ports with no facts, or with those of `_OrdinaryInputs`. A text runs once on the same inputs."""

    def __init__(self, target: str, done: set[tuple[str, int]], *, has_facts: bool) -> None:
        self.thin, self.done, self.has_facts = thin_definitions(target).keys(), done, has_facts

    def options(self, target: str, operators: Sequence[Operator], sources: dict[str, str]) -> Options:
        evidence = Evidence()
        for operator, (path, text) in zip(operators, sources.items()) if self.has_facts else ():
            _record(operator, path, text, evidence)
        return replace(super().options(target, operators, sources), evidence=evidence)

    def runs(self, migrated: str, case: Case) -> bool:
        is_due = (migrated, id(case.inputs)) not in self.done
        self.done.add((migrated, id(case.inputs)))
        return is_due and set(re.findall(r"(?<![\w.])compat\.(\w+)", migrated)) <= self.thin


def _record(operator: Operator, path: str, text: str, evidence: Evidence) -> None:
    """Run each function on its first sample, which is in float32 if any is."""
    addresses: list[Address] = []
    code = instrument(path, ast.parse(text), addresses)
    functions: dict[str, Any] = {SEE: _OrdinaryInputs(addresses, evidence)}
    exec(code, functions)
    names, runner = function_names(operator), Runner("torch")
    firsts = {names[definition(case, typed=False)]: case for case in reversed(operator.cases)}
    for name, case in firsts.items():
        with contextlib.suppress(RuntimeError, TypeError):  # some samples take no gradient
            functions[name](*(runner.build(spec, with_grad=True) for spec in case.inputs))


def with_native_spellings(library: Library, target: str) -> list[str]:
    """The operators that have an entry in `rules/native/`, or are one of Python's."""
    rules = load_native_table(target).rules
    leaves = {name.rpartition(".")[2].removesuffix("_") for name, rule in rules.items() if rule.spellings}
    return library.names([*leaves, *(f"nn.functional.{leaf}" for leaf in leaves), "__*"])


def native_results(operators: Sequence[Operator], target: str) -> Iterator[Result]:
    done: set[tuple[str, int]] = set()
    for has_facts in (False, True):
        porting = NativePorting(target, done, has_facts=has_facts)
        yield from sweep(operators, target, interpreter(target), porting)


def listed(target: str) -> set[str]:
    return {*_DIFFERENCES["both"], *_DIFFERENCES[target]}


def _show(result: Result, verdict: str) -> None:
    """One sample for each dtype and way to fail."""
    texts = (text for found, text in result.failures if found == verdict)
    kinds = {re.sub(r"[\d.]+|\[.*?\]", "", text.partition("#")[2])[:60]: text for text in texts}
    print(f"{result.name}: {dict(result.counts)}", flush=True)
    print(textwrap.indent("\n".join(list(kinds.values())[:6]), f"  {verdict}: "))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("globs", nargs="*", metavar="GLOB")
    parser.add_argument("--most", type=int, help="a seeded choice of this many cases of each operator")
    parser.add_argument("--raised", action="store_true", help="also list the samples that raise")
    args = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    library, counts, wrong = Library(), Counter[str](), set()
    names = library.names(args.globs) if args.globs else with_native_spellings(library, args.target)
    for result in native_results([library.load(name).sampled(args.most) for name in names], args.target):
        counts += result.counts
        if result.counts["wrong"]:
            wrong.add(result.name)
            _show(result, "wrong")
        if args.raised and result.counts["error"]:
            _show(result, "error")
    # A choice of cases may miss those for which an operator is listed.
    surprises = wrong - listed(args.target) if args.most else wrong ^ (listed(args.target) & set(names))
    print(f"{args.target}: {len(names)} operators, {dict(counts)}; not as listed: {sorted(surprises)}")
    sys.exit(bool(surprises))


if __name__ == "__main__":
    main()
