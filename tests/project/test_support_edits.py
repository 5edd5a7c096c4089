"""Hand edits of the support code survive a re-run, however that code is laid out."""

import shutil

import pytest

from migrator.project.support_edits import EditedFile, carry_edits
from tests.project.helpers import SUPPORT, commit_all, edit, read_tree

BASE = b"import os\n\n\ndef a():\n    x = 1\n    y = 2\n    return x\n\n\ndef b():\n    return 2\n"
PACKAGE = {
    "c/__init__.py": b"from .one import a\n",
    "c/one.py": b"import sys\n\n\ndef a():\n    x = 1\n    y = 2\n    return y\n",
    "c/two.py": b"def b():\n    return 3\n",
}


@pytest.mark.parametrize("mode", ["out", "in place", "in a clone"])
def test_edits_survive_when_the_support_code_grows(migrate, source, out, mode):
    options, root = ({}, out) if mode == "out" else ({"in_place": True, "allow_dirty": True}, source)
    first = migrate({"a.py": SUPPORT}, **options)
    commit_all(source)
    (path,) = (root / name for name in first.support_files if "\ndef max(" in (root / name).read_text())
    edit(path, "\ndef max(", "\ndef max(  # mine\n    ")
    path.write_text(path.read_text() + "\n\ndef added():\n    return 1\n")
    if mode == "in a clone":
        shutil.rmtree(source / ".migrate")
    for name in ("hstack", "vstack"):
        migration = migrate({f"{name}.py": f"import torch\n\ny = torch.{name}(x)\n"}, **options)
        support = b"".join(data for path, data in read_tree(root).items() if "_compat" in path).decode()
        assert not migration.findings
        assert [support.count(text) for text in ("# mine", "def added(", f"def {name}(")] == [1, 1, 1]


@pytest.mark.parametrize("in_place", [False, True])
def test_an_edit_without_a_place_is_saved_and_reported(migrate, source, out, in_place):
    options, root = ({"in_place": True, "allow_dirty": True}, source) if in_place else ({}, out)
    name = migrate({"a.py": SUPPORT}, **options).support_files[0]
    mine = (root / name).read_text() + "mine = 1\n" if in_place else "half written ("
    (root / name).write_text(mine)
    if in_place:  # Nothing tells any more what the file was.
        shutil.rmtree(source / ".migrate")
    for _ in range(2):
        (finding,) = migrate({"b.py": "import torch\n\ny = torch.hstack(x)\n"}, **options).findings
        assert (finding.code, (root / finding.path).read_text()) == ("M309", mine)
    (root / finding.path).unlink()
    assert not migrate(**options).findings


def test_an_edit_follows_its_definition_into_a_package():
    mine = BASE.replace(b"x = 1", b"x = helper(os.sep)") + b"\n\ndef helper(value):\n    return b()\n"
    assert carry_edits([EditedFile("c.py", BASE, mine)], PACKAGE).unplaced  # one.py has no `b`
    mine = BASE.replace(b"x = 1", b"x = len(os.sep)") + b"\n\ndef added():\n    return b()\n"
    carried = carry_edits([EditedFile("c.py", BASE, mine)], PACKAGE)
    assert not carried.unplaced
    assert (
        b"import os\n\ndef a():\n    x = len(os.sep)\n    y = 2\n    return y\n" in carried.files["c/one.py"]
    )
    assert carried.files["c/__init__.py"].endswith(b"import b\n\n\ndef added():\n    return b()\n")


def test_formatting_is_no_edit_and_a_clash_has_no_place():
    formatted = EditedFile("c.py", BASE, BASE.replace(b"return 2", b"return (2)").replace(b"\n", b"\r\n"))
    assert vars(carry_edits([formatted], PACKAGE)) == {"files": PACKAGE, "unplaced": []}
    clash = EditedFile("c.py", BASE, BASE.replace(b"return 2", b"return 4"))
    assert carry_edits([clash], PACKAGE).unplaced == [clash]


def test_an_edit_beside_a_changed_line_is_placed():
    mine = BASE.replace(b"y = 2\n", b"y = 5\n").replace(b"def b():\n", b"def b():\n    print()\n")
    files = carry_edits([EditedFile("c.py", BASE, mine)], PACKAGE).files
    assert files["c/one.py"].endswith(b"y = 5\n    return y\n")
    assert files["c/two.py"] == b"def b():\n    print()\n    return 3\n"


def test_a_users_file_with_a_similar_name_is_no_support_file(migrate, source):
    for files in ({"paddle_compat_notes.py": SUPPORT}, {"b.py": "import torch\n\ny = torch.hstack(x)\n"}):
        migrate(files, in_place=True, allow_dirty=True)
    assert "compat.max" in (source / "paddle_compat_notes.py").read_text()
