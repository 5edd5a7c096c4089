"""Sites that only spoke to TorchScript are dropped where that is sure to change nothing."""

import pytest

from migrator.convert import convert
from migrator.model import Options


def rewritten(text):
    result = convert({"a.py": f"import torch\n{text}\n"}, Options("paddle", source_version="2.13")).files[
        "a.py"
    ]
    assert not result.findings
    return "\n".join(line for line in result.text.split("\n")[:-1] if not line.startswith("import "))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("@torch.jit.ignore\ndef f(): pass", "def f(): pass"),
        ("@torch.jit.ignore()\r\n@other\r\ndef f(): pass", "@other\r\ndef f(): pass"),
        ("class A:\n\t@torch.jit.unused  # why\n\tdef f(s): pass", "class A:\n\t# why\n\tdef f(s): pass"),
        ("if a and not torch.jit.is_scripting(): pass", "if a: pass"),
        ("if x.max() and not torch.jit.is_scripting(): pass", "if compat.max(x): pass"),
        ("y = torch.jit.is_scripting() or x.max()", "y = compat.max(x)"),
        ("y = (a\n  and not torch.jit.is_tracing()\n  and b)", "y = (a\n  and b)"),
        ("if not (a or torch.compiler.is_compiling()): pass", "if not (a): pass"),
        ("if torch.jit.is_scripting() or torch.jit.is_tracing(): pass", "if compat.never(): pass"),
        ("if not torch.jit.is_scripting() and a or b: pass", "if a or b: pass"),
    ],
)
def test_dropped(before, after):
    assert rewritten(before).removeprefix("\ncompat.enable_patches()\n") == after


@pytest.mark.parametrize(
    "text",
    [
        "f = {ignore}(f)",
        "@{ignore}(drop=choose())\ndef f(): pass",
        "@{ignore}(\n)\ndef f(): pass",
        "@({ignore})\ndef f(): pass",
        "if {test}(): pass",
        "if {test}() and a: pass",
        "y = a and not {test}()",
        "y = ({test}()) or a",
        "y = ({test}()  # why\n  or a)",
        "y = {test} or a",
        "y = f'{{{test}() or a=}}'",
    ],
)
def test_kept(text):
    result = rewritten(text.format(ignore="torch.jit.ignore", test="torch.jit.is_scripting"))
    assert "compat.jit_ignore" in result or "compat.is_scripting" in result
