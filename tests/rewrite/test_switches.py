"""The bundler leaves out the branches that a port cannot take, and nothing else."""

import textwrap

import pytest

from migrator.rewrite.definitions import SupportFile
from migrator.rewrite.switches import Switches

SWITCHES = Switches("paddle", {"out="}, {"assign"})


def folded(body):
    text = "from .features import ON_ONEFLOW, ON_PADDLE, OUT_KEYWORD, if_present, reaches, uses\ndef f(x):\n"
    (definition,) = SupportFile("core/a.py", text + textwrap.indent(body, "    ")).definitions
    return textwrap.dedent(SWITCHES.fold(definition).source.partition("\n")[2])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if ON_PADDLE:\n    # why\n    a()\nelse:\n    b()\nc()", "# why\na()\nc()"),
        ("if ON_ONEFLOW:\n    a()\nelif x:\n    b()", "if x:\n    b()"),
        ("if x:\n    a()\nelif OUT_KEYWORD:\n    b()\nelse:\n    c()", "if x:\n    a()\nelse:\n    b()"),
        ("if x:\n    a()\nelif uses('@'):\n    b()", "if x:\n    a()"),
        ("if x:\n    a()\nelse:\n    if ON_ONEFLOW:\n        b()\nc()", "if x:\n    a()\nc()"),
        ("for a in x:\n    if ON_ONEFLOW:\n        b()", "for a in x:\n    pass"),
        ("if reaches('assign'):\n    return 1\nreturn 2", "return 1"),
        ("if x and not ON_PADDLE:\n    a()\nb()", "b()"),
        ("if ON_PADDLE and (x or y):\n    a()", "if (x or y):\n    a()"),
        ("return 'é', x if ON_ONEFLOW else lambda: 1", "return 'é', (lambda: 1)"),
        ("return x and ON_PADDLE", "return x and True"),
        ("return x or ON_PADDLE", "return x or True"),
        ("return ON_ONEFLOW and x", "return False"),
        ("optional(pad, uses('out='))(x)", "pad(x)"),
        ("optional(pad, uses('@'))(x)", 'optional("pad")(x)'),
        ("optional(assign, uses('@'))(x)", "assign(x)"),
        ("isinstance(x, if_present(Buffer))", 'isinstance(x, if_present("Buffer"))'),
    ],
)
def test_folding(before, after):
    assert folded(before) == after
