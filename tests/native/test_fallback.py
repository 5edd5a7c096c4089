"""The steps that a failed check makes a port take, with verdicts that are given."""

import ast
import functools
from types import SimpleNamespace

import pytest

from conformance.harness import PRELUDE, TARGETS, assert_same_outcome, case_names, migrated, run_cases
from migrator.analysis.evidence import Evidence, units
from migrator.analysis.interpreter import analyse
from migrator.analysis.modules import Project
from migrator.analysis.summary import summarise
from migrator.convert import convert
from migrator.model import MARK, Options
from migrator.native.fallback import Fallbacks
from migrator.project.outcome import Change
from migrator.rewrite.native import aliasing
from migrator.rewrite.native.knowledge import Knowledge
from migrator.rewrite.native.scope import Scope
from migrator.rewrite.native.writes import THROUGH_VIEW
from migrator.rewrite.thin import thin_definitions
from migrator.table import load_table
from migrator.verify.results import Check, Line, Location
from tests.native.helpers import recorded

PROGRAM = """\
import torch


def shared(x):
    x.data[0] += torch.relu(x)[1]
    return torch.tanh(x)


def first(x):
    return shared(x)


def second(x):
    return shared(x)
"""
TEXTS = {"code.py": PROGRAM}


def failed(name, line=5, **fields):
    return Check(name, "function", "mismatch", location=Location(Line("code.py", line)), **fields)


def port(evidence):
    file = convert(TEXTS, Options("paddle", evidence=evidence)).files["code.py"]
    change = Change("code.py", PROGRAM, file.text, file.sites)
    return SimpleNamespace(changes=[change], text=file.text)


def start():
    evidence = Evidence()
    return evidence, Fallbacks(evidence, TEXTS, TEXTS), port(evidence)


def test_checks_with_one_fault_take_one_step_together():
    evidence, fallbacks, migration = start()
    assert all(
        fallbacks.widen(failed(name), migration) for name in ("code:first", "code:second", "code:shared")
    )
    assert not fallbacks.hopeless
    assert "compat.relu(x)" in port(evidence).text and "paddle.tanh(x)" in port(evidence).text


def test_the_mark_of_a_fault_parses_and_goes_once_the_check_matches():
    evidence, fallbacks, migration = start()
    fallbacks.widen(failed("code:first"), migration)
    fallbacks.give_up(failed("code:shared"))
    marked = port(evidence).text.splitlines()[5]
    assert "compat.relu(x)" in marked and "which no spelling mended" in marked
    fallbacks.learn([Check("code:shared", "function", "match")])
    assert MARK not in port(evidence).text


def test_a_command_that_stops_at_a_mark_takes_no_step():
    _, fallbacks, migration = start()
    check = Check("run.py", "script", "mismatch", details=f"NotImplementedError: {MARK}: M102")
    assert not fallbacks.widen(check, migration)


def test_a_command_that_a_thin_helper_stops_takes_a_step():
    _, fallbacks, migration = start()
    refusal = thin_definitions("paddle")["require"].source
    check = Check("run.py", "script", "error", details=f"NotImplementedError: {MARK}: {refusal}")
    assert fallbacks.widen(check, migration) and not fallbacks.hopeless


def test_a_line_that_only_the_port_has_falls_back_alone():
    """The files that `--with` brings are no part of the original."""
    evidence, fallbacks, migration = start()
    number = next(n for n, line in enumerate(migration.text.splitlines(), 1) if "relu" in line)
    check = Check("other:Net", "module", "error", location=Location(None, Line("code.py", number)))
    assert fallbacks.widen(check, migration) and not fallbacks.hopeless
    assert "compat.relu(x)" in port(evidence).text and "paddle.tanh(x)" in port(evidence).text


def test_a_variable_that_is_assigned_from_itself_many_times_converts():
    """Following each chain of these assignments would take 40 ** 6 steps."""
    text = "import torch\ndef f():\n    x = torch.ones(4)\n" + "    x = x.clone()\n" * 40 + "    x.add_(1)\n"
    tree = ast.parse(text)
    project = Project({"a.py": summarise(tree)}, load_table())
    known = Knowledge(tree, analyse(tree, "a.py", project), Scope(), ())
    last = tree.body[1].body[-1].value.func.value
    assert not aliasing.is_open(known, last) and not aliasing.looks_like_view(known, last)


def test_an_operator_that_was_left_as_it_is_falls_back():
    texts, evidence = {"code.py": "import torch\ndef masked(x, mask):\n    return x * mask\n"}, Evidence()

    def converted():
        return convert(texts, Options("paddle", evidence=evidence)).files["code.py"]

    migration = SimpleNamespace(changes=[Change("code.py", texts["code.py"], converted().text)])
    assert Fallbacks(evidence, texts, texts).widen(failed("code:masked", 3), migration)
    assert 'compat.operate(x, "*", mask)' in converted().text


WRITES = """
import torch
import torch.nn.functional as F
from prelude import gradients, sample


def blank(row):
    row[1:] = 0


def case_write_through_a_view():
    def blanked(x):
        batch = x * 2
        blank(batch[0])
        return batch

    return gradients(blanked, sample(2, 3))


def case_operators():
    x, n = sample(2, 3), torch.arange(3)
    results = [x @ x[0], x * n, n / 2, (n - 4) % 3, x // 0.3, x**2, x > n, n & 1, 2 - x]
    return results


def case_view_that_outlives_a_write_to_its_base():
    def written(x):
        base = x * 2
        column = base[:, 1]
        base[0] = x[1] * 3
        return column

    return gradients(written, sample(2, 3))


def add_to(result, skip):
    result += skip
    return result


def case_sum_into_a_result_that_paddle_saves():
    return gradients(lambda x: add_to(F.max_pool2d(x, 2), x[..., :1, :1]), sample(1, 1, 2, 2))
"""


@functools.cache
def writes_that_fell_back():
    sources = {"program.py": WRITES, "prelude.py": PRELUDE}
    cases = case_names("program", WRITES)
    evidence = recorded(sources, cases)
    for key, nodes in units(ast.parse(WRITES)):
        writes = (index for index, node in enumerate(nodes) if isinstance(node, ast.stmt))
        writes = (index for index in writes if not isinstance(nodes[index], ast.Return))
        evidence.files["program.py"][key].fallbacks = dict.fromkeys(writes, "")
    return sources, cases, evidence, run_cases(sources, cases, "torch")


@pytest.mark.parametrize("target", TARGETS)
def test_writes_have_an_exact_spelling_to_fall_back_to(target):
    sources, cases, evidence, wanted = writes_that_fell_back()
    found = run_cases(migrated(sources, target, evidence=evidence), cases, target)
    for case in cases:
        assert_same_outcome(wanted[case], found[case])


def test_the_mark_of_a_write_through_a_view_does_not_end_the_steps():
    _, fallbacks, migration = start()
    lines = (Line("code.py", 5, f"x[0] = 1  # {MARK}: M103 {reason}") for reason in ("other", THROUGH_VIEW))
    checks = (Check("code:shared", "function", "mismatch", location=Location(None, line)) for line in lines)
    assert [fallbacks.widen(check, migration) for check in checks] == [False, True]
