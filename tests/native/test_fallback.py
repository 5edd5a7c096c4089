"""The steps that a failed check makes a port take, with verdicts that are given."""

from types import SimpleNamespace

from migrator.analysis.evidence import Evidence
from migrator.convert import convert
from migrator.model import MARK, Options
from migrator.native.fallback import Fallbacks
from migrator.verify.results import Check, Line, Location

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
    return SimpleNamespace(changes=[file], text=file.text)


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
